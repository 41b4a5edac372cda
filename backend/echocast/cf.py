"""Sequences and forecasts as CF DataArrays and netCDF files."""

import io
import json
import math
import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from echocast.errors import InputError
from echocast.forecast import LOGIT_STEP, Exceedance, Forecast
from echocast.grid import Grid
from echocast.quantity import DBZ, RAIN_RATE, ZR, Field, quantity_named
from echocast.sequence import RadarSequence, as_utc, minutes, never_observed
from echocast.storage import writing

FORMAT_VERSION = 1
ATTRIBUTE = "echocast"
"""The attribute, in JSON, for what CF has no place for. Arrays and files that have it are ours."""

_CF_NAMES = {DBZ: "equivalent_reflectivity_factor", RAIN_RATE: "lwe_precipitation_rate"}
_NO_FILL = {"_FillValue": None}
_AXES = ("time", "y", "x")
_SINGLE, _MEAN = "single", "member_mean"
_MEDIAN_NOTE = "The members differ from the forecast's own, so the field is their median."


def to_data_array(sequence: RadarSequence) -> xarray.DataArray:
    """([member,] time, y, x) with units, times and CRS; members if the forecast has them.

    Beside members, the forecast's single field is the coordinate `single`. The coordinate
    `member_mean` shows later whether these are still the members that it belongs to.
    """
    array = _labelled(sequence)
    if "member" not in array.dims:
        return array
    mean = array.to_numpy().mean(axis=0)
    return array.assign_coords({_SINGLE: (_AXES, sequence.values), _MEAN: (_AXES, mean)})


def _labelled(sequence: RadarSequence) -> xarray.DataArray:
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
        _AXES if members is None else ("member", *_AXES),
        name="forecast" if isinstance(sequence, Forecast) else "observed",
        attrs=attributes,
    )


def from_data_array(array: xarray.DataArray) -> RadarSequence:
    """Undo `to_data_array`, also after selecting times or an area."""
    about = json.loads(array.attrs[ATTRIBUTE])
    if about["format_version"] > FORMAT_VERSION:
        raise InputError("This forecast was saved by a newer EchoCast. Upgrade to open it.")
    if not {"y", "x"} <= set(array.dims) <= {"member", "time", "y", "x"}:
        raise InputError(f"Expected the dimensions ([member,] time, y, x), got {array.dims}.")
    array = _with_saved_field(array)
    array = array.sortby("time") if "time" in array.dims else array.expand_dims("time")
    if "y" in array.coords:
        array = array.sortby("y", ascending=False).sortby("x")
    values = array.transpose(..., "time", "y", "x").to_numpy()
    members = values if values.ndim == 4 else None
    values, notes = (values, ()) if members is None else _single_field(array, members)
    dated = "time" in array.coords
    sequence = RadarSequence(
        values,
        quantity_named(array.attrs["units"]),
        step=about["step_seconds"] and timedelta(seconds=about["step_seconds"]),
        times=tuple(array["time"].to_numpy().astype("datetime64[us]").tolist()) if dated else None,
        grid=_read_grid(array, about["grid"]),
        zr=ZR(*about["zr"]),
        name=about["name"],
        notes=(*about["notes"], *notes),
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
        kept_leads=tuple(np.ravel(array.coords.get("lead", [])).tolist()),
    )


def _single_field(array: xarray.DataArray, members: Field) -> tuple[Field, tuple[str, ...]]:
    """The (time, y, x) field that came with these members, or else their median and a note."""
    if {_SINGLE, _MEAN} <= array.coords.keys():
        sizes = {axis: array.sizes[axis] for axis in _AXES}
        single, mean = (array[name].variable.set_dims(sizes).values for name in (_SINGLE, _MEAN))
        if np.allclose(members.mean(axis=0), mean, atol=1e-3, equal_nan=True):
            return single.copy(), ()
    return np.median(members, axis=0), (_MEDIAN_NOTE,)


def _with_saved_field(array: xarray.DataArray) -> xarray.DataArray:
    """Members that xarray read from a forecast file, with the field from its `details` group."""
    source = array.encoding.get("source")
    if "member" not in array.dims or _SINGLE in array.coords or not source:
        return array
    with suppress(KeyError, ValueError):  # The file is gone, or holds another forecast by now.
        saved = to_data_array(read_forecast(Path(source)))
        saved = saved.sel({axis: array[axis].values for axis in _AXES if axis in array.coords})
        return array.assign_coords({name: saved[name].variable for name in (_SINGLE, _MEAN)})
    return array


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
    dataset = _labelled(sequence).to_dataset()
    dataset.attrs = {"Conventions": "CF-1.10", "title": sequence.name, "source": "EchoCast"}
    dataset.attrs["comment"] = " ".join(("Simulated.",) * sequence.simulated + sequence.notes)
    groups = {None: dataset}
    if isinstance(sequence, Forecast):
        dataset.attrs["model"] = sequence.model
        groups["details"] = _details(sequence)  # type: ignore[index]
    file = io.BytesIO()
    for group, content in groups.items():
        for data in content.data_vars.values():
            if "grid_mapping" in data.attrs:
                data.encoding["grid_mapping"] = data.attrs.pop("grid_mapping")
            frame = (1,) * (data.ndim - 2) + data.shape[-2:]
            data.encoding |= {"zlib": True, "complevel": 1, "chunksizes": frame}
        content.to_netcdf(file, "a" if group else "w", group=group, engine="h5netcdf")
    return file.getvalue()


def read_forecast(path: Path) -> Forecast:
    """Open a forecast that `write_netcdf` saved."""
    try:
        with xarray.open_dataset(path, engine="h5netcdf", decode_coords="all") as dataset:
            array = dataset["forecast"].load().drop_encoding()
        details = xarray.Dataset()
        if _SINGLE not in array.coords:  # If it is, xarray saved `to_data_array`'s array.
            details = xarray.load_dataset(path, engine="h5netcdf", group="details")
        if _SINGLE in details:
            fields = {_SINGLE: details[_SINGLE].to_numpy(), _MEAN: array.to_numpy().mean(axis=0)}
            array = array.assign_coords({name: (_AXES, each) for name, each in fields.items()})
        forecast = from_data_array(array)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole forecast saved by EchoCast.") from error
    assert isinstance(forecast, Forecast)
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
    elif isinstance(sequence, Forecast) and sequence.inputs and not sequence.times:
        about = {"long_name": "lead in minutes" if sequence.step else "lead in frames"}
        coordinates["lead"] = ("time", list(sequence.leads), about, _NO_FILL)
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
    """The group has coordinates of its own, since xarray and GDAL open one group at a time."""
    details = xarray.Dataset(coords=_time_coordinates(forecast) | _grid_coordinates(forecast.grid))
    placed = {"grid_mapping": "crs"} if "crs" in details.coords else {}
    if forecast.members is not None:
        details[_SINGLE] = (_AXES, forecast.values, {"units": forecast.quantity.unit} | placed)
    if forecast.inflow is not None:
        meaning = {"long_name": "comes from outside coverage"}
        details["inflow"] = (_AXES, forecast.inflow, meaning | placed)
    if ladder := forecast.exceedance:
        about = {"long_name": f"log-odds of reaching the level, in steps of {LOGIT_STEP}"}
        details["logits"] = (
            ("time", "level", "coarse_y", "coarse_x"),
            ladder.logits,
            about | {"factors": ladder.factors, "origin": ladder.origin},
        )
        details["level"] = ("level", list(ladder.levels_dbz), {"units": "dBZ"})
    return details
