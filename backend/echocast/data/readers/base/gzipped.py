"""Unzipped copies of gzipped files, for libraries that need a path. Only a few stay on disk."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from echocast.data.files import unpacking
from echocast.data.files.fingerprints import file_fingerprint
from echocast.errors import InputError

COPIES_KEPT = 4
"""Beside those in use, so that a file of many frames is not unzipped for each."""


def gunzipped(path: Path) -> AbstractContextManager[Path]:
    """A file's content, while the block runs. A process always has it at the same path."""
    return _copies(os.getpid()).using(path)


class _Copies:
    def __init__(self) -> None:
        self._scratch = unpacking.Scratch()
        self._lock = threading.Lock()
        self._users: dict[Path, int] = {}  # The least recently used comes first.

    @contextmanager
    def using(self, path: Path) -> Iterator[Path]:
        identity = ascii((path.absolute(), file_fingerprint(path)))
        copy = self._scratch.folder / hashlib.sha256(identity.encode()).hexdigest()[:32]
        with self._lock:
            if not copy.exists():
                _unzip(path, copy)
            self._users[copy] = self._users.pop(copy, 0) + 1
        try:
            yield copy
        finally:
            with self._lock:
                self._users[copy] -= 1
                idle = [each for each, users in self._users.items() if not users]
                for old in idle[:-COPIES_KEPT]:
                    with suppress(OSError):  # Windows cannot delete a file that is still mapped.
                        old.unlink(missing_ok=True)
                        del self._users[old]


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
