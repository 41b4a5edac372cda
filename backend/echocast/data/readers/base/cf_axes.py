"""What CF coordinates say: which axis is which, the frames' times and the grid."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.readers.base.header import MAX_PIXELS, Stored
from echocast.data.readers.base.projections import LON_LAT, describe_crs, placed_grid, project
from echocast.data.readers.base.unsupported import POLAR, SECTION
from echocast.errors import InputError
from echocast.grid import KM_PER_DEGREE, Grid

_AXIS_NAMES = {
    "t": r"(valid_?)?times?\d*|t|frames?",
    "y": r"n?y\d*c?|r?lat\w*|rows?|north\w*|south_north|projection_y_coordinate|grid_latitude",
    "x": r"n?x\d*c?|r?lon\w*|col(umn)?s?|east\w*|west_east|projection_x_coordinate|grid_longitude",
}
_POLAR_AXIS = re.compile(
    r"(n|num_?)?(azimuth|azi?|range|gate|ray|radial|r?bin|theta)s?|(ray_)?azimuth_\w+|range_\w+"
    r"|projection_range_coordinate",
    re.IGNORECASE,
)
_VERTICAL_AXIS = re.compile(
    r"n?z|(height|alt|altitude)(_\w+)?|p?lev(els?)?|(air_)?pressure|bottom_top", re.IGNORECASE
)
_1970 = datetime(1970, 1, 1, tzinfo=UTC)
_LENGTH_M = {"m": 1, "meter": 1, "metre": 1, "km": 1000, "kilometer": 1000, "kilometre": 1000}
_PROJECTION_TEXTS = (
    "crs_wkt",
    "spatial_ref",
    "proj4",
    "proj4_params",
    "proj4_string",
    "proj4text",
    "proj_string",
    "projection",
    "projdef",
    "gdal_projection",
    "crs",
)


@dataclass(frozen=True)
class Variable:
    """A netCDF variable or an xarray one.

    Attributes:
        array: Readable while the file is being scanned.
        detach: Gives an array that is readable afterwards too, if `array` is not.
    """

    dims: tuple[str, ...]
    attributes: Mapping[str, Any]
    array: Stored
    detach: Callable[[], Stored] | None = None

    def text(self, name: str) -> str:
        """An attribute as text; empty if absent."""
        return str(self.attributes.get(name, "")).strip()

    @cached_property
    def units(self) -> str:
        """The units as the file writes them."""
        return self.text("units")

    @property
    def is_time(self) -> bool:
        """Whether it holds dates and times."""
        return self.array.dtype.kind == "M" or " since " in self.units

    @cached_property
    def values(self) -> NDArray[Any]:
        """A coordinate's values, unpacked."""
        if math.prod(self.array.shape) > MAX_PIXELS:
            raise InputError(f"A coordinate of shape {self.array.shape} is past the size limit.")
        values = np.asarray(self.array[tuple(slice(0, size) for size in self.array.shape)])
        if "scale_factor" not in self.attributes and "add_offset" not in self.attributes:
            return values
        scaled = values * self.attributes.get("scale_factor", 1)
        return scaled + self.attributes.get("add_offset", 0)


Variables = Mapping[str, Variable]


def axis_letter(dim: str, variables: Variables) -> str | None:
    """t, y or x, if a dimension's coordinate or name shows it to be one."""
    coordinate = variables.get(dim)
    if coordinate and coordinate.is_time:
        return None if re.search("reference|reftime|analysis", dim) else "t"
    for axis, pattern in _AXIS_NAMES.items():
        if re.fullmatch(pattern, dim.lower()):
            return axis
    for axis, pattern in _AXIS_NAMES.items():
        if coordinate and (
            coordinate.text("axis").lower() == axis
            or re.fullmatch(pattern, coordinate.text("standard_name"))
            or re.fullmatch(f"degrees?_({pattern})", coordinate.units)
        ):
            return axis
    return None


def refuse_unless_map(field: Variable, variables: Variables) -> None:
    """Refuse polar scans and vertical sections, whose rows and columns would pass for a map's."""
    long = [dim for dim, size in zip(field.dims, field.array.shape, strict=True) if size > 1]
    for dim in long:
        along = [name for name, each in variables.items() if each.dims == (dim,)]
        stands_for_it = along if dim not in variables and not axis_letter(dim, {}) else []
        meaning = variables[dim].text("standard_name") if dim in variables else ""
        if any(_POLAR_AXIS.fullmatch(name) for name in (dim, meaning, *stands_for_it)):
            raise InputError(POLAR)
    vertical = [dim for dim in long if _is_vertical(dim, variables)]
    horizontal = [dim for dim in long if dim not in vertical and axis_letter(dim, variables) != "t"]
    if vertical and len(horizontal) < 2:
        raise InputError(SECTION)


