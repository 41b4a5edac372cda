"""Radar formats that have no reader, known by their first bytes so that a refusal can name them."""

import re

from echocast.errors import InputError

POLAR = (
    "It holds polar scans (range and azimuth), not a map. "
    "Grid it first, with wradlib or Py-ART, or use the provider's composite."
)
SECTION = (
    "It holds a vertical section or profile, not a map. "
    "Use a horizontal field, such as a CAPPI or a composite."
)
_GRID_IT = "It holds polar scans: grid them first, with wradlib or Py-ART."
_FORMATS = {
    rb"[A-Z%][A-Z0-9]\d{15}BY": ("DWD's RADOLAN binary", "Convert it to netCDF with wradlib."),
    rb"(?s)\0\0\x02\0\x07.{511}\0\0\x02\0": (
        "the Met Office's NIMROD",
        "Convert it to netCDF with Iris.",
    ),
    rb"AR2V\d{4}|ARCHIVE2": ("the NEXRAD Level II", _GRID_IT),
    rb"<volume\s": ("the Rainbow", _GRID_IT),
    rb"(?s)GRIB...\x01": ("the GRIB edition 1", "Convert it to GRIB2 or GeoTIFF."),
    rb"(?i)ncols\s+\d+\s+nrows\s": (
        "the ESRI ASCII grid",
        "Convert it to GeoTIFF with gdal_translate.",
    ),
    rb"(?s)RIFF....WEBP": ("the WebP picture", "Use the provider's data files or grey PNG images."),
}


def refuse_known_format(head: bytes) -> None:
    """Name the format of a file that starts with these bytes, if it is one of those above."""
    for signature, (name, remedy) in _FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"It is in {name} format, which EchoCast does not read. {remedy}")
