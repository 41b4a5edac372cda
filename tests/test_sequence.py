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
