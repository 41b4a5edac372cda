import json

import numpy as np
import pytest
import shapely
from pyproj import Proj

from echocast.grid import Grid
from echocast.plots.geography import map_layers
from echocast.storage.typed_json import to_plain

POLAR = "+proj=stere +lat_0=90 +lon_0=0 +lat_ts=60 +a=6378137 +b=6356752"
NETHERLANDS = Grid((383, 350), 2000, 2000, 0, -3_650_000, POLAR)
CAP_GRIS_NEZ = (1.583, 50.870)
POINT_CONCEPTION = (-120.471, 34.448)


def distance_to(lines, x, y):
    drawn = shapely.MultiLineString([np.reshape(line, (-1, 2)) for line in lines])
    return drawn.distance(shapely.Point(x, y))


def test_a_cape_lies_within_a_pixel_of_the_coast_on_a_polar_stereographic_grid():
    east, north = Proj(POLAR)(*CAP_GRIS_NEZ)

    assert distance_to(map_layers(NETHERLANDS).coast, east / 2000, (-3_650_000 - north) / 2000) < 1


@pytest.mark.parametrize("left", [-125, 235])
def test_a_cape_lies_within_a_pixel_however_longitude_is_counted(left):
    layers = map_layers(Grid((500, 500), 0.02, 0.02, left, 40, "EPSG:4326", in_degrees=True))
    lon, lat = POINT_CONCEPTION

    assert distance_to(layers.coast, (lon + 125) / 0.02, (40 - lat) / 0.02) < 1
    assert distance_to(layers.borders, 5 / 0.02, 0.5 / 0.02) < 1  # Nevada starts at 120 W.
    assert layers.towns[0].name == "Los Angeles"
    assert (layers.lon[0][0], layers.lat[-1][0]) == (-125, 30)
    meridian = next(line for line in layers.graticule if line.label == "120°W")
    assert meridian.points == [250, 500, 250, 0]


def test_no_line_is_drawn_across_the_map_at_the_antimeridian():
    layers = map_layers(Grid((100, 100), 0.1, 0.1, 175, -12, "EPSG:4326", in_degrees=True))
    lines = [np.reshape(line, (-1, 2)) for line in layers.coast]

    assert max(np.abs(np.diff(line[:, 0])).max() for line in lines) < 10
    assert max(line[:, 0].max() for line in lines) > 60  # Fiji's islands east of 180.
    assert {"178°E", "180°", "178°W"} <= {line.label for line in layers.graticule}


def test_everything_is_clipped_to_the_grid_and_names_keep_their_accents():
    layers = json.loads(json.dumps(to_plain(map_layers(NETHERLANDS)), allow_nan=False))
    points = np.concatenate(layers["coast"] + layers["borders"]).reshape(-1, 2)

    assert (points >= 0).all() and (points <= (350, 383)).all()
    assert "Düsseldorf" in [town["name"] for town in layers["towns"]]


@pytest.mark.parametrize(
    "grid",
    [
        Grid((200, 200), 30_000, 30_000, -3e6, 3e6, POLAR),
        Grid((180, 360), 1, 1, 0, 90, "EPSG:4326", in_degrees=True),
        Grid((100, 100), 120_000, 120_000, -6e6, 6e6, "+proj=geos +h=35785831"),
    ],
    ids=["round the pole", "the whole globe", "corners in space"],
)
def test_very_large_grids_get_a_map(grid):
    layers = map_layers(grid)

    assert len(layers.coast) > 100
    assert json.dumps(to_plain(layers), allow_nan=False)


def test_a_grid_with_no_position_gets_km_lines_and_no_place():
    layers = map_layers(Grid.unplaced((100, 200), pixel_km=0.5))

    assert not (layers.placed or layers.coast or layers.towns or layers.lon)
    lines = {(line.axis, line.label): line.points for line in layers.graticule}
    assert lines["x", "20 km"] == [40, 0, 40, 100]
    assert lines["y", "10 km"] == [0, 80, 200, 80]
