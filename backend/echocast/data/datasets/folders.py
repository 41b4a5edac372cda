"""A user's own archive as events to train and test on. Only headers stay in memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from echocast.data.datasets.layouts import split_named
from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.data.loading.answers import complete_headers
from echocast.data.loading.assembly import assemble, undated_events
from echocast.data.loading.headers import find_files, read_headers
from echocast.data.loading.lazy_sequence import LazySequence
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.readers.base.header import FileHeader
from echocast.sequence import LeftOut, RadarSequence

EVENT_VALUES = 100_000_000
"""Longer days are cut into events of about this many values (400 MB)."""
TASK_FRAMES = EventSource.frames_in + EventSource.frames_out


class _Stretch(NamedTuple):
    """Frames that go into the same split as all others with this `key`."""

    key: str
    name: str
    lazy: LazySequence


class FolderSource(EventSource):
    """Radar files at any depth of a folder, or in one file or zip. Their grids may differ.

    Every event's id starts with the path's stem.

    Attributes:
        left_out: The files whose headers gave no frames. Every event's notes name them too.
    """

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        self._path, self._options = Path(path), options or NO_OPTIONS
        self.name, self.title = str(path), self._path.name
        self._events: dict[str, tuple[Split, LazySequence]] = {}
        self.left_out: list[LeftOut] = []
        named = _named_splits(self._path)
        if named:
            self.split_rule = "By the names of the folders."
            for folder, split in named.items():
                for stretch in _by_day(self._stretches(folder, f"{self._path.stem}-{folder.name}")):
                    self._add(stretch, split)
        else:
            self._divide(list(self._stretches(self._path, self._path.stem)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process scans the headers again; readers need not be picklable."""
        return type(self), (self._path, self._options)

    def ids(self, split: Split) -> list[str]:
        return [event for event, (side, _) in self._events.items() if side == split]

    def load(self, event: str) -> RadarSequence:
        if (lazy := self.scan(event)) is None:
            raise self.no_such_event(event)
        return lazy.narrowed(self._options).load()

    def scan(self, event: str) -> LazySequence | None:
        """An event's headers, before any crop or other selection; None if there is no such id."""
        if event not in self._events:
            return None
        lazy = self._events[event][1]
        return replace(lazy, metadata=replace(lazy.metadata, name=event))

    def _stretches(self, folder: Path, name: str) -> Iterator[_Stretch]:
        found, left_out = read_headers(find_files([folder]), [folder], self._options)
        self.left_out += left_out
        alike: dict[object, list[FileHeader]] = {}
        for each in found:
            kind: object = each.times and (each.shape, each.coding.unit, each.grid)
            alike.setdefault(kind, []).append(each)
        for kind, files in alike.items():
            groups = {".": files} if kind else undated_events(files)
            for event, members in groups.items():
                lazy = assemble(complete_headers(members, self._options), self._options, name)
                yield from _by_run(lazy.leaving_out(left_out), name, event)

    def _divide(self, runs: list[_Stretch]) -> None:
        stretches = list(_by_day(runs))
        dated = [each for each in stretches if each.lazy.metadata.times]
        keys = sorted({each.key for each in dated if len(each.lazy) >= TASK_FRAMES})
        keys += dict.fromkeys(each.key for each in stretches if not each.lazy.metadata.times)
        if len(keys) < 2:
            self.split_rule = "By blocks of time: the start trains and the end is the test."
            longest = max(runs, key=lambda each: len(each.lazy))
            for split, frames in _blocks(len(longest.lazy)):
                name = f"{longest.name}-{split}"
                self._add(longest._replace(name=name, lazy=longest.lazy[frames]), split)
            return
        test = max(round(len(keys) / 5), 1)
        validation = max(round(len(keys) / 10), 1) if len(keys) > 2 else 0
        train = len(keys) - test - validation
        counts = zip(SPLITS, (train, validation, test), strict=True)
        order = [split for split, count in counts for _ in range(count)]
        sides = dict(zip(keys, order, strict=True))
        self.split_rule = (
            f"By {'day' if dated else 'event'}, in order: {train} train, "
            f"{validation} validate and the last {test} test."
        )
        full_days = sorted(sides.keys() & {each.key for each in dated})
        for stretch in stretches:
            key = stretch.key
            if key not in sides and full_days:  # A short day joins the full day before it.
                key = full_days[max(bisect_left(full_days, key) - 1, 0)]
            self._add(stretch, sides.get(key, "train"))

    def _add(self, stretch: _Stretch, split: Split) -> None:
        lazy = stretch.lazy
        longest = max(EVENT_VALUES // lazy.metadata.values[0].size, 2 * TASK_FRAMES)
        parts = -(-len(lazy) // longest)
        edges = [len(lazy) * part // parts for part in range(parts + 1)]
        # An event has one step, by which its frames are trained on and its leads are scored.
        changes = [cadence.start for cadence in lazy.metadata.cadences]
        for start, stop in pairwise(sorted({*edges, *changes})):
            name, copy = stretch.name, 1
            while name in self._events:
                copy += 1
                name = f"{stretch.name}-{copy}"
            self._events[name] = split, lazy[start:stop]


def _named_splits(path: Path) -> dict[Path, Split]:
    """The folders named train, validation and test, if the user has divided the files."""
    folders = sorted(each for each in path.glob("*") if each.is_dir())
    named = {folder: split for folder in folders if (split := split_named(folder.name))}
    return named if len(set(named.values())) > 1 else {}


def _by_day(runs: Iterable[_Stretch]) -> Iterator[_Stretch]:
    for run in runs:
        if run.lazy.metadata.times is None:
            yield run
        start = 0
        for day, times in groupby(run.lazy.metadata.times or (), lambda time: f"{time:%Y%m%d}"):
            stop = start + len(list(times))
            name = run.name if day in run.name else f"{run.name}-{day}"
            yield _Stretch(day, name, run.lazy[start:stop])
            start = stop


def _by_run(lazy: LazySequence, name: str, event: str) -> Iterator[_Stretch]:
    """Cut undated frames where files are absent, since nothing else could show the gap."""
    breaks = [at for at, frame in enumerate(lazy.frames or ()) if at and frame.break_before]
    for start, stop in pairwise([0, *breaks, len(lazy)]):
        yield _Stretch(event, f"{name}/{event}".removesuffix("/."), lazy[start:stop])


def _blocks(count: int) -> Iterator[tuple[Split, slice]]:
    """Divide one sequence so that every part can hold a forecast task; the test comes first."""
    test = max(count // 5, TASK_FRAMES) if count >= 2 * TASK_FRAMES else count
    validation = max(count // 10, TASK_FRAMES) if count >= 4 * TASK_FRAMES else 0
    edges = (0, count - test - validation, count - test, count)
    for split, (start, stop) in zip(SPLITS, pairwise(edges), strict=True):
        if start < stop:
            yield split, slice(start, stop)
