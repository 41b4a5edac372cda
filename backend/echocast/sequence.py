"""Frames of one quantity on one grid: the type that observations and forecasts share."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import (
    EQUIVALENT_DBZ_NOTE,
    MARSHALL_PALMER,
    VIL,
    ZR,
    Field,
    Quantity,
    convert,
    quantity_named,
)
from echocast.storage.paths import sanitise_text
from echocast.timing import Cadence, cadences, steps_in

if TYPE_CHECKING:
    import xarray

_cadences: "WeakKeyDictionary[RadarSequence, tuple[Cadence, ...]]" = WeakKeyDictionary()
"""This cache is outside the sequences, since `vars` of one must give just its fields."""


class LeftOut(NamedTuple):
    """A file that lay among the radar files and gave no frames.

    Attributes:
        reason: A sentence that names the file.
        stray: Whether it is plainly something else, such as a README, so that no frame is lost.
    """

    path: Path
    reason: str
    stray: bool = False


@dataclass(frozen=True, eq=False)
class RadarSequence:
    """Frames of one quantity, oldest first.

    Attributes:
        values: (time, y, x) float32 in the quantity's unit, north up; NaN where unobserved.
        step: The usual interval between frames; taken from `times` if not given. Where it changes,
            this is the latest, and a slice has the step of its own last frame.
        times: Each frame's valid time in UTC, where known. Absent frames show as `gaps`.
        name: What the case is called on maps and in exports.
        notes: Facts that are shown with every picture and score, such as a chosen dBZ scale.
        simulated: Whether the frames were generated rather than measured.
        thresholds: The data set's own thresholds; empty means the quantity's.
        left_out: The files that were not read. `notes` names all but the strays.
    """

    values: Field
    quantity: Quantity
    step: timedelta | None = None
    times: tuple[datetime, ...] | None = None
    grid: Grid | None = None
    zr: ZR = MARSHALL_PALMER
    name: str = ""
    notes: tuple[str, ...] = ()
    simulated: bool = False
    thresholds: tuple[float, ...] = ()
    left_out: tuple[LeftOut, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float32))
        object.__setattr__(self, "quantity", quantity_named(self.quantity))
        object.__setattr__(self, "name", sanitise_text(self.name))
        object.__setattr__(self, "notes", tuple(map(sanitise_text, self.notes)))
        if self.values.ndim != 3 or 0 in self.values.shape[1:]:
            raise InputError(
                f"Expected (time, y, x), got {self.values.shape}. Select one level or channel."
            )
        if self.grid and self.grid.shape != self.values.shape[1:]:
            raise InputError(f"The grid is {self.grid.shape} but frames are {self.shape[1:]}.")
        if self.times is not None:
            self._adopt_times(self.times)
        if self.step is not None and self.step <= timedelta(0):
            raise InputError(f"The time step must be positive, got {self.step}.")
        if not self.thresholds:
            object.__setattr__(self, "thresholds", self.quantity.thresholds)

    def _adopt_times(self, given: tuple[datetime, ...]) -> None:
        times = tuple(as_utc(time) for time in given)
        if len(times) != len(self):
            raise InputError(f"Got {len(times)} times for {len(self)} frames.")
        if any(later <= earlier for earlier, later in pairwise(times)):
            raise InputError("Frame times must increase, with no time given twice.")
        object.__setattr__(self, "times", times)
        if self.step is None and len(times) > 1:
            object.__setattr__(self, "step", cadences(times, None)[-1].step)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.shape} in {self.quantity.unit}>"

    def __getitem__(self, frames: slice | int) -> Self:
        """Select frames. A single index gives a sequence of one frame."""
        if not isinstance(frames, slice | int | np.integer):
            raise InputError(f"Select frames by a slice or one index, not {frames!r:.60}.")
        if not isinstance(frames, slice):
            index = range(len(self))[frames]
            frames = slice(index, index + 1)
        if frames.step is not None and frames.step < 1:
            raise InputError("Frames run forwards in time: the slice's step must be positive.")
        return self._select(frames)

    def _select(self, frames: slice) -> Self:
        kept = range(len(self))[frames]
        step = self.step_at(kept[-1]) if kept else self.step
        return replace(
            self,
            values=self.values[frames],
            times=None if self.times is None else self.times[frames],
            step=step and step * (frames.step or 1),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """(time, y, x)."""
        return self.values.shape

    @property
    def cadences(self) -> tuple[Cadence, ...]:
        """Each time step, with the frame that it starts from; none if the step is unknown."""
        if self.step is None:
            return ()
        if self.times is None or len(self) < 2:
            return (Cadence(0, self.step),)
        if self not in _cadences:
            _cadences[self] = cadences(self.times, self.step)
        return _cadences[self]

    def step_at(self, index: int) -> timedelta | None:
        """The step that led up to a frame, which is that of a forecast issued then."""
        if not (steps := self.cadences):
            return None
        later = bisect_left(steps, range(len(self))[index], key=lambda each: each.start)
        return steps[max(later - 1, 0)].step

    @property
    def gaps(self) -> tuple[int, ...]:
        """Indices of the frames that do not follow the one before by one step.

        A change of step counts as a gap, so that the frames between gaps are evenly spaced.
        """
        if self.times is None:
            return ()
        gaps = []
        for (start, step), (stop, _) in pairwise([*self.cadences, (len(self), None)]):
            assert step
            gaps += [start] if start else []
            spans = enumerate(pairwise(self.times[start:stop]), start=start + 1)
            gaps += [
                index
                for index, (earlier, later) in spans
                if later - earlier != step and steps_in(later - earlier, step) != 1
            ]
        return tuple(gaps)

    def absent_before(self, index: int) -> int | None:
        """How many frames are absent just before frame `index`; None if no whole number is."""
        if self.times is None or index == 0 or not (step := self.step_at(index)):
            return 0
        count = steps_in(self.times[index] - self.times[index - 1], step)
        return count - 1 if count else None

    def stretches(self) -> list[tuple[int, int]]:
        """(start, stop) of each run of frames with no gap and no wholly missing frame."""
        blank = {index for index, frame in enumerate(self.values) if np.isnan(frame).all()}
        edges = sorted({0, len(self), *self.gaps, *blank, *(index + 1 for index in blank)})
        return [(start, stop) for start, stop in pairwise(edges) if start not in blank]

    def describe_gap(self, index: int) -> str:
        """Name the gap before frame `index`, one of `gaps`."""
        step, after = self.step_at(index), self.step_at(min(index + 1, len(self) - 1))
        assert self.times and step and after
        if step != after and self.absent_before(index) == 0:
            return (
                f"a change of step from {minutes(step):g} to {minutes(after):g} min "
                f"at {self.label(index)}"
            )
        return (
            f"a gap between {self.label(index - 1)} and {self.label(index)} "
            f"({round(minutes(self.times[index] - self.times[index - 1]), 1):g} min, "
            f"where the step is {round(minutes(step), 2):g} min)"
        )

    def label(self, index: int) -> str:
        """A frame's valid time or, without times, its number from 1."""
        if self.times is None:
            return f"frame {range(len(self))[index] + 1}"
        return f"{self.times[index]:%Y-%m-%d %H:%M} UTC"

    def noting(self, *notes: str) -> Self:
        """A copy that also carries these notes."""
        return replace(self, notes=tuple(dict.fromkeys(self.notes + notes)))

    def to(self, unit: str | Quantity) -> Self:
        """Convert to "dBZ", "mm/h" or "VIL"."""
        target = quantity_named(unit)
        if target == self.quantity:
            return self
        converted = self._convert(target)
        return converted.noting(EQUIVALENT_DBZ_NOTE) if self.quantity == VIL else converted

    def _convert(self, target: Quantity) -> Self:
        values = np.empty_like(self.values)
        for index, frame in enumerate(self.values):  # By frame, so temporaries stay in cache.
            values[index] = convert(frame, self.quantity, target, self.zr)
        return replace(self, values=values, quantity=target, thresholds=())

    def crop(self, rows: slice, columns: slice) -> Self:
        """Keep `values[:, rows, columns]`."""
        if 0 in self.values[:, rows, columns].shape[1:]:
            raise InputError(f"The crop lies outside the {self.shape[1]} x {self.shape[2]} grid.")
        return self._crop(rows, columns)

    def _crop(self, rows: slice, columns: slice) -> Self:
        grid = self.grid and self.grid.crop(rows, columns)
        return replace(self, values=self.values[:, rows, columns], grid=grid)

    def coarsen(self, factor: int) -> Self:
        """Average `factor` x `factor` blocks over their observed pixels, dBZ as rain rate."""
        if factor < 1:
            raise InputError(f"The coarsening factor must be 1 or more, got {factor}.")
        if factor == 1:
            return self
        return self._coarsen(factor).noting(f"Coarsened {factor} x {factor}, which lowers peaks.")

    def _coarsen(self, factor: int) -> Self:
        grid = self.grid and self.grid.coarsen(factor)
        return replace(self, values=self._block_means(self.values, factor), grid=grid)

    def _block_means(self, frames: Field, factor: int) -> Field:
        linear = self.quantity.linear
        means = [
            block_mean(convert(frame, self.quantity, linear, self.zr), factor) for frame in frames
        ]
        return convert(np.stack(means), linear, self.quantity, self.zr)

    def plain(self) -> "RadarSequence":
        """Just the frames, without whatever a subclass adds."""
        shared = {name: getattr(self, name) for name in RadarSequence.__dataclass_fields__}
        return RadarSequence(**shared)

    def to_xarray(self) -> "xarray.DataArray":
        """A CF DataArray ([member,] time, y, x) with units and CRS."""
        from echocast.cf_arrays import grid_coordinates, labelled, time_coordinates

        coordinates = time_coordinates(self.times) | grid_coordinates(self.grid)
        return labelled(self.values, "observed", self.quantity, self._description(), coordinates)

    def _description(self) -> dict[str, Any]:
        """What CF has no place for, as plain values for JSON."""
        grid = self.grid
        return {
            "name": self.name,
            "notes": self.notes,
            "simulated": self.simulated,
            "thresholds": [float(threshold) for threshold in self.thresholds],
            "step_seconds": self.step and self.step.total_seconds(),
            "zr": (self.zr.a, self.zr.b),
            "grid": grid and (float(grid.dx), float(grid.dy), grid.crs, bool(grid.in_degrees)),
        }


