"""Scores beside pysteps and scikit-image, and the commands that report them.

Both sides score the same frames at 20, 30 and 40 dBZ, the best of three runs. The field is the
bundled storm mirrored out to each size, so that its rain covers the whole grid; the forecast is
the field half an hour earlier. Ours is the whole `verify` call, with its checks for missing pixels
and its table by lead. pysteps gets its quickest route: one call for all frames at each threshold.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Row, best_of, command
from echocast import Forecast, RadarSequence, verify
from echocast.data.datasets.sample import STORM
from echocast.data.sources import open_source
from echocast.quantity import DBZ

THRESHOLDS = (20, 30, 40)
CATEGORICAL = ("csi", "pod", "far", "bias", "hss", "ets")
SCALES = (5, 21)
SIZES = ((12, 190, 228), (12, 640, 710), (24, 1430, 1590))


def fields(frames: int, rows: int, columns: int) -> tuple[Forecast, RadarSequence]:
    """A forecast and an observation of real rain."""
    storm = open_source("sample").load(STORM).values[19 : 25 + frames]
    padding = [(0, 0), (0, rows - storm.shape[1]), (0, columns - storm.shape[2])]
    values = np.pad(storm, padding, "symmetric")
    return Forecast(np.nan_to_num(values[:-6], nan=DBZ.dry), DBZ), RadarSequence(values[6:], DBZ)


def pysteps_categorical(forecast: Forecast, observed: RadarSequence) -> None:
    from pysteps.verification import det_cat_fct

    for threshold in THRESHOLDS:
        det_cat_fct(forecast.values, observed.values, threshold)


def pysteps_fss(forecast: Forecast, observed: RadarSequence) -> None:
    from pysteps.verification import fss_accum, fss_compute, fss_init

    for sums in (fss_init(threshold, scale) for threshold in THRESHOLDS for scale in SCALES):
        for frames in zip(forecast.values, observed.values, strict=True):
            fss_accum(sums, *frames)
        fss_compute(sums)


def skimage_ssim(forecast: Forecast, observed: RadarSequence) -> None:
    from skimage.metrics import structural_similarity

    for frames in zip(forecast.values.clip(0, 80), observed.values.clip(0, 80), strict=True):
        structural_similarity(
            *frames, data_range=80, gaussian_weights=True, use_sample_covariance=False
        )


def python_calls() -> Iterator[Row]:
    """`verify` at each size; the slow peers are spared the largest."""
    contests = (
        ("Categorical scores", CATEGORICAL, "pysteps", pysteps_categorical, 15),
        ("FSS, 5 and 21 px", [f"fss_{scale}" for scale in SCALES], "pysteps", pysteps_fss, 5),
        ("SSIM", ["ssim"], "scikit-image", skimage_ssim, 2),
    )
    for size in SIZES:
        pair, label = fields(*size), " x ".join(map(str, size))
        large = size == SIZES[-1]
        for feature, metrics, peer, rival, target in contests:
            ours = best_of(partial(verify, *pair, metrics=metrics), 1 if large else 3)
            theirs = None if large else best_of(partial(rival, *pair))
            yield Row(
                feature,
                "Python",
                label,
                ours,
                peer="" if large else peer,
                peer_seconds=theirs,
                target=target if size == SIZES[1] else None,
            )
        everything = best_of(partial(verify, *pair, metrics="all"), 1, warm_up=False)
        yield Row("Every score but LPIPS", "Python", label, everything)


def commands() -> Iterator[Row]:
    """`verify` once, and `compare` on more and more cases to show that memory stays level."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "forecast.nc"
        command("forecast", "sample", "--model", "flow", "--at", "16:00", "--out", saved)
        yield Row("verify", "command", "12 x 190 x 228", *command("verify", saved, "sample"))
        with patch.dict(os.environ, ECHOCAST_HOME=folder):
            for cases in (10, 100, 1000):
                run = command("compare", "--models=flow", "--data=moving-mnist", f"--cases={cases}")
                yield Row("compare, two models", "command", f"{cases} cases of 64 x 64", *run)


def run() -> Iterator[Row]:
    """Every measurement of this topic."""
    yield from python_calls()
    yield from commands()
