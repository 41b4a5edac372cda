"""Sequences and forecasts as CF DataArrays and netCDF files."""

import io
import json
import warnings
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from echocast.errors import InputError
from echocast.forecast import LOGIT_STEP, Exceedance, Forecast
from echocast.grid import Grid
from echocast.quantity import DBZ, RAIN_RATE, ZR, quantity_named
from echocast.sequence import RadarSequence, as_utc, minutes, never_observed
from echocast.storage import writing

FORMAT_VERSION = 1
ATTRIBUTE = "echocast"
"""The attribute, in JSON, for what CF has no place for. Arrays and files that have it are ours."""

_CF_NAMES = {DBZ: "equivalent_reflectivity_factor", RAIN_RATE: "lwe_precipitation_rate"}
_NO_FILL = {"_FillValue": None}


def to_data_array(sequence: RadarSequence) -> xarray.DataArray:
    """([member,] time, y, x) with units, times and CRS; members if the forecast has them."""
    members = sequence.members if isinstance(sequence, Forecast) else None
    attributes = {
        "long_name": sequence.quantity.name,
        "units": sequence.quantity.unit,
        ATTRIBUTE: json.dumps(_description(sequence)),
    }
    if sequence.quantity in _CF_NAMES:
        attributes["standard_name"] = _CF_NAMES[sequence.quantity]
    coordinates = _time_coordinates(sequence) | _grid_coordinates(sequence.grid)
    if "crs" in coordinates:
        attributes["grid_mapping"] = "crs"
    if members is not None:
        coordinates["member"] = (
            "member",
            np.arange(len(members)),
            {"standard_name": "realization"},
        )
    return xarray.DataArray(
        sequence.values if members is None else members,
        coordinates,
        ("time", "y", "x") if members is None else ("member", "time", "y", "x"),
        name="forecast" if isinstance(sequence, Forecast) else "observed",
        attrs=attributes,
    )


def from_data_array(array: xarray.DataArray) -> RadarSequence:
    """Undo `to_data_array`, also after selecting times or an area. Members give their median."""
    about = json.loads(array.attrs[ATTRIBUTE])
    if about["format_version"] > FORMAT_VERSION:
        raise InputError("This forecast was saved by a newer EchoCast. Upgrade to open it.")
    if not {"y", "x"} <= set(array.dims) <= {"member", "time", "y", "x"}:
        raise InputError(f"Expected the dimensions ([member,] time, y, x), got {array.dims}.")
    array = array.sortby("time") if "time" in array.dims else array.expand_dims("time")
    if "y" in array.coords:
        array = array.sortby("y", ascending=False).sortby("x")
    values = array.transpose(..., "time", "y", "x").to_numpy()
    members = values if values.ndim == 4 else None
    dated = "time" in array.coords
    sequence = RadarSequence(
        values if members is None else np.median(members, axis=0),
        quantity_named(array.attrs["units"]),
        step=about["step_seconds"] and timedelta(seconds=about["step_seconds"]),
        times=tuple(array["time"].to_numpy().astype("datetime64[us]").tolist()) if dated else None,
        grid=_read_grid(array, about["grid"]),
        zr=ZR(*about["zr"]),
        name=about["name"],
        notes=tuple(about["notes"]),
        simulated=about["simulated"],
        thresholds=tuple(about["thresholds"]),
    )
    if len(sequence) > 2 and len(sequence.gaps) == len(sequence) - 1:  # Thinned in time.
        sequence = replace(sequence, step=None)
    if "model" not in about:
        return sequence
    return Forecast(
        **vars(sequence),
        model=about["model"],
        issued=about["issued"] and as_utc(datetime.fromisoformat(about["issued"])),
        inputs=about["inputs"],
        follows=tuple(about["follows"]) if len(sequence) == about["frames"] else (),
        members=members,
        uncovered=never_observed(sequence.values),
        warnings=tuple(about["warnings"]),
    )


def write_netcdf(sequence: RadarSequence, path: Path) -> None:
    """Save `netcdf_bytes`."""
    content = netcdf_bytes(sequence)
    with writing(path) as partial:
        partial.write_bytes(content)


def netcdf_bytes(sequence: RadarSequence) -> bytes:
    """A CF netCDF file. h5netcdf makes it: on Windows, netCDF4 fails in folders with accents.

    The one data variable is `to_data_array`'s, so other programs need not choose. A forecast's
    single field beside its members, its inflow mask and its probabilities go in a group.
    """
    dataset = to_data_array(sequence).to_dataset()
    (variable,) = dataset.data_vars.values()
    if "grid_mapping" in variable.attrs:
        variable.encoding["grid_mapping"] = variable.attrs.pop("grid_mapping")
    dataset.attrs = {"Conventions": "CF-1.10", "title": sequence.name, "source": "EchoCast"}
    dataset.attrs["comment"] = " ".join(("Simulated.",) * sequence.simulated + sequence.notes)
    groups = {None: dataset}
    if isinstance(sequence, Forecast):
        dataset.attrs["model"] = sequence.model
        groups["details"] = _details(sequence)  # type: ignore[index]
    file = io.BytesIO()
    for group, content in groups.items():
        for data in content.data_vars.values():
            frame = (1,) * (data.ndim - 2) + data.shape[-2:]
            data.encoding |= {"zlib": True, "complevel": 1, "chunksizes": frame}
        content.to_netcdf(file, "a" if group else "w", group=group, engine="h5netcdf")
    return file.getvalue()


