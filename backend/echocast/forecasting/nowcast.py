"""The one way into every model: check the input, run the model, mark what it cannot know."""

import warnings
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from echocast.errors import ForecastWarning, InputError
from echocast.forecast import Forecast, checksums
from echocast.forecasting import outages
from echocast.forecasting.forecaster import Forecaster, Request
from echocast.forecasting.registry import default_model, load_forecaster
from echocast.progress import Progress, silent
from echocast.sequence import RadarSequence, never_observed
from echocast.storage import spelled

MAX_STEPS = 288
MAX_MEMBERS = 100
MAX_VALUES = 2_000_000_000
COVERAGE_FRAMES = 4


def nowcast(
    past: RadarSequence,
    model: str | PathLike[str] | None = None,
    steps: int = 12,
    *,
    members: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Forecast:
    """Forecast the frames that follow `past`, on its grid and in its unit.

    Args:
        past: Frames up to the issue time; the model takes as many of the latest as it uses.
        model: A model's name, a training run, or a weights file. EchoNet by default.
        members: The size of an ensemble to add, from a model that draws one.
        device: "auto", "cpu", "cuda" or "mps".
    """
    return _run(past, model, steps, Request(members, seed, device, progress), last_only=False)


def last_frame(past: RadarSequence, model: str, steps: int) -> Forecast:
    """`nowcast(past, model, steps)[-1]` without its chances, which some models give much sooner."""
    return _run(past, model, steps, Request(), last_only=True)


def _run(
    past: RadarSequence,
    model: str | PathLike[str] | None,
    steps: int,
    request: Request,
    *,
    last_only: bool,
) -> Forecast:
    if not isinstance(past, RadarSequence):
        raise InputError(f"Expected a RadarSequence, got {type(past).__name__}. Use open_radar.")
    name = default_model(past.quantity) if model is None else fspath(model)
    _check_size(past, steps, request.members, request.seed)
    forecaster = load_forecaster(name, past.quantity)
    if request.members and not forecaster.draws_members:
        raise InputError(f"{name} draws no ensemble members. Use echonet, or leave members out.")
    recent, cautions = _usable_frames(past, forecaster, name)
    recent, outage = _without_outage(recent, past, name)
    cautions += outage
    run = forecaster.forecast_last if last_only else forecaster.forecast
    forecast = run(recent, steps, request)

    uncovered = never_observed(past.values[-COVERAGE_FRAMES:])
    if uncovered.any():
        for field in (forecast.values, forecast.members):
            if field is not None:
                np.copyto(field, np.float32(np.nan), where=uncovered)
    if past.times is None and not last_only:
        forecast = replace(forecast, follows=checksums(past.values[-COVERAGE_FRAMES:]))
    cautions += forecast.warnings
    for caution in cautions:
        warnings.warn(caution, ForecastWarning, stacklevel=3)
    return replace(
        forecast,
        model=spelled(Path(name).name),
        inputs=len(recent),
        uncovered=uncovered,
        warnings=cautions,
    )


def frames_wanted(radar: RadarSequence, model: str | None) -> int:
    """How many of the latest frames `nowcast` looks at, so that no others need be read."""
    forecaster = load_forecaster(model or default_model(radar.quantity), radar.quantity)
    return max(forecaster.frames_used(radar.step), COVERAGE_FRAMES)


def _check_size(past: RadarSequence, steps: int, members: int | None, seed: int) -> None:
    limits = {"steps": (steps, 1, MAX_STEPS), "seed": (seed, 0, 2**32 - 1)}
    if members is not None:
        limits["members"] = (members, 1, MAX_MEMBERS)
    for option, (value, least, most) in limits.items():
        if not isinstance(value, int | np.integer) or not least <= value <= most:
            raise InputError(
                f"{option} must be a whole number from {least} to {most}, got {value}."
            )
    size = past.shape[1] * past.shape[2] * int(steps) * (1 + int(members or 0))
    if size > MAX_VALUES:
        raise InputError(
            f"This forecast would hold {size:,} values; the limit is {MAX_VALUES:,}. "
            "Crop or coarsen the grid, or ask for fewer steps or members."
        )


def _usable_frames(
    past: RadarSequence, forecaster: Forecaster, name: str
) -> tuple[RadarSequence, tuple[str, ...]]:
    """The latest unbroken run of frames, and a warning if a break cut it short."""
    needed = f"{name} needs {forecaster.min_frames} evenly spaced input frame"
    needed += "s" * (forecaster.min_frames > 1)
    if len(past) < forecaster.min_frames:
        raise InputError(f"{needed}, got {len(past)}. Pick a later issue time or add frames.")
    first = max(len(past) - forecaster.frames_used(past.step), 0)
    breaks = {index: past.describe_gap(index) for index in past.gaps if index > first}
    for index in range(first, len(past)):
        if np.isnan(past.values[index]).all():
            breaks[index + 1] = f"a wholly missing frame at {past.label(index)}"
    if not breaks:
        return past[first:], ()
    start = max(breaks)
    left = len(past) - start
    if left < forecaster.min_frames:
        raise InputError(
            f"{needed}, but has {left} after {breaks[start]}. Pick another issue time."
        )
    return past[start:], (f"{name} used only the {left} frames after {breaks[start]}.",)


def _without_outage(
    recent: RadarSequence, past: RadarSequence, name: str
) -> tuple[RadarSequence, tuple[str, ...]]:
    """`recent`, the end of `past`, with the area that its last frame has lost filled in."""
    window = past[-COVERAGE_FRAMES:]
    window = window[max(window.gaps, default=0) :]
    if (share := outages.lost_share(window)) < outages.LEAST_SHARE:
        return recent, ()
    values, shared = recent.values.copy(), min(len(recent), len(window))
    values[-shared:] = outages.filled(window).values[-shared:]
    caution = (
        f"{share:.0%} of the covered area is missing at {past.label(-1)}. "
        f"There {name} starts from earlier frames, moved along with the rain."
    )
    return replace(recent, values=values), (caution,)
