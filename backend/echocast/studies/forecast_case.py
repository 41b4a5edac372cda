"""Scoring the forecasts of one issue time.

The viewer, the Scores page, the exports and `compare` all get their unit, their metrics and the
observation of each lead from here, so that they agree.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Literal

import numpy as np

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, VIL, Field, Quantity
from echocast.scores.formatting import describe_skill, scores_csv
from echocast.scores.matching import frame_at
from echocast.scores.metrics import vgg
from echocast.scores.tally import Tally
from echocast.scores.verification import default_metrics, observation_notes, tally, usual_thresholds
from echocast.sequence import RadarSequence

Purpose = Literal["viewer", "page", "comparison"]

OBSERVED = "Observed"
NOT_OBSERVED = "Nothing was observed after this issue time, so there are no scores."
RADAR_METRICS: dict[Purpose, tuple[str, ...]] = {
    "viewer": ("csi", "pod", "far", "bias", "mae"),
    "page": ("csi", "fss_11", "pod", "far", "bias", "hss", "mae", "mse"),
    "comparison": ("csi", "pod", "far", "bias", "hss", "csi_pool4", "fss_11", "mae", "mse"),
}
DIGIT_METRICS: dict[Purpose, tuple[str, ...]] = {
    "viewer": ("mse_frame", "mae_frame"),
    "page": ("mse_frame", "mae_frame", "ssim", "psnr"),
    "comparison": ("mae_frame", "mse", "ssim", "psnr"),
}
EXPORT_METRICS = ("counts", "pooled_csi", "fss", "correlation", "ssim")
"""Exports hold these as well as the default metrics of each forecast."""


def usual_quantity(quantity: Quantity) -> Quantity:
    """The quantity that commands and comparisons score in. Rain rate is scored as dBZ."""
    return DBZ if quantity == RAIN_RATE else quantity


def quantity_to_score(radar: RadarSequence, shown: Quantity) -> Quantity:
    """Scores follow the maps' unit, except that VIL is scored as VIL even if shown as dBZ."""
    return VIL if radar.quantity == VIL else shown


@dataclass(frozen=True, eq=False)
class ForecastCase:
    """One issue time in a radar sequence, and the observations that follow it.

    Attributes:
        issue: The index of the last input frame. A lead is a number of steps after it.
        steps: The last lead.
        quantity: The quantity of thresholds and errors.
        threshold: A warning threshold in `quantity`, which is scored beside the usual ones.
        box: The (top, left, bottom, right) pixels to score, ends excluded; None for all.
    """

    radar: RadarSequence
    issue: int
    steps: int
    quantity: Quantity
    threshold: float | None = None
    box: tuple[int, ...] | None = None

    @property
    def region(self) -> tuple[slice, slice]:
        """The (rows, columns) that are scored."""
        top, left, bottom, right = self.box or (None,) * 4
        return slice(top, bottom), slice(left, right)

    @cached_property
    def past(self) -> RadarSequence:
        """The frames that models may see."""
        return self.radar[: self.issue + 1]

    @property
    def step(self) -> timedelta | None:
        """The time between leads, which is the radar's step at the issue time."""
        return self.radar.step_at(self.issue)

    def valid(self, lead: int) -> datetime | None:
        """The valid time of a lead, or None if the frames have no times."""
        times, step = self.radar.times, self.step
        return times[self.issue] + lead * step if times and step else None

    def frame(self, lead: int) -> int | None:
        """The index in `radar` of a lead's observation, or None if there is none."""
        if (valid := self.valid(lead)) and (step := self.step):
            return frame_at(self.radar, valid, step, lead * step)
        index = self.issue + lead
        return index if 0 <= index < len(self.radar) else None

    @cached_property
    def frames(self) -> list[int | None]:
        """`frame` of each lead from 1 to `steps`."""
        return [self.frame(lead) for lead in range(1, self.steps + 1)]

    @property
    def is_observed(self) -> bool:
        """Whether any lead has an observation to be scored against."""
        return any(index is not None for index in self.frames)

    def values(self, index: int | None) -> Field:
        """The (y, x) frame at an index from `frame`, in the radar's unit. None gives all NaN."""
        if index is None:
            return np.full(self.radar.shape[1:], np.nan, np.float32)
        return self.radar.values[index]

    @cached_property
    def truth(self) -> RadarSequence:
        """The observation of each lead inside the region, in `quantity`."""
        grid, times = self.radar.grid, map(self.valid, range(1, self.steps + 1))
        return replace(
            self.radar,
            values=np.stack([self.values(index)[self.region] for index in self.frames]),
            step=self.step,
            times=tuple(filter(None, times)) or None,
            grid=grid and grid.crop(*self.region),
        ).to(self.quantity)

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The usual thresholds and the warning threshold, in rising order."""
        warning = () if self.threshold is None else (self.threshold,)
        return tuple(sorted({*warning, *map(float, usual_thresholds(self.radar, self.quantity))}))

    def tally(
        self, forecast: Forecast, metrics: Iterable[str], thresholds: Iterable[float]
    ) -> Tally:
        """Score one forecast that was issued at this time on the whole grid."""
        if self.box or len(forecast) != self.steps:
            forecast = forecast.crop(*self.region)[: self.steps]
        return tally(
            forecast, self.truth, thresholds=thresholds, metrics=metrics, unit=self.quantity
        )

    @property
    def title(self) -> str:
        """The radar's name, which says so if the data is simulated."""
        name = " ".join(self.radar.name.split()) or "Radar case"
        unsaid = self.radar.simulated and "simulated" not in name.lower()
        return f"{name} (simulated)" if unsaid else name

    def describe(self) -> str:
        """Name the radar, the issue time and any box."""
        text = f"{self.title}, issued {self.radar.label(self.issue)}"
        if self.box is None:
            return text
        top, left, bottom, right = self.box
        box = f"rows {top} to {bottom - 1} and columns {left} to {right - 1}"
        return f"{text}, inside the box of {box}"

    def motion(self, *, coarse: bool = False) -> Field:
        """(y, x, 2) pixels per step, east and south. `coarse` allows a smaller grid."""
        from echocast.forecasting.extrapolation.motion import coarse_motion, estimate_motion
        from echocast.forecasting.outages.model_input import model_input
        from echocast.forecasting.registry import load_forecaster

        past = self.past
        if past[-2:].gaps:  # An absent frame is filled in, as it is for a model.
            past = model_input(past, load_forecaster("flow", past.quantity), "Motion").frames
        return coarse_motion(past) if coarse else estimate_motion(past)


