"""The time step of a feed whose scans come early or late, are absent or change their interval."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, pairwise
from statistics import fmean, median_low
from typing import NamedTuple

STEP_TOLERANCE = 0.1
"""Two steps that differ by no more than this share are the same step."""
JITTER_SHARE = 0.3
JITTER_SECONDS = 90
STEADY_INTERVALS = 3
"""It takes this many similar intervals in a row to change the step. Fewer are gaps."""
LASTING_INTERVALS = 6
"""A longer step that ends sooner than this, and that absent frames would explain, is gaps too."""


class Cadence(NamedTuple):
    """The step that holds from frame `start` on."""

    start: int
    step: timedelta


def jitter(step: timedelta) -> timedelta:
    """How far an interval may be from `step` and still count as one step."""
    return timedelta(seconds=_jitter(step.total_seconds()))


def steps_in(span: timedelta, step: timedelta) -> int | None:
    """The whole number of steps that `span` is, allowing for jitter; None if it is none."""
    count = round(span / step)
    return count if abs(span - count * step) <= jitter(step) else None


def same_step(one: timedelta, other: timedelta) -> bool:
    """Whether two steps agree within `STEP_TOLERANCE`."""
    return abs(one / other - 1) <= STEP_TOLERANCE


@lru_cache(maxsize=32)
def cadences(times: tuple[datetime, ...], last_step: timedelta | None) -> tuple[Cadence, ...]:
    """The steps of two or more rising times, in order. The first starts at frame 0.

    Args:
        last_step: The step at the last frame, if it is known otherwise. If the times do not
            confirm it, it is used for all of them.
    """
    intervals = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    found = _found_in(intervals)
    if last_step is None:
        last_step = _latest(intervals[-1], found[-1].step if found else _likeliest(intervals))
    if found and same_step(found[-1].step, last_step):
        return (*found[:-1], Cadence(found[-1].start, last_step))
    if found:
        start = _turn(intervals, found[-1], len(intervals), last_step)
        if found[-1].start < start < len(intervals):
            return (*found, Cadence(start, last_step))
    return (Cadence(0, last_step),)


def _jitter(step: float) -> float:
    return max(STEP_TOLERANCE * step, min(JITTER_SHARE * step, JITTER_SECONDS))


def _fits(interval: float, step: float) -> bool:
    return abs(interval - step) <= _jitter(step)


def _found_in(intervals: Sequence[float]) -> list[Cadence]:
    """The steps that the intervals show by themselves; none if they are never steady."""
    found: list[Cadence] = []
    starts = _steady_starts(intervals)
    for (start, rough), (stop, _) in pairwise([*starts, (len(intervals), 0.0)]):
        step = _usual(intervals[start:stop], rough)
        if not found:
            found.append(Cadence(0, _usual(intervals[:stop], rough)))
            continue
        before = found[-1]
        brief = stop < len(intervals) and stop - start < LASTING_INTERVALS
        if same_step(before.step, step):
            found[-1] = before._replace(step=_usual(intervals[before.start : stop], rough))
        elif not (brief and (steps_in(step, before.step) or 0) > 1):
            found.append(Cadence(_turn(intervals, before, start, step), step))
    return found


def _likeliest(intervals: Sequence[float]) -> timedelta:
    """The step of a few unsteady intervals: the one that makes the most of them whole steps."""
    pairs = [pair for pair in pairwise(intervals[:100]) if _fits(pair[0], fmean(pair))]
    steps = [_usual(intervals, rough) for rough in (median_low(intervals), *map(fmean, pairs))]
    spans = [timedelta(seconds=each) for each in intervals]
    return max(dict.fromkeys(steps), key=lambda step: sum(bool(steps_in(s, step)) for s in spans))


def _latest(interval: float, step: timedelta) -> timedelta:
    """The step after a last interval. Half or a third cannot be a gap, so it counts at once."""
    span = timedelta(seconds=interval)
    return next((step / parts for parts in (2, 3) if same_step(span, step / parts)), step)


def _steady_starts(intervals: Sequence[float]) -> list[tuple[int, float]]:
    """The index and mean of each run of similar intervals that differ from the step before."""
    length = min(STEADY_INTERVALS, len(intervals))
    starts: list[tuple[int, float]] = []
    step, count = math.nan, 0
    for index, interval in enumerate(intervals):
        if not abs(interval / step - 1) <= STEP_TOLERANCE:
            window = intervals[index : index + length]
            mean = fmean(window)
            steady = len(window) == length and all(_fits(each, mean) for each in window)
            # Jitter lengthens one interval at the cost of the next, so it never moves all one way.
            longer = min(window) > step * (1 + STEP_TOLERANCE)
            shorter = max(window) < step * (1 - STEP_TOLERANCE)
            if steady and (longer or shorter or not starts):
                step, count = _usual(window, mean).total_seconds(), 2 * length
                starts.append((index, step))
        if starts and _fits(interval, step):
            count += 1
            step += (interval - step) / count
            starts[-1] = starts[-1][0], step
    return starts


def _turn(intervals: Sequence[float], before: Cadence, latest: int, step: timedelta) -> int:
    """The earliest frame, up to `latest`, after which no interval belongs to the step before."""
    old, new, start = before.step.total_seconds(), step.total_seconds(), latest
    for index in range(latest - 1, before.start, -1):
        interval = intervals[index]
        if _fits(interval, old) and abs(interval - old) <= abs(interval - new):
            break
        if _fits(interval, new):
            start = index
    return start


def _usual(intervals: Sequence[float], rough: float) -> timedelta:
    """The step of the intervals near `rough`.

    It is the one that most of them keep exactly, or else their mean, as a round figure if their
    scatter allows one.
    """
    near = [each for each in intervals if _fits(each, rough)] or [rough]
    middle = median_low(near)
    rows = (len(list(row)) for interval, row in groupby(intervals) if interval == middle)
    if 2 * near.count(middle) >= len(near) and max(rows, default=0) >= STEADY_INTERVALS:
        return timedelta(seconds=middle)
    # An interval across one absent frame tells the step too, with half of the jitter.
    doubles = [each for each in intervals if _fits(each - rough, rough)]
    mean = (sum(near) + sum(doubles)) / (len(near) + 2 * len(doubles))
    scatter = max(near) - min(near)
    for grain, uncertainty in ((60, scatter / len(near)), (30, scatter / math.sqrt(len(near)))):
        if (rounded := round(mean / grain) * grain) > 0 and abs(mean - rounded) < uncertainty:
            return timedelta(seconds=rounded)
    return timedelta(seconds=round(mean) if scatter and mean > 1 else mean)
