import numpy as np

from echocast import RadarSequence, nowcast
from echocast.quantity import DBZ
from echocast.studies.forecast_case import ForecastCase
from echocast.studies.place_history import history_at


def test_arrival_is_the_first_lead_at_or_above_the_threshold():
    radar = RadarSequence(np.array([[[40, 35]], [[10, 35]], [[np.nan, 0]], [[30, 0]]]), DBZ)
    case, forecasts = ForecastCase(radar, 1, 3, DBZ), {"P": nowcast(radar[:2], "persistence", 3)}

    coming, there = (history_at(case, forecasts, 0, column) for column in (0, 1))

    assert coming.arrival("Observed", 30) == 2
    assert coming.arrival("P", 30) is None
    assert there.arrival("P", 30) == 0
