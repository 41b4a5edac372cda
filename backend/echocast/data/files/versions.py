"""Telling that a file or folder has changed, as those of a live feed do."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from echocast.data.files.names import natural_order
from echocast.data.files.unpacking import is_hidden

MAX_FOLDERS = 5000
MAX_FILES = 2000
"""Of those that are watched for being rewritten in place. New and deleted files always show."""


def file_version(path: Path | str) -> tuple[int, ...]:
    """Changes when a file is written or replaced, or a folder's entries come and go."""
    status = os.stat(path)  # noqa: PTH116 (a Path for each of many files would double the time)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def tree_version(path: Path) -> int:
    """Changes when a file does, or one at any depth of a folder.

    In a very large archive, the folders and files whose names sort last are those watched.
    """
    versions, watched = [], 0
    for folder, version, names in _folders(path):
        versions.append(version)
        for name in names[: max(MAX_FILES - watched, 0)]:
            with suppress(OSError):
                versions.append(file_version(f"{folder}{os.sep}{name}"))
        watched += len(names)
    return hash(tuple(versions))


def layout_version(root: Path) -> int:
    """Changes with a folder's own files, and when a folder at any depth gets its first ones."""
    versions: list[object] = []
    for folder, _, names in _folders(root):
        versions.append((folder, bool(names)))
        for name in names[:MAX_FILES] if folder == str(root) else ():
            with suppress(OSError):
                versions.append(file_version(root / name))
    return hash(tuple(versions))


def _folders(root: Path) -> Iterator[tuple[str, tuple[int, ...], tuple[str, ...]]]:
    """Each folder with its version and its files, the last names first. A file has no files."""

    def walk() -> Iterator[tuple[str, tuple[int, ...], tuple[str, ...]]]:
        waiting = [str(root)]
        while waiting:
            folder = waiting.pop()
            with suppress(OSError, ValueError):
                version = file_version(folder)
                subfolders, names = _entries(folder, version)
                waiting += subfolders
                yield folder, version, names

    return islice(walk(), MAX_FOLDERS)


@lru_cache(maxsize=2 * MAX_FOLDERS)
def _entries(folder: str, version: tuple[int, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The paths of a folder's subfolders in order, and the names of its last files in reverse."""
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not is_hidden(entry.name)]
    except NotADirectoryError:
        return (), ()
    subfolders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    names = [entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)]
    last = sorted(names, reverse=True)[:MAX_FILES]
    return tuple(sorted(subfolders, key=natural_order)), tuple(last)
