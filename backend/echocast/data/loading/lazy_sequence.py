"""A sequence that is known from headers, and decoded only when and where it is needed."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echocast.data.files.left_out import leaving_out, stray_note, unreadable
from echocast.data.loading.answers import suspected_code
from echocast.data.loading.rain_mask import check_frames
from echocast.data.options import ReadOptions
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.coding import decode
from echocast.data.readers.base.header import ALL, MAX_VALUES, FrameLocation, Unanswered
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.progress import Progress, silent
from echocast.quantity import ZR, Field
from echocast.sequence import LeftOut, RadarSequence

BATCH_VALUES = 32_000_000
"""Frames of one file are read together up to this many values."""
THREADS = min(os.cpu_count() or 1, 4)


class Excerpt(NamedTuple):
    """The frames around an issue time, with its index among them and in the whole sequence."""

    radar: RadarSequence
    issue: int
    issue_in_whole: int


@dataclass(frozen=True)
class LazySequence:
    """Frames that can be counted, dated and sliced before any is decoded.

    Attributes:
        metadata: The sequence that `load` gives, but for its values, which are placeholders.
        frames: None if the frames were in memory anyway; `metadata` then has the real values.
        window: The rows and columns to decode.
        coarsen: The side of the blocks to average afterwards.
    """

    metadata: RadarSequence
    format: str
    frames: tuple[FrameLocation, ...] | None = None
    window: tuple[slice, slice] = (ALL, ALL)
    coarsen: int = 1

    def __len__(self) -> int:
        return len(self.metadata)

    def __getitem__(self, frames: slice) -> "LazySequence":
        return replace(
            self, metadata=self.metadata[frames], frames=self.frames and self.frames[frames]
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about the frames and about how they were read."""
        return (*self.metadata.notes, *filter(None, [stray_note(self.metadata.left_out)]))

    def leaving_out(self, files: Iterable[LeftOut]) -> "LazySequence":
        """A copy that also names these files as left out."""
        return replace(self, metadata=leaving_out(self.metadata, files))

    def narrowed(self, options: ReadOptions) -> "LazySequence":
        """Apply the options that select: frames, crop or bbox, coarsen and the Z-R relation."""
        lazy = self[slice(*options.frames)] if options.frames else self
        if not len(lazy):
            raise InputError(
                f"--frames lies beyond the {len(self)} frames of {self.metadata.name}."
            )
        metadata = lazy.metadata
        if options.zr:
            metadata = replace(metadata, zr=ZR(*options.zr))
        window = window_of(metadata, options)
        if window != (ALL, ALL):
            metadata = metadata.crop(*window)
        factor = options.coarsen or 1
        if lazy.frames is None:
            return replace(lazy, metadata=metadata.coarsen(factor))
        if factor > 1:
            notes = metadata[0].crop(slice(1), slice(1)).coarsen(factor).notes
            rows, columns = (-(-size // factor) for size in metadata.shape[1:])
            metadata = replace(
                metadata,
                values=placeholder(len(metadata), rows, columns),
                grid=metadata.grid and metadata.grid.coarsen(factor),
                notes=notes,
            )
        return replace(lazy, metadata=metadata, window=window, coarsen=factor)

    def load(self, progress: Progress = silent) -> RadarSequence:
        """Decode the frames, on several threads. It is an error only if none can be read.

        The frames of a file whose pixels turn out damaged are left out. Where there are no times to
        show that gap, those before the last readable frame stay, wholly missing.
        """
        if not self.frames:
            return self.metadata
        values, unread = self._decoded(progress)
        return self._readable(values, unread)

    def load_around(self, issue: int, before: int, after: int = 0) -> Excerpt:
        """At least `before` readable frames up to `issue`, if there are, and the next `after`.

        Where the frame at `issue` cannot be read, the latest before it that can takes its place.
        """
        start = max(issue + 1 - before, 0)
        if not self.frames:
            return Excerpt(self.metadata[start : issue + 1 + after], issue - start, issue)
        while True:
            part = self[start : issue + 1 + after]
            values, unread = part._decoded(silent)
            past = [index for index in part._readable_indices(unread) if index <= issue - start]
            if len(past) >= before or start == 0:
                break
            start = max(2 * start - issue - 1, 0)
        if not past:
            raise InputError(unread[self.frames[issue].header.path].reason)
        place = len(past) - 1 if self.metadata.times else past[-1]
        return Excerpt(part._readable(values, unread), place, start + past[-1])

    def load_near(self, index: int) -> RadarSequence:
        """One frame: that at `index` or, if it cannot be read, the next or latest that can."""
        if not self.frames:
            return self.metadata[index]
        unread: dict[Path, LeftOut] = {}
        for at in chain(range(index, len(self)), reversed(range(index))):
            if self.frames[at].header.path not in unread:
                part = self[at : at + 1]
                values, faults = part._decoded(silent)
                if not faults:
                    return leaving_out(replace(part.metadata, values=values), unread.values())
                unread |= faults
        raise InputError(next(iter(unread.values())).reason)

    def _decoded(self, progress: Progress) -> tuple[Field, dict[Path, LeftOut]]:
        """The values of all frames, and the files whose frames could not be filled in."""
        assert self.frames
        if absent := next((f.break_before for f in self.frames[1:] if f.break_before), None):
            raise InputError(f"{absent} Add what is missing, or choose one side with --frames.")
        if self.metadata.values.size > MAX_VALUES:
            raise InputError(
                f"{self.metadata.name} has {' x '.join(map(str, self.metadata.shape))} values, "
                f"past the limit of {MAX_VALUES:,} in memory. "
                "Use --frames, --crop, --bbox or --coarsen."
            )
        values = np.empty(self.metadata.shape, np.float32)
        batches = list(self._batches())
        if len(batches) == 1:
            faults = [self._try_decode(batches[0], values)]
        else:
            faults = []
            with ThreadPoolExecutor(THREADS) as pool:
                finished = pool.map(lambda batch: self._try_decode(batch, values), batches)
                for batch, fault in zip(batches, finished, strict=True):
                    faults.append(fault)
                    progress(batch.stop, len(self))
        check_frames(values, self.frames)
        progress(len(self), len(self))
        known = {each.path: each for each in self.metadata.left_out}
        return values, {each.path: known.get(each.path, each) for each in faults if each}

    def _readable_indices(self, unread: dict[Path, LeftOut]) -> list[int]:
        return [at for at, one in enumerate(self.frames or ()) if one.header.path not in unread]

    def _readable(self, values: Field, unread: dict[Path, LeftOut]) -> RadarSequence:
        metadata = self.metadata
        if not unread:
            return replace(metadata, values=values)
        if not (kept := self._readable_indices(unread)):
            raise InputError(next(iter(unread.values())).reason)
        if metadata.times is None:
            values[np.setdiff1d(np.arange(len(self)), kept)] = np.nan
            radar = replace(metadata, values=values[: kept[-1] + 1])
        else:
            for place, index in enumerate(kept):  # In place, since a copy may not fit in memory.
                values[place] = values[index]
            times = tuple(metadata.times[index] for index in kept)
            step = metadata.step_at(kept[-1])
            radar = replace(metadata, values=values[: len(kept)], times=times, step=step)
        return leaving_out(radar, unread.values())

    def _batches(self) -> Iterator[slice]:
        """Slices of frames that are consecutive in one file and share a coding."""
        assert self.frames
        longest = BATCH_VALUES // (self.metadata.values[0].size * self.coarsen**2)
        start = 0
        for at, frame in enumerate(self.frames[1:], start=1):
            first, periods = self.frames[start], frame.header.periods
            if (
                frame.header is not first.header
                or frame.position - first.position != at - start
                or at - start >= longest
                or (periods and periods[frame.position] != periods[first.position])
            ):
                yield slice(start, at)
                start = at
        yield slice(start, len(self.frames))

    def _try_decode(self, batch: slice, values: Field) -> LeftOut | None:
        assert self.frames
        try:
            self._decode(batch, values)
        except Unanswered:
            raise
        except InputError as error:
            values[batch] = np.nan
            return unreadable(self.frames[batch.start].header.path, error)
        return None

    def _decode(self, batch: slice, values: Field) -> None:
        assert self.frames
        first, count = self.frames[batch.start], batch.stop - batch.start
        with wrap_read_errors(first.header.path):
            stored = first.header.read(slice(first.position, first.position + count), *self.window)
            fine = values[batch] if self.coarsen == 1 else np.empty(stored.shape, np.float32)
            if stored.shape != fine.shape:
                raise OSError("its pixels do not match its header")
            decode(stored, first.coding, fine)
            if question := suspected_code(stored, fine, first.coding):
                raise Unanswered("It", (question,), np.array(stored[0]))
        if self.coarsen > 1:
            sequence = RadarSequence(fine, self.metadata.quantity, zr=self.metadata.zr)
            values[batch] = sequence.coarsen(self.coarsen).values


def placeholder(frames: int, rows: int, columns: int) -> Field:
    """Values of this shape that take no memory."""
    return np.broadcast_to(np.float32(np.nan), (frames, rows, columns))


def window_of(metadata: RadarSequence, options: ReadOptions) -> tuple[slice, slice]:
    """The rows and columns that a crop or a box in degrees keeps."""
    if options.crop:
        return slice(*options.crop[:2]), slice(*options.crop[2:])
    if not options.bbox:
        return ALL, ALL
    if metadata.grid is None or metadata.grid.crs is None:
        raise InputError(f"{metadata.name} has no position, so --bbox cannot be used. Use --crop.")
    return _around(metadata.grid, *options.bbox)


def _around(
    grid: Grid, west: float, south: float, east: float, north: float
) -> tuple[slice, slice]:
    """The rows and columns whose pixels cover a box, whose sides may be curved on the grid."""
    lon, lat = np.meshgrid(np.linspace(west, east, 33), np.linspace(south, north, 33))
    window = []
    for indices, size in zip(grid.row_column(lon, lat), grid.shape, strict=True):
        edges = indices[np.isfinite(indices)].round(3) + 0.5
        start = max(int(np.floor(edges.min(initial=size))), 0)
        stop = min(int(np.ceil(edges.max(initial=0))), size)
        if start >= stop:
            raise InputError("--bbox lies outside the radar's grid. Its order is W,S,E,N.")
        window.append(slice(start, stop))
    return window[0], window[1]
