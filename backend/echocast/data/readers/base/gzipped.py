"""Unzipped copies of gzipped files, for libraries that need a path. The latest stay on disk."""

import hashlib
import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from echocast.data.files import unpacking
from echocast.data.files.fingerprints import file_fingerprint
from echocast.errors import InputError

COPIES_KEPT = 4
"""The fewest idle copies to keep, so that a file of many frames is not unzipped for each."""
BYTES_KEPT = 256_000_000
"""More are kept up to this size, so that a folder is not unzipped again after its headers."""


def gunzipped(path: Path) -> AbstractContextManager[Path]:
    """A file's content, while the block runs. A process always has it at the same path."""
    return _copies(os.getpid()).using(path)


class _Copies:
    def __init__(self) -> None:
        self._scratch = unpacking.Scratch()
        self._budget = min(BYTES_KEPT, shutil.disk_usage(self._scratch.folder).free // 10)
        self._lock = threading.Lock()
        self._users: Counter[Path] = Counter()
        self._idle: dict[Path, int] = {}  # Their sizes; the least recently used comes first.
        self._idle_bytes = 0

    @contextmanager
    def using(self, path: Path) -> Iterator[Path]:
        identity = ascii((path.absolute(), file_fingerprint(path)))
        copy = self._scratch.folder / hashlib.sha256(identity.encode()).hexdigest()[:32]
        with self._lock:
            if not copy.exists():
                _unzip(path, copy)
            size = copy.stat().st_size
            self._idle_bytes -= self._idle.pop(copy, 0)
            self._users[copy] += 1
        try:
            yield copy
        finally:
            with self._lock:
                self._users -= Counter([copy])
                if copy not in self._users:
                    self._idle[copy] = size
                    self._idle_bytes += size
                    self._delete_oldest()

    def _delete_oldest(self) -> None:
        while len(self._idle) > COPIES_KEPT and self._idle_bytes > self._budget:
            oldest = next(iter(self._idle))
            self._idle_bytes -= self._idle.pop(oldest)
            with suppress(OSError):  # Windows cannot delete a file that is still mapped.
                oldest.unlink()


@cache
def _copies(process: int) -> _Copies:
    """A forked worker has its own, since its parent may delete a copy at any time."""
    return _Copies()


def _unzip(path: Path, copy: Path) -> None:
    from isal import igzip

    limit = unpacking.MAX_UNPACKED_BYTES
    try:
        with unpacking.needing_room(path.name, copy.parent):
            copy.parent.mkdir(0o700, exist_ok=True)  # Systems clear out old temporary files.
            with igzip.open(path) as source, copy.open("wb") as target:
                while block := source.read(1 << 20):
                    if target.write(block) and target.tell() > limit:
                        raise InputError(f"It unzips past the limit of {limit / 1e9:g} GB.")
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
