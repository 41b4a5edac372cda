"""What a reader returns: what a file's header says, and how to get its pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions, flag
from echocast.data.readers.base.coding import Coding
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import ZR

MAX_PIXELS = 100_000_000
"""The limit for one frame. The largest composites have a third of this."""
MAX_VALUES = 1_000_000_000
"""The limit for values in memory at once, which take 4 GB."""
MAX_FRAMES = 2_000_000

Index = tuple[slice, ...]
ALL = slice(None)


class Stored(Protocol):
    """An array that may still be on disk. It is indexed with one plain slice for each axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, index: Index, /) -> Any: ...


@dataclass(frozen=True)
class LazyArray:
    """A `Stored` array that holds no file open between reads."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[Index], NDArray[Any]]

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return self.fetch(index)


@dataclass(frozen=True)
class Question:
    """Something a file does not state, and the read option that answers it."""

    option: str
    text: str
    choices: tuple[str, ...] = ()
    suggestion: str | None = None

    def __str__(self) -> str:
        choices = "|".join(self.choices[:12]) + ("|..." if len(self.choices) > 12 else "")
        return f"{self.text} ({flag(self.option)} {choices or self.suggestion or 'NUMBER'})"


class Unanswered(InputError):
    """A file cannot be read until the user has answered `questions`.

    Attributes:
        preview: (y, x) stored numbers of the first frame, where one can be shown yet.
    """

    def __init__(
        self, subject: str, questions: tuple[Question, ...], preview: NDArray[Any] | None = None
    ) -> None:
        super().__init__(subject, questions)
        self.subject, self.questions, self.preview = subject, questions, preview

    def __str__(self) -> str:
        return f"{self.subject} leaves this open: {' '.join(map(str, self.questions))}"


@dataclass(frozen=True)
class FileHeader:
    """One file's frames, not yet decoded. None marks what the file does not state.

    Attributes:
        axes: A letter for each axis of `array`: t time, y, x, e event, c level, - length one.
        first_row: "north" or "south".
        times: Each frame's valid time in UTC.
        periods: For sums in mm, how long each frame's was.
        grid: Of the frames once they are north up.
        own_forecast: Whether EchoCast made these frames, rather than a radar.
        issued: When the frames were forecast, if they are a provider's forecast.
        name: The array's name, in formats that can hold several.
        unread_times: A sentence on why the times that the file holds cannot be read.
        event, level: The indices read on the e and c axes.
        questions: What the reader assumed for the sake of a preview and needs confirmed.
        path, format: Filled in by `scan_file`.
    """

    array: Stored
    coding: Coding
    axes: str = "yx"
    first_row: str | None = "north"
    east_first: bool = False
    times: tuple[datetime, ...] | None = None
    periods: tuple[timedelta, ...] | None = None
    step: timedelta | None = None
    grid: Grid | None = None
    zr: ZR | None = None
    notes: tuple[str, ...] = ()
    simulated: bool = False
    own_forecast: bool = False
    issued: datetime | None = None
    name: str | None = None
    unread_times: str = ""
    event: int = 0
    level: int = 0
    questions: tuple[Question, ...] = ()
    path: Path = Path("the array")
    format: str = "array"

    def __post_init__(self) -> None:
        shape = self.array.shape
        if len(shape) != len(self.axes):
            raise InputError(f"Its array has shape {shape}, which does not fit axes {self.axes}.")
        if self.array.dtype.kind not in "biuf":
            raise InputError(f"Its array holds {self.array.dtype}, not plain numbers.")
        if 0 in shape:
            raise InputError(f"Its array is empty: the shape is {shape}.")
        check_size(*self.shape, self.length("t"))
        if self.times is not None and len(self.times) != self.length("t"):
            raise InputError(f"It gives {len(self.times)} times for {self.length('t')} frames.")

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self.length("y"), self.length("x")

    def length(self, axis: str) -> int:
        """An axis's length; 1 if there is no such axis."""
        return int(self.array.shape[self.axes.index(axis)]) if axis in self.axes else 1

    def read(self, frames: slice, rows: slice = ALL, columns: slice = ALL) -> NDArray[Any]:
        """(time, y, x) stored numbers, north up."""
        flips = {"y": self.first_row == "south", "x": self.east_first}
        index = {"-": slice(0, 1)}
        index |= {axis: slice(at, at + 1) for axis, at in (("e", self.event), ("c", self.level))}
        for axis, wanted in zip("tyx", (frames, rows, columns), strict=True):
            length = self.length(axis)
            start, stop, _ = wanted.indices(length)
            flipped = slice(length - stop, length - start)
            index[axis] = flipped if flips.get(axis) else slice(start, stop)
        stored = np.asarray(self.array[tuple(index[axis] for axis in self.axes)])
        stored = np.moveaxis(stored, (self.axes.index("y"), self.axes.index("x")), (-2, -1))
        stored = stored.reshape(-1, *stored.shape[-2:])
        return stored[:, :: -1 if flips["y"] else 1, :: -1 if flips["x"] else 1]

    def with_pixels(self, fetch: Callable[[Index], NDArray[Any]]) -> "FileHeader":
        """A copy whose stored numbers come from `fetch`."""
        return replace(self, array=LazyArray(self.array.shape, self.array.dtype, fetch))

    def noting(self, note: str) -> "FileHeader":
        """A copy that also has this note."""
        return replace(self, notes=(*self.notes, note))

    def asking(self, question: Question) -> "FileHeader":
        """A copy that also has this question."""
        return replace(self, questions=(*self.questions, question))


