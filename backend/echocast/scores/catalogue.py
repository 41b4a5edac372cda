"""Every score: its name, what it measures, which way is better and how it is computed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from echocast.errors import InputError
from echocast.scores.metrics import categorical, continuous, probabilistic, spectrum
from echocast.scores.metrics.pair import Pair, Sums, mean

Better = Literal["higher", "lower", "nearer 1", "neither"]

STATISTICS: dict[str, Callable[[Pair], Sums]] = {
    "counts": categorical.count_events,
    "errors": continuous.sum_errors,
    "correlations": continuous.sum_correlations,
    "ssim": continuous.sum_ssim,
    "lpips": continuous.sum_lpips,
    "crps": probabilistic.sum_crps,
    "chances": probabilistic.sum_chances,
    "ranks": probabilistic.count_ranks,
    "spectrum": spectrum.sum_spectra,
    "fine_power": spectrum.sum_fine_power,
}
SIZED_STATISTICS = {
    "pooled": categorical.count_pooled_events,
    "fractions": categorical.sum_fractions,
}
DIAGRAMS = {"spectrum": "spectrum", "rank_histogram": "ranks"}
"""Metrics that are curves rather than rows of the table, and the statistic behind each."""

FSS_SCALES = (1, 5, 11, 21, 41)
LARGEST_WINDOW = 1001


@dataclass(frozen=True)
class Score:
    """One score.

    Attributes:
        statistic: The sums that `formula` turns into the score.
        by_threshold: Whether the formula gives one value for each threshold.
        unit: With "{}" for the unit of the fields; empty for a pure number.
    """

    title: str
    explanation: str
    better: Better
    statistic: str
    formula: Callable[[Sums], Sums]
    by_threshold: bool = False
    unit: str = ""

    @property
    def help(self) -> str:
        """The explanation and which way is better."""
        verdict = "" if self.better == "neither" else f" {self.better.capitalize()} is better."
        return self.explanation + verdict

    def merit(self, values: Sums) -> Sums:
        """The values, transformed so that higher is better."""
        if self.better == "nearer 1":
            return -np.abs(values - 1)
        return -values if self.better == "lower" else values


def _row(index: int) -> Callable[[Sums], Sums]:
    return lambda sums: mean(sums[..., index, :])


def _cell(title: str, explanation: str, index: int) -> Score:
    return Score(title, explanation, "neither", "counts", lambda c: c[..., index], True, "pixels")


_counted = partial(Score, statistic="counts", by_threshold=True)
_chanced = partial(Score, statistic="chances", by_threshold=True)

# fmt: off
SCORES: dict[str, Score] = {
    "csi": _counted(
        "CSI", "Hits as a share of the pixels where an event was forecast or observed.",
        "higher", formula=categorical.csi),
    "pod": _counted(
        "POD", "The share of observed events that were forecast.",
        "higher", formula=categorical.pod),
    "far": _counted(
        "FAR", "The share of forecast events that did not happen.",
        "lower", formula=categorical.far),
    "bias": _counted(
        "Bias", "The forecast area of events over the observed area, wherever they lie.",
        "nearer 1", formula=categorical.bias),
    "hss": _counted(
        "HSS", "The share of correct forecasts beyond chance: 0 is no skill and 1 is perfect.",
        "higher", formula=categorical.hss),
    "ets": _counted(
        "ETS", "The CSI without the hits that chance would give.",
        "higher", formula=categorical.ets),
    "mean_csi": Score(
        "Mean CSI", "The CSI averaged over the thresholds at which it is defined.",
        "higher", "counts", categorical.mean_csi),
    "mean_csi_thresholds": Score(
        "Thresholds in the mean", "How many thresholds the mean CSI averages.",
        "neither", "counts", categorical.defined_thresholds),
    "hits": _cell("Hits", "Events that were forecast and observed.", 0),
    "false_alarms": _cell("False alarms", "Events that were forecast but not observed.", 1),
    "misses": _cell("Misses", "Events that were observed but not forecast.", 2),
    "correct_negatives": _cell("Correct negatives", "No event was forecast or observed.", 3),
    "useful_fss": _counted(
        "Useful FSS", "The FSS above which a forecast is usually called useful.",
        "neither", formula=categorical.useful_fss),
    "mae": Score(
        "MAE", "The mean absolute error at a pixel.",
        "lower", "errors", _row(0), unit="{}"),
    "mse": Score(
        "MSE", "The mean squared error at a pixel, which rewards blur.",
        "lower", "errors", _row(1), unit="{} squared"),
    "rmse": Score(
        "RMSE", "The root of the MSE: a typical error, with large ones weighing more.",
        "lower", "errors", lambda sums: np.sqrt(_row(1)(sums)), unit="{}"),
    "mae_frame": Score(
        "MAE per frame", "Errors on a 0-1 scale summed over a frame, as Moving MNIST papers do.",
        "lower", "errors", _row(2)),
    "mse_frame": Score(
        "MSE per frame", "Squared errors on a 0-1 scale summed over a frame.",
        "lower", "errors", _row(3)),
    "psnr": Score(
        "PSNR", "The value range over the error, in decibels; identical frames are left out.",
        "higher", "errors", _row(4), unit="dB"),
    "identical_frames": Score(
        "Identical frames", "Frames with no error at all, whose PSNR would be infinite.",
        "neither", "errors", lambda sums: sums[..., 5, 0]),
    "correlation": Score(
        "Correlation", "How well the patterns match, whatever their strength (Pearson).",
        "higher", "correlations", _row(0)),
    "uncentred_correlation": Score(
        "Uncentred correlation", "Correlation with the means left in, as in the ConvLSTM paper.",
        "higher", "correlations", _row(1)),
    "ssim": Score(
        "SSIM", "How alike local brightness, contrast and structure are; dry areas raise it.",
        "higher", "ssim", mean),
    "lpips": Score(
        "LPIPS-VGG", "How different the frames look to a network trained on photographs.",
        "lower", "lpips", mean),
    "sharpness": Score(
        "Sharpness", "Forecast over observed power at wavelengths up to 8 pixels; below 1 is blur.",
        "nearer 1", "fine_power", mean),
    "crps": Score(
        "CRPS", "The error of the whole ensemble; for a single forecast it is the MAE.",
        "lower", "crps", _row(0), unit="{}"),
    "fair_crps": Score(
        "Fair CRPS", "The CRPS corrected for ensemble size; it needs two members or more.",
        "lower", "crps", _row(1), unit="{}"),
    "brier": _chanced(
        "Brier score", "The mean squared error of the forecast probability of an event.",
        "lower", formula=probabilistic.brier),
    "brier_skill": _chanced(
        "Brier skill", "The gain over always forecasting the observed frequency; 1 is perfect.",
        "higher", formula=probabilistic.brier_skill),
    "reliability": _chanced(
        "Reliability", "How far forecast probabilities are from the observed frequencies.",
        "lower", formula=probabilistic.reliability),
    "resolution": _chanced(
        "Resolution", "How well the probabilities separate events from non-events.",
        "higher", formula=probabilistic.resolution),
    "uncertainty": _chanced(
        "Uncertainty", "The Brier score of always forecasting the observed frequency.",
        "neither", formula=probabilistic.uncertainty),
}
# fmt: on

MEANS_OVER_THRESHOLDS = ("mean_csi", "mean_csi_thresholds")
DEFAULT_METRICS = ("csi", "pod", "far", "bias", "hss", "ets", "mean_csi", "mae", "mse", "rmse")
_FSS = tuple(f"fss_{size}" for size in FSS_SCALES)
_POOLED = ("csi_pool4", "csi_pool16")
_EXPANSIONS = {
    "fss": _FSS,
    "pooled_csi": _POOLED,
    "counts": ("hits", "false_alarms", "misses", "correct_negatives"),
    "mean_csi": MEANS_OVER_THRESHOLDS,
    "psnr": ("psnr", "identical_frames"),
    "all": (*(name for name in SCORES if name != "lpips"), *_POOLED, *_FSS),
}


def score_named(name: str) -> Score:
    """A score of `SCORES`, or `fss_N` or `csi_poolN` for windows N pixels wide."""
    if name in SCORES:
        return SCORES[name]
    sized = re.fullmatch(r"(fss_|csi_pool)([1-9][0-9]{0,5})", name)
    if not sized:
        known = ", ".join(dict.fromkeys([*SCORES, "fss_N", "csi_poolN", *_EXPANSIONS]))
        raise InputError(f"Unknown score {name!r}. Use one of: {known}.")
    size = int(sized[2])
    if size > LARGEST_WINDOW:
        raise InputError(f"The window of {name} is too wide: use {LARGEST_WINDOW} pixels or fewer.")
    if sized[1] == "csi_pool":
        text = f"The CSI on the maxima of {size} x {size} pixel blocks, which allows small shifts."
        return Score(
            f"Pooled CSI ({size} px)", text, "higher", f"pooled:{size}", categorical.csi, True
        )
    if size % 2 == 0:
        raise InputError(f"An FSS window needs a centre: use fss_{size + 1} instead of {name}.")
    text = f"How well the share of events matches in windows of {size} x {size} pixels."
    return Score(f"FSS ({size} px)", text, "higher", f"fractions:{size}", categorical.fss, True)


def expand(metrics: Iterable[str]) -> tuple[str, ...]:
    """The checked names that `metrics` stands for, with groups such as "fss" expanded."""
    asked = [metric.strip().lower().replace("-", "_") for metric in metrics]
    names = tuple(dict.fromkeys(name for one in asked for name in _EXPANSIONS.get(one, (one,))))
    if not names:
        raise InputError("No score was chosen. Name at least one, such as csi.")
    for name in names:
        statistic_of(name)
    return names


def statistic_of(metric: str) -> str:
    """The name of the sums that a score or diagram is made from."""
    return DIAGRAMS.get(metric) or score_named(metric).statistic


def measure(statistic: str, pair: Pair) -> Sums:
    """One frame's contribution to a statistic."""
    name, _, size = statistic.partition(":")
    return SIZED_STATISTICS[name](pair, int(size)) if size else STATISTICS[name](pair)
