"""Reading real files, beside pysteps' importers, and the memory that continental grids take.

Both sides read the same files with a warm disk cache, header and projection included, and end
with physical values and NaN where there is no measurement. A folder is one `open_radar` call
against `pysteps.io.read_timeseries`. pysteps reads GeoTIFF and GRIB2 only with GDAL's and
ecCodes' own bindings, so those rows have a peer only where `osgeo` or `pygrib` is installed.

The rows that begin "Decode" justify the hand-written decoding. They read the same files with it
and with the library's own call in its place, and count CPU time, so threads do not enter.
"""

import shutil
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

import h5py

from benchmarks.harness import ARCHIVE, Row, best_of, command, in_process
from echocast import open_radar
from echocast.data.readers import grib
from echocast.data.readers.base import hdf5

FORMATS = (  # Title, folder, pysteps' importer, its options, and the module that it needs.
    ("KNMI rain", "knmi/20100826", "knmi_hdf5", {}, "h5py"),
    ("KNMI reflectivity", "knmi/20210202", "knmi_hdf5", {"qty": "DBZH"}, "h5py"),
    ("FMI PGM", "fmi/pgm/20160928", "fmi_pgm", {"gzipped": True}, "PIL"),
    (
        "MeteoSwiss GIF",
        "meteoswiss/20160711",
        "mch_gif",
        {"product": "AQC", "unit": "mm", "accutime": 5},
        "PIL",
    ),
    ("BoM netCDF", "bom/20180616", "bom_rf3", {}, "netCDF4"),
    ("OPERA rate", "opera/20180824", "opera_hdf5", {}, "h5py"),
    ("OPERA reflectivity", "opera/20241126_dbzh", "opera_hdf5", {"qty": "DBZH"}, "h5py"),
    ("FMI GeoTIFF", "fmi/geotiff/20160928", "fmi_geotiff", {}, "osgeo"),
    ("MRMS GRIB2", "mrms/20190610", "mrms_grib", {"window_size": 1}, "pygrib"),
)
CROP_AND_FORECAST = """
import sys, echocast
radar = echocast.open_radar(sys.argv[1], bbox=(-95, 28, -80, 38))
echocast.nowcast(radar[:4], "flow", 8)
"""


def run() -> Iterator[Row]:
    for title, folder, importer, options, needs in FORMATS:
        files = sorted((ARCHIVE / folder).iterdir())
        peer = importer if find_spec("pysteps") and find_spec(needs) else None
        yield _compare(f"Read one file: {title}", files[len(files) // 2 :][:1], peer, options)
        yield _compare(f"Read a folder: {title}", files, peer, options)
    for folder, size in [("bom/20180616", "61 x 512 x 512"), ("radklim", "3168 x 190 x 228")]:
        yield Row("inspect", "command", size, *command("inspect", ARCHIVE / folder))
    mrms = ARCHIVE / "mrms/20190610"
    yield Row("inspect", "command", "12 x 3500 x 7000", *command("inspect", mrms))
    cropped = in_process("-c", CROP_AND_FORECAST, mrms)
    yield Row("Crop MRMS and forecast", "Python", "12 x 1000 x 1500 of 3500 x 7000", *cropped)
    yield _long_archive()
    yield from _decoding()


def _decoding() -> Iterator[Row]:
    def h5py_block(path: Path, name: str, index: tuple[slice, ...]) -> object:
        with h5py.File(path) as file:
            return file[name][index]

    chunks = patch.object(hdf5, "_fetch", h5py_block)
    attributes = patch.multiple(
        hdf5.Attributes,
        __getitem__=lambda self, name: hdf5.plain(self._owner.attrs[name]),
        __contains__=lambda self, name: name in self._owner.attrs,
    )
    packing = patch.object(grib, "_png_packed", return_value=None)
    for title, folder, count, library, replaced in (
        ("HDF5 chunks: KNMI rain", "knmi/20100826", 12, "h5py", chunks),
        ("HDF5 chunks: OPERA rate", "opera/20180824", 4, "h5py", chunks),
        ("HDF5 attributes: BoM netCDF", "bom/20180616", 12, "h5py", attributes),
        ("PNG packing: MRMS GRIB2", "mrms/20190610", 1, "GDAL", packing),
    ):
        read = partial(open_radar, sorted((ARCHIVE / folder).iterdir())[:count])
        size, seconds = " x ".join(map(str, read().shape)), _cpu_seconds(read)
        with replaced:
            peer_seconds = _cpu_seconds(read)
        yield Row(f"Decode {title}", "Python", size, seconds, None, library, peer_seconds, 1.1)


def _cpu_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=7, number=1))


def _compare(feature: str, files: list[Path], importer: str | None, options: dict) -> Row:
    source = files[0] if len(files) == 1 else files[0].parent
    size = " x ".join(map(str, open_radar(source).shape))
    repeats = 1 if importer is None else 9 if len(files) == 1 else 3
    seconds = best_of(partial(open_radar, source), repeats, warm_up=False)
    if importer is None:
        return Row(feature, "Python", size, seconds)
    from matplotlib.image import imread
    from pysteps import io

    # Pillow 13.1 takes a gzip stream for truncated, so it gets the unpacked bytes.
    io.importers.imread = lambda stream: imread(BytesIO(stream.read()), "pgm")
    read, names = io.get_method(importer, "importer"), list(map(str, files))
    peer = partial(io.read_timeseries, (names, [None] * len(names)), read, **options)
    peer_seconds = best_of(partial(read, names[0], **options) if len(files) == 1 else peer, repeats)
    target = 1 if len(files) == 1 else 2
    return Row(feature, "Python", size, seconds, None, "pysteps", peer_seconds, target)


def _long_archive() -> Row:
    """Ten times the usual folder: one real file, restamped."""
    original = min((ARCHIVE / "knmi/20210202").iterdir())
    with tempfile.TemporaryDirectory() as folder:
        for index in range(1000):
            day, hour, minute = 1 + index // 288, index // 12 % 24, index % 12 * 5
            with h5py.File(shutil.copyfile(original, Path(folder, f"{index}.h5")), "a") as file:
                stamp = f"{day:02}-FEB-2021;{hour:02}:{minute:02}:00.000"
                file["overview"].attrs["product_datetime_end"] = stamp
        return Row("inspect", "command", "1000 x 765 x 700", *command("inspect", folder))
