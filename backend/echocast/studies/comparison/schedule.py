"""Which forecasts a comparison makes. The choice never depends on the models' skill."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.errors import InputError
from echocast.progress import Progress
from echocast.quantity import Quantity
from echocast.sequence import RadarSequence
from echocast.studies.forecast_case import ForecastCase

T = TypeVar("T")
PARTS_PER_EVENT = 100
EVENTS_TRIED = 5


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
    """One pixel of the first event that can be read, which gives the unit and thresholds."""
    errors = []
    for event in events[:EVENTS_TRIED]:
        try:
            radar = source.load(event)[:1].crop(slice(1), slice(1))
            return replace(radar, values=radar.values.copy())
        except InputError as error:
            errors.append(error)
    raise errors[0]


@dataclass
class CaseSchedule:
    """Yields the forecast cases of a list of events, with one event in memory at a time.

    Attributes:
        every: The number of frames between issue times.
        quantity: The quantity to score in, if not each event's own.
        skipped: How many events gave no case; `first_error` says why the first did not.
    """

    source: EventSource
    events: list[str]
    frames_in: int
    steps: int
    every: int
    most: int | None
    quantity: Quantity | None = None
    skipped: int = field(default=0, init=False)
    first_error: str = field(default="", init=False)

    def forecast_cases(self, progress: Progress) -> Iterator[tuple[ForecastCase, str, int]]:
        """Every case, with its event's id and position. `most` is shared evenly among events."""
        left, total = self.most, len(self.events) * PARTS_PER_EVENT
        for number, event in enumerate(self.events):
            progress(number * PARTS_PER_EVENT, total)
            try:
                radar = self.source.load(event)
                issues = self._issues(radar)
            except InputError as error:
                self.skipped += 1
                self.first_error = self.first_error or f"{event}: {error}"
                continue
            if left is not None:
                issues = _spread(issues, math.ceil(left / (len(self.events) - number)))
                left -= len(issues)
            quantity = self.quantity or radar.quantity
            for done, (issue, stop) in enumerate(issues, start=1):
                yield ForecastCase(radar[:stop], issue, self.steps, quantity), event, number
                progress(number * PARTS_PER_EVENT + done * PARTS_PER_EVENT // len(issues), total)
            del radar  # Free this event before the next is read.

    def _issues(self, radar: RadarSequence) -> list[tuple[int, int]]:
        """Each issue index, and the index at which its run of frames without a gap ends.

        A run that is too short for the whole horizon gives one issue time.
        """
        issues = []
        for start, stop in radar.stretches():
            first = start + self.frames_in - 1
            if first + 1 < stop:
                last = max(stop - self.steps - 1, first)
                issues += [(issue, stop) for issue in range(first, last + 1, self.every)]
        if not issues:
            raise InputError(f"It has no {self.frames_in + 1} frames in a row without a gap.")
        return issues


def _spread(items: Sequence[T], most: int | None) -> list[T]:
    if most is None or most >= len(items):
        return list(items)
    return [items[int((place + 0.5) * len(items) / most)] for place in range(most)]
