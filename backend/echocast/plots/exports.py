"""Every kind of export, as bytes. Slow libraries are imported only when a file needs them."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from echocast.errors import InputError
from echocast.plots.exhibit import Exhibit
from echocast.plots.report import report
from echocast.storage import write_bytes
from echocast.studies.forecast_case import CaseScores

MP4_HINT = "MP4 needs PyAV: install EchoCast's video extra, or run `pip install av`."


@dataclass(frozen=True)
class Format:
    """One kind of file."""

    title: str
    about: str
    mime: str
    make: Callable[[Exhibit], bytes]


def _map(kind: str, exhibit: Exhibit) -> bytes:
    from echocast.plots.render.maps import film_strip, map_sheet

    return (film_strip if exhibit.strip else map_sheet)(exhibit).to_bytes(kind)


def _loop(kind: str, exhibit: Exhibit) -> bytes:
    from echocast.plots.render.loops import gif, mp4

    return gif(exhibit) if kind == "gif" else mp4(exhibit)


def _csv(exhibit: Exhibit) -> bytes:
    scores = CaseScores(exhibit.case, exhibit.forecasts)
    return scores.csv(scores.tallies())


def _netcdf(exhibit: Exhibit) -> bytes:
    from echocast.cf import netcdf_bytes

    (forecast,) = exhibit.forecasts.values()
    return netcdf_bytes(forecast)


def _netcdf_zip(exhibit: Exhibit) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (name, forecast) in enumerate(exhibit.forecasts.items(), start=1):
            one = replace(exhibit, forecasts={name: forecast})
            archive.writestr(f"{number}_{one.file_name('.nc')}", _netcdf(one))
    return buffer.getvalue()


FORMATS = {
    ".html": Format(
        "HTML report", "The playing viewer, scores and notes in one file.", "text/html", report
    ),
    ".gif": Format(
        "GIF loop", "An animation that plays anywhere.", "image/gif", partial(_loop, "gif")
    ),
    ".mp4": Format(
        "MP4 loop", "A video for slides and browsers.", "video/mp4", partial(_loop, "mp4")
    ),
    ".png": Format("PNG map", "A map at print resolution.", "image/png", partial(_map, "png")),
    ".pdf": Format(
        "PDF map", "A map with vector lines and text.", "application/pdf", partial(_map, "pdf")
    ),
    ".csv": Format("CSV scores", "Every score by threshold and lead.", "text/csv", _csv),
    ".nc": Format(
        "netCDF forecast", "A CF file in the radar's own unit.", "application/x-netcdf", _netcdf
    ),
    ".zip": Format(
        "netCDF forecasts", "One CF file for each model.", "application/zip", _netcdf_zip
    ),
}
"""Each format by the suffix of its files."""


def check_format(suffix: str, models: int) -> None:
    """Refuse a kind of file that cannot be made. Call it before forecasting, which is slow."""
    if suffix not in FORMATS:
        raise InputError(
            f"Cannot export {suffix or 'that'}. End the name in: {', '.join(FORMATS)}."
        )
    if suffix == ".mp4" and find_spec("av") is None:
        raise InputError(MP4_HINT)
    if suffix == ".nc" and models > 1:
        raise InputError("A netCDF file holds one model. End the name in .zip to get one for each.")


def export(exhibit: Exhibit, path: str | Path) -> None:
    """Write the kind of file that the suffix names. The write is atomic."""
    suffix = Path(path).suffix.lower()
    check_format(suffix, len(exhibit.forecasts))
    write_bytes(path, FORMATS[suffix].make(exhibit))
