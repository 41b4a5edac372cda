"""The table of sources: what a name or a path is, how it opens, and whether it has changed."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from echocast.data.datasets import cikm, layouts, mnist, sevir
from echocast.data.datasets.packed import PackedSource
from echocast.data.datasets.sample import BUNDLED, SampleSource
from echocast.data.datasets.source import EventSource
from echocast.data.files.fingerprints import content_fingerprint, tree_fingerprint
from echocast.data.files.unpacking import is_archive, only_folder, unpacked
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.errors import InputError

Location = str | Path
"""A data set's name as text, or an absolute path as a `Path`."""


class SourceKind(ABC):
    """A row of `SOURCE_KINDS`."""

    @abstractmethod
    def recognises(self, location: Location) -> bool:
        """Whether the source at `location` is of this kind."""

    @abstractmethod
    def open(self, location: Location, options: ReadOptions) -> EventSource:
        """List the source's events without reading their frames."""

    def fingerprint(self, location: Location, quick: bool) -> Hashable:
        """A value that changes when the source's files do; see the function `fingerprint`."""
        return tree_fingerprint(Path(location)) if quick else content_fingerprint([Path(location)])


@dataclass(frozen=True)
class NamedSet(SourceKind):
    """A data set that opens by its name, with a title for lists."""

    name: str
    title: str

    def recognises(self, location: Location) -> bool:
        return location == self.name


@dataclass(frozen=True)
class BundledSet(NamedSet):
    """A data set that is read or generated from files in the package."""

    source: Callable[[], EventSource]
    files: Path = mnist.DIGITS_FILE

    def open(self, location: Location, options: ReadOptions) -> EventSource:
        return self.source()

    def fingerprint(self, location: Location, quick: bool) -> Hashable:
        return self.name if quick else content_fingerprint([self.files])


@dataclass(frozen=True)
class PublishedSet(NamedSet):
    """A data set that opens by path too. Its name gives a simulation until its files are found."""

    find_parts: Callable[[Path], list[Path]]
    source: Callable[[str, list[Path], ReadOptions], EventSource]
    simulation: Callable[[ReadOptions], EventSource]

    def recognises(self, location: Location) -> bool:
        return location == self.name if isinstance(location, str) else bool(self._parts(location))

    def open(self, location: Location, options: ReadOptions) -> EventSource:
        parts = self._parts(location)
        return self.source(str(location), parts, options) if parts else self.simulation(options)

    def fingerprint(self, location: Location, quick: bool) -> Hashable:
        if isinstance(location, Path):
            return super().fingerprint(location, quick)
        return layouts.shared_fingerprint() if quick else content_fingerprint(self._parts(location))

    def _parts(self, location: Location) -> list[Path]:
        if isinstance(location, Path):
            return self.find_parts(location)
        return layouts.find_in_shared_folders(self.find_parts)


@dataclass(frozen=True)
class StoredSet(SourceKind):
    """A data set that opens by path alone."""

    source: type[PackedSource | mnist.StandardMovingDigits | mnist.IdxMovingDigits]

    def recognises(self, location: Location) -> bool:
        return isinstance(location, Path) and self.source.holds(location)

    def open(self, location: Location, options: ReadOptions) -> EventSource:
        return self.source(Path(location))


class RadarFiles(SourceKind):
    """Any other path. The readers recognise its files one by one."""

    def recognises(self, location: Location) -> bool:
        return True

    def open(self, location: Location, options: ReadOptions) -> EventSource:
        from echocast.data.datasets.folders import FolderSource

        return FolderSource(Path(location), options)


RADAR_FILES = RadarFiles()
SOURCE_KINDS: list[SourceKind] = [  # The first that recognises a location opens it.
    BundledSet("sample", "DWD radar", SampleSource, BUNDLED / "sample"),
    BundledSet("moving-mnist", "Moving MNIST", mnist.MovingDigits),
    BundledSet("slow-mnist", "Slow Moving MNIST", mnist.SlowDigits),
    BundledSet("rotating-mnist", "Rotating MNIST", mnist.RotatingDigits),
    StoredSet(PackedSource),
    StoredSet(mnist.StandardMovingDigits),
    StoredSet(mnist.IdxMovingDigits),
    PublishedSet("sevir", "SEVIR", sevir.find_parts, sevir.SevirSource, sevir.SimulatedSevir),
    PublishedSet("cikm", "CIKM 2017", cikm.find_parts, cikm.CikmSource, cikm.SimulatedCikm),
    RADAR_FILES,
]
SOURCE_NAMES = {kind.name: kind.title for kind in SOURCE_KINDS if isinstance(kind, NamedSet)}
"""The title of each data set that opens by name."""


def locate(given: str | os.PathLike[str]) -> Location:
    """The name that text spells, else its path. A file wins over a name written with capitals."""
    is_name = isinstance(given, str) and given.lower() in SOURCE_NAMES
    if is_name and (str(given).islower() or not Path(given).exists()):
        return str(given).lower()
    return Path(os.path.abspath(os.path.expanduser(given)))  # noqa: PTH100, PTH111


def contents_of(location: Location) -> Location:
    """The folder that a zip or a tar unpacks to. Any other location is returned as it is."""
    packed = isinstance(location, Path) and is_archive(location)
    return only_folder(unpacked(Path(location))) if packed else location


def kind_of(location: Location) -> SourceKind:
    """The row of `SOURCE_KINDS` for a location. The readers report a path that cannot be listed."""
    with suppress(OSError):
        if isinstance(location, str) or os.path.exists(location):  # noqa: PTH110
            return next(kind for kind in SOURCE_KINDS if kind.recognises(location))
    return RADAR_FILES


def open_data_set(location: Location, options: ReadOptions = NO_OPTIONS) -> EventSource | None:
    """The data set at a location, with its events uncropped; None for other radar files."""
    if (kind := kind_of(location)) is RADAR_FILES:
        return None
    try:
        return kind.open(location, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or location}: {error.strerror}.") from error


def open_source(name_or_path: str | Path, options: ReadOptions | None = None) -> EventSource:
    """Open one of `SOURCE_NAMES`, a data set's files, or a folder of the user's own radar.

    Every event comes cropped and coarsened as the options say.
    """
    location, options = locate(name_or_path), options or NO_OPTIONS
    if not name_or_path or not (location in SOURCE_NAMES or os.path.exists(location)):  # noqa: PTH110
        raise InputError(
            f"No data source {str(name_or_path)!r}. "
            f"Give a path or one of: {', '.join(SOURCE_NAMES)}."
        )
    if (source := open_data_set(contents_of(location), options)) is None:
        return RADAR_FILES.open(location, options)
    source.name = str(location)  # An archive's temporary folder would not open again.
    if options == NO_OPTIONS:
        return source
    from echocast.data.datasets.with_options import SourceWithOptions

    return SourceWithOptions(source, options)


def example(name: str) -> tuple[EventSource, str]:
    """A named data set and the event that it opens on."""
    source = open_source(name)
    return source, next(source.all_ids())


def fingerprint(name_or_path: str, *, quick: bool = False) -> Hashable:
    """A value that changes when the files behind a source do.

    Args:
        quick: Look only at the files' sizes and times, as a page must on every run. The value then
            holds within this process. Otherwise it can be stored, and is the same for a copy.
    """
    location = locate(name_or_path)
    return (_remembered_kind if quick else kind_of)(location).fingerprint(location, quick)


_remembered_kind = lru_cache(maxsize=256)(kind_of)
"""Recognising a source opens its files, which is too slow for every run of a page."""
