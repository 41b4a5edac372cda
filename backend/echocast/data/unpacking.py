"""Zips and gzipped files, unpacked within stated limits."""

import gzip
import lzma
import os
import tempfile
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import IO

from echocast.errors import InputError

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_MEMBERS = 20_000
PACKED_SUFFIX = ".echo"
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
)
"""All that `zipfile` raises on a damaged, encrypted or unsupported archive."""


def is_npz(path: Path) -> bool:
    """Whether this is NumPy's zip of arrays; only its name tells it from a zip of .npy frames."""
    return path.suffix.lower() == ".npz"


def is_zip(path: Path) -> bool:
    """Whether this is a zip of files, whole or not."""
    if is_npz(path) or path.suffix == PACKED_SUFFIX or not os.path.isfile(path):  # noqa: PTH113
        return False
    if not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def extract(source: Path | IO[bytes], name: str, folder: Path) -> None:
    """Unpack a zip. No member lands outside `folder` or grows past its declared size."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size <= MAX_UNPACKED_BYTES and len(members) <= MAX_MEMBERS:
                folder.mkdir(parents=True, exist_ok=True)
                archive.extractall(folder)
                return
    except ZIP_FAULTS as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot unpack {name}, which may be cut short: {cause}.") from error
    raise InputError(
        f"{name} unpacks to {size / 1e9:.1f} GB in {len(members):,} files, past the limit of "
        f"{MAX_UNPACKED_BYTES / 1e9:g} GB and {MAX_MEMBERS:,} files. Unpack it and open the folder."
    )


def folder_name(archive: Path) -> str:
    """What a zip's folder is called. The stem of `...zip` would mean the folder above."""
    return archive.stem.rstrip(". ") or "zip"


def unzipped(path: Path) -> Path:
    """A zip's files, in a folder that lasts as long as this process."""
    return Path(_unzipped(path, _version(path)).name) / folder_name(path)


def gunzipped(path: Path) -> Path:
    """A gzipped file's content, in a file that lasts as long as this process."""
    return Path(_gunzipped(path, _version(path)).name) / "content"


def only_folder(folder: Path) -> Path:
    """Step into the one folder that zipping a folder leaves at the top."""
    inside = [each for each in folder.iterdir() if not is_hidden(each.name)]
    return only_folder(inside[0]) if len(inside) == 1 and inside[0].is_dir() else folder


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that operating systems leave about."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@cache
def _unzipped(path: Path, version: tuple[int, int]) -> tempfile.TemporaryDirectory[str]:
    scratch = tempfile.TemporaryDirectory(prefix="echocast-")
    extract(path, path.name, Path(scratch.name) / folder_name(path))
    return scratch


@cache
def _gunzipped(path: Path, version: tuple[int, int]) -> tempfile.TemporaryDirectory[str]:
    scratch = tempfile.TemporaryDirectory(prefix="echocast-")
    with gzip.open(path) as source, (Path(scratch.name) / "content").open("wb") as target:
        while block := source.read(1 << 20):
            if target.write(block) and target.tell() > MAX_UNPACKED_BYTES:
                raise InputError(f"It unzips past the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
    return scratch
