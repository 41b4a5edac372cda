"""Bundled coastlines, borders and towns: Natural Earth 1:10m and the US Census's state lines."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUNDLE = Path(__file__).with_name("bundle.npz")
UNITS_PER_DEGREE = 1000
LONGEST_SEGMENT_DEGREES = 0.1


@cache
def lines(layer: str) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The (point, 2) longitudes and latitudes of "coast" or "borders", and each point's line."""
    with np.load(BUNDLE) as bundle:
        steps, lengths = bundle[f"{layer}_steps"], bundle[f"{layer}_lengths"]
    return steps.cumsum(axis=1).T / UNITS_PER_DEGREE, np.repeat(np.arange(len(lengths)), lengths)


@cache
def towns() -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The (town, 2) longitudes and latitudes and the names, most populous first."""
    with np.load(BUNDLE) as bundle:
        return bundle["town_points"] / UNITS_PER_DEGREE, bundle["town_names"]
