"""Zips and tars, unpacked within stated limits."""

import bz2
import errno
import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from typing import IO

from echocast.data.files.fingerprints import file_fingerprint
from echocast.data.files.names import is_hidden, natural_order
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
TAR_ENDING = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)
_BLOCK = 1 << 20


class NoRoom(InputError):
    """Unpacking failed for want of disk space, which is no fault of the file."""


class Scratch:
    """A temporary folder that is deleted with this object, and only by the process that made it."""

    def __init__(self) -> None:
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="echocast-"))
        except OSError as error:
            raise NoRoom(
                f"Cannot write in the temporary folder: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error
        # Unlike weakref's, this finalizer also runs when a worker process ends.
        self.delete = Finalize(self, shutil.rmtree, (self.folder, True), exitpriority=0)


def is_npz(path: Path) -> bool:
    """Whether this is NumPy's zip of arrays; only its name tells it from a zip of .npy frames."""
    return path.suffix.lower() == ".npz"


def is_archive(path: Path) -> bool:
    """Whether this is a zip or a tar of files, whole or not."""
    if is_npz(path) or path.suffix == PACKED_SUFFIX or not os.path.isfile(path):  # noqa: PTH113
        return False
    if not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06") or _is_tar(file)


def is_tar_header(head: bytes) -> bool:
    """Whether a file that starts with these bytes, once decompressed, is a tar."""
    with suppress(tarfile.HeaderError):  # The oldest tars have a checksum but no signature.
        return bool(tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace"))
    return head[257:262] == b"ustar"


def _is_tar(file: IO[bytes]) -> bool:
    with suppress(*ZIP_FAULTS):
        return is_tar_header(_decompressing(file).read(tarfile.BLOCKSIZE))
    return False


def _decompressing(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    magic = file.read(3)
    file.seek(0)
    opener = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}.get(magic)
    return opener(file) if opener else file  # type: ignore[operator]


def extract(source: Path | IO[bytes], name: str, folder: Path) -> None:
    """Unpack a zip or a tar. No member lands outside `folder` or grows past its declared size."""
    try:
        with (
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as file,
            needing_room(name, folder),
        ):
            (_extract_tar if _is_tar(file) else _extract_zip)(file, name, folder)
    except InputError:
        raise
    except (*ZIP_FAULTS, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot unpack {name}, which may be cut short: {cause}.") from error


def _extract_zip(file: IO[bytes], name: str, folder: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        _check_limits(name, sum(member.file_size for member in members), len(members))
        folder.mkdir(parents=True, exist_ok=True)
        faults = [
            fault for member in members if (fault := _extract_member(archive, member, folder))
        ]
    if faults and len(faults) == sum(not member.is_dir() for member in members):
        raise faults[0]


def _extract_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path
) -> Exception | None:
    """Return a damaged member's error, and truncate it so that it is left out as cut short."""
    try:
        archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError) as error:
        written = folder / member.filename
        inside = written.resolve().is_relative_to(folder.resolve()) and written.is_file()
        if getattr(error, "errno", None) or not inside:  # bzip2's OSError has no number.
            raise
        os.truncate(written, min(written.stat().st_size, 8))
        return error
    return None


def _extract_tar(file: IO[bytes], name: str, folder: Path) -> None:
    """Only plain files are written: links and devices could lead outside `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    stream, size = _decompressing(file), 0
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for count, member in enumerate(archive, start=1):
            size += member.size
            _check_limits(name, size, count)
            parts = re.split(r"[/\\]", member.name.replace(":", "_"))
            parts = [part for part in parts if part.strip(". ")]
            if parts and member.isfile() and (content := archive.extractfile(member)):
                folder.joinpath(*parts[:-1]).mkdir(parents=True, exist_ok=True)
                with folder.joinpath(*parts).open("wb") as target:
                    shutil.copyfileobj(content, target, _BLOCK)
        # tarfile takes a header that is cut short or damaged for the end of the archive.
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end marker is missing")
    stream.read(_BLOCK)  # Reading past the padding has the decompressor test its checksum.


def _check_limits(name: str, size: int, members: int) -> None:
    if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
        raise InputError(
            f"{name} unpacks to at least {size / 1e9:.1f} GB in {members:,} files, past the limit "
            f"of {MAX_UNPACKED_BYTES / 1e9:g} GB and {MAX_MEMBERS:,} files. "
            "Unpack it and open the folder."
        )


@contextmanager
def needing_room(name: str, folder: Path) -> Iterator[None]:
    """Report a full disk, not a fault of `name`, if the block cannot write in `folder`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        temporary = tempfile.gettempdir()
        if folder.is_relative_to(temporary):
            full, remedy = f"The temporary folder, {temporary},", ", or set TMPDIR to another disk"
        else:
            full, remedy = f"The disk that holds {folder.parent}", ""
        raise NoRoom(
            f"{full} has no room to unpack {name} ({error.strerror}). Free some space{remedy}."
        ) from error


def folder_name(archive: Path) -> str:
    """What an archive's folder is called. The stem of `...zip` would mean the folder above."""
    stem, is_tar = TAR_ENDING.subn("", archive.name)
    return (stem if is_tar else archive.stem).rstrip(". ") or "zip"


def unpacked(path: Path) -> Path:
    """A zip's or a tar's files, in a folder that lasts as long as this process."""
    return _unzipped(path, file_fingerprint(path)).folder / folder_name(path)


def is_named_tar(path: Path) -> bool:
    """Whether this is a tar by its name too, which spares opening each file of a folder."""
    return bool(TAR_ENDING.search(path.name)) and is_archive(path)


def with_tars_unpacked(files: Sequence[Path]) -> tuple[list[Path], dict[Path, InputError]]:
    """The files with each tar replaced by its members, and the errors of damaged tars."""
    found, errors, size = [], {}, 0
    for file in files:
        try:
            folder = unpacked(file) if is_named_tar(file) else None
        except NoRoom:
            raise
        except InputError as error:
            folder, errors[file] = None, error
        if folder is None:
            found.append(file)
            continue
        for member in sorted(folder.rglob("*"), key=natural_order):
            if member.is_file() and not any(map(is_hidden, member.relative_to(folder).parts)):
                found.append(member)
                size += member.stat().st_size
        if size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The tars in {file.parent} unpack past the limit of "
                f"{MAX_UNPACKED_BYTES / 1e9:g} GB. Open fewer, or unpack them yourself."
            )
    return found, errors


def only_folder(folder: Path) -> Path:
    """Step into the one folder that zipping a folder leaves at the top."""
    inside = [each for each in folder.iterdir() if not is_hidden(each.name)]
    return only_folder(inside[0]) if len(inside) == 1 and inside[0].is_dir() else folder


@cache
def _unzipped(path: Path, fingerprint: tuple[int, ...]) -> Scratch:
    scratch = Scratch()
    try:
        extract(path, path.name, scratch.folder / folder_name(path))
    except InputError:
        scratch.delete()
        raise
    return scratch
