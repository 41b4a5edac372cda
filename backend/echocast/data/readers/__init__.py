"""File formats, recognised by content. docs/data-formats.md says how to add a reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from echocast.data.files.unpacking import NoRoom, is_tar_header
from echocast.data.options import ReadOptions
from echocast.data.readers.base.gzipped import gunzipped
from echocast.data.readers.base.header import FileHeader, Index, Unanswered
from echocast.data.readers.base.probe import Probe
from echocast.data.readers.base.unsupported import refuse_known_format
from echocast.errors import OUT_OF_MEMORY, InputError, is_out_of_memory

READERS = {  # The first that recognises a file reads it.
    "knmi": "KNMI HDF5",
    "odim": "ODIM HDF5",
    "netcdf": "CF netCDF",
    "plain_hdf5": "plain HDF5",
    "fmi": "FMI PGM",
    "meteoswiss": "MeteoSwiss GIF",
    "grib": "GRIB2",
    "geotiff": "GeoTIFF",
    "arrays": "NumPy",
    "images": "grey image",
}


def format_list() -> str:
    """The titles of all formats, for messages."""
    return ", ".join(READERS.values())


def scan_file(path: Path, options: ReadOptions) -> FileHeader | None:
    """What a file's header says, or None if it is in no format that we read."""
    with wrap_read_errors(path), Probe(path) as probe:
        if is_tar_header(probe.head):  # Its first member would pass for the whole.
            return None
        for name, title in READERS.items():
            if (reader := import_module(f"{__name__}.{name}")).recognises(probe):
                header = replace(reader.scan(probe, options), path=path, format=title)
                if probe.copy is None:
                    return header
                return _unzipped_on_demand(header, probe.copy, reader, options)
        refuse_known_format(probe.head)
    return None


def _unzipped_on_demand(
    header: FileHeader, copy: Path, reader: ModuleType, options: ReadOptions
) -> FileHeader:
    """The header with pixels that outlive the unzipped copy, since a feed has thousands."""

    def fetch(index: Index) -> NDArray[Any]:
        with gunzipped(header.path) as restored:
            if restored == copy:
                return header.array[index]
        with Probe(header.path) as probe:  # A forked worker has its copy elsewhere.
            return reader.scan(probe, options).array[index]

    return header.with_pixels(fetch)


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while reading a file into an InputError that names the file."""
    try:
        yield
    except NoRoom:  # The disk is full; the file is not at fault.
        raise
    except Unanswered as error:
        raise Unanswered(path.name, error.questions, error.preview) from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from error
    except Exception as error:  # Each format's library fails on a damaged file in its own way.
        if is_out_of_memory(error):
            raise InputError(OUT_OF_MEMORY) from error
        cause = " ".join(str(error).replace(str(path), path.name).split())[:200]
        raise InputError(
            f"{path.name} is cut short, damaged or lacks part of its format "
            f"({cause or type(error).__name__}). Copy it again or leave it out."
        ) from error
