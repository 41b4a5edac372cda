"""Putting files' frames in order as one sequence, and refusing files that do not match."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.files.left_out import unreadable
from echocast.data.loading.lazy_sequence import LazySequence, placeholder
from echocast.data.options import ReadOptions
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.header import FileHeader, FrameLocation
from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.grid import Grid
from echocast.quantity import MARSHALL_PALMER
from echocast.sequence import LeftOut, RadarSequence, minutes


def assemble(files: Sequence[FileHeader], options: ReadOptions, name: str) -> LazySequence:
    """One sequence from completed headers, in order of time or else of name."""
    first = files[0]
    for other in files[1:]:
        _check_alike(first, other)
    frames = [
        FrameLocation(each, position) for each in files for position in range(each.length("t"))
    ]
    notes = [note for each in files for note in each.notes]
    times = None
    left_out: list[LeftOut] = []
    if first.times:
        count, (frames, left_out) = len(frames), _by_time(frames)
        times = tuple(map(_time, frames))
        if copies := count - len(frames) - len(left_out):
            notes.append(f"Left out {copies} exact copies of other frames.")
    elif len(frames) == len(files):
        frames = _marking_breaks(frames)
    if first.coding.unit == "mm" and first.periods:
        periods = sorted({round(minutes(one), 1) for each in files for one in each.periods or ()})
        span = " to ".join(dict.fromkeys(f"{periods[end]:g}" for end in (0, -1)))
        notes.append(f"Sums over {span} min are given as mean rates.")
    metadata = RadarSequence(
        placeholder(len(frames), *first.shape),
        first.coding.quantity,
        step=timedelta(minutes=options.step_minutes) if options.step_minutes else first.step,
        times=times,
        grid=first.grid,
        zr=first.zr or MARSHALL_PALMER,
        name=name,
        notes=tuple(dict.fromkeys(notes)),
        simulated=first.simulated,
    )
    if issues := {each.issued for each in files if each.issued}:
        metadata = _as_forecast(metadata, issues)
    return LazySequence(metadata, first.format, tuple(frames)).leaving_out(left_out)


def undated_events(found: list[FileHeader]) -> dict[str, list[FileHeader]]:
    """Split files that have no times into events: by folder, by file and along an event axis."""
    root = Path(os.path.commonpath([each.path.parent for each in found]))
    events: dict[str, list[FileHeader]] = {}
    for each in found:
        place = each.path.relative_to(root)
        if each.length("e") > 1 and not each.questions:
            prefix = f"{place.as_posix()}/" if len(found) > 1 else ""
            events |= {f"{prefix}{at}": [replace(each, event=at)] for at in range(each.length("e"))}
        else:
            own = each.length("t") > 1 and not each.questions
            events.setdefault((place if own else place.parent).as_posix(), []).append(each)
    return events


def _as_forecast(metadata: RadarSequence, issues: set[datetime]) -> Forecast:
    """A provider's forecast, from files that were issued at these times."""
    issued = min(issues) if len(issues) == 1 else None
    when = f"at {issued:%Y-%m-%d %H:%M} UTC" if issued else "at different times"
    metadata = metadata.noting(f"These frames are not observations: they were forecast {when}.")
    return Forecast(**vars(metadata), model=metadata.name, issued=issued)


def _check_alike(first: FileHeader, other: FileHeader) -> None:
    names = f"{first.path.name} and {other.path.name}"
    if first.path.name == other.path.name:
        names = f"{first.path} and {other.path}"
    if first.shape != other.shape:
        sizes = " and ".join(f"{each.shape[0]} x {each.shape[1]}" for each in (first, other))
        fault = f"are on different grids, {sizes}"
    elif first.coding.unit != other.coding.unit:
        fault = f"hold different quantities, {first.coding.unit} and {other.coding.unit}"
    elif not _same_place(first.grid, other.grid):
        fault = "are on different grids: the size is the same, but not the place or projection"
    elif (first.times is None) != (other.times is None):
        fault = "cannot be put in order, since only one of them has a time"
    else:
        return
    raise InputError(f"{names} {fault}. Open one kind of file at a time.")


def _same_place(one: Grid | None, other: Grid | None) -> bool:
    """Whether the corners agree within a tenth of a pixel: providers round their figures."""
    if one == other or one is None or other is None:
        return one == other
    if one.crs is None or other.crs is None:
        return one.crs == other.crs and math.isclose(one.pixel_km, other.pixel_km, rel_tol=1e-3)
    corners = np.array([[0, 0, one.shape[0]], [0, one.shape[1], 0]])
    return np.allclose(other.row_column(*one.lon_lat(*corners)), corners, atol=0.1, rtol=0)


def _time(frame: FrameLocation) -> datetime:
    assert frame.header.times
    return frame.header.times[frame.position]


def _by_time(frames: list[FrameLocation]) -> tuple[list[FrameLocation], list[LeftOut]]:
    """Sort, dropping exact copies and damaged ones. Two different frames for a time are refused."""
    kept: dict[datetime, FrameLocation] = {}
    left_out = []
    for frame in frames:
        if (earlier := kept.setdefault(_time(frame), frame)) is frame:
            continue
        ours, theirs = _stored(frame), _stored(earlier)
        if isinstance(ours, LeftOut):
            left_out.append(ours)
        elif isinstance(theirs, LeftOut):
            left_out.append(theirs)
            kept[_time(frame)] = frame
        elif not (_same_coding(frame, earlier) and np.array_equal(ours, theirs, equal_nan=True)):
            names = dict.fromkeys(each.header.path.name for each in (earlier, frame))
            raise InputError(
                f"There are two different frames for {_time(frame):%Y-%m-%d %H:%M} UTC, "
                f"in {' and '.join(names)}. Remove the duplicate."
            )
    return [kept[time] for time in sorted(kept)], left_out


def _stored(frame: FrameLocation) -> NDArray[Any] | LeftOut:
    try:
        with wrap_read_errors(frame.header.path):
            return frame.read()
    except InputError as error:
        return unreadable(frame.header.path, error)


def _same_coding(one: FrameLocation, other: FrameLocation) -> bool:
    return replace(one.coding, missing=None) == replace(other.coding, missing=None)


def _marking_breaks(frames: list[FrameLocation]) -> list[FrameLocation]:
    """Mark where the numbers in the names skip, as an absent file would double one step."""
    names = [frame.header.path.name for frame in frames]
    numbers = [re.findall(r"[0-9]{1,18}", name) for name in names]
    if len({len(each) for each in numbers}) != 1:
        return frames
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    if len(varying) != 1:
        return frames
    counts = [int(text) for text in varying[0]]
    if all(len(text) == 4 and text[2] < "6" for text in varying[0]):  # Perhaps clock times.
        clock = [count // 100 * 60 + count % 100 for count in counts]
        counts = min(counts, clock, key=lambda each: len(set(np.diff(each))))
    strides = np.diff(counts).tolist()
    usual = min(Counter(strides).most_common(), key=lambda item: (-item[1], item[0]))[0]
    marked = frames[:1]
    for frame, stride, (before, after) in zip(frames[1:], strides, pairwise(names), strict=True):
        gap = f"There is a gap in the numbering between {before} and {after}."
        marked.append(frame if stride == usual else frame._replace(break_before=gap))
    return marked
