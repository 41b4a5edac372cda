"""Observed and forecast values at one place, and when they reach a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from echocast.forecast import Forecast
from echocast.quantity import Field
from echocast.studies.forecast_case import OBSERVED, ForecastCase

PAST_STEPS = 6


@dataclass(frozen=True, eq=False)
class History:
    """One pixel through time.

    Attributes:
        leads: Steps from the issue time, which is 0.
        values: For the observations and each forecast, each lead's value in the radar's unit, or
            NaN where there is none. A forecast starts from the observation at lead 0.
        unknown: For each forecast, the first lead whose rain would come from outside coverage.
    """

    leads: range
    values: dict[str, Field]
    unknown: dict[str, int]

    def arrival(self, name: str, threshold: float) -> int | None:
        """The first lead, from 0, at which the threshold is reached."""
        reached = np.flatnonzero(self.ahead(name) >= threshold)
        return int(reached[0]) if len(reached) else None

    def ahead(self, name: str) -> Field:
        """The values from lead 0 on."""
        return self.values[name][self.leads.index(0) :]


def history_at(
    case: ForecastCase, forecasts: Mapping[str, Forecast], row: int, column: int
) -> History:
    """The full-resolution values at a pixel, from a little before the issue time."""
    leads = range(-min(PAST_STEPS, case.issue), case.steps + 1)
    frames = [case.frame(lead) for lead in leads]
    series = case.radar.values[:, row, column]
    observed = np.array([np.nan if i is None else series[i] for i in frames], np.float32)
    before = np.r_[np.full(leads.index(0), np.nan), series[case.issue]]
    values, unknown = {OBSERVED: observed}, {}
    for name, forecast in forecasts.items():
        ahead = forecast.values[: case.steps, row, column]
        values[name] = np.r_[before, ahead].astype(np.float32)
        if forecast.inflow is not None and forecast.inflow[:, row, column].any():
            unknown[name] = int(forecast.inflow[:, row, column].argmax()) + 1
    return History(leads, values, unknown)
