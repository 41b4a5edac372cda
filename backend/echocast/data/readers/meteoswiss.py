"""MeteoSwiss's AQC GIFs of five-minute rain sums."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding
from echocast.data.readers.base.header import FileHeader, Index, LazyArray
from echocast.data.readers.base.probe import CUT_SHORT, Probe
from echocast.errors import InputError
from echocast.grid import Grid

GRID = Grid((640, 710), 1000, 1000, left=255_000, top=480_000, crs="EPSG:21781")
"""The files do not state it."""
PERIOD = timedelta(minutes=5)


def _millimetres(indices: NDArray[Any]) -> NDArray[Any]:
    return (10 ** ((indices - 71.5) / 20) / 316) ** (1 / 1.5)


CODING = Coding("mm", 1, missing=(255,), no_echo=(0, 1, 251, 252, 253, 254), curve=_millimetres)


def _product(probe: Probe) -> re.Match[str] | None:
    comment = re.search(r"PRDT=(\w{3})(\d{5})(\d\d)(\d\d)", probe.head.decode("latin-1"))
    return comment or re.match(r"(AQC)(\d{5})(\d\d)(\d\d)", probe.given.name)


def recognises(probe: Probe) -> bool:
    """Whether this is a GIF whose comment or name gives a MeteoSwiss product."""
    return probe.head.startswith(b"GIF8") and _product(probe) is not None


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the time; the grid and the coding are the product's."""
    product = _product(probe)
    assert product
    name, day, hour, minute = product.groups()
    summed = re.search(rb"ACCUm=(\d+)", probe.head)
    if name != "AQC" or (summed and int(summed[1]) != 5):
        raise InputError(f"It is MeteoSwiss's {name} product; only five-minute AQC is read.")
    if not probe.gzipped and b"\0;" not in probe.tail(8):
        raise InputError(CUT_SHORT)
    columns, rows = np.frombuffer(probe.head, "<u2", 2, 6).tolist()
    if (rows, columns) != GRID.shape:
        raise InputError(f"It is {rows} x {columns} pixels, not AQC's 640 x 710.")
    midnight = datetime.strptime(day, "%y%j").replace(tzinfo=UTC)
    return FileHeader(
        LazyArray(GRID.shape, np.dtype(np.uint8), partial(_fetch, probe.path)),
        CODING,
        times=(midnight + timedelta(hours=int(hour), minutes=int(minute)),),
        periods=(PERIOD,),
        grid=GRID,
    )


def _fetch(path: Path, index: Index) -> NDArray[np.uint8]:
    """The palette indices; the colours mean nothing."""
    from PIL import Image

    with Image.open(path, formats=["GIF"]) as image:
        return np.asarray(image)[index]
