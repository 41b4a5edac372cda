"""ODIM HDF5 composites and images, as OPERA and most European services write them."""

from collections import ChainMap
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import h5py

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding, without
from echocast.data.readers.base.hdf5 import Attributes, lazy_dataset
from echocast.data.readers.base.header import FileHeader, choose_array
from echocast.data.readers.base.probe import Probe
from echocast.data.readers.base.unsupported import POLAR, SECTION
from echocast.data.readers.odim_grid import is_around_site, missing_beyond_range, odim_grid
from echocast.errors import InputError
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
LONGEST_SCAN = timedelta(minutes=20)
"""Data that start this long after their nominal time were not scanned for it."""


def recognises(probe: Probe) -> bool:
    """Whether the file has ODIM's groups."""
    return probe.is_hdf5 and "what" in probe.hdf5 and "dataset1" in probe.hdf5


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the header of the preferred quantity, or of the one that `options.array` names."""
    file = probe.hdf5
    top = Attributes(file["what"])
    _refuse_unless_map(top.get("object"))
    group, quantity, notes = _choose(file, options)
    what, where, how = (_inherited(file, group, kind) for kind in ("what", "where", "how"))
    _refuse_unless_map(
        "SCAN" if "nbins" in where and "xscale" not in where else what.get("product")
    )
    array = lazy_dataset(probe.path, file[f"{group}/data"])
    unit = QUANTITIES.get(quantity)
    simulated = str(how.get("simulated")).lower() in ("true", "1")
    time, period, issued = _timing(_time(top["date"], top["time"]), what, unit, simulated)
    missing, no_echo = ((what[code],) if code in what else () for code in ("nodata", "undetect"))
    rows, columns = array.shape
    grid, place_notes = odim_grid((rows, columns), where)
    if missing and not without(missing, no_echo):
        missing, note = (
            (),
            "The file has one code for missing and for no echo: it is read as no echo",
        )
        if grid and is_around_site(where) and not (options.missing or options.no_echo):
            array = missing_beyond_range(array, what["undetect"], grid)
            note += ", but as missing beyond the radar's range, taken to reach the grid's sides"
        notes += (f"{note}.",)
    a, b = (how.get(f"zr_{term}") or how.get(f"zr-{term}", 0) for term in "ab")  # DMI has zr-a.
    return FileHeader(
        array,
        Coding(unit, what.get("gain", 1.0), what.get("offset", 0.0), missing, no_echo),
        times=(time,),
        periods=(period,) if period else None,
        grid=grid,
        zr=ZR(float(a), float(b)) if float(a) > 0 and float(b) > 0 else None,
        notes=notes + place_notes,
        simulated=simulated and issued is None,
        issued=issued,
        name=group,
    )


def _refuse_unless_map(kind: object) -> None:
    """`kind` is the file's object or a dataset's product."""
    if kind in ("PVOL", "SCAN", "ELEV", "RAY", "AZIM"):
        raise InputError(POLAR)
    if kind in ("XSEC", "RHI", "VP"):
        raise InputError(SECTION)


def _timing(
    nominal: datetime, what: Mapping[str, Any], unit: str | None, simulated: bool
) -> tuple[datetime, timedelta | None, datetime | None]:
    """(the valid time, a sum's period, a forecast's issue time).

    A forecast, such as DWD's RV, has its issue time as the nominal time and is marked simulated.
    """
    if not all(name in what for name in ("startdate", "starttime", "enddate", "endtime")):
        return nominal, None, None
    try:
        start, end = (_time(what[f"{at}date"], what[f"{at}time"]) for at in ("start", "end"))
    except ValueError:
        if unit == "mm":
            raise
        return nominal, None, None
    period = end - start if unit == "mm" else None
    if (simulated and end > nominal) or start - nominal >= LONGEST_SCAN:
        return end, period, nominal
    # Some services name a sum for the start of its period.
    return (end if period and nominal == start else nominal), period, None


def _inherited(file: h5py.File, group: str, kind: str) -> Mapping[str, Any]:
    """A data group's what, where or how; inner groups override outer ones."""
    places = (f"{group}/{kind}", f"{group.partition('/')[0]}/{kind}", kind)
    return ChainMap(*(Attributes(file[place]) for place in places if place in file))  # type: ignore[arg-type]


def _choose(file: h5py.File, options: ReadOptions) -> tuple[str, str, tuple[str, ...]]:
    """The data group to read, its quantity, and a note if there was a choice."""
    held = {
        f"{outer}/{inner}": _quantity(file, f"{outer}/{inner}")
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
    notes = (f"Read {held[group]}; the file also holds {others}.",) if others else ()
    return group, held[group], notes


def _quantity(file: h5py.File, group: str) -> str:
    """DMI gives it as an attribute of the data group itself, not of its `what`."""
    stated = _inherited(file, group, "what").get("quantity")
    return stated or Attributes(file[group]).get("quantity") or "an unnamed quantity"


def _time(date: str, time: str) -> datetime:
    return datetime.strptime(f"{date}{time:0<6}", "%Y%m%d%H%M%S").replace(tzinfo=UTC)
