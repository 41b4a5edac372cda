"""The radar field among CF variables, from a netCDF file or an xarray object."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from echocast.data.options import ReadOptions
from echocast.data.readers.base.cf_axes import (
    Variable,
    Variables,
    axis_letter,
    decode_times,
    placement,
    refuse_unless_map,
)
from echocast.data.readers.base.coding import (
    MRMS_NO_COVERAGE_DBZ,
    MRMS_NO_ECHO_DBZ,
    Coding,
    parse_unit,
    without,
)
from echocast.data.readers.base.hdf5 import plain
from echocast.data.readers.base.header import FileHeader, LazyArray, choose_array, unlabelled
from echocast.errors import InputError
from echocast.quantity import ZR
from echocast.sequence import as_utc

if TYPE_CHECKING:
    import xarray

OWN_ATTRIBUTE = "echocast"
"""The same as `echocast.cf_arrays.ATTRIBUTE`, which cannot be imported without xarray."""
_RAIN = re.compile(r"precip|rain|prcp|qpe|^(pr|tp|rr)\b", re.IGNORECASE)
_NOT_THE_FIELD = re.compile(r"quality|error|uncertain|flag|count|probabilit", re.IGNORECASE)
_PERIOD = re.compile(r"\b(\d+)[- ]?(min|h(?:ours?|r)?\b)|\b(hourly)\b", re.IGNORECASE)
_BARE_ARRAY = (
    "The array carries no projection, so it has no map. If its file has one, pass the file or "
    'the whole Dataset, or open it with decode_coords="all".'
)
_LIMITS = ("valid_range", "valid_min", "valid_max")
_MIN_VALUE = -90.0
"""It is below any measurement, and above the usual codes such as -99."""
_PACKING = ("scale_factor", "add_offset", "_Unsigned")
_START_NAMES = ("start_time", "time_start", "starttime")
_SHORT_OF_DEFAULT_FILL = {"f4": (-9e36, 9e36), "f8": (-9e36, 9e36), "i2": (-32766, 32767)}
"""netCDF fills what was never written with 9.97e36 or -32767, and does not declare it."""


def scan_variables(
    variables: Variables, about: Mapping[str, Any], options: ReadOptions
) -> FileHeader:
    """Choose the field and describe it. `about` holds the file's own attributes."""
    name = _choose(variables, options)
    field = variables[name]
    refuse_unless_map(field, variables)
    array = field.detach() if field.detach else field.array
    coding = declared_coding(name, field.attributes, array.dtype)
    if coding.unit and coding.scale is None:  # In CF, no scale factor means 1.
        coding = replace(coding, scale=1.0)
    if coding.missing is None and coding.valid is None:
        coding = replace(coding, valid=_SHORT_OF_DEFAULT_FILL.get(array.dtype.str[1:]))
    if field.text("_Unsigned") == "true" and array.dtype.kind == "i":
        signed, unsigned = array, np.dtype(array.dtype.str.replace("i", "u"))
        array = LazyArray(signed.shape, unsigned, lambda index: signed[index].view(unsigned))
    axes = _axes(field, variables)
    header = FileHeader(array, coding, axes) if axes else unlabelled(array, coding, options)
    header = replace(header, **placement(field, header.axes, variables, about))
    times, periods = _times(field, header, variables)
    header = replace(header, times=times, periods=periods, name=name)
    mapping = field.text("grid_mapping").partition(":")[0]
    if mapping and not header.notes and not (header.grid and header.grid.crs):
        fault = "cannot be understood" if mapping in variables else "is absent"
        header = replace(header, notes=(f"No map: the grid mapping {mapping!r} {fault}.",))
    if OWN_ATTRIBUTE in field.attributes:
        return _with_own_description(header, field)
    return replace(header, issued=_issued(header, variables))


