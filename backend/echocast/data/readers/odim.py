"""ODIM HDF5 composites and images, as OPERA and most European services write them."""

from collections import ChainMap
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import h5py

from echocast.data.options import ReadOptions
from echocast.data.readers.coding import Coding
from echocast.data.readers.contents import Contents, choose_array
from echocast.data.readers.hdf5 import Attributes, lazy_dataset
from echocast.data.readers.probe import Probe
from echocast.data.readers.projections import describe_crs, placed_grid, project
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import ZR

QUANTITIES = {  # In order of preference, where a file has several.
    "DBZH": "dBZ",
    "DBZ": "dBZ",
    "DBZV": "dBZ",
    "RATE": "mm/h",
    "ACRR": "mm",
    "TH": "dBZ",
    "TV": "dBZ",
}


def recognises(probe: Probe) -> bool:
    """Whether the file has ODIM's groups."""
    return probe.is_hdf5 and "what" in probe.hdf5 and "dataset1" in probe.hdf5


def scan(probe: Probe, options: ReadOptions) -> Contents:
    """Read the header of the preferred quantity, or of the one that `options.array` names."""
    file = probe.hdf5
    top = Attributes(file["what"])
    if top.get("object") in ("PVOL", "SCAN", "ELEV", "RAY", "AZIM"):
        raise InputError(
            "It holds polar scans (range and azimuth), not a map. "
            "Grid it first, with wradlib or Py-ART, or use the provider's composite."
        )
    group, notes = _choose(file, options)
    what, how = _inherited(file, group, "what"), _inherited(file, group, "how")
    array = lazy_dataset(probe.path, file[f"{group}/data"])
    unit = QUANTITIES.get(what["quantity"])
    time, period = _time(top["date"], top["time"]), timedelta(0)
    if unit == "mm" and "startdate" in what and "enddate" in what:
        start = _time(what["startdate"], what["starttime"])
        period = _time(what["enddate"], what["endtime"]) - start
        if time == start:  # Some services name a sum for the start of its period.
            time += period
    missing, no_echo = ((what[code],) if code in what else () for code in ("nodata", "undetect"))
    if missing and missing == no_echo:
        missing = ()
        notes += ("The file has one code for missing and for no echo: it is read as no echo.",)
    rows, columns = array.shape
    a, b = how.get("zr_a", 0), how.get("zr_b", 0)
    return Contents(
        array,
        Coding(unit, what.get("gain", 1.0), what.get("offset", 0.0), missing, no_echo),
        times=(time,),
        periods=(period,) if period else None,
        grid=_grid((rows, columns), _inherited(file, group, "where")),
        zr=ZR(a, b) if a > 0 and b > 0 else None,
        notes=notes,
    )


def _inherited(file: h5py.File, group: str, kind: str) -> Mapping[str, Any]:
    """A data group's what, where or how; inner groups override outer ones."""
    places = (f"{group}/{kind}", f"{group.partition('/')[0]}/{kind}", kind)
    return ChainMap(*(Attributes(file[place]) for place in places if place in file))  # type: ignore[arg-type]


def _choose(file: h5py.File, options: ReadOptions) -> tuple[str, tuple[str, ...]]:
    """The data group to read, and a note if there was a choice."""
    held = {
        f"{outer}/{inner}": _inherited(file, f"{outer}/{inner}", "what").get("quantity")
        for outer in file
        if outer.startswith("dataset")
        for inner in file[outer]
        if inner.startswith("data")
    }
    usable = [quantity for quantity in QUANTITIES if quantity in held.values()]
    if not usable and options.array is None:
        found = ", ".join(map(str, dict.fromkeys(held.values()))) or "no data"
        raise InputError(f"It holds {found}, but none of {', '.join(QUANTITIES)}.")
    if options.array in held.values() or options.array is None:
        wanted = options.array or usable[0]
        groups = [group for group, quantity in held.items() if quantity == wanted]
        group = choose_array(groups, groups, options.updated({"array": None}))
    else:
        group = choose_array([*held, *usable], [], options)
    others = ", ".join(quantity for quantity in usable if quantity != held[group])
    return group, (f"Read {held[group]}; the file also holds {others}.",) if others else ()


def _time(date: str, time: str) -> datetime:
    return datetime.strptime(f"{date}{time:0<6}", "%Y%m%d%H%M%S").replace(tzinfo=UTC)


def _grid(shape: tuple[int, int], where: Mapping[str, Any]) -> Grid | None:
    crs, dx, dy = where.get("projdef"), where.get("xscale"), where.get("yscale")
    corners = {
        name: project(crs, float(where[f"{name}_lon"]), float(where[f"{name}_lat"]))
        for name in ("UL", "LL", "UR")
        if crs and f"{name}_lon" in where
    }
    if not crs or not corners.keys() & {"UL", "UR"}:
        return Grid(shape, dx, dy, top=shape[0] * dy) if dx and dy else None
    if describe_crs(crs)[0] or not dx or not dy or dx < 10:  # The scales are not in metres.
        (left, bottom), (right, top) = corners["LL"], corners["UR"]
        return placed_grid(
            shape, (right - left) / shape[1], (top - bottom) / shape[0], left, top, crs
        )
    left, top = corners.get("UL") or (corners["UR"][0] - shape[1] * dx, corners["UR"][1])
    return placed_grid(shape, dx, abs(dy), left, top, crs)
