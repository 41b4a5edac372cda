"""What is drawn over a radar field, in the field's own pixel coordinates.

Here x runs east and y south from the outer corner of pixel (0, 0), as on a canvas: the centre
of `values[row, column]` is (column + 0.5, row + 0.5).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from echocast.grid import Coordinates, Grid
from echocast.plots import natural_earth

Polyline = list[float]
"""x0, y0, x1, y1, ..."""

MESH_POINTS = 33
MAX_TOWNS = 300
SIMPLIFY_PIXELS = 0.1


@dataclass(frozen=True)
class Gridline:
    """A meridian or parallel, or one km line; `axis` is "x" for those that run north to south."""

    axis: str
    label: str
    points: Polyline


@dataclass(frozen=True)
class Town:
    """A named place."""

    name: str
    x: float
    y: float


@dataclass(frozen=True)
class MapLayers:
    """Lines and labels, clipped to the grid. A grid with no position has only a km graticule.

    Attributes:
        towns: Most populous first: draw them in order and skip any whose label would overlap.
        lon, lat: Square meshes [y][x], evenly spaced from corner to corner, to interpolate the
            cursor's position in. Longitudes run on past 180 rather than jump.
        pixel_km: (width, height) of the central pixel, for the scale bar and the aspect ratio.
    """

    placed: bool
    coast: list[Polyline]
    borders: list[Polyline]
    graticule: list[Gridline]
    towns: list[Town]
    lon: list[list[float]]
    lat: list[list[float]]
    pixel_km: tuple[float, float]


@lru_cache(maxsize=16)
def map_layers(grid: Grid) -> MapLayers:
    """The layers of a grid. Needs no network."""
    pixel_km = grid.spacing_km[::-1]
    if grid.crs is None:
        return MapLayers(False, [], [], _km_lines(grid), [], [], [], pixel_km)
    window = _Window(grid)
    return MapLayers(
        placed=True,
        coast=window.polylines(*natural_earth.lines("coast")),
        borders=window.polylines(*natural_earth.lines("borders")),
        graticule=window.graticule(),
        towns=window.towns(),
        lon=np.nan_to_num(window.lon).round(5).tolist(),
        lat=np.nan_to_num(window.lat).round(5).tolist(),
        pixel_km=pixel_km,
    )


def round_below(length: float) -> float:
    """The largest of 1, 2, 5, 10, 20, ... (or a tenth of them, and so on) within `length`."""
    power = 10.0 ** math.floor(math.log10(length))
    return max(factor * power for factor in (1, 2, 5) if factor * power <= length * (1 + 1e-9))


def _round_values(low: float, high: float) -> Coordinates:
    step = round_below((high - low) / 3)
    counts = np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=np.float64)
    return counts * step


def _km_lines(grid: Grid) -> list[Gridline]:
    """Distances east and north of the south-west corner."""
    (rows, columns), (height, width) = grid.shape, grid.spacing_km
    east = [
        Gridline("x", f"{km:g} km", [km / width, 0, km / width, rows])
        for km in _round_values(0, columns * width).tolist()
    ]
    north = [
        Gridline("y", f"{km:g} km", [0, rows - km / height, columns, rows - km / height])
        for km in _round_values(0, rows * height).tolist()
    ]
    return east + north


def _degrees(value: float, hemispheres: str) -> str:
    value = round(value, 6)
    return f"{abs(value):g}°" + ("" if abs(value) in (0, 180) else hemispheres[value < 0])


class _Window:
    """The part of the globe that a grid covers."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        rows, columns = (np.linspace(0, size, MESH_POINTS) - 0.5 for size in grid.shape)
        lon, lat = grid.lon_lat(*np.meshgrid(rows, columns, indexing="ij"))
        on_earth = np.isfinite(lon) & np.isfinite(lat)
        lon, self.lat = np.where(on_earth, lon, np.nan), np.where(on_earth, lat, np.nan)
        self.middle = (np.nan_to_num(lon[MESH_POINTS // 2, MESH_POINTS // 2]) + 180) % 360 - 180
        self.lon = self._unwrap(lon)
        # Zero joins in only where no corner is on the Earth, which leaves the map empty.
        known = (
            np.c_[self.lon[on_earth], self.lat[on_earth]] if on_earth.any() else np.zeros((1, 2))
        )
        (self.west, self.south), (self.east, self.north) = known.min(axis=0), known.max(axis=0)
        if self.east - self.west > 300 and not grid.in_degrees:  # The grid holds a pole.
            self.south, self.north = (
                (self.south, 90) if self.north > -self.south else (-90, self.north)
            )

    def _unwrap(self, lon: Coordinates) -> Coordinates:
        return (lon - self.middle + 180) % 360 - 180 + self.middle

    def _near(self, points: Coordinates) -> NDArray[np.intp]:
        """Indices of the points in the window or within a margin that holds any cut segment."""
        margin = 2 * natural_earth.LONGEST_SEGMENT_DEGREES + (self.north - self.south) / 30
        band = np.flatnonzero(
            (points[:, 1] >= self.south - margin) & (points[:, 1] <= self.north + margin)
        )
        lon = self._unwrap(points[band, 0])
        return band[(lon >= self.west - margin) & (lon <= self.east + margin)]

    def _pixels(self, points: Coordinates) -> Coordinates:
        rows, columns = self.grid.row_column(points[:, 0], points[:, 1])
        if self.grid.in_degrees:  # The grid may count longitude from 0 to 360.
            turn, middle = 360 / self.grid.dx, self.grid.shape[1] / 2
            columns = (columns - middle + turn / 2) % turn - turn / 2 + middle
        return np.c_[columns, rows] + 0.5

    def polylines(self, points: Coordinates, line_of: NDArray[np.int64]) -> list[Polyline]:
        """Project lines of longitudes and latitudes, and clip them to the grid."""
        import shapely

        kept = self._near(points)
        pixels = self._pixels(points[kept])
        finite = np.isfinite(pixels).all(axis=1)
        kept, pixels = kept[finite], pixels[finite]
        breaks = (np.diff(kept) > 1) | (np.diff(line_of[kept]) != 0)
        if self.grid.in_degrees:
            breaks |= np.abs(np.diff(pixels[:, 0])) > 180 / self.grid.dx
        pieces = [part for part in np.split(pixels, np.flatnonzero(breaks) + 1) if len(part) > 1]
        rows, columns = self.grid.shape
        clipped = shapely.clip_by_rect(shapely.MultiLineString(pieces), 0, 0, columns, rows)
        simple = shapely.simplify(
            shapely.get_parts(clipped), SIMPLIFY_PIXELS, preserve_topology=False
        )
        return [
            shapely.get_coordinates(line).round(2).ravel().tolist()
            for line in simple
            if not line.is_empty
        ]

    def graticule(self) -> list[Gridline]:
        """Meridians and parallels at round degrees."""
        if self.west == self.east or self.south == self.north:
            return []
        along = np.linspace(-0.02, 1.02, 200)
        lons = self.west + along * (self.east - self.west)
        lats = np.clip(self.south + along * (self.north - self.south), -90, 90)
        wanted = [
            ("x", _degrees((lon + 180) % 360 - 180, "EW"), np.c_[np.full_like(lats, lon), lats])
            for lon in _round_values(self.west, self.east).tolist()
        ] + [
            ("y", _degrees(lat, "NS"), np.c_[lons, np.full_like(lons, lat)])
            for lat in _round_values(self.south, self.north).tolist()
        ]
        return [
            Gridline(axis, label, line)
            for axis, label, points in wanted
            for line in self.polylines(points, np.zeros(len(points), np.int64))
        ]

    def towns(self) -> list[Town]:
        """The most populous towns on the grid."""
        points, names = natural_earth.towns()
        near = self._near(points)
        rows, columns = self.grid.shape
        return [
            Town(str(name), round(x, 2), round(y, 2))
            for name, (x, y) in zip(names[near], self._pixels(points[near]).tolist(), strict=True)
            if 0 <= x <= columns and 0 <= y <= rows
        ][:MAX_TOWNS]