def block_mean(frame: Field, factor: int) -> Field:
    """Mean of each block's observed pixels; NaN where it has none. Keeps partial edge blocks."""
    padded = np.pad(frame, [(0, -size % factor) for size in frame.shape], constant_values=np.nan)
    return resample(padded, (padded.shape[0] // factor, padded.shape[1] // factor))


def block_peaks(field: NDArray[Any], factor: int) -> NDArray[Any]:
    """The largest observed value of each `factor` x `factor` block, so that no core is lost."""
    if factor == 1:
        return field
    for _ in "yx":
        peaks = field[::factor].copy(order="K")
        for offset in range(1, factor):
            rows = field[offset::factor]
            np.fmax(peaks[: len(rows)], rows, out=peaks[: len(rows)])
        field = peaks.T
    return field


def resample(frame: Field, shape: tuple[int, ...]) -> Field:
    """The mean of the observed pixels under each new pixel; NaN where there are none."""
    import cv2

    observed = ~np.isnan(frame)
    method = cv2.INTER_AREA if shape[0] * shape[1] < frame.size else cv2.INTER_LINEAR
    total, share = (
        cv2.resize(part, (shape[1], shape[0]), interpolation=method)
        for part in (np.where(observed, frame, 0), observed.astype(np.float32))
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(total / share, np.float32)


def never_observed(frames: Field) -> NDArray[np.bool_]:
    """(y, x) mask of the pixels that are missing in every one of (time, y, x) frames."""
    return np.asarray(np.isnan(frames).all(axis=0))


def as_utc(time: datetime) -> datetime:
    """The same moment in UTC; a time with no zone is taken as UTC."""
    return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)


def minutes(span: timedelta) -> float:
    """A span in minutes."""
    return span / timedelta(minutes=1)
