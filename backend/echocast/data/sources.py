"""Data sources by name or path: the one place that knows every data set."""

from pathlib import Path
from typing import TYPE_CHECKING

from echocast.data.mnist import MovingDigits, RotatingDigits, StandardMovingDigits
from echocast.data.packed import PackedSource
from echocast.data.sample import SampleSource
from echocast.data.source import EventSource
from echocast.errors import InputError

if TYPE_CHECKING:
    from echocast.data.options import ReadOptions

SOURCE_NAMES = ("sample", "moving-mnist", "rotating-mnist", "sevir", "cikm")


def open_source(name_or_path: str | Path, options: "ReadOptions | None" = None) -> EventSource:
    """Open one of `SOURCE_NAMES`, a data set's files, or a folder of the user's own radar."""
    for built_in in (SampleSource, MovingDigits, RotatingDigits):
        if name_or_path == built_in.name:
            return built_in()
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


def recognise(path: Path, options: "ReadOptions | None" = None) -> EventSource | None:
    """The data set whose layout `path` has, or None."""
    if PackedSource.holds(path):
        return PackedSource(path)
    if StandardMovingDigits.holds(path):
        return StandardMovingDigits(path)
    return None


def example(name: str, options: "ReadOptions | None" = None) -> tuple[EventSource, str]:
    """A source and the event that it opens on: its first test event, if it has any."""
    source = open_source(name, options)
    return source, (source.ids("test") or source.ids("validation") or source.ids("train"))[0]
