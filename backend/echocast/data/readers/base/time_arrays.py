"""Times that lie beside the frames as an array of their own, in .npz and plain HDF5 files."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from echocast.data.readers.base.header import FileHeader, Stored
from echocast.sequence import as_utc

_NAME = re.compile(r"(.*/)?(valid_?|obs_?)?(date|time|datetime|timestamp)s?(_utc)?", re.IGNORECASE)
_UNIX_SECONDS = (6e8, 4e9)
"""These are the years 1989 to 2096."""


def with_times(header: FileHeader, others: Mapping[str, Stored]) -> FileHeader:
    """Date the frames from the array that has a time for each, or say why it cannot be read."""
    count = header.length("t")
    if count < 2 or header.length("e") > 1:
        return header
    unread = ""
    for name, array in others.items():
        if array.shape != (count,) or not _NAME.fullmatch(name):
            continue
        if array.dtype.hasobject:
            unread = (
                f"Its dates, in {name!r}, are pickled and cannot be read safely. If you trust the "
                "file, save it again with the dates as datetime64."
            )
            continue
        values = np.asarray(array[(slice(0, count),)])
        if times := _decode_times(values):
            note = f"Times are read from {name!r} and taken as UTC."
            return replace(header, times=times).noting(note)
        steps = np.diff(values.astype(float)) if values.dtype.kind in "iuf" else None
        if steps is None or not np.allclose(steps, steps[0], rtol=0.1):
            unread = f"Its times, in {name!r}, are not datetime64, ISO text or Unix seconds."
    return replace(header, unread_times=unread)


def _decode_times(values: np.ndarray) -> tuple[datetime, ...] | None:
    if values.dtype.kind in "iuf":
        if not _UNIX_SECONDS[0] < values.min() <= values.max() < _UNIX_SECONDS[1]:
            return None
        if values.itemsize < 8 and values.dtype.kind == "f":  # Too coarse to hold a time.
            return None
        if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d", str(each)) for each in values):
            return None  # It may as well be a date and an hour.
        return tuple(datetime.fromtimestamp(round(each), UTC) for each in values.tolist())
    if values.dtype.kind == "M":
        values = values.astype("datetime64[s]")
    try:
        times = tuple(as_utc(datetime.fromisoformat(text)) for text in values.astype(str).tolist())
    except ValueError:
        return None
    return times if len(set(times)) > 1 else None
