"""Sequences and forecasts to and from CF netCDF files, and back from DataArrays."""

import io
import json
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from echocast.cf_arrays import ATTRIBUTE, AXES, FORMAT_VERSION, MEAN, SINGLE
from echocast.errors import InputError
from echocast.forecast import LOGIT_STEP, Exceedance, Forecast
from echocast.grid import Grid
from echocast.quantity import ZR, Field, quantity_named
from echocast.sequence import RadarSequence, as_utc, never_observed
from echocast.storage import check_version, write_bytes

_MEDIAN_NOTE = "The members differ from the forecast's own, so the field is their median."


def from_data_array(array: xarray.DataArray) -> RadarSequence:
    """Undo `to_xarray`, also after selecting times or an area."""
    about = json.loads(array.attrs[ATTRIBUTE])
    check_version(about, FORMAT_VERSION, "This forecast")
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
    if {SINGLE, MEAN} <= array.coords.keys():
        sizes = {axis: array.sizes[axis] for axis in AXES}
        single, mean = (array[name].variable.set_dims(sizes).values for name in (SINGLE, MEAN))
        if np.allclose(members.mean(axis=0), mean, atol=1e-3, equal_nan=True):
            return single.copy(), ()
    return np.median(members, axis=0), (_MEDIAN_NOTE,)


def _with_saved_field(array: xarray.DataArray) -> xarray.DataArray:
    """Members that xarray read from a forecast file, with the field from its `details` group."""
    source = array.encoding.get("source")
    if "member" not in array.dims or SINGLE in array.coords or not source:
        return array
    with suppress(KeyError, ValueError):  # The file is gone, or holds another forecast by now.
        saved = read_forecast(Path(source)).to_xarray()
        saved = saved.sel({axis: array[axis].values for axis in AXES if axis in array.coords})
        return array.assign_coords({name: saved[name].variable for name in (SINGLE, MEAN)})
    return array


def write_netcdf(sequence: RadarSequence, path: str | Path) -> None:
    """Save `netcdf_bytes`."""
    write_bytes(path, netcdf_bytes(sequence))


def netcdf_bytes(sequence: RadarSequence) -> bytes:
    """A CF netCDF file. h5netcdf makes it: on Windows, netCDF4 fails in folders with accents.

    The one data variable is `to_xarray`'s, so other programs need not choose. A forecast's
    single field beside its members, its inflow mask and its probabilities go in a group.
    """
    array = sequence.to_xarray().drop_vars((SINGLE, MEAN), errors="ignore")
    dataset = array.to_dataset()
    dataset.attrs = {"Conventions": "CF-1.10", "title": sequence.name, "source": "EchoCast"}
    notes = ("Simulated.", *sequence.notes) if sequence.simulated else sequence.notes
    dataset.attrs["comment"] = " ".join(notes)
    groups = {None: dataset}
    if isinstance(sequence, Forecast):
        dataset.attrs["model"] = sequence.model
        groups["details"] = _details(sequence, array)  # type: ignore[index]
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
        if SINGLE not in array.coords:  # If it is, xarray saved `to_xarray`'s array.
            details = xarray.load_dataset(path, engine="h5netcdf", group="details")
        if SINGLE in details:
            fields = {SINGLE: details[SINGLE].to_numpy(), MEAN: array.to_numpy().mean(axis=0)}
            array = array.assign_coords({name: (AXES, each) for name, each in fields.items()})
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
        exceedance = Exceedance(
            tuple(logits["level"].to_numpy().tolist()),
            logits.to_numpy(),
            tuple(logits.attrs["factors"].tolist()),
            tuple(logits.attrs["origin"].tolist()),
        )
        forecast = replace(forecast, exceedance=exceedance)
    return forecast


def _read_grid(array: xarray.DataArray, saved: list[Any] | None) -> Grid | None:
    if saved is None or not {"y", "x"} <= array.coords.keys():
        return None
    dx, dy, crs, in_degrees = saved
    x, y = array["x"].to_numpy().tolist(), array["y"].to_numpy().tolist()
    # The array may have been thinned or coarsened since; rounding must not count as that.
    dx *= round((x[1] - x[0]) / dx, 6) if len(x) > 1 else 1
    dy *= round((y[0] - y[1]) / dy, 6) if len(y) > 1 else 1
    return Grid((len(y), len(x)), dx, dy, x[0] - dx / 2, y[0] + dy / 2, crs, in_degrees)


def _details(forecast: Forecast, array: xarray.DataArray) -> xarray.Dataset:
    """The group has coordinates of its own, since xarray and GDAL open one group at a time."""
    details = array.coords.to_dataset().drop_vars("member", errors="ignore")
    placed = {"grid_mapping": "crs"} if "crs" in details.coords else {}
    if forecast.members is not None:
        details[SINGLE] = (AXES, forecast.values, {"units": forecast.quantity.unit} | placed)
    if forecast.inflow is not None:
        meaning = {"long_name": "comes from outside coverage"}
        details["inflow"] = (AXES, forecast.inflow, meaning | placed)
    if exceedance := forecast.exceedance:
        about = {"long_name": f"log-odds of reaching the level, in steps of {LOGIT_STEP}"}
        details["logits"] = (
            ("time", "level", "coarse_y", "coarse_x"),
            exceedance.logits,
            about | {"factors": exceedance.factors, "origin": exceedance.origin},
        )
        details["level"] = ("level", list(exceedance.levels_dbz), {"units": "dBZ"})
    return details
