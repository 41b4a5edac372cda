"""NumPy's .npy and .npz files, which state nothing but shape and type. Nothing is unpickled."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.coding import Coding
from echocast.data.readers.contents import (
    MAX_VALUES,
    Contents,
    Index,
    LazyArray,
    choose_array,
    unlabelled,
)
from echocast.data.readers.probe import CUT_SHORT, Probe
from echocast.data.unpacking import is_npz
from echocast.errors import InputError


def recognises(probe: Probe) -> bool:
    """Whether this is an array or a zip of arrays."""
    return probe.head.startswith(b"\x93NUMPY") or is_npz(probe.given)


def scan(probe: Probe, options: ReadOptions) -> Contents:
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
    name = choose_array(fields, fields, options)
    if math.prod(headers[name][0]) > MAX_VALUES:
        raise InputError(
            f"Its array is past the limit of {MAX_VALUES:,} values for .npz, which must be "
            "read whole. Save it as .npy."
        )
    array = LazyArray(*headers[name], partial(_fetch_npz, path, name))
    return unlabelled(array, Coding(), options)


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
