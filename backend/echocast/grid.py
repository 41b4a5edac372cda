"""Where a field's pixels lie."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.errors import InputError

if TYPE_CHECKING:
    from pyproj import Proj, Transformer

KM_PER_DEGREE = 111.195
NOMINAL_SCALE_TOLERANCE = 0.1
"""Providers' "1 km" stereographic pixels are up to 8% smaller on the ground, and keep that name."""
Coordinates = NDArray[np.float64]


@dataclass(frozen=True)
class Grid:
    """A regular grid whose row 0 is north.

    Attributes:
        shape: (rows, columns).
        dx, dy: Positive pixel width and height, in metres, or in degrees if `in_degrees`.
        left, top: The outer corner of pixel (0, 0), in the same unit.
        crs: PROJ text or WKT. None where the pixel size is known but the position is not.
    """

    shape: tuple[int, int]
    dx: float
    dy: float
    left: float = 0.0
    top: float = 0.0
    crs: str | None = None
    in_degrees: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.dx < math.inf and 0 < self.dy < math.inf):
            raise InputError(f"The pixel size must be positive, got {self.dx} x {self.dy}.")

    @classmethod
    def unplaced(cls, shape: tuple[int, int], pixel_km: float) -> "Grid":
        """A grid with km axes and no position."""
        metres = pixel_km * 1000
        return cls(shape, metres, metres, top=shape[0] * metres)

    @property
    def x(self) -> Coordinates:
        """Pixel centres from west to east."""
        return self.left + (np.arange(self.shape[1]) + 0.5) * self.dx

    @property
    def y(self) -> Coordinates:
        """Pixel centres from north to south."""
        return self.top - (np.arange(self.shape[0]) + 0.5) * self.dy

    @property
    def spacing_km(self) -> tuple[float, float]:
        """(height, width) of the central pixel on the ground."""
        x, y = self.left + self.shape[1] * self.dx / 2, self.top - self.shape[0] * self.dy / 2
        if self.in_degrees:
            return self.dy * KM_PER_DEGREE, self.dx * KM_PER_DEGREE * math.cos(math.radians(y))
        along_y, along_x = _ground_per_map_metre(self.crs, x, y) if self.crs else (1, 1)
        return self.dy * along_y / 1000, self.dx * along_x / 1000

    @property
    def pixel_km(self) -> float:
        """The side of a square with the central pixel's area."""
        return math.sqrt(math.prod(self.spacing_km))

    def lon_lat(self, rows: ArrayLike, columns: ArrayLike) -> tuple[Coordinates, Coordinates]:
        """Longitude and latitude; whole indices are pixel centres."""
        x = self.left + (np.asarray(columns) + 0.5) * self.dx
        y = self.top - (np.asarray(rows) + 0.5) * self.dy
        return _to_lon_lat(self.crs).transform(x, y)

    def row_column(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Coordinates, Coordinates]:
        """The inverse of `lon_lat`, as fractional indices."""
        x, y = _to_lon_lat(self.crs).transform(lon, lat, direction="INVERSE")
        rows, columns = (self.top - np.asarray(y)) / self.dy, (np.asarray(x) - self.left) / self.dx
        return rows - 0.5, columns - 0.5

    def crop(self, rows: slice, columns: slice) -> "Grid":
        """The grid of `field[rows, columns]`. A stride widens the pixels about their centres."""
        kept_rows, kept_columns = range(self.shape[0])[rows], range(self.shape[1])[columns]
        if min(kept_rows.step, kept_columns.step) < 1:
            raise InputError("Frames stay north up and west first: a crop's step must be positive.")
        return replace(
            self,
            shape=(len(kept_rows), len(kept_columns)),
            dx=self.dx * kept_columns.step,
            dy=self.dy * kept_rows.step,
            left=self.left + (kept_columns.start - (kept_columns.step - 1) / 2) * self.dx,
            top=self.top - (kept_rows.start - (kept_rows.step - 1) / 2) * self.dy,
        )

    def coarsen(self, factor: int) -> "Grid":
        """The grid of `factor` x `factor` blocks, partial blocks at the edges included."""
        rows, columns = (math.ceil(size / factor) for size in self.shape)
        return replace(self, shape=(rows, columns), dx=self.dx * factor, dy=self.dy * factor)


@lru_cache(maxsize=256)
def _ground_per_map_metre(crs: str, x: float, y: float) -> tuple[float, float]:
    """Metres on the ground in a metre along y and along x; (1, 1) where the map is nearly true."""
    try:
        from pyproj import Geod
    except ImportError:  # A training server may lack it.
        return 1, 1
    projection, mercator = _projection(crs)
    lon, lat = projection([x, x - 50, x, x + 50], [y - 50, y, y + 50, y], inverse=True)
    metres = Geod(ellps="WGS84").inv(lon[:2], lat[:2], lon[2:], lat[2:])[2]
    along_y, along_x = (round(length / 100, 6) for length in metres)
    if not math.isfinite(along_y + along_x):  # A satellite's grid reaches past the Earth's edge.
        return 1, 1
    nearly_true = max(abs(along_y - 1), abs(along_x - 1)) < NOMINAL_SCALE_TOLERANCE
    return (1, 1) if nearly_true and not mercator else (along_y, along_x)


@lru_cache(maxsize=32)
def _projection(crs: str) -> tuple["Proj", bool]:
    """The projection, and whether it is Mercator, whose scale must always be corrected."""
    from pyproj import Proj

    projection = Proj(crs)
    return projection, projection.name in ("merc", "webmerc")


@lru_cache(maxsize=32)
def _to_lon_lat(crs: str | None) -> "Transformer":
    if crs is None:
        raise InputError("This grid has no position, so it has no longitude and latitude.")
    from pyproj import Transformer

    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
