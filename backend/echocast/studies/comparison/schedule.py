"""Which forecasts a comparison makes. The choice never depends on the models' skill."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import numpy as np

from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.errors import InputError
from echocast.forecasting.forecaster import following
from echocast.progress import Progress
from echocast.sequence import RadarSequence

T = TypeVar("T")
PARTS_PER_EVENT = 100
EVENTS_TRIED = 5


@dataclass(frozen=True, eq=False)
class ForecastCase:
    """One issue time of one event.

    Attributes:
        number: The event's place among those chosen.
        truth: One frame for each lead; wholly missing after a gap or the event's end.
    """

    event: str
    number: int
    issue: int
    past: RadarSequence
    truth: RadarSequence
    cut_short: bool


def chosen_events(source: EventSource, split: str, most: int | None) -> list[str]:
    """The ids of a split, or of "all", thinned evenly to `most`."""
    if split != "all" and split not in SPLITS:
        raise InputError(f"Unknown split {split!r}. Use one of: {', '.join(SPLITS)}, all.")
    splits = SPLITS if split == "all" else (cast(Split, split),)
    ids = [event for one in splits for event in source.ids(one)]
    if not ids:
        raise InputError(f"{source.title} has no {split} events. Try the split 'all'.")
    return _spread(ids, most)


def first_frame(source: EventSource, events: list[str]) -> RadarSequence:
    """One pixel of the first event that can be read, which tells the unit and thresholds."""
    faults = []
    for event in events[:EVENTS_TRIED]:
        try:
            radar = source.load(event)[:1].crop(slice(1), slice(1))
            return replace(radar, values=radar.values.copy())
        except InputError as error:
            faults.append(error)
    raise faults[0]


@dataclass
class CaseSchedule:
    """Walks through events, holding one at a time.

    Attributes:
        every: Frames between issue times.
        skipped: How many events gave no case; `first_fault` says why the first did not.
    """

    source: EventSource
    events: list[str]
    frames_in: int
    steps: int
    every: int
    most: int | None
    skipped: int = field(default=0, init=False)
    first_fault: str = field(default="", init=False)

    def forecast_cases(self, progress: Progress) -> Iterator[ForecastCase]:
        """Every forecast case, with `most` shared evenly among the events."""
        left, total = self.most, len(self.events) * PARTS_PER_EVENT
        for number, event in enumerate(self.events):
            progress(number * PARTS_PER_EVENT, total)
            try:
                radar = self.source.load(event)
                issues = self._issues(radar)
            except InputError as error:
                self.skipped += 1
                self.first_fault = self.first_fault or f"{event}: {error}"
                continue
            if left is not None:
                issues = _spread(issues, math.ceil(left / (len(self.events) - number)))
                left -= len(issues)
            for done, (issue, stop) in enumerate(issues, start=1):
                yield self._forecast_case(event, number, radar[:stop], issue)
                progress(number * PARTS_PER_EVENT + done * PARTS_PER_EVENT // len(issues), total)
            del radar  # Before the next is read.

    def _issues(self, radar: RadarSequence) -> list[tuple[int, int]]:
        """(issue, end of its unbroken run). A run too short for the horizon gives one issue."""
        issues = []
        for start, stop in radar.stretches():
            first = start + self.frames_in - 1
            if first + 1 < stop:
                last = max(stop - self.steps - 1, first)
                issues += [(issue, stop) for issue in range(first, last + 1, self.every)]
        if not issues:
            raise InputError(f"It has no {self.frames_in + 1} frames in a row without a gap.")
        return issues

    def _forecast_case(
        self, event: str, number: int, radar: RadarSequence, issue: int
    ) -> ForecastCase:
        past, future = radar[: issue + 1], radar.values[issue + 1 : issue + 1 + self.steps]
        if absent := self.steps - len(future):
            future = np.pad(future, [(0, absent), (0, 0), (0, 0)], constant_values=np.nan)
        return ForecastCase(event, number, issue, past, following(past, future), absent > 0)


def _spread(items: Sequence[T], most: int | None) -> list[T]:
    if most is None or most >= len(items):
        return list(items)
    return [items[int((place + 0.5) * len(items) / most)] for place in range(most)]
