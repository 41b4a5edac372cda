"""The Finnish Meteorological Institute's PGM composites."""

import re
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding
from echocast.data.readers.base.header import FileHeader, Index, LazyArray
from echocast.data.readers.base.probe import CUT_SHORT, Probe
from echocast.data.readers.base.projections import project
from echocast.errors import InputError
from echocast.grid import Grid

CODING = Coding("dBZ", scale=0.5, offset=-32, missing=(255,), no_echo=(0,))
EARTH_RADIUS_M = 6371288
"""The files do not state it."""
_HEADER = re.compile(rb"P5\s(?:#[^\n]*\n)+(\d+)\s+(\d+)\s+(\d+)\s")


def recognises(probe: Probe) -> bool:
    """Whether this is a PGM with FMI's comments."""
    return probe.head.startswith(b"P5") and b"# obstime" in probe.head


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the comment lines, which image libraries drop."""
    if not (header := _HEADER.match(probe.head)):
        raise InputError("Its PGM header is incomplete.")
    about = dict(re.findall(r"^# *(\w+) +(.*?) *$", header[0].decode("latin-1"), re.MULTILINE))
    parameter = about.get("param", "CorrectedReflectivity")
    if int(header[3]) != 255 or "reflectivity" not in parameter.lower():
        raise InputError(f"It holds {parameter}; of FMI's PGMs only 8-bit reflectivity is read.")
    shape = int(header[2]), int(header[1])
    size = int.from_bytes(probe.tail(4), "little") if probe.gzipped else probe.given.stat().st_size
    if not 0 <= size - header.end() - shape[0] * shape[1] < 1024:  # Gzip ends with the full size.
        raise InputError(CUT_SHORT)
    fetch = partial(_fetch, probe.given, probe.gzipped, header.end(), shape)
    time = datetime.strptime(about["obstime"], "%Y%m%d%H%M").replace(tzinfo=UTC)
    array = LazyArray(shape, np.dtype(np.uint8), fetch)
    return FileHeader(array, CODING, times=(time,), grid=_grid(shape, about))


def _grid(shape: tuple[int, int], about: dict[str, str]) -> Grid | None:
    if about.get("type") != "stereographic":
        return None
    crs = (
        f"+proj=stere +lat_0={float(about['centrallatitude'])} "
        f"+lon_0={float(about['centrallongitude'])} +lat_ts={float(about['truelatitude'])} "
        f"+R={EARTH_RADIUS_M}"
    )
    left, bottom = project(crs, *map(float, about["bottomleft"].split()))
    right, top = project(crs, *map(float, about["topright"].split()))
    return Grid(shape, (right - left) / shape[1], (top - bottom) / shape[0], left, top, crs)


def _fetch(
    path: Path, gzipped: bool, start: int, shape: tuple[int, int], index: Index
) -> NDArray[np.uint8]:
    from isal import igzip

    size = shape[0] * shape[1]
    with igzip.open(path) if gzipped else path.open("rb") as file:
        data = file.read(start + size + 1)  # Reading past the end has gzip test its checksum.
    return np.frombuffer(data, np.uint8, size, start).reshape(shape)[index]
