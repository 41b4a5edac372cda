"""KNMI's HDF5 composites of reflectivity and of rain."""

import re
from datetime import UTC, datetime

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding, parse_unit
from echocast.data.readers.base.hdf5 import Attributes, lazy_dataset
from echocast.data.readers.base.header import FileHeader
from echocast.data.readers.base.probe import Probe
from echocast.errors import InputError
from echocast.grid import Grid

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_FORMULA = re.compile(r"GEO=([-+]?[\d.]+(?:E[-+]?\d+)?)\*PV(?:\+?(-?[\d.]+(?:E[-+]?\d+)?))?")


def recognises(probe: Probe) -> bool:
    """Whether the file has KNMI's groups."""
    return probe.is_hdf5 and "overview" in probe.hdf5 and "image1" in probe.hdf5


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the header of the first image, or of the one that `options.array` names."""
    file = probe.hdf5
    name = options.array or "image1"
    if name not in list(file):
        raise InputError(f"It has no image {name!r}. Give --array image1 or leave it out.")
    image, overview = Attributes(file[name]), Attributes(file["overview"])
    array = lazy_dataset(probe.path, file[f"{name}/image_data"])
    coding = _coding(image["image_geo_parameter"], Attributes(file[f"{name}/calibration"]))
    end = _time(overview["product_datetime_end"])
    period = end - _time(overview["product_datetime_start"]) if coding.unit == "mm" else None
    valid = image.get("image_datetime_valid")
    rows, columns = array.shape
    return FileHeader(
        array,
        coding,
        times=(_time(valid) if valid else end,),
        issued=end if valid and _time(valid) > end else None,
        name=name,
        periods=(period,) if period and not valid else None,
        grid=_grid(
            (rows, columns),
            Attributes(file["geographic"]),
            Attributes(file["geographic/map_projection"])["projection_proj4_params"],
        ),
    )


def _coding(parameter: str, calibration: Attributes) -> Coding:
    unit, factor = parse_unit(parameter.rpartition("[")[2], is_rain=False)
    if unit is None:
        raise InputError(f"It holds {parameter}, which is neither reflectivity nor rain.")
    formula = calibration["calibration_formulas"]
    if not (found := _FORMULA.fullmatch(formula.upper().replace(" ", ""))):
        raise InputError(f"Its calibration {formula!r} is not of the form GEO = a * PV + b.")
    codes = (calibration.get(f"calibration_{code}") for code in ("missing_data", "out_of_image"))
    # Reflectivity files call 0 missing, yet use it for "no echo" over most of the covered area.
    no_echo = (0,) if unit == "dBZ" else ()
    missing = tuple(code for code in codes if code is not None and code not in no_echo)
    return Coding(unit, float(found[1]), float(found[2] or 0), missing, no_echo, factor=factor)


def _time(text: str) -> datetime:
    """Parse 26-AUG-2010;00:05:00.000, whatever the computer's language."""
    day, month, year, hour, minute, second = re.split(r"[-;:.]", text.strip().upper())[:6]
    date = int(year), MONTHS.index(month) + 1, int(day)
    return datetime(*date, int(hour), int(minute), int(second), tzinfo=UTC)


def _grid(shape: tuple[int, int], place: Attributes, projection: str) -> Grid:
    terms = dict(term.lstrip("+").partition("=")[::2] for term in projection.split())
    if "a" in terms and float(terms["a"]) < 10_000:  # The radii, and so all lengths, are in km.
        lengths = {"a", "b", "x_0", "y_0"} & terms.keys()
        terms |= {name: f"{float(terms[name]) * 1000:.3f}" for name in lengths}
    terms.pop("units", None)
    crs = " ".join(f"+{name}={value}".rstrip("=") for name, value in terms.items())
    dx, dy = place["geo_pixel_size_x"] * 1000, place["geo_pixel_size_y"] * 1000
    return Grid(shape, dx, -dy, place["geo_column_offset"] * dx, place["geo_row_offset"] * dy, crs)
