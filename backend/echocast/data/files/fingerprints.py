"""Telling that a file or folder has changed.

Only `content_fingerprint` reads files, and only it is the same for a copy or in another process.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from echocast.data.files.names import is_hidden, natural_order
from echocast.storage.paths import home

MAX_CHECKSUM_BYTES = 2**29
MAX_FOLDERS = 5000
MAX_FILES = 2000
"""How many files are watched for being rewritten in place. New and deleted files always show."""


def file_fingerprint(path: Path | str) -> tuple[int, ...]:
    """It changes when a file is written or replaced, or a folder gains or loses an entry."""
    status = os.stat(path)  # noqa: PTH116 (a Path for each of many files would double the time)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def tree_fingerprint(path: Path) -> int:
    """It changes when the file does, or any file at any depth of the folder.

    In a very large archive, the folders and files whose names sort last are those watched.
    """
    parts, watched = [], 0
    for folder, fingerprint, names in _folders(path):
        parts.append(fingerprint)
        for name in names[: max(MAX_FILES - watched, 0)]:
            with suppress(OSError):
                parts.append(file_fingerprint(f"{folder}{os.sep}{name}"))
        watched += len(names)
    return hash(tuple(parts))


def layout_fingerprint(root: Path) -> int:
    """It changes with the folder's own files, and when a subfolder gets its first file."""
    parts: list[object] = []
    for folder, _, names in _folders(root):
        parts.append((folder, bool(names)))
        for name in names[:MAX_FILES] if folder == str(root) else ():
            with suppress(OSError):
                parts.append(file_fingerprint(root / name))
    return hash(tuple(parts))


def content_fingerprint(roots: list[Path]) -> tuple[tuple[str, int, int], ...]:
    """The name, size and checksum of each file at or under `roots`.

    Files that together are too large to read give their modification times in place of checksums.
    """
    found = ((root, file) for root in roots for file in [root, *sorted(root.rglob("*"))])
    files = {
        file: (file.relative_to(root).as_posix(), file.stat())
        for root, file in found
        if file.is_file() and (root.is_relative_to(home()) or not file.is_relative_to(home()))
    }
    large = sum(stat.st_size for _, stat in files.values()) > MAX_CHECKSUM_BYTES
    return tuple(
        (name, stat.st_size, stat.st_mtime_ns if large else _checksum(file))
        for file, (name, stat) in files.items()
    )


def _checksum(file: Path) -> int:
    with suppress(OSError):  # Reading leaves such a file out, and says so.
        return zlib.crc32(file.read_bytes())
    return 0


def _folders(root: Path) -> Iterator[tuple[str, tuple[int, ...], tuple[str, ...]]]:
    """Each folder with its fingerprint and its files' names, the last names first."""
    waiting = [str(root)]
    for _ in range(MAX_FOLDERS):
        if not waiting:
            return
        folder = waiting.pop()
        with suppress(OSError, ValueError):
            fingerprint = file_fingerprint(folder)
            subfolders, names = _entries(folder, fingerprint)
            waiting += subfolders
            yield folder, fingerprint, names


@lru_cache(maxsize=2 * MAX_FOLDERS)
def _entries(folder: str, fingerprint: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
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
