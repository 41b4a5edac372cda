from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast.forecasting.nowcast import nowcast
from echocast.grid import Grid
from echocast.plots.exhibit import Exhibit
from echocast.quantity import DBZ
from echocast.sequence import RadarSequence

POLAR = "+proj=stere +lat_0=90 +lon_0=0 +lat_ts=60 +a=6378137 +b=6356752"


@pytest.fixture
def square_storm():
    """A 40 dBZ square over the North Sea, 4 columns further east in each of 7 frames.

    The north-west corner is unobserved.
    """
    values = np.full((7, 48, 64), DBZ.dry, np.float32)
    for index, frame in enumerate(values):
        frame[12:20, 4 * index : 4 * index + 8] = 40
    values[:, :8, :8] = np.nan
    start = datetime(2024, 6, 1, 23, 40, tzinfo=UTC)
    times = tuple(start + timedelta(minutes=5 * index) for index in range(7))
    grid = Grid((48, 64), 5000, 5000, 100_000, -3_850_000, POLAR)
    return RadarSequence(values, DBZ, times=times, grid=grid, name="Square storm")


@pytest.fixture
def exhibit_of():
    """Persistence for three steps from the fourth frame alone.

    The square moves at 240 km/h, so beside earlier frames its wake would count as an outage.
    """

    def make(radar, name="Persistence", **settings):
        return Exhibit(radar, 3, {name: nowcast(radar[3:4], "persistence", 3)}, **settings)

    return make
