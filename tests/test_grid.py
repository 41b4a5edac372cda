import math

import numpy as np
import pytest

from echocast import InputError
from echocast.grid import Grid


def centred(crs, lon, lat):
    from pyproj import Proj

    x, y = Proj(crs)(lon, lat)
    return Grid((10, 10), 1000, 1000, x - 5000, y + 5000, crs)


def test_a_strided_crop_has_wider_pixels_with_the_same_centres():
    grid = centred("EPSG:21781", 8, 47)

    part = grid.crop(slice(1, None, 2), slice(2, 9, 3))

    assert (part.shape, part.spacing_km) == ((5, 3), (2, 3))
    np.testing.assert_allclose(part.y, grid.y[1::2])
    np.testing.assert_allclose(part.x, grid.x[2:9:3])
    with pytest.raises(InputError, match="step must be positive"):
        grid.crop(slice(None, None, -1), slice(None))


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:3395", "+proj=merc +R=6371000"])
@pytest.mark.parametrize("latitude", [20, -45, 60])
def test_a_mercator_pixel_is_measured_on_the_ground(crs, latitude):
    expected = math.cos(math.radians(latitude))

    assert centred(crs, 10, latitude).pixel_km == pytest.approx(expected, rel=0.005)


def test_other_projections_keep_their_nominal_size_unless_it_is_far_from_true():
    stereographic = "+proj=stere +lat_0=90 +lat_ts=60 +R=6371000"

    assert centred(stereographic, 5, 52).spacing_km == (1, 1)
    assert centred(stereographic, 5, 30).pixel_km == pytest.approx(1.5 / 1.866, rel=0.005)
    assert centred("+proj=eqc +R=6371000", 5, 60).spacing_km == pytest.approx((1, 0.5), rel=0.005)
