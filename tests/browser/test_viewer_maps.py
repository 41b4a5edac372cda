"""A known place lies where it should in the viewer. Positions here are worked without pyproj."""

import math
import re
from urllib.parse import quote

import numpy as np
import pytest
import xarray as xr

expect = pytest.importorskip("playwright.sync_api").expect

BEACH_LON, BEACH_LAT = 4.525, 52.375
"""Zandvoort, on a straight stretch of the Dutch coast."""
ROWS, COLUMNS = 60, 70
RADIUS_M = 6_371_000


def polar_stereographic():
    """The beach and a 2 km grid's axes, by Snyder's formulas 21-5 and 21-6, true at 60 N."""
    radius = (
        RADIUS_M * (1 + math.sin(math.radians(60))) * math.tan(math.radians(45 - BEACH_LAT / 2))
    )
    turn = math.radians(BEACH_LON - 25)
    mapping = {
        "grid_mapping_name": "polar_stereographic",
        "straight_vertical_longitude_from_pole": 25.0,
        "latitude_of_projection_origin": 90.0,
        "standard_parallel": 60.0,
        "earth_radius": float(RADIUS_M),
    }
    axes = [{"units": "m", "standard_name": f"projection_{axis}_coordinate"} for axis in "xy"]
    return (radius * math.sin(turn), -radius * math.cos(turn)), 2000, axes, mapping


def longitude_latitude():
    axes = [{"units": "degrees_east"}, {"units": "degrees_north"}]
    return (BEACH_LON, BEACH_LAT), 0.02, axes, {"grid_mapping_name": "latitude_longitude"}


def write_case(path, projection, row, column):
    """A dry grid on which the beach is the centre of this pixel, the only wet one."""
    (x, y), spacing, (x_attrs, y_attrs), mapping = projection()
    dbz = np.full((3, ROWS, COLUMNS), -32, np.float32)
    dbz[:, row, column] = 45
    attrs = {"units": "dBZ", "grid_mapping": "crs"}
    xr.Dataset(
        {"reflectivity": (("time", "y", "x"), dbz, attrs), "crs": ((), 0, mapping)},
        {
            "time": np.datetime64("2020-06-01T12:00", "ns") + np.arange(3) * np.timedelta64(5, "m"),
            "x": ("x", x + (np.arange(COLUMNS) - column) * spacing, x_attrs),
            "y": ("y", y - (np.arange(ROWS) - row) * spacing, y_attrs),
        },
    ).to_netcdf(path)


@pytest.mark.parametrize(
    ("projection", "pixel_aspect"),
    [(polar_stereographic, 1), (longitude_latitude, math.cos(math.radians(52.2)))],
)
def test_a_coastal_point_lies_within_a_pixel_of_its_place(
    open_page, viewer_on, tmp_path, projection, pixel_aspect
):
    row, column = 21, 30
    write_case(tmp_path / "coast.nc", projection, row, column)
    page = open_page(f"?case={quote(str(tmp_path / 'coast.nc'))}&models=persistence")
    viewer = viewer_on(page)
    viewer.pause_at(0)
    with_towns = viewer.pixels(layer="lines")
    viewer.button("Towns").click()

    assert viewer.hover((column + 0.5) / COLUMNS, (row + 0.5) / ROWS) == (row, column)
    expect(viewer.values.first).to_have_text("45.0 dBZ · 23.7 mm/h")
    place = re.match(r"([\d.]+)°E ([\d.]+)°N", viewer.position.inner_text()).groups()
    assert tuple(map(float, place)) == pytest.approx((BEACH_LON, BEACH_LAT), abs=0.002)

    lines = viewer.pixels(layer="lines")
    height, width, _ = lines.shape
    assert (lines != with_towns).any()
    assert width / height == pytest.approx(pixel_aspect * COLUMNS / ROWS, rel=0.01)

    def pixels_from_the_beach(drawn):
        y, x = np.nonzero(drawn)
        return np.hypot(
            (x + 0.5) / width * COLUMNS - column - 0.5, (y + 0.5) / height * ROWS - row - 0.5
        )

    coast = (lines[..., 3] > 200) & (lines[..., 0] < 130)
    assert pixels_from_the_beach(coast).min() < 1
    assert pixels_from_the_beach(viewer.pixels()[..., 3] > 128).max() < 1
