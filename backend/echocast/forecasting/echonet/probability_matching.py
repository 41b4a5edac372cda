"""From log-odds at EchoNet's thresholds to fields of dBZ."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.networks.models.echonet import LEVELS_DBZ
from echocast.quantity import Field

FLOOR_DBZ = LEVELS_DBZ[0]
LEVEL_STEP_DBZ = LEVELS_DBZ[1] - LEVELS_DBZ[0]
CEILING_DBZ = LEVELS_DBZ[-1] + 2 * LEVEL_STEP_DBZ
"""The limit of extrapolation above the top threshold."""
NEVER = -12.0
"""Log-odds that stand for "cannot happen"."""

AREA_GAIN = 1.05
"""The intended frequency bias. A little extra area gains more hits than false alarms cost."""

MIN_CHANCE, MAX_CHANCE = 0.035, 0.33
"""Limits on the probability above which a pixel is forecast to exceed a threshold."""

_BINS = 240
_EDGES = np.linspace(NEVER, -NEVER, _BINS + 1)[::-1]
_CHANCES = 1 / (1 + np.exp(-(_EDGES[1:] + _EDGES[:-1]) / 2))


def make_falling(logits: Field) -> Field:
    """In place, make each of (level, y, x) strictly less likely than the level below."""
    for lower, upper in pairwise(logits):
        np.minimum(upper, lower - 0.02, out=upper)
    return logits


def crossing(logits: Field, cut: Field | float) -> Field:
    """The (y, x) dBZ at which falling (level, y, x) log-odds pass `cut`; 0 below the first."""
    reached = np.zeros(logits.shape[1:], np.uint8)
    for level in logits:
        reached += (level > cut).view(np.uint8)
    wet = np.flatnonzero(reached > 0)
    lower_level = np.minimum(reached.ravel().take(wet), len(logits) - 1) - 1
    index = lower_level * np.intp(reached.size) + wet
    lower, upper = logits.take(index), logits.take(index + reached.size)
    above = lower - (cut.take(wet) if isinstance(cut, np.ndarray) else cut)
    share = above / np.maximum(lower - upper, 1e-3)
    field = np.zeros(reached.shape, np.float32)
    field.put(wet, np.minimum(FLOOR_DBZ + LEVEL_STEP_DBZ * (lower_level + share), CEILING_DBZ))
    return field


def probability_matched_field(logits: Field, covered: NDArray[np.bool_]) -> Field:
    """One (y, x) field of dBZ by probability matching. `logits` are overwritten.

    The area above each threshold equals the sum of its exceedance probabilities. A fixed cut-off
    in probability would lose the heavy cores, whose position is always uncertain.
    """
    mask = covered.view(np.uint8)
    for level in logits:
        level -= np.float32(_cut(level, mask))
    return crossing(make_falling(logits), 0.0)


def _cut(logits: Field, mask: NDArray[np.uint8]) -> float:
    """The cut-off in log-odds that selects as many pixels as are expected to exceed a threshold."""
    counts = cv2.calcHist([logits], [0], mask, [_BINS], [NEVER, -NEVER]).ravel()[::-1]
    counts[0] += np.count_nonzero(mask & (logits >= -NEVER))
    area = AREA_GAIN * (counts * _CHANCES)[_CHANCES > MIN_CHANCE / 4].sum()
    cut = np.interp(area, np.concatenate([[0], counts.cumsum()]), _EDGES)
    return float(np.clip(cut, *(np.log(p / (1 - p)) for p in (MIN_CHANCE, MAX_CHANCE))))
