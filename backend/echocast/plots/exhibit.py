"""What the viewer and the exports show: the forecasts of one issue time, and how to draw them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.plots.colours import DEFAULT_PALETTE, ColourScale, colour_scale
from echocast.quantity import EQUIVALENT_DBZ_NOTE, VIL, Field, Quantity, convert, quantity_named
from echocast.scores.formatting import lead_text
from echocast.sequence import RadarSequence
from echocast.studies.forecast_case import OBSERVED, ForecastCase, quantity_to_score


@dataclass(frozen=True, eq=False)
class Panel:
    """One (y, x) map. `unknown` is true where rain would have to come from outside coverage."""

    name: str
    field: Field
    unknown: NDArray[np.bool_] | None = None


@dataclass(frozen=True, eq=False)
class Exhibit:
    """Observations and forecasts of one quantity on one grid.

    Attributes:
        radar: All frames, including any that were observed after the issue time.
        issue: The index of the last input frame. Leads count steps from it.
        forecasts: Each forecast by the title to show.
        unit: The unit of maps and scores, if not the radar's own. VIL is always scored as VIL.
        threshold: A warning threshold in the radar's unit, which is scored beside the usual ones.
        box: The (top, left, bottom, right) pixels to score, ends excluded; None for all.
        remarks: The user's notes, for the report.
        lead, strip: What a still picture shows: one lead, by default the last, or the film strip.
        borders, arrows: Whether maps show national borders and the motion at the issue time.
    """

    radar: RadarSequence
    issue: int
    forecasts: Mapping[str, Forecast]
    unit: str = ""
    palette: str = DEFAULT_PALETTE
    threshold: float | None = None
    box: tuple[int, ...] | None = None
    remarks: str = ""
    lead: int | None = None
    strip: bool = False
    borders: bool = True
    arrows: bool = False

    def __post_init__(self) -> None:
        if not self.forecasts:
            raise InputError("There is no forecast to export. Choose at least one model.")
        for name, forecast in self.forecasts.items():
            if (forecast.quantity, forecast.shape[1:]) != (
                self.radar.quantity,
                self.radar.shape[1:],
            ):
                raise InputError(f"The forecast of {name} is not on this case's grid and unit.")

    @cached_property
    def case(self) -> ForecastCase:
        """The issue time with its observations, from which both maps and scores are made."""
        radar, threshold = self.radar, self.threshold
        quantity = quantity_to_score(radar, self.quantity)
        if threshold is not None:
            threshold = round(float(convert(threshold, radar.quantity, quantity, radar.zr)), 2)
        return ForecastCase(radar, self.issue, self.steps, quantity, threshold, self.box)

    @property
    def steps(self) -> int:
        """The number of leads that every forecast has."""
        return min(map(len, self.forecasts.values()))

    @property
    def quantity(self) -> Quantity:
        """What the maps show."""
        return quantity_named(self.unit or self.radar.quantity)

    @property
    def threshold_label(self) -> str:
        """Such as "30 dBZ"; empty without a threshold."""
        value = self.case.threshold
        return "" if value is None else f"{value:g} {self.case.quantity.unit}"

    @property
    def scale(self) -> ColourScale:
        """The colour scale that all panels share."""
        return colour_scale(self.quantity, self.palette)

    @property
    def caption(self) -> str:
        """Case, models, unit and issue time in one line, for a file's metadata."""
        return (
            f"{self.case.title}; models: {', '.join(self.forecasts)}; "
            f"unit: {self.quantity.unit}; issued {self.radar.label(self.issue)}"
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """The case's notes and the models' warnings."""
        warnings = [text for forecast in self.forecasts.values() for text in forecast.warnings]
        notes = [*self.radar.notes, *warnings]
        if self.quantity != self.radar.quantity:
            source = self.radar.quantity
            through = f"Converted from {source.unit} through {self.radar.zr}."
            notes.append(EQUIVALENT_DBZ_NOTE if source == VIL else through)
        return tuple(dict.fromkeys(notes))

    def file_name(self, suffix: str) -> str:
        """A name with the case, issue time, models and unit that is safe on every platform."""
        times = self.radar.times
        issue = f"{times[self.issue]:%Y%m%dT%H%MZ}" if times else f"frame{self.issue + 1}"
        inside = {".csv": self.case.quantity} | dict.fromkeys((".nc", ".zip"), self.radar.quantity)
        unit = inside.get(suffix, self.quantity).unit
        parts = (self.case.title[:30], issue, "-".join(self.forecasts)[:30], unit)
        return "_".join(re.sub(r"\W+", "-", part).strip("-") or "case" for part in parts) + suffix

    def lead_label(self, lead: int) -> str:
        """Such as "+30 min", or "+6 frames" where the step is not known."""
        return lead_text(lead, self.case.step, "+")

    def clock(self, lead: int) -> str:
        """The valid time and the lead."""
        valid = self.case.valid(lead)
        when = f"Valid {valid:%Y-%m-%d %H:%M} UTC" if valid else f"Frame {self.issue + lead + 1}"
        return f"{when} ({self.lead_label(lead) if lead > 0 else 'input'})"

    def panels(self, lead: int) -> list[Panel]:
        """The observation and each forecast in the maps' unit. Up to lead 0 all show the input."""
        if not -self.issue <= lead <= self.steps:
            raise InputError(f"The lead must lie within the {self.steps} steps, got {lead}.")

        def shown(field: Field) -> Field:
            return convert(field, self.radar.quantity, self.quantity, self.radar.zr)

        observed = shown(self.case.values(self.case.frame(lead)))
        if lead <= 0:
            return [Panel(name, observed) for name in (OBSERVED, *self.forecasts)]
        return [Panel(OBSERVED, observed)] + [
            Panel(
                name,
                shown(one.values[lead - 1]),
                None if one.inflow is None else one.inflow[lead - 1],
            )
            for name, one in self.forecasts.items()
        ]