def scan_xarray(data: "xarray.DataArray | xarray.Dataset", options: ReadOptions) -> FileHeader:
    """Describe an xarray object as if it were the file that it may have come from."""
    import xarray

    dataset = data
    if isinstance(data, xarray.DataArray):
        if options.array not in (None, data.name):
            raise InputError(f"It is one array, so --array {options.array} has nothing to choose.")
        options = options.updated({"array": f"{data.name} field"})
        dataset = data.to_dataset(name=options.array)
    variables = {}
    for name, each in dataset.variables.items():
        attributes = {key: plain(value) for key, value in each.attrs.items()}
        attributes |= {
            k: each.encoding[k] for k in ("grid_mapping", "bounds") if k in each.encoding
        }
        attributes |= _unpacked_limits(attributes, each.encoding)
        variables[str(name)] = Variable(tuple(map(str, each.dims)), attributes, each)
    header = scan_variables(variables, dataset.attrs, options)
    unplaced = header.grid and not header.grid.crs and OWN_ATTRIBUTE not in data.attrs
    if isinstance(data, xarray.DataArray) and unplaced:
        header = header.noting(_BARE_ARRAY)
    if header.first_row is None and options.first_row is None:
        note = "The array has no y coordinate: row 0 is taken as north."
        return replace(header, first_row="north").noting(note)
    return header


def _unpacked_limits(attributes: dict[str, Any], encoding: Mapping[Any, Any]) -> dict[str, Any]:
    """xarray unpacks a variable's values, but leaves its valid range packed."""
    if "dtype" not in encoding:
        return {}
    packing = {key: plain(value) for key, value in encoding.items() if key in _PACKING}
    coding = declared_coding("", attributes | packing, np.dtype(encoding["dtype"]))
    if not packing or coding.valid is None:
        return {}
    limits = (np.add(coding.valid, (-0.25, 0.25)) * (coding.scale or 1) + coding.offset).tolist()
    return {"valid_range": sorted(limits)}


def declared_coding(name: str, attributes: Mapping[str, Any], dtype: np.dtype[Any]) -> Coding:
    """The coding that CF attributes declare."""

    def codes(*names: str) -> tuple[float, ...]:
        given = [np.ravel(attributes[each]) for each in names if each in attributes]
        numbers = tuple(float(number) for numbers in given for number in numbers)
        if str(attributes.get("_Unsigned")) == "true" and dtype.kind == "i":
            return tuple(number % 256**dtype.itemsize for number in numbers)
        return numbers

    unit, factor = _unit(name, attributes)
    offset = float(attributes.get("add_offset", 0))
    packed = "scale_factor" in attributes or "add_offset" in attributes
    scale = float(attributes.get("scale_factor", 1)) if packed else None
    low = (*codes("valid_range", "valid_min"), -np.inf)[0]
    high = (np.inf, *codes("valid_max", "valid_range"))[-1]
    if scale and dtype.kind != "f" and _are_floats(attributes):  # Given unpacked, against CF.
        low, high = sorted((limit - offset) / scale for limit in (low, high))
        low, high = low - 0.5, high + 0.5
    # xarray unpacks values but leaves their range packed. A true range has the values' own type.
    range_is_packed = not _are_floats(attributes) or (unit == "dBZ" and 200 < high < np.inf)
    if dtype.kind == "f" and not packed and range_is_packed:
        low = min(low, _MIN_VALUE)
    missing, no_echo = codes("_FillValue", "missing_value"), codes("_Undetect", "undetect")
    if unit == "dBZ" and {MRMS_NO_ECHO_DBZ, MRMS_NO_COVERAGE_DBZ} <= set(missing):
        no_echo += (MRMS_NO_ECHO_DBZ,)  # Converters of MRMS's GRIB2 call both of its codes missing.
        missing = without(missing, no_echo)
    return Coding(
        unit,
        scale,
        offset,
        missing=missing or None,
        no_echo=no_echo,
        valid=None if (low, high) == (-np.inf, np.inf) else (low, high),
        factor=factor,
    )


def _are_floats(attributes: Mapping[str, Any]) -> bool:
    limits = (attributes.get(name, 0) for name in _LIMITS)
    return any(np.asarray(limit).dtype.kind == "f" for limit in limits)


def _unit(name: str, attributes: Mapping[str, Any]) -> tuple[str | None, float]:
    standard_name = str(attributes.get("standard_name", ""))
    unit_text = str(attributes.get("units") or attributes.get("unit") or "")
    if unit_text == "kg" and standard_name.endswith("_amount"):  # RADKLIM means kg m-2.
        unit_text = "mm"
    is_rain = _RAIN.search(f"{name} {standard_name} {attributes.get('long_name', '')}")
    return parse_unit(unit_text, is_rain=bool(is_rain))