class CaseScores:
    """The scores of a case's forecasts and of persistence, computed when they are asked for.

    Args:
        forecasts: Each forecast by its title. Persistence is added unless it is among them.
        persistence: Gives that forecast, for a caller that already keeps one.
        cache: Returns the tally kept under a key, or else computes it.

    Attributes:
        baseline: The title of persistence, which comes last in `forecasts`.
    """

    def __init__(
        self,
        case: ForecastCase,
        forecasts: Mapping[str, Forecast],
        persistence: Callable[[], Forecast] | None = None,
        cache: Callable[[Hashable, Callable[[], Tally]], Tally] = lambda _, compute: compute(),
    ) -> None:
        from echocast.forecasting.nowcast import nowcast

        if not case.is_observed:
            raise InputError(f"{NOT_OBSERVED} Pick an earlier one.")
        self.case, self.forecasts, self._cache = case, dict(forecasts), cache
        for title, forecast in forecasts.items():
            if "persistence" in (title.lower(), forecast.model.lower()):
                self.baseline, self.forecasts[title] = title, self.forecasts.pop(title)
                break
        else:
            make = persistence or partial(nowcast, case.past, "persistence", case.steps)
            self.baseline, self.forecasts["Persistence"] = "Persistence", make()

    @property
    def warning_threshold(self) -> float:
        """The case's warning threshold, else its lowest one, else (for digits) half the range."""
        lowest = min(self.case.thresholds, default=self.case.quantity.high / 2)
        return lowest if self.case.threshold is None else self.case.threshold

    def metrics(self, purpose: Purpose) -> tuple[str, ...]:
        """The metrics to show for this kind of data."""
        return (DIGIT_METRICS if self.case.quantity == BRIGHTNESS else RADAR_METRICS)[purpose]

    def tallies(
        self,
        metrics: Iterable[str] = (),
        thresholds: tuple[float, ...] = (),
        titles: Iterable[str] = (),
    ) -> dict[str, Tally]:
        """Each forecast's tally by its title. The defaults give all that an export holds."""
        names, levels = tuple(metrics), thresholds or self.case.thresholds
        return {
            title: self._tally(self.forecasts[title], names, levels)
            for title in titles or self.forecasts
        }

    def _tally(
        self, forecast: Forecast, metrics: tuple[str, ...], thresholds: tuple[float, ...]
    ) -> Tally:
        case, metrics = self.case, metrics or default_metrics(forecast) + EXPORT_METRICS

        def compute() -> Tally:
            result = case.tally(forecast, metrics, thresholds)
            notes = observation_notes(case.radar, case.quantity, case.frames)
            return replace(result, notes=(*result.notes, *notes))

        # Weak references, so that the cache keeps no forecast or radar in memory.
        inputs = weakref.ref(forecast), weakref.ref(case.radar), case.issue, case.steps, case.box
        key = inputs, case.quantity, metrics, thresholds, vgg.is_downloaded()
        return self._cache(key, compute)

    def describe(self, title: str, tallies: Mapping[str, Tally], name: str = "") -> str:
        """One sentence on a forecast's skill beside persistence. `name` replaces its title."""
        baseline = None if title == self.baseline else tallies[self.baseline]
        return describe_skill(name or title, tallies[title], baseline, self.warning_threshold)

    def csv(self, tallies: Mapping[str, Tally]) -> bytes:
        """These tallies as a CSV file, with a row for each score, threshold and lead."""
        tables = {title: one.table() for title, one in tallies.items()}
        return scores_csv(self.case.describe(), tables)