class FrameLocation(NamedTuple):
    """Where a frame is stored.

    Attributes:
        break_before: For frames without times, a sentence on the files that are absent before it.
    """

    header: FileHeader
    position: int
    break_before: str = ""

    @property
    def coding(self) -> Coding:
        """Its coding, with sums turned into rates."""
        coding, periods = self.header.coding, self.header.periods
        if coding.unit != "mm" or periods is None:
            return coding
        return replace(coding, factor=coding.factor * (timedelta(hours=1) / periods[self.position]))

    def read(self) -> NDArray[Any]:
        """(y, x) stored numbers, north up."""
        return self.header.read(slice(self.position, self.position + 1))[0]


def check_size(rows: int, columns: int, frames: int = 1) -> None:
    """Refuse a grid or a sequence that is past the limit."""
    if int(rows) * int(columns) > MAX_PIXELS:
        raise InputError(
            f"Its {rows} x {columns} grid is past the limit of {MAX_PIXELS:,} pixels a frame."
        )
    if frames > MAX_FRAMES:
        raise InputError(f"Its {frames:,} frames are past the limit of {MAX_FRAMES:,}.")


def choose_array(names: list[str], likely: list[str], options: ReadOptions) -> str:
    """The array that the user named, else the only likely one, else the only one."""
    if not names:
        raise InputError("It holds no array with rows and columns.")
    if options.array is not None:
        if (name := options.array.strip("/")) not in names:
            raise InputError(f"It has no array {name!r}. Give --array {'|'.join(names[:12])}.")
        return name
    if len(likely or names) == 1:
        return (likely or names)[0]
    ranked = tuple(dict.fromkeys(likely + names))
    raise Unanswered("It", (Question("array", "Which array holds the radar field?", ranked),))


def unlabelled(array: Stored, coding: Coding, options: ReadOptions) -> FileHeader:
    """The header of an array whose axes have no names, and which may be either way up."""
    shape = array.shape
    long = [size for size in shape if size != 1]
    if options.axes and len(options.axes) != len(long):
        return FileHeader(array, coding, options.axes, first_row=None)
    if not 2 <= len(long) <= 5:
        raise InputError(f"Its array has shape {shape}, but a radar field has rows and columns.")
    orders = {
        2: ("yx",),
        3: ("tyx", "yxt", "cyx", "yxc", "txy", "xyt"),
        4: ("etyx", "teyx", "eyxt", "tcyx", "tyxc", "ctyx"),
        5: ("etcyx", "etyxc", "ectyx", "teyxc"),
    }[len(long)]
    likeliest = max(orders, key=lambda axes: long[axes.index("y")] * long[axes.index("x")])
    letters = iter(options.axes or likeliest)
    axes = "".join("-" if size == 1 else next(letters) for size in shape)
    header = FileHeader(array, coding, axes, first_row=None)
    if options.axes or len(long) == 2:
        return header
    text = (
        f"What are the axes of its {' x '.join(map(str, long))} array (t time, e event, c level)?"
    )
    return header.asking(Question("axes", text, orders, likeliest))