def _is_vertical(dim: str, variables: Variables) -> bool:
    """A bare `height` does not count: beside `width`, it means an image's rows."""
    if (coordinate := variables.get(dim)) is None:
        return bool(_VERTICAL_AXIS.fullmatch(dim)) and dim.lower() != "height"
    if "positive" in coordinate.attributes or coordinate.text("axis").lower() == "z":
        return True
    names = (dim, coordinate.text("standard_name"))
    return "width" not in variables and any(map(_VERTICAL_AXIS.fullmatch, names))


def decode_times(variable: Variable, like: Variable | None = None) -> list[datetime]:
    """A time variable's values in UTC, flattened. Bounds take the units of `like`."""
    values, described = variable.values.reshape(-1), variable if variable.is_time else like
    assert described
    if np.isnan(values).any():
        raise InputError("One of its times is blank.")
    grain = 1  # Fractional hours and days do not land exactly on the second.
    if values.dtype.kind == "M":
        seconds = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "s")
    else:
        at_1970, tick_seconds = _time_scale(described.units, described.text("calendar").lower())
        seconds = (values.astype(np.float64) - at_1970) * tick_seconds
        if values.dtype.kind == "f" and np.spacing(np.abs(values).max()) * tick_seconds > 1:
            grain = 60
    return [_1970 + timedelta(seconds=round(each / grain) * grain) for each in seconds.tolist()]


@lru_cache(maxsize=64)
def _time_scale(units: str, calendar: str) -> tuple[float, float]:
    """What a time variable reads at the start of 1970, and the seconds in one of its units."""
    import cftime

    if calendar not in ("", "standard", "gregorian", "proleptic_gregorian"):
        raise InputError(f"Its calendar is {calendar}, which no radar keeps.")
    days = [datetime(1970, 1, 1), datetime(1970, 1, 2)]
    first, second = map(float, cftime.date2num(days, units, calendar or "standard"))
    return first, float(f"{86400 / (second - first):.6g}")


def placement(
    field: Variable, axes: str, variables: Variables, about: Mapping[str, Any]
) -> dict[str, Any]:
    """The `FileHeader` fields that say where a field lies and which way up it is."""
    dims = [field.dims[axes.index(axis)] for axis in "yx"]
    rows, columns = (field.array.shape[axes.index(axis)] for axis in "yx")
    y, x = (_along(dim, axis, variables) for dim, axis in zip(dims, "yx", strict=True))
    crs = _crs(field, variables, about, in_km=bool(x and x.units.lower().startswith("k")))
    if y and x and min(rows, columns) > 1:
        scaled = _scaled(y, x, crs)
        if scaled or not _lat_lon(dims, variables):
            return _from_axes(*(scaled or (y.values, x.values, None)), known=bool(scaled))
    if min(rows, columns) > 1 and (lat_lon := _lat_lon(dims, variables)):
        return _from_lat_lon(*lat_lon, crs, field.text("grid_mapping"))
    return {"first_row": None}


def _along(dim: str, axis: str, variables: Variables) -> Variable | None:
    """The one-dimensional coordinate of a dimension."""
    for name in (dim, *variables):
        along = name in variables and variables[name].dims == (dim,)
        if along and (name == dim or axis_letter(name, variables) == axis):
            return variables[name]
    return None


def _scaled(y: Variable, x: Variable, crs: str | None) -> tuple[Any, Any, str | None] | None:
    """(y, x, CRS) with the coordinates in metres or degrees; None if their unit is unknown."""
    unit = x.units.lower().removesuffix("s")
    if unit in _LENGTH_M:
        projected = crs if crs and not describe_crs(crs)[0] else None
        metres = np.float64(_LENGTH_M[unit])
        return y.values * metres, x.values * metres, projected
    if crs and describe_crs(crs)[0]:
        return y.values, x.values, crs
    names = f"{x.dims[0]} {x.text('standard_name')}".lower()
    if re.search("rlon|grid_longitude", names):
        return None
    if unit.startswith("degree") or (not unit and re.search(r"\blon", names)):
        return y.values, x.values, LON_LAT
    if (
        crs
        and not unit
        and abs(float(x.values[1]) - float(x.values[0])) * describe_crs(crs)[1] > 20
    ):
        return y.values * describe_crs(crs)[1], x.values * describe_crs(crs)[1], crs
    return None