def _choose(variables: Variables, options: ReadOptions) -> str:
    def could_be_it(name: str, each: Variable) -> bool:
        if len(each.dims) < 2 or each.array.dtype.kind not in "biuf":
            return False
        if sum(size > 2 for size in each.array.shape) >= 2 and not axis_letter(name, {}):
            return True  # Neither bounds nor latitudes.
        return name == options.array or _unit(name, each.attributes)[0] is not None

    names = [name for name, each in variables.items() if could_be_it(name, each)]
    if len(names) == 1:
        return choose_array(names, names, options)
    likely = [
        name
        for name in names
        if _unit(name, variables[name].attributes)[0]
        and not _NOT_THE_FIELD.search(f"{name} {variables[name].text('standard_name')}")
    ]
    return choose_array(names, likely, options)


def _axes(field: Variable, variables: Variables) -> str | None:
    """A letter for each dimension; None unless all can be identified."""
    letters = [axis_letter(dim, variables) for dim in field.dims]
    for axis, size in enumerate(field.array.shape):
        if letters[axis] is None:
            coordinates = (each for each in variables.values() if each.dims == (field.dims[axis],))
            dated = "t" not in letters and any(each.is_time for each in coordinates)
            letters[axis] = "-" if size == 1 else "t" if dated else "c"
    axes = "".join(map(str, letters))
    told = all(axes.count(letter) <= 1 for letter in "tcyx") and {"y", "x"} <= set(axes)
    return axes if told else None


def _times(
    field: Variable, header: FileHeader, variables: Variables
) -> tuple[tuple[datetime, ...] | None, tuple[timedelta, ...] | None]:
    """Each frame's valid time and, for sums, its period."""
    dims = (field.dims[header.axes.index("t")],) if "t" in header.axes else ()
    candidates = {
        name: each
        for name, each in variables.items()
        if (each.dims == dims or (header.length("t") == 1 and each.array.shape in ((), (1,))))
        and each.is_time
    }
    start = next((candidates.pop(name) for name in _START_NAMES if name in candidates), None)
    ranked = sorted(
        candidates, key=lambda name: ("valid" not in name, (name,) != dims, name != "time")
    )
    ranked = [name for name in ranked if not re.search("reference|reftime|analysis|creat", name)]
    stated = _stated_period(field) if header.coding.unit in ("mm", None) else None
    periods = (stated,) * header.length("t") if stated else None
    if not ranked:
        return None, periods
    time_variable = candidates[ranked[0]]
    times, starts = decode_times(time_variable), None
    if header.coding.unit in ("mm", None):
        if bounds := variables.get(time_variable.text("bounds")):
            edges = decode_times(bounds, like=time_variable)
            starts, times = edges[::2], edges[1::2]
        elif start:
            starts = decode_times(start)
    if starts and starts != times:
        periods = tuple(end - begin for begin, end in zip(starts, times, strict=True))
    return tuple(times), periods


def _issued(header: FileHeader, variables: Variables) -> datetime | None:
    """A forecast's reference time. An analysis may give the start of its sum as one."""
    for name, each in variables.items():
        is_reference = "forecast_reference_time" in (name, each.text("standard_name"))
        if is_reference and each.is_time and header.times:
            references = decode_times(each)
            period = header.periods[-1] if header.periods else timedelta(0)
            if max(references) < max(header.times) - period:
                return max(references)
    return None


def _stated_period(field: Variable) -> timedelta | None:
    """A period in words, such as "5-minute rainfall sum"."""
    if not (found := _PERIOD.search(field.text("long_name"))):
        return None
    count = int(found[1] or 1)
    return timedelta(minutes=count if (found[2] or "h").lower() == "min" else 60 * count)


def _with_own_description(header: FileHeader, field: Variable) -> FileHeader:
    """Add what EchoCast records in its own files."""
    own = json.loads(field.text(OWN_ATTRIBUTE))
    return replace(
        header,
        first_row=header.first_row or "north",
        step=own["step_seconds"] and timedelta(seconds=own["step_seconds"]),
        zr=ZR(*own["zr"]),
        notes=tuple(own["notes"]),
        simulated=own["simulated"],
        own_forecast="model" in own,
        issued=as_utc(datetime.fromisoformat(own["issued"])) if own.get("issued") else None,
    )
