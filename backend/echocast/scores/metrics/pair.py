"""A forecast frame and its observation, with the arrays that several scores derive from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.forecast import Forecast
from echocast.quantity import Field, Mask, Quantity
from echocast.sequence import RadarSequence

Sums = NDArray[Any]
"""int64 or float64 totals over frames. Formulas use the last axes and keep any others."""


@dataclass(frozen=True, eq=False)
class Pair:
    """Frame `lead` of `source` and what was observed then.

    Attributes:
        observed: (y, x) in the forecast's unit.
        valid: (y, x), true on the pixels to score. Both fields have a value there.
        strict: Whether an event must exceed its threshold rather than reach it.
    """

    source: RadarSequence
    lead: int
    observed: Field
    valid: Mask
    thresholds: tuple[float, ...]
    strict: bool = False

    @property
    def quantity(self) -> Quantity:
        """What both fields hold."""
        return self.source.quantity

    @cached_property
    def pixels(self) -> int:
        """How many pixels are scored."""
        return int(np.count_nonzero(self.valid))

    @cached_property
    def events(self) -> list[tuple[Mask, Mask]]:
        """(forecast, observed) events at each threshold; false wherever not valid."""
        forecast, observed = (  # One field at a time, while it is in the processor's cache.
            [self._event(field, threshold) for threshold in self.thresholds]
            for field in (self.source.values[self.lead], self.observed)
        )
        return list(zip(forecast, observed, strict=True))

    def reaches(self, values: Field, threshold: float) -> Mask:
        """Which values are events."""
        return values > threshold if self.strict else values >= threshold

    def _event(self, values: Field, threshold: float) -> Mask:
        event = self.reaches(values, threshold)
        if self.pixels < event.size:
            event &= self.valid
        return event

    @cached_property
    def clipped(self) -> tuple[Field, Field]:
        """(forecast, observed) within the quantity's range; its low end wherever not valid."""
        low, high = self.quantity.low, self.quantity.high
        fields = np.clip(self.source.values[self.lead], low, high), self.observed.clip(low, high)
        if self.pixels < self.valid.size:
            missing = ~self.valid
            for field in fields:
                np.copyto(field, low, where=missing)
        return fields

    @cached_property
    def scaled(self) -> tuple[Field, Field]:
        """`clipped`, mapped to [0, 1]."""
        forecast, observed = self.clipped
        return self.quantity.scale(forecast), self.quantity.scale(observed)

    @cached_property
    def members(self) -> Field:
        """(member, valid pixel). A single forecast is an ensemble of one."""
        members = self.source.members if isinstance(self.source, Forecast) else None
        fields = self.source.values[None] if members is None else members
        return np.stack([member[self.lead][self.valid] for member in fields])


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> NDArray[np.float64]:
    """The quotient in float64; NaN where the denominator is zero."""
    below = np.asarray(denominator, np.float64)
    return np.asarray(numerator, np.float64) / np.where(below == 0, np.nan, below)


def parts(sums: Sums) -> NDArray[np.float64]:
    """The last axis first, in float64, ready to unpack."""
    return np.moveaxis(np.asarray(sums, np.float64), -1, 0)


def mean(sums: Sums) -> NDArray[np.float64]:
    """The mean that (..., 2) sums of total and count stand for."""
    return ratio(sums[..., 0], sums[..., 1])
