"""GRIB2 fields of rain or reflectivity, such as NOAA's MRMS."""

import io
import re
import struct
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import (
    MRMS_NO_COVERAGE_DBZ,
    MRMS_NO_ECHO_DBZ,
    Coding,
    parse_unit,
)
from echocast.data.readers.base.header import FileHeader, Index, LazyArray, check_size, choose_array
from echocast.data.readers.base.probe import CUT_SHORT, Probe
from echocast.data.readers.base.rasters import open_raster, placement, read_bands
from echocast.errors import InputError

MRMS_DISCIPLINE = "209"
PNG_PACKING = 41
TEMPLATES = {
    3: ("grid", 12, {0, 1, 10, 12, 20, 30, 31, 40, 90, 140}),
    5: ("packing", 9, {0, 2, 3, 4, 40, 41, 42, 40000, 40010}),
}
"""By section: what its template describes, where the number stands, and those that are maps."""


def recognises(probe: Probe) -> bool:
    """Whether the file starts as GRIB edition 2."""
    return probe.head.startswith(b"GRIB") and probe.head[7:8] == b"\x02"


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the header of every message that holds the radar field."""
    path = probe.path
    length, sections = int.from_bytes(probe.head[8:16]), _sections(probe.head)
    if length > path.stat().st_size:
        raise InputError(CUT_SHORT)
    check_size(1, int.from_bytes(probe.head[sections[3] + 6 : sections[3] + 10]))
    _check_templates(path)
    with open_raster(path, "GRIB") as raster:
        tags = {band: raster.tags(band) for band in raster.indexes}
        names = {band: about["GRIB_ELEMENT"] for band, about in tags.items()}
        likely = {names[band]: None for band in tags if _coding(tags[band]).unit}
        name = choose_array(list(dict.fromkeys(names.values())), list(likely), options)
        bands = [band for band in tags if names[band] == name]
        shape, place, nodata = (len(bands), *raster.shape), placement(raster), raster.nodata
    coding = _coding(tags[bands[0]])
    if nodata is not None:
        coding = replace(coding, missing=(*(coding.missing or ()), nodata))
    array = LazyArray(shape, np.dtype(np.float64), partial(read_bands, path, "GRIB", bands))
    # A user's codes are the values that GRIB tools show, not the packed integers.
    recoded = options.missing or options.no_echo or options.scale or options.offset is not None
    if len(tags) == 1 and not recoded and (packed := _png_packed(path, probe.head, shape, coding)):
        array, coding = packed
    seconds = [int(tags[band]["GRIB_VALID_TIME"].split()[0]) for band in bands]
    hours = re.search(r"QPE_?(\d+)H", name, re.IGNORECASE)
    return FileHeader(
        array,
        coding,
        "tyx",
        times=tuple(datetime.fromtimestamp(second, UTC) for second in seconds),
        periods=(timedelta(hours=int(hours[1])),) * len(bands) if hours else None,
        issued=_issued([tags[band] for band in bands]),
        name=name,
        **place,
    )


def _issued(messages: list[dict[str, str]]) -> datetime | None:
    """The reference time, if a message is valid, or its sum starts, after that."""
    for tags in messages:
        if int(tags.get("GRIB_FORECAST_SECONDS", "0").split()[0]) > 0:
            return datetime.fromtimestamp(int(tags["GRIB_REF_TIME"].split()[0]), UTC)
    return None


def _check_templates(path: Path) -> None:
    """Refuse what GDAL cannot decode, as its decoder would complain on standard output."""
    with path.open("rb") as file:
        while len(head := file.read(16)) == 16 and head.startswith(b"GRIB"):
            end = file.tell() - 16 + int.from_bytes(head[8:])
            while (at := file.tell()) < end - 4:
                section = file.read(16)
                size, number = struct.unpack_from(">IB", section)
                if size < 5:
                    raise OSError("a section has no length")
                if number in TEMPLATES:
                    kind, offset, known = TEMPLATES[number]
                    if (template := int.from_bytes(section[offset : offset + 2])) not in known:
                        raise InputError(
                            f"Its {kind} template, {number}.{template}, cannot be read. "
                            "Convert it to a regular grid, simply packed, such as with wgrib2."
                        )
                file.seek(at + size)
            file.seek(4, io.SEEK_CUR)


def _coding(tags: dict[str, str]) -> Coding:
    meaning = tags.get("GRIB_COMMENT", "").lower()
    unit_text = tags.get("GRIB_UNIT", "").replace("kg/(m^2 s)", "kg m-2 s-1")
    if unit_text == "[dB]" and "reflectivity" in meaning:
        unit_text = "dBZ"
    unit, factor = parse_unit(unit_text, is_rain="precip" in meaning or "rain" in meaning)
    if unit == "dBZ" and tags.get("GRIB_DISCIPLINE", "").startswith(MRMS_DISCIPLINE):
        return Coding(unit, 1, missing=(MRMS_NO_COVERAGE_DBZ,), no_echo=(MRMS_NO_ECHO_DBZ,))
    return Coding(unit, 1, missing=(), factor=factor)  # Negative rain always reads as missing.


def _sections(head: bytes) -> dict[int, int]:
    """Where each section of the first message starts, as far as `head` reaches."""
    starts: dict[int, int] = {}
    at = 16
    while at + 5 <= len(head) and 7 not in starts:
        size, number = struct.unpack_from(">IB", head, at)
        starts[number] = at
        at += max(size, 5)
    return starts


def _png_packed(
    path: Path, head: bytes, shape: tuple[int, ...], coding: Coding
) -> tuple[LazyArray, Coding] | None:
    """The stored integers of a message packed as MRMS packs it (WMO template 5.41), else None.

    They take a quarter of the memory of GDAL's doubles, and a fraction of the time.
    """
    sections = _sections(head)
    if not {3, 5, 6, 7} <= sections.keys():
        return None
    grid, packing, bitmap, data = (head[sections[number] :] for number in (3, 5, 6, 7))
    template, reference, *exponents, bits = struct.unpack_from(">HfHHB", packing, 9)
    north_west_first = grid[12:14] == b"\0\0" and grid[71] == 0
    whole_grid = struct.unpack_from(">II", data, 21) == (shape[2], shape[1]) and bitmap[5] == 255
    if template != PNG_PACKING or bits not in (8, 16) or not (north_west_first and whole_grid):
        return None
    binary, decimal = (-(code & 0x7FFF) if code & 0x8000 else code for code in exponents)
    scale, offset = 2.0**binary / 10**decimal, reference / 10**decimal
    missing, no_echo = (
        tuple(round((value - offset) / scale) for value in values or ())
        for values in (coding.missing, coding.no_echo)
    )
    fetch = partial(_fetch_png, path, sections[7] + 5, int.from_bytes(data[:4]) - 5)
    array = LazyArray(shape, np.dtype(f"u{bits // 8}"), fetch)
    return array, replace(coding, scale=scale, offset=offset, missing=missing, no_echo=no_echo)


def _fetch_png(path: Path, start: int, size: int, index: Index) -> NDArray[Any]:
    import cv2
    from PIL import Image

    packed = np.fromfile(path, np.uint8, size, offset=start)
    Image.open(io.BytesIO(packed.data), formats=["PNG"]).verify()  # OpenCV lets damage through.
    codes = cv2.imdecode(packed, cv2.IMREAD_UNCHANGED)
    if codes is None:
        raise OSError("its packed field cannot be decoded")
    return codes[np.newaxis][index]
