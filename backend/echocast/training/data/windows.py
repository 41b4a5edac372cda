"""Training windows cut from events. A batch depends on its seed and on nothing else."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.data.datasets.mnist import SLOW_PACE, MovingDigits
from echocast.errors import InputError
from echocast.networks.recipe import Recipe
from echocast.training.data.events import (
    CELL,
    MISSING_CODE,
    TOP_CODE,
    Codes,
    EncodedEvent,
    EventStore,
)

ANYWHERE_SHARE = 0.1
"""The share of crops placed without regard to echo, so that networks also see dry weather."""
EVENT_BALANCE, RADAR_BALANCE = 1 / 2, 1 / 3
"""An event, and the radar that it is from, is drawn in proportion to this power of its echo."""
MAX_REDRAWS = 200


@dataclass(frozen=True)
class WindowShape:
    """What is cut.

    Attributes:
        size: (rows, columns). A smaller event is centred and the rest marked missing.
        strides: Frame intervals to draw from, for events that are long enough.
        partial: Whether windows may run past the end of an event that has room for whole ones.
    """

    frames_in: int
    frames_out: int
    size: tuple[int, int]
    strides: tuple[int, ...] = (1,)
    partial: bool = False

    @property
    def frames(self) -> int:
        """Input and future frames together."""
        return self.frames_in + self.frames_out

    def starts(self, event: EncodedEvent, stride: int = 1) -> list[tuple[int, int, int]]:
        """(first start, last start + 1, end of the frames) for each span that holds a window."""
        found = []
        for start, stop in event.spans:
            length = -(-(stop - start) // stride)
            whole = length == self.frames or (length > self.frames and not self.partial)
            future = min(self.frames_out, length - self.frames_in)
            least = self.frames if whole else self.frames_in + -(-future // 2)
            if future >= (1 if stride == 1 else self.frames_out / 2):
                found.append((start, stop - (least - 1) * stride, stop))
        return found


class Windows:
    """Draws windows from some events of a store, mostly where there is echo.

    Args:
        balanced: Read every event now, to weigh it by its echo. Otherwise events are equally
            likely and each is read when first drawn, which suits sets of many like events.
    """

    def __init__(
        self, store: EventStore, ids: Sequence[str], shape: WindowShape, *, balanced: bool
    ) -> None:
        self.store, self.shape, self.balanced = store, shape, balanced
        self.ids = [i for i in ids if shape.starts(store[i])] if balanced else list(ids)
        if not self.ids:
            raise self._too_short()
        self._cumulative = np.cumsum(self._weights() if balanced else np.ones(len(self.ids)))

    def batch(
        self, size: int, seed: Sequence[int], out: Codes | None = None, step: int = 0
    ) -> Codes:
        """(size, frames, rows, columns) codes; frames past an event's end are missing."""
        rng = np.random.default_rng(seed)
        codes = (
            np.empty((size, self.shape.frames, *self.shape.size), np.uint8) if out is None else out
        )
        for window in codes:
            self._fill(window, rng, step)
        return codes

    def _fill(self, window: Codes, rng: np.random.Generator, step: int) -> None:
        self._cut(self._draw_event(rng), rng, window)

    def typical(
        self, fact: Callable[[EncodedEvent], float | None], quantile: float = 0.5
    ) -> float | None:
        """A quantile of a fact over the windows drawn, among the events that state it."""
        ids = self.ids if self.balanced else self.ids[:1]
        shares = np.diff(self._cumulative, prepend=0)
        facts = zip((fact(self.store[i]) for i in ids), shares, strict=False)
        if not (known := sorted((value, share) for value, share in facts if value)):
            return None
        reached = np.cumsum([share for _, share in known])
        return round(known[int(np.searchsorted(reached, reached[-1] * quantile))][0], 3)

    def _weights(self) -> NDArray[np.float64]:
        """Ids of the form `radar-event` are balanced by radar as well as by event."""
        echo = {i: 1.0 + float(self.store[i].echo.sum()) for i in self.ids}
        radar = {i: i.partition("-")[0] for i in self.ids}
        total: Counter[str] = Counter()
        shares: Counter[str] = Counter()
        for i in self.ids:
            total.update({radar[i]: echo[i]})
            shares.update({radar[i]: echo[i] ** EVENT_BALANCE})
        return np.array(
            [
                total[radar[i]] ** RADAR_BALANCE * echo[i] ** EVENT_BALANCE / shares[radar[i]]
                for i in self.ids
            ]
        )

    def _draw_event(self, rng: np.random.Generator) -> EncodedEvent:
        for _ in range(MAX_REDRAWS):
            event = self.store[self.ids[_draw(self._cumulative, rng)]]
            if self.shape.starts(event):
                return event
        raise self._too_short()

    def _cut(self, event: EncodedEvent, rng: np.random.Generator, window: Codes) -> None:
        stride = self.shape.strides[rng.integers(len(self.shape.strides))]
        if not (spans := self.shape.starts(event, stride)):
            stride, spans = 1, self.shape.starts(event)
        anywhere = rng.random() < ANYWHERE_SHARE
        starts = np.concatenate([np.arange(first, last) for first, last, _ in spans])
        issue_echo = event.frame_echo[starts + (self.shape.frames_in - 1) * stride]
        start = starts[_draw(np.cumsum(np.sqrt(issue_echo * (not anywhere) + 1e-3)), rng)]
        stop = next(stop for _, last, stop in spans if start < last)
        times = slice(start, min(stop, start + len(window) * stride), stride)

        # Echo in any of the window's frames will do, so storms are also seen to start and arrive.
        echo = event.echo[times]
        cells = echo[rng.integers(len(echo))]
        weights = np.cumsum(cells * np.float32(not anywhere) + np.float32(1e-4), dtype=np.float64)
        centre = divmod(_draw(weights, rng), cells.shape[1])
        (rows, into_rows), (columns, into_columns) = (
            _place((cell + 0.5) * CELL + rng.uniform(-side / 3, side / 3), side, extent)
            for cell, side, extent in zip(
                centre, self.shape.size, event.codes.shape[1:], strict=True
            )
        )
        part = event.codes[times, rows, columns]
        window[len(part) if part.shape[1:] == self.shape.size else 0 :] = MISSING_CODE
        window[: len(part), into_rows, into_columns] = part

    def _too_short(self) -> InputError:
        return InputError(
            f"{self.store.source.title} has no stretch of {self.shape.frames_in + 1} frames "
            "without a gap in each of its training and validation splits. "
            "Use fewer frames in, or a longer record."
        )


