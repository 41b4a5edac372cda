"""NumPy's .npy and .npz files, which state nothing but shape and type. Nothing is unpickled."""

import math
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.files.unpacking import is_npz
from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding
from echocast.data.readers.base.header import (
    MAX_VALUES,
    FileHeader,
    Index,
    LazyArray,
    choose_array,
    unlabelled,
)
from echocast.data.readers.base.probe import CUT_SHORT, Probe
from echocast.data.readers.base.time_arrays import with_times
from echocast.errors import InputError

_COORDINATE = re.compile(r"(lat|lon|latitude|longitude)s?", re.IGNORECASE)


def recognises(probe: Probe) -> bool:
    """Whether this is an array or a zip of arrays."""
    return probe.head.startswith(b"\x93NUMPY") or is_npz(probe.given)


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the array's header."""
    path = probe.path
    if probe.head.startswith(b"\x93NUMPY"):
        with path.open("rb") as file:
            array = LazyArray(*_header(file), partial(_fetch_npy, path))
            end = file.tell() + math.prod(array.shape) * array.dtype.itemsize
        if end > path.stat().st_size and not array.dtype.hasobject:
            raise InputError(CUT_SHORT)
        return unlabelled(array, Coding(), options)
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                headers[member.removesuffix(".npy")] = _header(stream)
    fields = [name for name, (shape, _) in headers.items() if len(shape) >= 2]
    if fields and not options.array and all(_COORDINATE.fullmatch(name) for name in fields):
        raise InputError("It holds latitudes and longitudes, but no radar field.")
    name = choose_array(
        fields, [each for each in fields if not _COORDINATE.fullmatch(each)], options
    )
    if math.prod(headers[name][0]) > MAX_VALUES:
        raise InputError(
            f"Its array is past the limit of {MAX_VALUES:,} values for .npz, which must be "
            "read whole. Save it as .npy."
        )
    arrays = {each: LazyArray(*headers[each], partial(_fetch_npz, path, each)) for each in headers}
    return with_times(replace(unlabelled(arrays[name], Coding(), options), name=name), arrays)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    return shape, dtype


def _fetch_npy(path: Path, index: Index) -> NDArray[Any]:
    return np.load(path, mmap_mode="r", allow_pickle=False)[index]


def _fetch_npz(path: Path, name: str, index: Index) -> NDArray[Any]:
    with np.load(path, allow_pickle=False) as arrays:
        return arrays[name][index]
