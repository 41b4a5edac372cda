"""The entry point for every model: check the input, run the model and mask the coverage."""

import warnings
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from echocast.errors import ForecastWarning, InputError
from echocast.forecast import Forecast, checksums
from echocast.forecasting.forecaster import Forecaster, ForecastRequest, following
from echocast.forecasting.outages.model_input import COVERAGE_FRAMES, frames_examined, model_input
from echocast.forecasting.registry import default_model, load_forecaster
from echocast.progress import Progress, silent
from echocast.quantity import Quantity
from echocast.sequence import RadarSequence
from echocast.storage.paths import sanitise_text

MAX_STEPS = 288
MAX_MEMBERS = 100
MAX_VALUES = 2_000_000_000


def nowcast(
    past: RadarSequence,
    model: str | PathLike[str] | Forecaster | None = None,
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
            Holes, blank frames and single absent frames are filled in for it, with a warning.
        model: A model's name, a training run, a weights file or a `Forecaster`. The default is
            the best ready model for the data.
        members: The size of an ensemble to add, from a model that draws one.
        device: "auto", "cpu", "cuda" or "mps".
    """
    return _run(
        past, model, steps, ForecastRequest(members, seed, device, progress), last_only=False
    )


def last_frame(past: RadarSequence, model: str, steps: int) -> Forecast:
    """`nowcast(past, model, steps)[-1]` without probabilities. Some models do this much faster."""
    return _run(past, model, steps, ForecastRequest(), last_only=True)


def _run(
    past: RadarSequence,
    model: str | PathLike[str] | Forecaster | None,
    steps: int,
    request: ForecastRequest,
    *,
    last_only: bool,
) -> Forecast:
    if not isinstance(past, RadarSequence):
        raise InputError(f"Expected a RadarSequence, got {type(past).__name__}. Use open_radar.")
    _check_size(past, steps, request.members, request.seed)
    name, forecaster = _named_forecaster(model, past.quantity)
    if request.members and not forecaster.draws_members:
        raise InputError(f"{name} draws no ensemble members. Use echonet, or leave members out.")
    shown = model_input(past, forecaster, name)
    run = forecaster.forecast_last if last_only else forecaster.forecast
    forecast = run(shown.frames, steps + shown.lag, replace(request, filled=shown.filled))
    if shown.lag:
        forecast = _issued_after(past, forecast[-steps:], steps)

    if shown.uncovered.any():
        for field in (forecast.values, forecast.members):
            if field is not None:
                np.copyto(field, np.float32(np.nan), where=shown.uncovered)
    if past.times is None and not last_only:
        forecast = replace(forecast, follows=checksums(past.values[-COVERAGE_FRAMES:]))
    cautions = shown.warnings + forecast.warnings
    for caution in cautions:
        warnings.warn(caution, ForecastWarning, stacklevel=3)
    return replace(
        forecast,
        model=sanitise_text(Path(name).name),
        inputs=len(shown.frames) + shown.lag,
        uncovered=shown.uncovered,
        warnings=cautions,
    )


def frames_wanted(radar: RadarSequence, model: str | None) -> int:
    """How many of the latest frames `nowcast` looks at, so that no others need be read."""
    _, forecaster = _named_forecaster(model or None, radar.quantity)
    return frames_examined(radar, forecaster)


def _named_forecaster(model: object, quantity: Quantity) -> tuple[str, Forecaster]:
    if isinstance(model, Forecaster):
        return type(model).__name__, model
    if model is not None and not isinstance(model, str | PathLike):
        raise InputError(f"model must be a name, a path or a Forecaster, got {model!r:.60}.")
    name = default_model(quantity) if model is None else fspath(model)
    return name, load_forecaster(name, quantity)


def _issued_after(past: RadarSequence, forecast: Forecast, steps: int) -> Forecast:
    """The last leads of a forecast that started earlier, dated as ending `steps` after `past`."""
    dated = following(past, forecast.values, steps + 1 - len(forecast))
    return replace(forecast, times=dated.times, issued=dated.issued)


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
