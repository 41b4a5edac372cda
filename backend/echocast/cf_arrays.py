"""CF DataArrays from the plain parts of a sequence: values, times and grid."""

import json
import math
import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import xarray

from echocast.grid import Grid
from echocast.quantity import DBZ, RAIN_RATE, Field, Quantity

FORMAT_VERSION = 1
ATTRIBUTE = "echocast"
"""The attribute, in JSON, for what CF has no place for. Arrays and files that have it are ours."""

_CF_NAMES = {DBZ: "equivalent_reflectivity_factor", RAIN_RATE: "lwe_precipitation_rate"}
_NO_FILL = {"_FillValue": None}
AXES = ("time", "y", "x")
SINGLE, MEAN = "single", "member_mean"


def labelled(
    values: Field,
    name: str,
    quantity: Quantity,
    description: dict[str, Any],
    coordinates: dict[str, Any],
) -> xarray.DataArray:
    """([member,] time, y, x) values with their unit, and `description` in `ATTRIBUTE`."""
    attributes = {
        "long_name": quantity.name,
        "units": quantity.unit,
        ATTRIBUTE: json.dumps({"format_version": FORMAT_VERSION} | description),
    }
    if quantity in _CF_NAMES:
        attributes["standard_name"] = _CF_NAMES[quantity]
    if "crs" in coordinates:
        attributes["grid_mapping"] = "crs"
    if values.ndim == len(AXES):
        return xarray.DataArray(values, coordinates, AXES, name=name, attrs=attributes)
    members = {"member": ("member", np.arange(len(values)), {"standard_name": "realization"})}
    return xarray.DataArray(
        values, coordinates | members, ("member", *AXES), name=name, attrs=attributes
    )


def time_coordinates(times: Sequence[datetime] | None) -> dict[str, Any]:
    """The frames' valid times, where they are known."""
    if times is None:
        return {}
    values = np.array([_datetime64(time) for time in times])
    return {"time": ("time", values, {"standard_name": "time", "axis": "T"})}


def issue_coordinates(issued: datetime, lead_minutes: Sequence[float]) -> dict[str, Any]:
    """The issue time and leads of a forecast that has times."""
    name = "forecast_reference_time"
    about = {"standard_name": "forecast_period", "units": "min"}
    return {
        name: ((), _datetime64(issued), {"standard_name": name}),
        "forecast_period": ("time", list(lead_minutes), about, _NO_FILL),
    }


def lead_coordinates(leads: Sequence[float], unit: str) -> dict[str, Any]:
    """The leads, in minutes or frames, of a forecast that has no times."""
    return {"lead": ("time", list(leads), {"long_name": f"lead in {unit}"}, _NO_FILL)}


def grid_coordinates(grid: Grid | None) -> dict[str, Any]:
    """The pixel centres and the CRS, where they are known."""
    if grid is None:
        return {}
    if grid.in_degrees:
        axes = [("longitude", "degrees_east"), ("latitude", "degrees_north")]
    else:
        axes = [("projection_x_coordinate", "m"), ("projection_y_coordinate", "m")]
    coordinates: dict[str, Any] = {
        axis: (
            axis,
            centres,
            {"standard_name": name, "units": unit, "axis": axis.upper()},
            _NO_FILL,
        )
        for axis, centres, (name, unit) in zip("xy", (grid.x, grid.y), axes, strict=True)
    }
    if grid.crs is not None:
        coordinates["crs"] = ((), 0, _grid_mapping(grid.crs))
    return coordinates


def _grid_mapping(crs: str) -> dict[str, Any]:
    from pyproj import CRS

    with warnings.catch_warnings(action="ignore"):  # What CF's names lose, its crs_wkt keeps.
        mapping = CRS(crs).to_cf()
    if mapping.get("grid_mapping_name") == "polar_stereographic" and "standard_parallel" in mapping:
        # CF requires the pole, which pyproj leaves out where there is a standard parallel.
        pole = math.copysign(90, mapping["standard_parallel"])
        mapping.setdefault("latitude_of_projection_origin", pole)
    return mapping


def _datetime64(time: datetime) -> np.datetime64:
    return np.datetime64(time.replace(tzinfo=None), "ns")
