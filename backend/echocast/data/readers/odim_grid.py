"""Where an ODIM map lies. Its `where` group gives both the corners and the pixel size."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.readers.base.header import Index, LazyArray
from echocast.data.readers.base.projections import describe_crs, placed_grid, project
from echocast.grid import Grid

MIN_SCALE_M = 10
"""No radar map is finer, so a smaller scale is in km, against the standard."""
MIN_SCALE_KM = 0.03
"""A still smaller one is in degrees."""
CONTRADICTION = (
    "The file's corners contradict each other or its pixel size, so there is no map. "
    "If the pixel size is wrong too, give --pixel-km."
)
CENTRED = "The file gives no projection: the grid is taken as centred on the radar."

Point = tuple[float, float]
Corners = dict[str, Point]


def is_around_site(where: Mapping[str, Any]) -> bool:
    """Whether the only position given is that of one radar."""
    placed = where.get("projdef") or any(f"{name}_lon" in where for name in ("UL", "LL", "UR"))
    return not placed and "lon" in where and "lat" in where


def odim_grid(
    shape: tuple[int, int], where: Mapping[str, Any]
) -> tuple[Grid | None, tuple[str, ...]]:
    """The grid, and a note where the file leaves it in doubt."""
    crs, size = where.get("projdef"), _pixel_metres(where)
    corners = {
        name: project(crs, float(where[f"{name}_lon"]), float(where[f"{name}_lat"]))
        for name in ("UL", "LL", "UR", "LR")
        if crs and f"{name}_lon" in where
    }
    unplaced = size and Grid(shape, *size, top=shape[0] * size[1])
    if size and is_around_site(where):
        crs = f"+proj=aeqd +lat_0={float(where['lat'])} +lon_0={float(where['lon'])} +ellps=WGS84"
        left, top = -shape[1] * size[0] / 2, shape[0] * size[1] / 2
        return placed_grid(shape, *size, left, top, crs), (CENTRED,)
    if not crs or not corners:
        return unplaced, ()
    if describe_crs(crs)[0]:
        size = None
    grid = _from_scale(shape, size, corners, crs) if size else None
    if grid is None and (spanned := _from_corners(shape, corners, crs)):
        # Some Mercator products give the scale on the ground; degrees have no scale in metres.
        in_km = float(where.get("xscale", 0)) < MIN_SCALE_M
        if not size or in_km or math.isclose(spanned.spacing_km[1] * 1000, size[0], rel_tol=0.1):
            grid = spanned
    return (grid, ()) if grid else (unplaced, (CONTRADICTION,))


def _pixel_metres(where: Mapping[str, Any]) -> tuple[float, float] | None:
    dx, dy = (abs(float(where.get(name, 0))) for name in ("xscale", "yscale"))
    if min(dx, dy) < MIN_SCALE_KM:
        return None
    return (dx * 1000, dy * 1000) if dx < MIN_SCALE_M else (dx, dy)


def _from_scale(shape: tuple[int, int], size: Point, corners: Corners, crs: str) -> Grid | None:
    """The grid of this pixel size from the first corner, if the other corners agree."""
    name, (x, y) = next(iter(corners.items()))
    left = x - shape[1] * size[0] if name[1] == "R" else x
    top = y + shape[0] * size[1] if name[0] == "L" else y
    return _if_it_fits(shape, size, (left, top), corners, crs)


def _from_corners(shape: tuple[int, int], corners: Corners, crs: str) -> Grid | None:
    """The grid between two opposite corners, if the other corners agree."""
    if corners.keys() >= {"LL", "UR"}:
        (left, bottom), (right, top) = corners["LL"], corners["UR"]
    elif corners.keys() >= {"UL", "LR"}:
        (left, top), (right, bottom) = corners["UL"], corners["LR"]
    else:
        return None
    dx, dy = (right - left) / shape[1], (top - bottom) / shape[0]
    return _if_it_fits(shape, (dx, dy), (left, top), corners, crs) if min(dx, dy) > 0 else None


def _if_it_fits(
    shape: tuple[int, int], size: Point, top_left: Point, corners: Corners, crs: str
) -> Grid | None:
    """Providers round corners, or give pixel centres: two pixels or 1% of the side may differ."""
    (dx, dy), (left, top) = size, top_left
    for name, (x, y) in corners.items():
        place = (top - y) / dy, (x - left) / dx
        wanted = (shape[0] if name[0] == "L" else 0), (shape[1] if name[1] == "R" else 0)
        if not math.dist(place, wanted) <= max(2, max(shape) / 100):
            return None
    return placed_grid(shape, dx, dy, left, top, crs)


def missing_beyond_range(array: LazyArray, code: float, grid: Grid) -> LazyArray:
    """One radar's map in which `code` becomes infinity, read as missing, beyond the range.

    The range is the circle that touches the grid's sides, unless there is echo beyond that.
    """
    dtype = np.result_type(array.dtype, np.float32)
    range_m = max(-grid.left, grid.top) + max(grid.dx, grid.dy)

    def fetch(index: Index) -> NDArray[Any]:
        stored = array[tuple(slice(0, size) for size in array.shape)].astype(dtype)
        beyond = grid.x**2 > range_m**2 - grid.y[:, np.newaxis] ** 2
        corners = stored[beyond]
        if (np.isnan(corners) | (corners == code)).all():
            stored[beyond] = np.inf
        return stored[index]

    return LazyArray(array.shape, dtype, fetch)
