"""GeoTIFFs: FMI's, and any other that holds values rather than colours."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding, parse_unit
from echocast.data.readers.base.header import FileHeader, LazyArray, Question
from echocast.data.readers.base.probe import CUT_SHORT, Probe
from echocast.data.readers.base.rasters import open_raster, placement, read_bands
from echocast.data.readers.images import COLOURED
from echocast.errors import InputError
from echocast.sequence import as_utc

if TYPE_CHECKING:
    from rasterio import DatasetReader

TIME_TAGS = ("observation time", "valid_time", "time", "timestamp", "datetime")
"""TIFFTAG_DATETIME is not among them: it says when the file was made."""


def recognises(probe: Probe) -> bool:
    """Whether this is a TIFF or a BigTIFF."""
    return probe.head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the georeferencing and whatever the tags say of the coding and the time."""
    with open_raster(probe.path, "GTiff") as raster:
        if raster.count in (3, 4) and raster.colorinterp[0].name == "red" and not options.axes:
            raise InputError(COLOURED)
        if _end_of_pixels(raster) > probe.path.stat().st_size:
            raise InputError(CUT_SHORT)
        tags = _tags(raster)
        bands = list(raster.indexes)
        fetch = partial(read_bands, probe.path, "GTiff", bands)
        array = LazyArray((raster.count, *raster.shape), np.dtype(raster.dtypes[0]), fetch)
        times = [_time(raster.tags(band)) for band in bands] if raster.count > 1 else [_time(tags)]
        dated = tuple(time for time in times if time) if all(times) else None
        bands_are = options.axes if options.axes in ("tyx", "cyx", "eyx") else "tyx"
        axes = "tyx" if dated or raster.count == 1 else options.axes and bands_are
        header = FileHeader(array, _coding(raster, tags), axes or "tyx", times=dated)
        header = replace(header, **placement(raster))
    if axes:
        return header
    text = f"Are its {len(bands)} bands times (tyx) or levels (cyx)?"
    return header.asking(Question("axes", text, ("tyx", "cyx"), "tyx"))


def _end_of_pixels(raster: "DatasetReader") -> int:
    """Where in the file the last tile or strip ends."""
    height, width = raster.block_shapes[-1]
    last = f"{(raster.width - 1) // width}_{(raster.height - 1) // height}"
    items = (f"BLOCK_{item}_{last}" for item in ("OFFSET", "SIZE"))
    return sum(int(raster.get_tag_item(item, "TIFF", raster.count) or 0) for item in items)


def _tags(raster: "DatasetReader") -> dict[str, str]:
    """File and band tags by lower-case name, with those that FMI nests in XML."""
    tags = {name.lower(): value for name, value in (raster.tags() | raster.tags(1)).items()}
    nested = tags.get("gdal_metadata", "")
    items = re.findall(r'<Item name="([^"]*)"[^>]*>([^<]*)<', nested)
    tags |= {name.lower(): value for name, value in items}
    if unit := re.search(r'<Item name="Quantity" unit="([^"]*)"', nested):
        tags["units"] = unit[1]
    return tags


def _coding(raster: "DatasetReader", tags: dict[str, str]) -> Coding:
    def numbers(*names: str) -> tuple[float, ...]:
        return tuple(float(tags[name]) for name in names if name in tags)

    unit_text = raster.units[0] or tags.get("units") or tags.get("unit") or ""
    unit, factor = parse_unit(unit_text, is_rain=False)
    scale, offset = raster.scales[0], raster.offsets[0]
    if (scale, offset) == (1, 0):  # GDAL's answer also when the file does not say.
        scale = (*numbers("gain", "scale_factor", "scale"), None)[0]
        offset = (*numbers("offset", "add_offset"), 0.0)[0]
    missing = numbers("nodata") + (() if raster.nodata is None else (raster.nodata,))
    return Coding(unit, scale, offset, missing or None, numbers("undetect"), factor=factor)


def _time(tags: dict[str, str]) -> datetime | None:
    for name, text in tags.items():
        if name.lower() not in TIME_TAGS:
            continue
        if re.fullmatch(r"\d{12}(\d\d)?", text):
            return datetime.strptime(f"{text:0<14}", "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", text):
            return as_utc(datetime.fromisoformat(text.removesuffix(" UTC")))
    return None
