"""The forecasters that need no training."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from echocast.forecast import Forecast
from echocast.forecasting.extrapolation.advection import comes_from_outside, departures, sample
from echocast.forecasting.extrapolation.motion import FRAMES, coarse_motion, grey_levels
from echocast.forecasting.extrapolation.rover import VARIANT_WEIGHTS, rover_flow
from echocast.forecasting.forecaster import Forecaster, ForecastRequest, following
from echocast.quantity import Field, convert
from echocast.sequence import RadarSequence


class Persistence(Forecaster):
    """Repeats the last frame."""

    def forecast(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        last = np.nan_to_num(past.values[-1:], nan=past.quantity.dry)
        return following(past, last.repeat(steps, axis=0))


class Extrapolation(Forecaster):
    """Moves the last frame along an estimated motion; what flows in from outside is dry."""

    @abstractmethod
    def motion(self, past: RadarSequence) -> Field:
        """(y, x, 2) pixels per step, east and south, on the grid of `past` or a coarser one."""

    def forecast(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        linear, observed = past.quantity.linear, ~np.isnan(past.values[-1])
        last = np.where(observed, convert(past.values[-1], past.quantity, linear, past.zr), 0)
        values = np.empty((steps, *last.shape), np.float32)
        inflow = np.empty(values.shape, bool)
        for lead, origin in enumerate(departures(self.motion(past), last.shape, steps)):
            values[lead] = convert(sample(last, origin, outside=0), linear, past.quantity, past.zr)
            inflow[lead] = comes_from_outside(observed, origin)
            request.progress(lead + 1, steps)
        return replace(following(past, values), inflow=inflow)


class Flow(Extrapolation):
    """Extrapolation along fast dense optical flow."""

    min_frames = 2
    max_frames = FRAMES

    def motion(self, past: RadarSequence) -> Field:
        return coarse_motion(past)


class Rover(Extrapolation):
    """Extrapolation along ROVER's variational flow, blended over `variant` frame pairs."""

    def __init__(self, variant: int = 2) -> None:
        self.weights = VARIANT_WEIGHTS[variant]
        self.min_frames = self.max_frames = variant + 1

    def motion(self, past: RadarSequence) -> Field:
        unobserved = np.isnan(past.values).any(axis=0)
        newest_first = [np.where(unobserved, 0, grey) for grey in reversed(grey_levels(past))]
        flows = [
            np.float32(weight) * rover_flow(newest_first[age + 1], newest_first[age])
            for age, weight in enumerate(self.weights)
        ]
        return np.sum(flows, axis=0)