def read_forecast(path: Path) -> Forecast:
    """Open a forecast that `write_netcdf` saved."""
    try:
        with xarray.open_dataset(path, engine="h5netcdf", decode_coords="all") as dataset:
            forecast = from_data_array(dataset["forecast"].load())
        details = xarray.load_dataset(path, engine="h5netcdf", group="details")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole forecast saved by EchoCast.") from error
    assert isinstance(forecast, Forecast)
    if "single" in details:
        forecast = replace(forecast, values=details["single"].to_numpy())
    if "inflow" in details:
        forecast = replace(forecast, inflow=details["inflow"].to_numpy())
    if "logits" in details:
        logits = details["logits"]
        ladder = Exceedance(
            tuple(logits["level"].to_numpy().tolist()),
            logits.to_numpy(),
            tuple(logits.attrs["factors"].tolist()),
            tuple(logits.attrs["origin"].tolist()),
        )
        forecast = replace(forecast, exceedance=ladder)
    return forecast


def _description(sequence: RadarSequence) -> dict[str, Any]:
    grid = sequence.grid
    about = {
        "format_version": FORMAT_VERSION,
        "name": sequence.name,
        "notes": sequence.notes,
        "simulated": sequence.simulated,
        "thresholds": [float(threshold) for threshold in sequence.thresholds],
        "step_seconds": sequence.step and sequence.step.total_seconds(),
        "zr": (sequence.zr.a, sequence.zr.b),
        "grid": grid and (float(grid.dx), float(grid.dy), grid.crs, bool(grid.in_degrees)),
    }
    if isinstance(sequence, Forecast):
        issued = sequence.issued and sequence.issued.isoformat()
        about |= {"model": sequence.model, "issued": issued, "warnings": sequence.warnings}
        about |= {"inputs": sequence.inputs, "follows": sequence.follows, "frames": len(sequence)}
    return about


def _time_coordinates(sequence: RadarSequence) -> dict[str, Any]:
    def stamp(time: datetime) -> np.datetime64:
        return np.datetime64(time.replace(tzinfo=None), "ns")

    coordinates: dict[str, Any] = {}
    if sequence.times is not None:
        stamps = np.array([stamp(time) for time in sequence.times])
        coordinates["time"] = ("time", stamps, {"standard_name": "time", "axis": "T"})
    if isinstance(sequence, Forecast) and sequence.issued and sequence.times:
        name = "forecast_reference_time"
        coordinates[name] = ((), stamp(sequence.issued), {"standard_name": name})
        leads = [minutes(time - sequence.issued) for time in sequence.times]
        about = {"standard_name": "forecast_period", "units": "min"}
        coordinates["forecast_period"] = ("time", leads, about, _NO_FILL)
    return coordinates


def _grid_coordinates(grid: Grid | None) -> dict[str, Any]:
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
        from pyproj import CRS

        with warnings.catch_warnings(action="ignore"):  # What CF's names lose, its crs_wkt keeps.
            coordinates["crs"] = ((), 0, CRS(grid.crs).to_cf())
    return coordinates


def _read_grid(array: xarray.DataArray, saved: list[Any] | None) -> Grid | None:
    if saved is None or not {"y", "x"} <= array.coords.keys():
        return None
    dx, dy, crs, in_degrees = saved
    x, y = array["x"].to_numpy().tolist(), array["y"].to_numpy().tolist()
    # The array may have been thinned or coarsened since; rounding must not count as that.
    dx *= round((x[1] - x[0]) / dx, 6) if len(x) > 1 else 1
    dy *= round((y[0] - y[1]) / dy, 6) if len(y) > 1 else 1
    return Grid((len(y), len(x)), dx, dy, x[0] - dx / 2, y[0] + dy / 2, crs, in_degrees)


def _details(forecast: Forecast) -> xarray.Dataset:
    details = xarray.Dataset()
    axes = ("time", "y", "x")
    if forecast.members is not None:
        details["single"] = (axes, forecast.values, {"units": forecast.quantity.unit})
    if forecast.inflow is not None:
        details["inflow"] = (axes, forecast.inflow, {"long_name": "comes from outside coverage"})
    if ladder := forecast.exceedance:
        about = {"long_name": f"log-odds of reaching the level, in steps of {LOGIT_STEP}"}
        details["logits"] = (
            ("time", "level", "coarse_y", "coarse_x"),
            ladder.logits,
            about | {"factors": ladder.factors, "origin": ladder.origin},
        )
        details["level"] = ("level", list(ladder.levels_dbz), {"units": "dBZ"})
    return details
