from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast import InputError, RadarSequence
from echocast.grid import Grid
from echocast.quantity import DBZ, RAIN_RATE, convert


def at(*minutes):
    return tuple(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=m) for m in minutes)


def test_an_absent_file_is_a_named_gap_and_not_a_longer_step():
    radar = RadarSequence(np.zeros((4, 2, 2)), DBZ, times=at(0, 5, 15, 20))

    assert radar.step == timedelta(minutes=5)
    assert radar.gaps == (2,)
    assert "00:05 UTC and 2020-01-01 00:15" in radar.describe_gap(2)
    assert radar[1:3].gaps == (1,)


def timed(*minutes):
    return RadarSequence(np.zeros((len(minutes), 1, 1)), DBZ, times=at(*minutes))


@pytest.mark.parametrize(("first", "then"), [(10, 5), (5, 10), (15, 5), (5, 6), (10, 15), (5, 2.5)])
@pytest.mark.parametrize("counts", [(8, 8), (20, 5), (5, 20)])
def test_a_feed_that_changes_its_step_has_each_in_its_turn(first, then, counts):
    turn = counts[0]
    radar = timed(*np.cumsum([0.0] + [first] * turn + [then] * counts[1]))

    assert radar.cadences == ((0, timedelta(minutes=first)), (turn, timedelta(minutes=then)))
    assert radar.stretches() == [(0, turn), (turn, len(radar))]
    assert f"a change of step from {first} to {then} min" in radar.describe_gap(turn)
    before, after = radar[: turn + 1], radar[turn:]
    assert (before.step, before.gaps) == (timedelta(minutes=first), ())
    assert (after.step, after.gaps) == (timedelta(minutes=then), ())


def test_a_halved_step_counts_from_its_first_frame():
    assert timed(0, 10, 20, 30, 35).step == timedelta(minutes=5)


def test_every_other_file_absent_for_a_while_is_gaps_and_no_new_step():
    radar = timed(0, 5, 10, 15, 25, 35, 45, 50, 55, 60)

    assert (radar.cadences, radar.gaps) == (((0, timedelta(minutes=5)),), (4, 5, 6))
    assert [radar.absent_before(index) for index in (3, 4)] == [0, 1]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("count", [3, 4, 5, 30])
def test_scans_every_two_and_a_half_minutes_may_be_named_to_the_minute(first, count):
    radar = timed(*np.floor(np.arange(first, first + count) * 2.5))

    assert (radar.step, radar.gaps) == (timedelta(seconds=150), ())


@pytest.mark.parametrize("seed", range(20))
def test_half_a_minute_of_jitter_is_no_gap_and_hides_none(seed):
    scans = np.delete(np.arange(40), [11, 25, 26])
    radar = timed(*(scans * 5 + np.random.default_rng(seed).uniform(-0.5, 0.5, len(scans))))

    assert (radar.step, radar.gaps) == (timedelta(minutes=5), (11, 24))
    assert [radar.absent_before(index) for index in radar.gaps] == [1, 2]


def test_a_stated_step_is_not_overruled_by_the_times():
    radar = RadarSequence(np.zeros((5, 1, 1)), DBZ, timedelta(minutes=5), at(0, 10, 20, 30, 40))

    assert (radar.step, radar.gaps) == (timedelta(minutes=5), (1, 2, 3, 4))


def test_thinning_frames_lengthens_the_step():
    radar = RadarSequence(np.zeros((4, 2, 2)), DBZ, times=at(0, 5, 10, 15))[::2]

    assert (radar.step, radar.gaps) == (timedelta(minutes=10), ())


def test_coarsening_averages_the_rain_rate_of_observed_pixels():
    rates = np.array([[[0, 30, 7], [np.nan, 0, np.nan], [np.nan, np.nan, 1]]])
    radar = RadarSequence(convert(rates, RAIN_RATE, DBZ), DBZ, grid=Grid.unplaced((3, 3), 1))

    coarse = radar.coarsen(2)

    np.testing.assert_allclose(coarse.to("mm/h").values[0], [[10, 7], [np.nan, 1]], rtol=1e-4)
    assert coarse.grid.pixel_km == 2
    assert "Coarsened" in coarse.notes[0]


def test_a_crop_keeps_each_pixel_in_its_place():
    grid = Grid((10, 20), 0.5, 0.5, left=-10, top=60, crs="EPSG:4326", in_degrees=True)
    radar = RadarSequence(np.zeros((1, 10, 20)), DBZ, grid=grid).crop(slice(2, 5), slice(4, 9))

    assert radar.grid.lon_lat(0, 0) == pytest.approx((-7.75, 58.75))
    assert radar.grid.row_column(-7.75, 58.75) == pytest.approx((0, 0))


@pytest.mark.parametrize(
    ("shape", "times", "message"),
    [((2, 2), None, "time, y, x"), ((2, 2, 2), at(0), "1 times"), ((2, 2, 2), at(5, 5), "twice")],
)
def test_inconsistent_frames_are_refused(shape, times, message):
    with pytest.raises(InputError, match=message):
        RadarSequence(np.zeros(shape), DBZ, times=times)
