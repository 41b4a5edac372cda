"""A seeded property of the whole path from a folder to a forecast: no large change is silent.

Each seed writes the bundled storm as ODIM files and spoils them with holes, blanks, jitter, and
lost and damaged files. Forecasts are compared by their CSI at 20 dBZ over half an hour.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast import InputError, RadarSequence, nowcast, open_radar
from echocast.data.datasets.sample import default_issue
from echocast.grid import Grid

MIN_AGREEMENT = 0.9
"""With no warning, the CSI of the forecast against that from the unspoiled files."""

MIN_SKILL_KEPT = 0.8
"""With a warning, its CSI against the observations, as a share of the unspoiled forecast's."""

NOON, STEP = datetime(2024, 6, 1, 12, tzinfo=UTC), timedelta(minutes=5)
FILES, STEPS, JITTER_SECONDS = 9, 6, 30
NO_ECHO, NO_DATA = 0, 255
SEEDS = range(100)


@dataclass
class Feed:
    """What a folder is to hold: each file's codes and lateness, and which files go wrong."""

    codes: np.ndarray
    late_seconds: np.ndarray
    lost: set[int] = field(default_factory=set)
    damaged: set[int] = field(default_factory=set)


@pytest.fixture(scope="module")
def storm():
    """(time, y, x) codes of the three hours round the storm's peak."""
    radar = open_radar("sample")
    dbz = radar.values[default_issue(radar) - 12 :][:36]
    return np.where(np.isnan(dbz), NO_DATA, np.rint(2 * dbz + 64)).astype(np.uint8)


def decoded(codes):
    return np.where(codes == NO_DATA, np.nan, codes / 2 - 32)


def spoil(codes, random):
    """One to three faults among the last five frames, and jitter in half of the feeds."""
    jitter = random.integers(-JITTER_SECONDS, JITTER_SECONDS + 1, FILES) * random.integers(2)
    feed = Feed(codes.copy(), jitter)
    rows, columns = np.ogrid[: codes.shape[1], : codes.shape[2]]
    for fault in random.choice(["disc", "disc", "frame", "lost", "damaged"], random.integers(1, 4)):
        index, code = random.integers(FILES - 5, FILES), random.choice([NO_ECHO, NO_DATA])
        if fault == "disc":
            row, column = random.choice(np.argwhere(decoded(codes[index]) >= 20))
            disc = np.hypot(rows - row, columns - column) <= 3 * 25 ** random.random()
            feed.codes[index][disc & (codes[index] != NO_DATA)] = code
        elif fault == "frame":
            feed.codes[index] = code
        else:
            getattr(feed, fault).add(index)
    return feed


def write(feed, folder, make, random):
    """The paths of the damaged files."""
    damaged = []
    for index in sorted(set(range(FILES)) - feed.lost):
        minute = 5 * index + feed.late_seconds[index] / 60
        path = make.odim(folder / f"scan{index}.h5", minute, feed.codes[index])
        if index in feed.damaged:
            whole = path.read_bytes()
            part = whole[: random.integers(len(whole) * 3 // 4)]
            forms = [b"", part, part.ljust(len(whole), b"\0"), random.bytes(len(whole))]
            path.write_bytes(forms[random.integers(len(forms))])
            damaged.append(path)
    return damaged


def csi(one, other):
    one, other = one >= 20, other >= 20
    return (one & other).sum() / (one | other).sum()


@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_spoiled_feed_changes_no_forecast_much_without_saying_so(storm, make, tmp_path, seed):
    random, model = np.random.default_rng(seed), ("flow", "echonet")[seed % 2]
    codes = storm[random.integers(len(storm) - FILES - STEPS) :]
    feed = spoil(codes[:FILES], random)
    damaged = write(feed, tmp_path, make, random)
    kept = sorted(set(range(FILES)) - feed.lost - feed.damaged)

    radar = open_radar(tmp_path)

    assert sorted(each.path for each in radar.left_out) == damaged
    np.testing.assert_array_equal(radar.values, decoded(feed.codes[kept]))
    observed = [index for index in kept if (feed.codes[index] != NO_DATA).any()]
    try:
        forecast = nowcast(radar, model, STEPS)
    except InputError as error:
        assert np.diff([*observed, kept[-1] + 1]).max() > 2, "Only two lost in a row may stop it."
        assert "after a gap between" in str(error) or "after a wholly missing frame" in str(error)
        return
    np.testing.assert_array_equal(radar.values, decoded(feed.codes[kept]))
    stop = kept[-1] + 1
    for lead, time in enumerate(forecast.times):
        assert abs(time - NOON - (stop + lead) * STEP) <= timedelta(minutes=2)
    grid = Grid.unplaced(codes.shape[1:], radar.grid.pixel_km)
    clean = nowcast(RadarSequence(decoded(codes[:stop]), "dBZ", STEP, grid=grid), model, STEPS)
    truth = decoded(codes[stop : stop + STEPS])
    if forecast.warnings:
        assert csi(forecast.values, truth) >= MIN_SKILL_KEPT * csi(clean.values, truth)
    else:
        assert csi(forecast.values, clean.values) >= MIN_AGREEMENT
