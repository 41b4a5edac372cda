"""Scoring a forecast against what was observed."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.progress import Progress, silent
from echocast.quantity import VIL, Mask, Quantity, convert
from echocast.scores.catalogue import DEFAULT_METRICS, DIAGRAMS, measure
from echocast.scores.matching import check_grids, lead_times, match_frames
from echocast.scores.metrics import vgg
from echocast.scores.metrics.pair import Pair
from echocast.scores.tally import Scoring, Tally
from echocast.sequence import RadarSequence

if TYPE_CHECKING:
    import pandas as pd
    import xarray

MAX_THREADS = 4
THREADED_PIXELS = range(200_000, 10_000_000)
"""Frames of this size are scored in threads. Smaller ones gain nothing, and larger need memory."""


def verify(
    forecast: "RadarSequence | xarray.DataArray",
    observed: "RadarSequence | xarray.DataArray",
    *,
    thresholds: Iterable[float] | float | None = None,
    metrics: Iterable[str] | str | None = None,
    unit: str | None = None,
    strict: bool = False,
    progress: Progress = silent,
) -> "pd.DataFrame":
    """Score a forecast. Unobserved pixels are left out, and an undefined score is NaN.

    Args:
        observed: The frames that follow the input, or the whole sequence that the input is from.
        thresholds: In `unit`; the observation's own by default. Give `unit` with them, since
            radar may open as dBZ or as mm/h.
        metrics: Names such as "csi", "fss", "ssim" or "all"; see `scores.catalogue`.
        unit: Both fields are converted to it; the forecast's unit by default.
        strict: Count `value > threshold` as an event, rather than `value >= threshold`.

    Returns:
        Columns score, threshold, lead (minutes, or frames where the step is unknown), value and
        unit, which is that of the threshold and of errors. `lead` is empty on the rows pooled
        over all leads. `attrs` holds the conventions.
    """
    result = tally(
        _as_sequence(forecast, "forecast"),
        _as_sequence(observed, "observation"),
        thresholds=thresholds,
        metrics=metrics,
        unit=unit,
        strict=strict,
        progress=progress,
    )
    if curves := sorted(set(result.scoring.metrics) & set(DIAGRAMS)):
        raise InputError(f"{curves[0]} is a curve: get it from echocast.scores.verification.tally.")
    return result.table()


def tally(
    forecast: RadarSequence,
    observed: RadarSequence,
    *,
    thresholds: Iterable[float] | float | None = None,
    metrics: Iterable[str] | str | None = None,
    unit: str | Quantity | None = None,
    strict: bool = False,
    progress: Progress = silent,
) -> Tally:
    """The sums from which `verify` computes its scores. They can be added across forecasts."""
    check_grids(forecast, observed)
    matches = match_frames(forecast, observed)
    forecast = forecast.to(unit or forecast.quantity)
    if thresholds is None:
        thresholds = usual_thresholds(observed, forecast.quantity)
    if metrics is None:
        metrics = default_metrics(forecast)
    scoring = Scoring(
        forecast.quantity.unit, _listed(thresholds), tuple(map(str, _listed(metrics))), strict
    )

    statistics, pair_at = scoring.statistics, _pairing(forecast, observed, matches, scoring)

    def measured(lead: int) -> dict[str, Any]:
        pair = pair_at(lead)
        return {"pixels": pair.pixels} | {name: measure(name, pair) for name in statistics}

    frames = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        threaded = forecast.values[0].size in THREADED_PIXELS and "lpips" not in scoring.metrics
        for frame in (pool.map if threaded else map)(measured, range(len(matches))):
            frames.append(frame)
            progress(len(frames), len(forecast))
    sums = {name: np.array([frame[name] for frame in frames]) for name in frames[0]}
    grid = forecast.grid or observed.grid
    return Tally(
        scoring,
        sums,
        *lead_times(forecast),
        shape=forecast.shape[1:],
        pixel_km=round(grid.pixel_km, 3) if grid else None,
        notes=tuple(dict.fromkeys(_notes(forecast, observed, matches, scoring))),
    )


def usual_thresholds(observed: RadarSequence, quantity: Quantity) -> tuple[float, ...]:
    """The data set's own thresholds if it is scored in its own unit, or else the quantity's."""
    return observed.thresholds if observed.quantity == quantity else quantity.thresholds


def default_metrics(forecast: RadarSequence) -> tuple[str, ...]:
    """The usual scores of this kind of forecast."""
    if not forecast.quantity.thresholds:
        return ("csi", "pod", "far", "mae", "mse", "mae_frame", "mse_frame", "ssim")
    if not isinstance(forecast, Forecast) or not forecast.has_chances:
        return DEFAULT_METRICS
    metrics = (*DEFAULT_METRICS, "brier", "brier_skill")
    return metrics if forecast.members is None else (*metrics, "crps")


def _listed(given: object) -> tuple:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if isinstance(given, str):
        return tuple(given.split(","))
    return tuple(given) if isinstance(given, Iterable) else (given,)


def _as_sequence(frames: "RadarSequence | xarray.DataArray", role: str) -> RadarSequence:
    if isinstance(frames, RadarSequence):
        return frames
    from echocast.cf import from_data_array
    from echocast.cf_arrays import ATTRIBUTE

    if ATTRIBUTE not in getattr(frames, "attrs", ()) or not hasattr(frames, "ndim"):
        raise InputError(
            f"The {role} is a {type(frames).__name__} that does not come from EchoCast. "
            "Pass it through echocast.open_radar first, so that its unit and axes are known."
        )
    return from_data_array(frames)


def _pairing(
    forecast: RadarSequence, observed: RadarSequence, matches: list[int | None], scoring: Scoring
) -> Callable[[int], Pair]:
    uncovered = forecast.uncovered if isinstance(forecast, Forecast) else None
    covered = None if uncovered is None or not uncovered.any() else ~uncovered

    def pair_at(lead: int) -> Pair:
        if (index := matches[lead]) is None:
            truth = np.full(forecast.shape[1:], np.nan, np.float32)
        else:
            frame = observed.values[index]
            truth = convert(frame, observed.quantity, forecast.quantity, observed.zr)
        valid = truth == truth  # Several times quicker than `~np.isnan`.
        if covered is not None:
            valid &= covered
        _check_complete(forecast, lead, valid)
        return Pair(forecast, lead, truth, valid, scoring.thresholds, scoring.strict)

    return pair_at


def _check_complete(forecast: RadarSequence, lead: int, valid: Mask) -> None:
    """Refuse NaN at observed pixels, since a model could raise its scores by leaving them out."""
    members = forecast.members if isinstance(forecast, Forecast) else None
    for field in (forecast.values[lead], *(() if members is None else members[:, lead])):
        if absent := np.count_nonzero(valid > (field == field)):
            raise InputError(
                f"The forecast is NaN at {absent:,} observed pixels at {forecast.label(lead)}. "
                "Give a value wherever the radar has coverage."
            )


def _notes(
    forecast: RadarSequence, observed: RadarSequence, matches: list[int | None], scoring: Scoring
) -> Iterator[str]:
    if forecast.simulated or observed.simulated:
        yield "Simulated data."
    yield from forecast.notes + observed.notes
    yield from observation_notes(observed, forecast.quantity, matches)
    if "lpips" in scoring.metrics and not vgg.is_downloaded():
        yield vgg.HOW_TO_GET


def observation_notes(
    observed: RadarSequence, quantity: Quantity, matches: list[int | None]
) -> Iterator[str]:
    """Say if the observations were converted, and how many leads have none."""
    if observed.quantity != quantity and VIL not in (observed.quantity, quantity):
        yield f"Observations converted from {observed.quantity.unit} with {observed.zr}."
    if unmatched := matches.count(None):
        yield f"{unmatched} of {len(matches)} lead times have no observation and are left out."
