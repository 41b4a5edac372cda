"""Data sources by name or path: the one place that knows every data set."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from echocast.data.datasets import cikm, layouts, sevir
from echocast.data.datasets.mnist import (
    DIGITS_FILE,
    IdxMovingDigits,
    MovingDigits,
    RotatingDigits,
    SlowDigits,
    StandardMovingDigits,
)
from echocast.data.datasets.packed import PackedSource
from echocast.data.datasets.sample import BUNDLED, SampleSource
from echocast.data.datasets.source import EventSource, Split
from echocast.data.files.downloads import downloads_folder
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.errors import InputError
from echocast.sequence import RadarSequence
from echocast.storage.paths import data_folder, home

SOURCE_NAMES = ("sample", "slow-mnist", "moving-mnist", "rotating-mnist", "sevir", "cikm")
SEARCH_DEPTH = 3
FILES_TRIED_IN_A_FOLDER = 8
MAX_CHECKSUM_BYTES = 2**29


def open_source(name_or_path: str | Path, options: ReadOptions | None = None) -> EventSource:
    """Open one of `SOURCE_NAMES`, a data set's files, or a folder of the user's own radar.

    Every event comes cropped and coarsened as the options say.
    """
    from echocast.data.datasets.folders import FolderSource
    from echocast.data.files.unpacking import is_archive, only_folder, unpacked

    options = options or NO_OPTIONS
    if name := source_name(name_or_path):
        return _narrowed(named_source(name, options), options)
    path = Path(os.path.abspath(os.path.expanduser(name_or_path)))  # noqa: PTH100, PTH111
    if not name_or_path or not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"No data source {str(name_or_path)!r}. "
            f"Give a path or one of: {', '.join(SOURCE_NAMES)}."
        )
    if source := recognise(only_folder(unpacked(path)) if is_archive(path) else path, options):
        source.name = str(path)
        return _narrowed(source, options)
    return FolderSource(path, options)


def source_name(given: str | os.PathLike[str]) -> str | None:
    """The one of `SOURCE_NAMES` that text spells. With capitals, a file of that name wins."""
    if not isinstance(given, str) or given.lower() not in SOURCE_NAMES:
        return None
    return given.lower() if given.islower() or not Path(given).exists() else None


def recognise(path: Path, options: ReadOptions | None = None) -> EventSource | None:
    """The data set whose layout `path` has, with its events whole, or None."""
    path = path.absolute()
    with suppress(OSError):  # What cannot be listed is left to the readers, who will say so.
        for kind in (PackedSource, StandardMovingDigits, IdxMovingDigits):
            if kind.holds(path):
                return kind(path)
        if parts := sevir.find_parts(path):
            return sevir.SevirSource(str(path), parts)
        if parts := cikm.find_parts(path):
            return cikm.CikmSource(str(path), parts, options or NO_OPTIONS)
    return None


def example(name: str, options: ReadOptions | None = None) -> tuple[EventSource, str]:
    """A named source and the event that it opens on: its first test event, if it has any."""
    source = named_source(name, options or NO_OPTIONS)
    return source, (source.ids("test") or source.ids("validation") or source.ids("train"))[0]


def named_source(name: str, options: ReadOptions) -> EventSource:
    """One of `SOURCE_NAMES`, with its events whole. Real files take the place of a stand-in."""
    if name == "sevir":
        parts = _stored(sevir.find_parts)
        return sevir.SevirSource(name, parts) if parts else sevir.SimulatedSevir()
    if name == "cikm":
        parts = _stored(cikm.find_parts)
        return cikm.CikmSource(name, parts, options) if parts else cikm.SimulatedCikm(options)
    kinds = (SampleSource, SlowDigits, MovingDigits, RotatingDigits)
    return {kind.name: kind for kind in kinds}[name]()


def fingerprint(name_or_path: str) -> list[tuple[str, int, int]]:
    """Each file behind a source, with numbers that change when it does.

    They are its size and a checksum, so that a copy is recognised. A source that is too large
    to read through has the files' modification times in place of checksums.
    """
    roots = _roots(name_or_path)
    found = ((root, file) for root in roots for file in [root, *sorted(root.rglob("*"))])
    files = {
        file: (file.relative_to(root).as_posix(), file.stat())
        for root, file in found
        if file.is_file() and (root.is_relative_to(home()) or not file.is_relative_to(home()))
    }
    large = sum(stat.st_size for _, stat in files.values()) > MAX_CHECKSUM_BYTES
    return [
        (name, stat.st_size, stat.st_mtime_ns if large else _checksum(file))
        for file, (name, stat) in files.items()
    ]


def _checksum(file: Path) -> int:
    with suppress(OSError):  # Reading leaves such a file out, and says so.
        return zlib.crc32(file.read_bytes())
    return 0


def _roots(name_or_path: str) -> list[Path]:
    match source_name(name_or_path):
        case None:
            return [Path(name_or_path)]
        case "sample":
            return [BUNDLED / "sample"]
        case "sevir":
            return _stored(sevir.find_parts)
        case "cikm":
            return _stored(cikm.find_parts)
    return [DIGITS_FILE]


def answered_event(source: EventSource, event: str, options: ReadOptions) -> RadarSequence:
    """A data set's whole event, with every option that does not select applied or refused."""
    from echocast.data.loading.answers import answered_sequence

    if isinstance(source, cikm.CikmSource | cikm.SimulatedCikm):  # These have used their own.
        has_heights = isinstance(source, cikm.CikmSource) and source.has_heights
        options = replace(options, cikm_scale=None, level=None if has_heights else options.level)
    radar = source.load(event)
    try:
        return answered_sequence(radar, options)
    except InputError as error:
        raise InputError(f"{source.title}: {error}") from error


class _Narrowed(EventSource):
    """A source whose events are read as some options say."""

    def __init__(self, whole: EventSource, options: ReadOptions) -> None:
        self._whole, self._options = whole, options
        for fact in EventSource.__annotations__:
            setattr(self, fact, getattr(whole, fact))

    def ids(self, split: Split) -> list[str]:
        return self._whole.ids(split)

    def load(self, event: str) -> RadarSequence:
        from echocast.data.loading.lazy_sequence import LazySequence

        radar = answered_event(self._whole, event, self._options)
        return LazySequence(radar, self.title).narrowed(self._options).load()


def _narrowed(source: EventSource, options: ReadOptions) -> EventSource:
    return source if options == NO_OPTIONS else _Narrowed(source, options)


def _stored(find_parts: Callable[[Path], list[Path]]) -> list[Path]:
    def search(folder: Path, depth: int) -> Iterator[Path]:
        if parts := find_parts(folder):
            yield from parts
            return
        children = layouts.listing(folder)
        files = [file for file in children if file.suffix in (".txt", *layouts.HDF5_SUFFIXES)]
        for file in files:
            hinted = any(word in file.name.lower() for word in ("sevir", "cikm"))
            if hinted or len(files) <= FILES_TRIED_IN_A_FOLDER:
                yield from find_parts(file)
        for child in children if depth else ():
            if child.is_dir() and not child.name.startswith("sample_"):
                with suppress(OSError):
                    yield from search(child, depth - 1)

    folders = (data_folder(), downloads_folder())
    return list(dict.fromkeys(part for folder in folders for part in search(folder, SEARCH_DEPTH)))
