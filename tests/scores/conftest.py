import numpy as np
import pytest

from echocast.data.datasets.sample import STORM
from echocast.data.sources import open_source
from echocast.forecast import Forecast
from echocast.forecasting.nowcast import nowcast
from echocast.quantity import VIL
from echocast.sequence import RadarSequence


@pytest.fixture
def fields():
    """A (forecast, observed) pair from arrays of one frame or several."""

    def make(forecast, observed, quantity=VIL, **extras):
        forecast, observed = (np.array(one, np.float32, ndmin=3) for one in (forecast, observed))
        return Forecast(forecast, quantity, **extras), RadarSequence(observed, quantity)

    return make


@pytest.fixture(scope="session")
def storm():
    return open_source("sample").load(STORM)


@pytest.fixture(scope="session")
def storm_forecast(storm):
    return nowcast(storm[:25], "flow", 6)