def _from_axes(y: Any, x: Any, crs: str | None, *, known: bool = True) -> dict[str, Any]:
    y, x = np.asarray(y, np.float64), np.asarray(x, np.float64)
    if crs and describe_crs(crs)[0]:
        x = np.unwrap(x, period=360)
    if not known and np.array_equal(y - y[0], np.arange(len(y))):  # Row numbers say nothing.
        return {"first_row": None}
    place: dict[str, Any] = {"first_row": "south" if y[-1] > y[0] else "north"}
    place["east_first"] = bool(x[-1] < x[0])
    if not known:
        return place
    if not (_is_regular(y) and _is_regular(x)):
        raise InputError("Its coordinates are not evenly spaced. Resample it to a regular grid.")
    shape = len(y), len(x)
    dy, dx = (abs(float(centres[-1] - centres[0])) / (len(centres) - 1) for centres in (y, x))
    lengths = dx, dy, float(x.min()) - dx / 2, float(y.max()) + dy / 2
    return place | {"grid": placed_grid(shape, *lengths, crs) if crs else Grid(shape, *lengths)}


def _is_regular(centres: NDArray[Any]) -> bool:
    """Whether every centre is within a third of a pixel of its place; files round them."""
    step = (centres[-1] - centres[0]) / (len(centres) - 1)
    return bool(np.abs(centres - centres[0] - step * np.arange(len(centres))).max() < abs(step) / 3)


def _lat_lon(dims: list[str], variables: Variables) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """(y, x) latitudes and longitudes, if the file has them."""
    found = {
        axis_letter(name, variables): each.values if list(each.dims) == dims else each.values.T
        for name, each in variables.items()
        if sorted(each.dims) == sorted(dims) and axis_letter(name, variables)
    }
    return (found["y"], found["x"]) if found.keys() >= {"y", "x"} else None


def _from_lat_lon(
    lat: NDArray[Any], lon: NDArray[Any], crs: str | None, mapping: str
) -> dict[str, Any]:
    rows, columns = lat.shape
    if np.ptp(lat, axis=1).max() < 1e-4 and np.ptp(lon, axis=0).max() < 1e-4:
        return _from_axes(lat[:, 0], lon[0], LON_LAT)
    if crs and not describe_crs(crs)[0]:
        (x0, y0), (x1, y1) = (project(crs, float(lon[i, i]), float(lat[i, i])) for i in (0, -1))
        return _from_axes(np.linspace(y0, y1, rows), np.linspace(x0, x1, columns), crs)
    for axis in (0, 1):  # At the radar, all rays of a sweep meet.
        ends = [np.ptp(lat.take(end, axis)) + np.ptp(lon.take(end, axis)) for end in (0, -1)]
        if min(ends) < max(ends) / 10:
            raise InputError(POLAR)
    north, east = (float(each[-1, columns // 2] - each[0, columns // 2]) for each in (lat, lon))
    degrees = np.hypot(north, east * np.cos(np.radians(lat[rows // 2, columns // 2])))
    # DWD's RADOLAN grid has 1 km pixels, whatever positions an excerpt of it was given.
    pixel_km = 1 if "RADOLAN" in mapping else round(degrees * KM_PER_DEGREE / (rows - 1), 2)
    return {
        "first_row": "south" if north > 0 else "north",
        "east_first": bool(lon[rows // 2, -1] < lon[rows // 2, 0]),
        "grid": Grid.unplaced((rows, columns), float(pixel_km)),
        "notes": ("The file gives no projection, so it is drawn on km axes.",),
    }


def _crs(
    field: Variable, variables: Variables, about: Mapping[str, Any], *, in_km: bool
) -> str | None:
    """The grid mapping that the field names, else the file's only one, else a global attribute."""
    mapping = variables.get(field.text("grid_mapping").partition(":")[0])
    candidates = [mapping] if mapping else [v for v in variables.values() if len(v.dims) < 2]
    for candidate in candidates:
        if "grid_mapping_name" in candidate.attributes:
            described = json.dumps(dict(candidate.attributes), sort_keys=True, default=str)
            if crs := _from_cf(described, in_km):
                return crs
    for attributes in (*(each.attributes for each in candidates), field.attributes, about):
        for name in _PROJECTION_TEXTS:
            text = str(attributes.get(name, "")).strip()
            if re.match(r"(?i)\+proj=|\+init=|epsg:\d|[a-z]+c[r]?s\[", text):
                return text
    return None


@lru_cache(maxsize=32)
def _from_cf(attributes_json: str, in_km: bool) -> str | None:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    attributes = json.loads(attributes_json)
    # CF gives these in the axes' unit; those too large to be km were written in metres anyway.
    for name in ("false_easting", "false_northing") if in_km else ():
        if abs(attributes.get(name, np.inf)) < 20_000:
            attributes[name] *= 1000
    for name in ("earth_radius", "semi_major_axis", "semi_minor_axis"):
        if attributes.get(name, np.inf) < 10_000:
            attributes[name] *= 1000
    try:
        return CRS.from_cf(attributes).to_wkt()
    except (CRSError, KeyError):
        return None
