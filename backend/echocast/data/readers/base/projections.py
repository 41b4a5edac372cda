"""Grids from the ways in which files describe their projection."""

import math
from functools import lru_cache

from echocast.errors import InputError
from echocast.grid import Grid

LON_LAT = "EPSG:4326"


@lru_cache(maxsize=64)
def describe_crs(crs: str) -> tuple[bool, float]:
    """(whether coordinates are degrees, the metres in one unit if they are not)."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        parsed = CRS(crs)
    except CRSError:
        raise InputError(f"Its projection cannot be understood: {crs[:120]!r}.") from None
    if parsed.is_geographic:
        return True, 1.0
    return False, parsed.axis_info[0].unit_conversion_factor


@lru_cache(maxsize=64)
def _in_metres(crs: str) -> str:
    from pyproj import CRS

    if describe_crs(crs)[1] == 1:
        return crs
    description = CRS(crs).to_json_dict()
    for axis in description.get("source_crs", description)["coordinate_system"]["axis"]:
        axis["unit"] = "metre"
    description.pop("id", None)
    return CRS.from_json_dict(description).to_wkt()


@lru_cache(maxsize=64)
def project(crs: str, lon: float, lat: float) -> tuple[float, float]:
    """(x, y) in metres, or in degrees on a longitude-latitude grid."""
    from pyproj import Proj

    return (lon, lat) if describe_crs(crs)[0] else Proj(_in_metres(crs))(lon, lat)


def check_position(grid: Grid | None) -> None:
    """Refuse a projection that would fail later, when a map is drawn."""
    if grid is None or grid.crs is None:
        return
    from pyproj.exceptions import ProjError

    try:
        grid.lon_lat(0, 0)
    except ProjError:
        raise InputError(f"Its projection gives no longitudes: {grid.crs[:120]!r}.") from None


def placed_grid(
    shape: tuple[int, int], dx: float, dy: float, left: float, top: float, crs: str
) -> Grid:
    """A grid from lengths in metres or degrees, whatever unit `crs` itself counts in."""
    if not all(map(math.isfinite, (left, top))):
        raise InputError("Its corner lies outside its own projection.")
    in_degrees = describe_crs(crs)[0]
    if in_degrees and not -90 - dy <= top - shape[0] * dy < top <= 90 + dy:
        raise InputError("Its latitudes lie beyond the poles.")
    if in_degrees and left >= 180:
        left -= 360
    return Grid(shape, dx, dy, left, top, _in_metres(crs), in_degrees)
