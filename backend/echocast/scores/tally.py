"""Sums that can be added over any number of forecasts, and the scores that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from echocast.errors import InputError
from echocast.quantity import Mask
from echocast.scores.catalogue import (
    DIAGRAMS,
    MEANS_OVER_THRESHOLDS,
    expand,
    score_named,
    statistic_of,
)
from echocast.scores.metrics.categorical import defined_at_every_lead, defined_thresholds
from echocast.scores.metrics.pair import Sums, parts, ratio

if TYPE_CHECKING:
    import pandas as pd

MAX_THRESHOLDS = 100
AGGREGATION = "counts and errors are summed over pixels, leads and cases before dividing"


@dataclass(frozen=True)
class Scoring:
    """What to score and by which convention. Only tallies that share one can be added.

    Attributes:
        strict: Whether an event is `value > threshold` rather than `value >= threshold`.
    """

    unit: str
    thresholds: tuple[float, ...]
    metrics: tuple[str, ...]
    strict: bool = False

    def __post_init__(self) -> None:
        try:
            thresholds = tuple(dict.fromkeys(float(value) for value in self.thresholds))
        except (TypeError, ValueError) as error:
            raise InputError(f"Thresholds must be numbers, got {self.thresholds}.") from error
        if not all(abs(value) < 1e30 for value in thresholds):
            raise InputError(f"Thresholds must be finite, got {thresholds}.")
        if len(thresholds) > MAX_THRESHOLDS:
            raise InputError(f"Got {len(thresholds)} thresholds; the limit is {MAX_THRESHOLDS}.")
        object.__setattr__(self, "thresholds", thresholds)
        object.__setattr__(self, "metrics", expand(self.metrics))

    @property
    def operator(self) -> str:
        """How a value is compared with a threshold."""
        return ">" if self.strict else ">="

    @property
    def statistics(self) -> tuple[str, ...]:
        """The sums that the metrics need."""
        return tuple(dict.fromkeys(map(statistic_of, self.metrics)))

    def columns(self) -> list[tuple[str, float | None]]:
        """Every (score, threshold) that has a value; None where a score takes no threshold."""
        return [
            (name, threshold)
            for name in self.metrics
            if name not in DIAGRAMS
            for threshold in (self.thresholds if score_named(name).by_threshold else (None,))
        ]

    def evaluate(self, sums: dict[str, Sums], name: str, threshold: float | None = None) -> Sums:
        """A score from sums with any leading axes, which the result keeps."""
        score = score_named(name)
        if score.statistic not in sums:
            raise InputError(f"{name} was not computed. Add it to the metrics.")
        values = score.formula(sums[score.statistic])
        return values[..., self.position(threshold)] if score.by_threshold else values

    def position(self, threshold: float | None) -> int:
        """The index of a threshold among those scored."""
        if threshold not in self.thresholds:
            raise InputError(f"Choose one of the thresholds {self.thresholds}, not {threshold}.")
        return self.thresholds.index(threshold)


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums by lead time. Add tallies with `+`; the result does not depend on their grouping.

    Attributes:
        sums: For each statistic, a (lead, ...) array. "pixels" counts the pixels scored.
        lead_unit: "min", or "frames" where the step is unknown or differs between forecasts.
        shape, pixel_km: The grid, where it is known and the same for all forecasts.
    """

    scoring: Scoring
    sums: dict[str, Sums]
    leads: tuple[float, ...]
    lead_unit: str
    shape: tuple[int, ...] | None = None
    pixel_km: float | None = None
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Tally") -> "Tally":
        if self.scoring != other.scoring:
            raise InputError("Scores with different units, thresholds or metrics cannot be added.")
        for name, sums in self.sums.items():
            if sums.shape != other.sums[name].shape:
                raise InputError(
                    f"Cannot add {name} across different leads, grids or ensemble sizes."
                )
        total = replace(
            self,
            sums={name: sums + other.sums[name] for name, sums in self.sums.items()},
            shape=self.shape if self.shape == other.shape else None,
            pixel_km=self.pixel_km if self.pixel_km == other.pixel_km else None,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )
        if (self.leads, self.lead_unit) == (other.leads, other.lead_unit):
            return total
        return replace(total, leads=tuple(range(1, len(self.leads) + 1)), lead_unit="frames")

    @property
    def pooled(self) -> dict[str, Sums]:
        """The sums over all leads."""
        return {name: sums.sum(axis=0) for name, sums in self.sums.items()}

    @property
    def pixels(self) -> int:
        """How many pixels were scored, over all leads."""
        return int(self.sums["pixels"].sum())

    def value(self, score: str, threshold: float | None = None) -> float:
        """A score pooled over all leads; NaN where it is undefined."""
        return float(self.scoring.evaluate(self.pooled, score, threshold))

    def by_lead(
        self, score: str, threshold: float | None = None, *, beside: Sequence["Tally"] = ()
    ) -> Sums:
        """A score at each of `leads`. The mean CSI averages the same thresholds at all of them.

        Args:
            beside: Other models' tallies, whose mean CSI by lead is to be compared with this one.
        """
        sums = self.sums
        if score in MEANS_OVER_THRESHOLDS and "counts" in sums:
            sums = {"counts": sums["counts"][:, self._averaged_by_lead(beside)]}
        return self.scoring.evaluate(sums, score, threshold)

    def _averaged_by_lead(self, beside: Sequence["Tally"]) -> Mask:
        counts = np.concatenate([one.sums["counts"] for one in (self, *beside)])
        return defined_at_every_lead(counts)

    def describe_mean_by_lead(self, beside: Sequence["Tally"] = ()) -> str:
        """A sentence for when the mean CSI by lead has fewer thresholds than the pooled one."""
        if "mean_csi" not in self.scoring.metrics:
            return ""
        kept = np.compress(self._averaged_by_lead(beside), self.scoring.thresholds)
        if all(len(kept) == defined_thresholds(one.pooled["counts"]) for one in (self, *beside)):
            return ""
        levels = ", ".join(f"{level:g}" for level in kept)
        return (
            f"By lead, the mean CSI averages only {levels} {self.scoring.unit}, "
            "since the other thresholds have no events at some leads."
        )

    def table(self) -> "pd.DataFrame":
        """Columns score, threshold, lead, value and unit. `attrs` holds `conventions`."""
        import pandas as pd

        columns, pooled = self.scoring.columns(), self.pooled
        leads = np.array([math.nan, *self.leads])
        values = [[self.scoring.evaluate(pooled, *one), *self.by_lead(*one)] for one in columns]
        table = pd.DataFrame(
            {
                "score": [name for name, _ in columns for _ in leads],
                "threshold": np.array([t for _, t in columns for _ in leads], np.float64),
                "lead": np.tile(leads, len(columns)),
                "value": np.array(values, float).ravel(),
                "unit": self.scoring.unit,
            }
        )
        table.attrs = dict(self.conventions().items())
        return table

    def conventions(self) -> dict[str, Any]:
        """The settings that a reader needs to reproduce these scores."""
        return {
            "unit": self.scoring.unit,
            "thresholds": list(self.scoring.thresholds),
            "operator": self.scoring.operator,
            "lead_unit": self.lead_unit,
            "grid": self.shape and list(self.shape),
            "pixel_km": self.pixel_km,
            "aggregation": AGGREGATION,
            "valid_pixels": self.pixels,
            "notes": [*self.notes, *filter(None, [self.describe_mean_by_lead()])],
        }

    def describe(self) -> str:
        """The conventions in words."""
        scoring = self.scoring
        levels = ", ".join(f"{threshold:g}" for threshold in scoring.thresholds)
        rule = f"An event is a value {scoring.operator} {levels} {scoring.unit}. "
        events = rule if levels else ""
        return f"{events}{AGGREGATION.capitalize()}; {self.pixels:,} observed pixels were scored."

    def spectrum(self, lead: int | None = None) -> tuple[Sums, Sums, Sums]:
        """Wavelength (km, or pixels without `pixel_km`), forecast power and observed power.

        Args:
            lead: An index into `leads`; None averages them all.
        """
        sums = self.pooled["spectrum"] if lead is None else self.sums["spectrum"][lead]
        forecast, observed, frames = parts(sums)
        side = min(self.shape) if self.shape else 2 * len(frames) + 2
        wavelengths = side * (self.pixel_km or 1) / np.arange(1, len(frames) + 1)
        return wavelengths, ratio(forecast, frames), ratio(observed, frames)

    def reliability(self, threshold: float) -> tuple[Sums, Sums, Sums]:
        """Mean chance, observed frequency and pixels of each bin that is not empty."""
        bins = self.pooled["chances"][self.scoring.position(threshold)]
        pixels, chances, events, _ = parts(bins[bins[:, 0] > 0])
        return chances / pixels, events / pixels, pixels

    def rank_histogram(self) -> Sums:
        """The share of wet pixels at which 0, 1, ... members lay below the observation."""
        ranks = self.pooled["ranks"]
        return ratio(ranks, ranks.sum())
