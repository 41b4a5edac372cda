"""Maps and scores pair each lead with the same observation, however the scans are timed."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast import RadarSequence, nowcast, open_radar
from echocast.forecasting.extrapolation.motion import estimate_motion
from echocast.quantity import BRIGHTNESS, DBZ
from echocast.studies.forecast_case import CaseScores, ForecastCase


def numbered(seconds, issue, steps):
    """A case whose frames have one pixel, which holds their index."""
    start = datetime(2024, 6, 1, tzinfo=UTC)
    times = tuple(start + timedelta(seconds=float(each)) for each in seconds)
    radar = RadarSequence(np.arange(len(times)).reshape(-1, 1, 1), DBZ, times=times)
    return ForecastCase(radar, issue, steps, DBZ)


def shown_and_scored(case):
    """Each lead's observed frame on the maps, and the one that persistence's error points to."""
    errors = CaseScores(case, {}).tallies(["mae"])["Persistence"].by_lead("mae")
    return case.frames, [None if np.isnan(error) else case.issue + round(error) for error in errors]


def spaced(*intervals):
    return np.cumsum([0, *intervals])


@pytest.mark.parametrize(
    ("seconds", "issue", "frames", "last_lead"),
    [
        (spaced(*[360] * 40, *[372] * 12), 40, range(41, 53), 72),
        (np.arange(20) * 150 // 60 * 60, 5, range(6, 12), 15),
        (spaced(*[600] * 5, *[300] * 8), 5, [7, 9, 11, 13], 40),
        (spaced(*[600] * 5, *[300] * 8), 9, [10, 11, 12, 13], 20),
        (spaced(*[300] * 5, *[600] * 4), 5, [None, 6, None, 7], 20),
        (spaced(*[300] * 5, 600, 300), 5, [None, 6, 7, None], 20),
    ],
)
def test_each_lead_meets_the_scan_of_its_time(seconds, issue, frames, last_lead):
    case = numbered(seconds, issue, len(frames))

    assert shown_and_scored(case) == (list(frames), list(frames))
    assert case.valid(len(frames)) - case.valid(0) == timedelta(minutes=last_lead)


@pytest.mark.parametrize("seed", range(10))
def test_jitter_loses_no_lead(seed):
    seconds = np.arange(20) * 300 + np.random.default_rng(seed).uniform(-30, 30, 20)

    assert shown_and_scored(numbered(seconds, 7, 12)) == (list(range(8, 20)),) * 2


@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
def test_the_motion_is_shown_just_after_an_absent_frame():
    storm, kept = open_radar("sample", frames=(19, 25)), [0, 1, 2, 3, 5]
    radar = replace(storm, values=storm.values[kept], times=tuple(storm.times[i] for i in kept))

    motion = ForecastCase(radar, 4, 1, DBZ).motion()

    rain = storm.values[-1] > 20
    expected = estimate_motion(storm)[rain].mean(axis=0)
    assert motion[rain].mean(axis=0) == pytest.approx(expected, abs=0.3)


def test_persistence_is_added_once_and_comes_last():
    case = numbered(spaced(*[300] * 4), 2, 2)
    flow, persistence = (nowcast(case.past, model, 2) for model in ("flow", "persistence"))

    assert list(CaseScores(case, {"A": flow}).forecasts) == ["A", "Persistence"]
    assert list(CaseScores(case, {"B": persistence, "A": flow}).forecasts) == ["A", "B"]


def test_digits_are_described_without_a_threshold():
    digits = RadarSequence(np.stack([np.zeros((2, 2)), np.ones((2, 2))]), BRIGHTNESS)
    scores = CaseScores(ForecastCase(digits, 0, 1, BRIGHTNESS), {})

    assert scores.warning_threshold == 0.5
    assert "per frame of 4.0" in scores.describe("Persistence", scores.tallies(["mse_frame"]))
