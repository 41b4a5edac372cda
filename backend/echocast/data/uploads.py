"""Uploaded files, stored under names that we choose in a folder for each visitor."""

import os
import re
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from echocast.data.files.left_out import raise_system_errors
from echocast.data.files.names import is_hidden
from echocast.data.files.unpacking import extract, folder_name, is_archive, only_folder
from echocast.errors import InputError
from echocast.storage import delete_stale
from echocast.storage.paths import home

KEPT_DAYS = 30
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def uploads_folder() -> Path:
    """The folder is hidden, so that it is not listed even if it is in the data folder."""
    return home() / ".uploads"


def store_upload(files: Sequence[tuple[str, IO[bytes]]], visitor_folder: Path) -> Path:
    """Save (name, content) pairs, with zips unpacked, and return the file or folder to open."""
    delete_stale(uploads_folder().glob("*/"), KEPT_DAYS)
    batch = visitor_folder / uuid.uuid4().hex[:12]
    folder = batch / f"{len(files)} uploaded files"
    try:
        folder.mkdir(parents=True)
        for name, content in files:
            _save(content, folder / safe_path(name))
        stored = [each for each in folder.rglob("*") if each.is_file()]
        for file in stored:
            _check_self_contained(file, alone=len(stored) == 1)
    except (OSError, InputError) as error:
        shutil.rmtree(batch, ignore_errors=True)
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot store the upload: {error.strerror}.") from error
    folder = only_folder(folder)
    inside = [each for each in folder.iterdir() if not is_hidden(each.name)]
    return inside[0] if len(inside) == 1 else folder


def safe_path(name: str) -> Path:
    """A browser's name for a file as a relative path that is harmless on every system."""
    parts = []
    for part in re.split(r"[/\\]", name):
        part = re.sub(r'[\x00-\x1f<>:"|?*]', "_", part).rstrip(". ")
        part = part.encode(errors="replace")[-200:].decode(errors="ignore")
        if part:
            parts.append(f"_{part}" if _RESERVED_ON_WINDOWS.match(part) else part)
    return Path(*parts[-6:] or ["file"])


def _save(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    while path.exists():  # Two files of one name may be different frames.
        path = path.with_stem(f"{path.stem}_")
    content.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    if is_archive(path):
        path.unlink()
        extract(content, path.name, path.with_name(folder_name(path)))


def _check_self_contained(path: Path, *, alone: bool) -> None:
    """Refuse HDF5 that points at other files, which would let a visitor read the host's.

    A file that is too damaged to check is truncated, so that it is left out as damaged.
    """
    import h5py

    from echocast.data.readers import wrap_read_errors
    from echocast.data.readers.base.probe import HDF5_SIGNATURE, Probe

    def points_outside(name: str, link: object) -> bool | None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        stored_outside = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return bool(stored_outside or isinstance(link, h5py.ExternalLink)) or None

    if is_archive(path):
        path.unlink()  # A zip within a zip is never opened, so it need not be checked.
        return
    try:
        with wrap_read_errors(path), Probe(path) as probe:
            if not h5py.is_hdf5(probe.path):
                return
            file = probe.hdf5
            refers_outside = file.visititems_links(points_outside)
    except InputError as error:
        if alone:
            raise
        raise_system_errors(error)
        os.truncate(path, min(path.stat().st_size, len(HDF5_SIGNATURE)))
        return
    if refers_outside:
        raise InputError(f"{path.name}: It refers to other files. Upload one that holds its data.")
