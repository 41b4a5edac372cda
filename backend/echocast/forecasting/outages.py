"""Filling in for a radar that has just dropped out of a composite, whose rain has not stopped."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from echocast.forecasting.advection import departures
from echocast.forecasting.motion import coarse_motion
from echocast.sequence import RadarSequence, never_observed

LEAST_SHARE = 0.02
"""Of the covered area. Less is the usual flicker of edges and clutter filters."""


def lost_share(window: RadarSequence) -> float:
    """The share of the area observed in any of these frames that the last one lacks."""
    missing = np.count_nonzero(np.isnan(window.values[-1]))
    never = np.count_nonzero(never_observed(window.values)) if missing else 0
    return (missing - never) / max(window.values[-1].size - never, 1)


def filled(window: RadarSequence) -> RadarSequence:
    """Evenly spaced frames, each with its holes taken from the one before, moved by one step."""
    intact = max(stop for stop in range(1, len(window)) if lost_share(window[:stop]) < LEAST_SHARE)
    motion = coarse_motion(window[:intact] if intact > 1 else window)
    (origin,) = departures(motion, window.shape[1:], 1)
    values = window.values.copy()
    for earlier, later in pairwise(values):
        moved = cv2.remap(earlier, origin, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        hole = np.isnan(later) & ~np.isnan(earlier)
        later[hole] = np.where(np.isnan(moved), earlier, moved)[hole]
    return replace(window, values=values)
