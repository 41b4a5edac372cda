"""A file under inspection, opened once however many readers look at it."""

import gzip
import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import h5py

from echocast.data.readers.base.gzipped import gunzipped

HEAD_BYTES = 8192
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
CUT_SHORT = "It is cut short. Copy it again or leave it out."


class Probe(ExitStack):
    """What readers recognise a file by. As a context manager, it closes what they opened.

    Attributes:
        given: The file as it is on disk.
        head: Its first bytes, unzipped if it is gzipped.
        copy: Its unzipped copy, once a reader has asked for `path`.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.given = path
        self.copy: Path | None = None
        with path.open("rb") as file:
            self.head = file.read(HEAD_BYTES)
        self.gzipped = self.head.startswith(b"\x1f\x8b")
        if self.gzipped:
            with gzip.open(path) as unzipped:
                self.head = unzipped.read(HEAD_BYTES)

    @property
    def path(self) -> Path:
        """The file, or an unzipped copy of it that lasts until `close`."""
        if not self.gzipped:
            return self.given
        self.copy = self.copy or self.enter_context(gunzipped(self.given))
        return self.copy

    @property
    def is_hdf5(self) -> bool:
        """Whether it has the signature, which follows a 512-byte header in MATLAB's files."""
        return HDF5_SIGNATURE in (self.head[:8], self.head[512:520])

    @cached_property
    def hdf5(self) -> h5py.File:
        """The open file, if `is_hdf5`."""
        return self.enter_context(h5py.File(self.path, "r"))

    def tail(self, size: int) -> bytes:
        """The last bytes of the file as it is on disk."""
        with self.given.open("rb") as file:
            file.seek(-size, os.SEEK_END)
            return file.read()