class FreshDigits(Windows):
    """Whole frames of digit sequences that are generated anew, so that none is seen twice."""

    def __init__(self, windows: Windows, generator: MovingDigits, recipe: Recipe) -> None:
        super().__init__(windows.store, windows.ids, windows.shape, balanced=False)
        self.generator, self.recipe = generator, recipe

    def _fill(self, window: Codes, rng: np.random.Generator, step: int) -> None:
        pace = SLOW_PACE
        if rng.random() >= self.recipe.slow_share:
            pace += (1 - SLOW_PACE) * min((step + 1) / (self.recipe.slow_start + 1), 1)
        frames = self.generator.generate(rng, pace)[: len(window)]
        codes = cv2.convertScaleAbs(frames.reshape(len(frames), -1), alpha=TOP_CODE / 255)
        window[: len(frames)] = codes.reshape(frames.shape)
        window[len(frames) :] = MISSING_CODE


def _draw(cumulative: NDArray[np.float64], rng: np.random.Generator) -> int:
    """An index, with probability in proportion to its step in the cumulative weights."""
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))


def _place(centre: float, side: int, extent: int) -> tuple[slice, slice]:
    """Along one axis, the part of the event to take and where it goes in the window."""
    if extent <= side:
        margin = (side - extent) // 2
        return slice(None), slice(margin, margin + extent)
    first = min(max(math.floor(centre - side / 2), 0), extent - side)
    return slice(first, first + side), slice(None)
