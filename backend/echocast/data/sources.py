"""Data sources by name or path: the one place that knows every data set."""

from collections.abc import Callable, Iterator
from pathlib import Path

from echocast.data import cikm, layouts, sevir
from echocast.data.downloads import downloads_folder
from echocast.data.mnist import IdxMovingDigits, MovingDigits, RotatingDigits, StandardMovingDigits
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.packed import PackedSource
from echocast.data.sample import SampleSource
from echocast.data.source import EventSource
from echocast.errors import InputError
from echocast.storage import data_folder

SOURCE_NAMES = ("sample", "moving-mnist", "rotating-mnist", "sevir", "cikm")
SEARCH_DEPTH = 3
FILES_TRIED_IN_A_FOLDER = 8


def open_source(name_or_path: str | Path, options: ReadOptions | None = None) -> EventSource:
    """Open one of `SOURCE_NAMES`, a data set's files, or a folder of the user's own radar."""
    options = options or NO_OPTIONS
    if name_or_path in SOURCE_NAMES:
        return named_source(str(name_or_path), options)
    path = Path(name_or_path).expanduser().absolute()
    if not path.exists():
        raise InputError(
            f"No data source {str(name_or_path)!r}. "
            f"Give a path or one of: {', '.join(SOURCE_NAMES)}."
        )
    if source := recognise(path, options):
        return source
    from echocast.data.folders import FolderSource

    return FolderSource(path, options)


def recognise(path: Path, options: ReadOptions | None = None) -> EventSource | None:
    """The data set whose layout `path` has, or None."""
    path = path.absolute()
    for kind in (PackedSource, StandardMovingDigits, IdxMovingDigits):
        if kind.holds(path):
            return kind(path)
    if parts := sevir.find_parts(path):
        return sevir.SevirSource(str(path), parts)
    if parts := cikm.find_parts(path):
        return cikm.CikmSource(str(path), parts, options or NO_OPTIONS)
    return None


def example(name: str, options: ReadOptions | None = None) -> tuple[EventSource, str]:
    """A source and the event that it opens on: its first test event, if it has any."""
    source = open_source(name, options)
    return source, (source.ids("test") or source.ids("validation") or source.ids("train"))[0]


def named_source(name: str, options: ReadOptions) -> EventSource:
    """Real files in the data or downloads folder take the place of a stand-in."""
    if name == "sevir":
        parts = _stored(sevir.find_parts)
        return sevir.SevirSource(name, parts) if parts else sevir.SimulatedSevir()
    if name == "cikm":
        parts = _stored(cikm.find_parts)
        return cikm.CikmSource(name, parts, options) if parts else cikm.SimulatedCikm(options)
    return {kind.name: kind for kind in (SampleSource, MovingDigits, RotatingDigits)}[name]()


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
                yield from search(child, depth - 1)

    folders = (data_folder(), downloads_folder())
    return list(dict.fromkeys(part for folder in folders for part in search(folder, SEARCH_DEPTH)))
