"""Bootstrap intervals over whole events. Every model gets the same resamples."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from echocast.scores.metrics.pair import Sums

CONFIDENCE = 0.95
RESAMPLES = 2000
MIN_UNITS = 5
"""With fewer events or blocks to resample than this, no interval is given."""


@dataclass(frozen=True)
class Interval:
    """A value and its 95% interval, whose ends are NaN where there is too little data."""

    value: float
    low: float = math.nan
    high: float = math.nan


def resample(units: Sums) -> Sums:
    """(resample, ...) totals of (unit, ...) sums. The draws depend only on the number of units."""
    return np.tensordot(_draws(len(units)), units, 1)


@lru_cache(maxsize=4)
def _draws(count: int) -> Sums:
    """(resample, unit) how often each unit is drawn."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES) * 1.0


def interval(value: float, resampled: Sums, units: int) -> Interval:
    """The expanded percentile interval (Hesterberg, 2015), which widens for few units."""
    from scipy.special import ndtr, stdtrit

    defined = resampled[np.isfinite(resampled)]
    if units < MIN_UNITS or len(defined) < CONFIDENCE * len(resampled):
        return Interval(value)
    tail = ndtr(stdtrit(units - 1, (1 - CONFIDENCE) / 2) * math.sqrt(units / (units - 1)))
    return Interval(value, *np.quantile(defined, [tail, 1 - tail]).tolist())
