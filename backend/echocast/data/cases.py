"""Cases: what the app can open, each a small value that fits in a URL."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from echocast.data.datasets.layouts import listing, shared_folders
from echocast.data.datasets.sample import STORM
from echocast.data.files.names import is_hidden
from echocast.data.files.unpacking import is_archive
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import SOURCE_NAMES, open_data_set
from echocast.errors import InputError
from echocast.progress import Progress, silent
from echocast.sequence import RadarSequence

if TYPE_CHECKING:
    from echocast.data.loading.lazy_sequence import LazySequence

OWN_FILES = "."
"""The event that is a folder's own files, without its subfolders."""
MAX_LISTED = 2000
FILES_TRIED = 12
"""How many headers are read in each folder when looking for cases."""
_OPTION = "read."


@dataclass(frozen=True)
class Case:
    """The arguments of `open_radar`. `source` is a data set's name or an absolute path."""

    source: str
    event: str | None = None
    options: ReadOptions = NO_OPTIONS

    @property
    def title(self) -> str:
        """A short name for lists, made without opening anything."""
        if (self.source, self.event) == ("sample", STORM):
            title = "Storm of 13 May 2018 (DWD)"
        else:
            title = SOURCE_NAMES.get(self.source) or _short_path(Path(self.source))
            title += f", {self.event}" if self.event not in (None, OWN_FILES) else ""
        part = self.options.crop or self.options.bbox or self.options.frames
        return f"{title} (part)" if part else title

    def scan(self, progress: Progress = silent) -> "LazySequence":
        """Read its headers."""
        from echocast.data.opening import scan_radar

        return scan_radar(self.source, event=self.event, options=self.options, progress=progress)

    def load(self, progress: Progress = silent) -> RadarSequence:
        """Read its frames."""
        return self.scan().load(progress)

    def to_query(self) -> dict[str, str]:
        """The case as a URL's parameters."""
        query = {"case": self.source} | ({} if self.event is None else {"event": self.event})
        return query | {_OPTION + name: text for name, text in self.options.to_text().items()}

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "Case":
        """Undo `to_query`, ignoring other parameters. A URL with no case gives the default."""
        if not query.get("case"):
            return DEFAULT_CASE
        options = {k.removeprefix(_OPTION): query[k] for k in query if k.startswith(_OPTION)}
        return cls(query["case"], query.get("event"), ReadOptions.from_dict(options))

    @staticmethod
    def owns(parameter: str) -> bool:
        """Whether a URL's parameter is one that `to_query` writes."""
        return parameter in ("case", "event") or parameter.startswith(_OPTION)


DEFAULT_CASE = Case("sample", STORM)


def list_cases() -> list[Case]:
    """The bundled samples, then every case in the data and downloads folders."""
    cases = [DEFAULT_CASE if name == DEFAULT_CASE.source else Case(name) for name in SOURCE_NAMES]
    for root in shared_folders():
        cases += islice(_cases_in(root), MAX_LISTED)
    return list(dict.fromkeys(cases))


def _short_path(path: Path) -> str:
    for root in shared_folders():
        if path != root and path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return path.name or str(path)


def _cases_in(folder: Path) -> Iterator[Case]:
    if not (entries := [each for each in listing(folder) if not is_hidden(each.name)]):
        return
    if case := _data_set(folder):
        yield case
        return
    inner = [each for each in entries if os.path.isdir(each) and not each.is_symlink()]  # noqa: PTH112
    yield from _file_cases(folder, [each for each in entries if os.path.isfile(each)], bool(inner))  # noqa: PTH113
    for each in inner:
        yield from _cases_in(each)


def _file_cases(folder: Path, files: list[Path], has_subfolders: bool) -> Iterator[Case]:
    """Files of one frame each make one case together. Every other file is its own case."""
    frames: dict[Path, int] = {}
    for file in files:
        if file.suffix.lower() == ".zip" and is_archive(file):
            yield Case(str(file))
        elif len(frames) >= FILES_TRIED and _mostly_single(frames):
            continue
        elif case := _data_set(file):
            yield case
        else:
            frames[file] = _frames_in(file)
    if not _mostly_single(frames):
        yield from (Case(str(file)) for file in frames if frames[file])
    elif any(frames.values()):
        yield Case(str(folder), OWN_FILES if has_subfolders else None)
        yield from (Case(str(file)) for file in frames if frames[file] > 1)


def _mostly_single(frames: dict[Path, int]) -> bool:
    """Whether the files hold a frame each, but for a stray one such as an animation."""
    counts = list(frames.values())
    return counts.count(1) >= 3 * sum(count > 1 for count in counts)


def _data_set(path: Path) -> Case | None:
    """A data set's first test event; its page reaches the others."""
    try:
        source = open_data_set(path)
    except InputError:
        return Case(str(path))  # Opening it will say what is wrong.
    return Case(str(path), next(source.all_ids(), None)) if source else None


def _frames_in(file: Path) -> int:
    """How many frames a file holds; 0 if it is no radar file, and 1 if that cannot be told."""
    from echocast.data.readers import scan_file

    with suppress(InputError):
        header = scan_file(file, NO_OPTIONS)
        return header.length("t") if header else 0
    return 1
