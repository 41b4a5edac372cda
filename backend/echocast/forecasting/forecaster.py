"""The interface through which `nowcast` runs every model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.progress import Progress, silent
from echocast.quantity import Field
from echocast.sequence import RadarSequence, minutes

USUAL_KM, USUAL_MINUTES = 1.0, 5.0
"""Assumed where a sequence states no pixel size or no time step."""


@dataclass(frozen=True)
class ForecastRequest:
    """The caller's choices beyond the frames and the horizon.

    Attributes:
        filled: (time, y, x), true where `nowcast` has filled an outage in the frames.
    """

    members: int | None = None
    seed: int = 0
    device: str = "auto"
    progress: Progress = silent
    filled: NDArray[np.bool_] | None = None


class Forecaster(ABC):
    """A model that is ready to run. It never sees the observations that it is scored against.

    Attributes:
        min_frames, max_frames: How many evenly spaced input frames it needs, and can use.
        draws_members: Whether it can add an ensemble of `ForecastRequest.members`.
    """

    min_frames: int = 1
    max_frames: int = 1
    draws_members: bool = False

    def frames_used(self, step: timedelta | None) -> int:
        """The most input frames that it uses when they are `step` apart."""
        return self.max_frames

    @abstractmethod
    def forecast(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        """The next `steps` frames, finite everywhere, on the grid and in the unit of `past`.

        `past` has no gaps and no wholly missing frame. `nowcast` masks the result's coverage
        in place, so its values must be a new array.
        """

    def forecast_last(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        """The last frame of `forecast` without probabilities, copied so that the rest is freed."""
        last = self.forecast(past, steps, request)[-1]
        inflow = None if last.inflow is None else last.inflow.copy()
        return replace(last, values=last.values.copy(), inflow=inflow, exceedance=None)


def pixel_km(radar: RadarSequence) -> float:
    """The side of a pixel, stated or assumed."""
    return radar.grid.pixel_km if radar.grid else USUAL_KM


def step_minutes(radar: RadarSequence) -> float:
    """The time step, stated or assumed."""
    return minutes(radar.step) if radar.step else USUAL_MINUTES


def following(past: RadarSequence, values: Field, first: int = 1) -> Forecast:
    """A forecast of `values` that continues `past` from lead `first`, with its grid and notes."""
    issued = times = None
    if past.times is not None:
        if past.step is None:
            raise InputError("One frame does not show the time step. Give at least two frames.")
        issued = past.times[-1]
        times = tuple(issued + past.step * lead for lead in range(first, first + len(values)))
    return Forecast(**vars(replace(past.plain(), values=values, times=times)), issued=issued)
