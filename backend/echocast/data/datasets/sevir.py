"""SEVIR's VIL (Veillette et al., 2020): native files, IN/OUT arrays, PNG folders, a simulation."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echocast.data.datasets import layouts
from echocast.data.datasets.simulated import SIMULATED_PREFIX, SimulatedSource, storm_frames
from echocast.data.datasets.source import EventSource, Split
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import DBZ, VIL, convert
from echocast.sequence import RadarSequence

if TYPE_CHECKING:
    import h5py

    from echocast.data.datasets.sevir_catalogue import Row

PROJECTION = "+proj=laea +lat_0=38 +lon_0=-98 +units=m +a=6370997.0 +ellps=sphere"
CATALOGUE_NAME = "CATALOG.csv"
SIDE_KM = 384
FRAMES = 49
FRAMES_IN, FRAMES_OUT = 5, 5
STEP = timedelta(minutes=5)
MISSING = 255
MAX_EVENT_PIXELS = 2**27
VALIDATION_FROM, TEST_FROM = date(2019, 1, 1), date(2019, 6, 1)
PUBLISHED_DATES = "training before 2019, test from 1 June 2019, validation between"
_ARRAYS = (("vil",), ("IN", "OUT"), ("IN_vil", "OUT_vil"))
_PNG_PARTS = ("preds", "targets")


@dataclass(frozen=True)
class _StoredEvent:
    """Where an event is stored, and what the catalogue at `catalogue` says of it in `row`."""

    path: Path
    split: Split | None = None
    index: int = 0
    stored_id: str = ""
    catalogue: Path | None = None
    row: "Row | None" = None

    @property
    def day(self) -> date | None:
        """The published loaders count midnight with the day before."""
        return (self.row["time_utc"] - timedelta(seconds=1)).date() if self.row else None


def find_parts(path: Path) -> list[Path]:
    """The HDF5 files and PNG event folders of `path`; none unless it is SEVIR and nothing else."""
    if path.is_file():
        return [path] if _holds_vil(path) else []
    if _is_png_event(path):
        return [path]
    for inner in (path / "data" / "vil", path / "vil"):
        if inner.is_dir():
            return find_parts(inner)
    parts: list[Path] = []
    for child in layouts.listing(path):
        if child.suffix.lower() in layouts.HDF5_SUFFIXES:
            if _holds_vil(child):
                parts.append(child)
            elif "vil" in child.name.lower():
                parts.append(child)  # Damaged: opening it will say so.
            elif not child.name.upper().startswith("SEVIR_"):  # Other sensors lie beside VIL.
                return []
        elif child.is_dir():
            if not (inside := find_parts(child) if _may_hold_events(child) else []):
                return []
            parts += inside
    return parts if any(part.is_dir() or _holds_vil(part) for part in parts) else []


def _may_hold_events(folder: Path) -> bool:
    """Whether it is a PNG event, or is named for a year, a split or a downloaded event."""
    named = re.fullmatch(r"20[0-9]{2}|[SR][0-9]+", folder.name) or layouts.split_named(folder.name)
    return _is_png_event(folder) or (bool(named) and not folder.is_symlink())


def _is_png_event(folder: Path) -> bool:
    return all((folder / part).is_dir() for part in _PNG_PARTS)


def _holds_vil(path: Path) -> bool:
    with suppress(InputError), layouts.open_hdf5(path) as file:
        return bool(_arrays(file))
    return False


def _arrays(file: "h5py.File") -> list["h5py.Dataset"]:
    """The (event, y, x, time) arrays that, joined in time, make the events."""
    for names in _ARRAYS:
        if all(getattr(file.get(name), "ndim", 0) == 4 for name in names):
            return [file[name] for name in names]
    return []


class SevirSource(EventSource):
    """Events of VIL codes, placed and timed where a CATALOG.csv lies beside or above their file."""

    title = "SEVIR"
    about = (
        "US storms as vertically integrated liquid (VIL) codes: 384 km square, 1 km, "
        "49 frames 5 minutes apart."
    )
    credit = "MIT Lincoln Laboratory (SEVIR), from NEXRAD"

    def __init__(self, name: str, parts: Sequence[Path], options: ReadOptions = NO_OPTIONS) -> None:
        self.name = name
        self._events: dict[str, _StoredEvent] = {}
        self._gather(parts)
        if not self._events:
            raise InputError(f"{name} holds no SEVIR events.")
        by_name = self._place_undated()
        left_out = self._leave_out()
        rule = by_name or self._borrow_training() or self._dated_rule()
        self.split_rule = f"{rule} {left_out}".strip()
        self.frames_in, self.frames_out = _stored_task(parts[0]) or (FRAMES_IN, FRAMES_OUT)

    def _gather(self, parts: Sequence[Path]) -> None:
        seen = set()
        for part in parts:
            for event, entry in _events_in(part):
                if entry.row:
                    if (place := (event, entry.row["file_name"], entry.row["file_index"])) in seen:
                        continue  # The same storm, once in its file and once downloaded.
                    seen.add(place)
                count = len(self._events)
                layouts.add_event(self._events, event, part, entry)
                if len(self._events) == count:  # Many ids that were cut short are alike.
                    layouts.add_event(self._events, f"{event}-{entry.index}", part, entry)

    def _leave_out(self) -> str:
        """Take out of the splits what the published loaders drop, unless nothing would be left."""
        dropped = [name for name, one in self._events.items() if one.row and one.row["left_out"]]
        if not dropped or len(dropped) == len(self._events):
            return ""
        for event in dropped:
            self._events[event] = replace(self._events[event], split=None)
        return (
            f"As in the published loaders, events with missing pixels or a repeated id are in no "
            f"split: {len(dropped):,} of the {len(self._events):,} here."
        )

    def _dated_rule(self) -> str:
        rows = [entry.row for entry in self._events.values() if entry.split]
        dates = f"By the published dates: {PUBLISHED_DATES}. The published loaders"
        if not all(row and row["checked"] for row in rows):
            return f"{dates} also drop events by the pct_missing of {CATALOGUE_NAME}, absent here."
        if any(row and row["left_out"] for row in rows):
            return f"{dates} would drop every event here, for its missing pixels or repeated id."
        return f"As published: {PUBLISHED_DATES}."

    def _place_undated(self) -> str:
        undated = [event for event, entry in self._events.items() if entry.split is None]
        if not undated:
            return ""
        splits, rule = layouts.divide_in_order(len(undated)), layouts.IN_ORDER_RULE
        if self.ids("train") and self.ids("test"):
            splits, rule = ["validation" for _ in undated], "kept for validation"
        for event, split in zip(undated, splits, strict=True):
            self._events[event] = replace(self._events[event], split=split)
        return f"Not the published split: {len(undated)} events have no date and are {rule}."

    def _borrow_training(self) -> str:
        """With nothing from before 2019, train on the first days of validation; never on test."""
        days = sorted({day for event in self.ids("validation") if (day := self._events[event].day)})
        if self.ids("train") or len(days) < 2:
            return ""
        cut = days[len(days) * 4 // 5]
        for event, entry in self._events.items():
            if entry.split and entry.day and entry.day < cut:
                self._events[event] = replace(entry, split="train")
        return (
            f"Test events are from 1 June 2019, as published. With none from before 2019, "
            f"those before {cut} train and the rest validate."
        )

    def ids(self, split: Split) -> list[str]:
        return [event for event, entry in self._events.items() if entry.split == split]

    def load(self, event: str) -> RadarSequence:
        if event.startswith(SIMULATED_PREFIX):  # A saved case may name a simulated event.
            return SimulatedSevir().load(event)
        if event not in self._events:  # It may be known by the id as its file cut it.
            stored = (name for name, entry in self._events.items() if entry.stored_id == event)
            event = next(stored, None) or layouts.resolve(self, self._events, event)
        entry = self._events[event]
        codes = _png_codes(entry.path) if entry.path.is_dir() else _hdf5_codes(entry)
        values = codes[:, ::-1].astype(np.float32)  # SEVIR's row 0 is south.
        values[values == MISSING] = np.nan
        grid = Grid.unplaced(values.shape[1:], SIDE_KM / values.shape[2])
        radar = RadarSequence(values, VIL, STEP, grid=grid, name=f"SEVIR {event}")
        return _placed(radar, entry.row, entry.catalogue) if entry.row else radar


def _stored_task(part: Path) -> tuple[int, ...]:
    """Frames in and out, where the layout keeps them apart."""
    if part.is_dir():
        return tuple(len(layouts.numbered_pngs(part / name)) for name in _PNG_PARTS)
    with layouts.open_hdf5(part) as file:
        lengths = tuple(array.shape[-1] for array in _arrays(file))
    return lengths if len(lengths) == 2 else ()


def _events_in(part: Path) -> Iterator[tuple[str, _StoredEvent]]:
    if part.is_dir():
        yield part.name, _StoredEvent(part, layouts.split_named(part.parent.name))
        return
    with layouts.open_hdf5(part) as file:
        if not (arrays := _arrays(file)):
            raise InputError(f"{part} has neither a `vil` array nor `IN` and `OUT` arrays.")
        count = min(len(array) for array in arrays)
        if count > 10**6:
            raise InputError(f"{part} has {count} events; the limit is a million.")
        named = len(arrays) == 1 and getattr(file.get("id"), "shape", None) == (count,)
        names = file["id"][:].astype(bytes).astype(str).tolist() if named else []
    if not names:
        split = layouts.split_named(part.stem)
        yield from ((f"{part.stem}/{i}", _StoredEvent(part, split, i)) for i in range(count))
        return
    from echocast.data.datasets.sevir_catalogue import rows_of_file

    catalogue = _nearest_catalogue(part)
    rows = rows_of_file(catalogue, part.name, names) if catalogue else [None] * len(names)
    for index, (stored, row) in enumerate(zip(names, rows, strict=True)):
        entry = _StoredEvent(part, None, index, stored, catalogue, row)
        split = _split_on(entry.day) if entry.day else _split_from_names(stored, part)
        yield row["id"] if row else stored, replace(entry, split=split)


def _nearest_catalogue(file: Path) -> Path | None:
    """Beside the file, or up to the top of the bucket's data/vil/YEAR/ layout."""
    names = (CATALOGUE_NAME, CATALOGUE_NAME.lower())
    places = (folder / name for folder in file.parents[:4] for name in names)
    return next((path for path in places if path.is_file()), None)


def _split_on(day: date) -> Split:
    return "train" if day < VALIDATION_FROM else "validation" if day < TEST_FROM else "test"


def _split_from_names(event: str, file: Path) -> Split | None:
    """The split, where the file's name or a random event's id (Ryymmdd...) gives its date."""
    from echocast.data.datasets.sevir_catalogue import file_period

    if match := re.fullmatch(r"R(1[7-9])(0[1-9]|1[0-2])[0-9]{5,10}", event):
        return _split_on(date(2000 + int(match[1]), int(match[2]), 1))
    splits = {_split_on(day) for day in file_period(file.name) or ()}
    return splits.pop() if len(splits) == 1 else None


def _png_codes(folder: Path) -> np.ndarray:
    """`preds` holds the observed inputs, despite its name; `targets` follows them."""
    files = [file for part in _PNG_PARTS for file in layouts.numbered_pngs(folder / part)]
    return layouts.read_grey_pngs(files)


def _hdf5_codes(entry: _StoredEvent) -> np.ndarray:
    with layouts.open_hdf5(entry.path) as file:
        arrays = _arrays(file)
        if not 0 < sum(array.size // len(array) for array in arrays) <= MAX_EVENT_PIXELS:
            raise InputError(f"Events of {arrays[0].shape[1:]} in {entry.path} are not SEVIR's.")
        codes = np.concatenate([array[entry.index] for array in arrays], axis=-1)
        if codes.dtype != np.uint8 and ((codes < 0) | (codes > MISSING) | (codes % 1 > 0)).any():
            raise InputError(f"{entry.path} holds rescaled values, not VIL codes from 0 to 255.")
    return np.ascontiguousarray(codes.transpose(2, 0, 1))


def _placed(radar: RadarSequence, row: "Row", catalogue: Path | None) -> RadarSequence:
    from echocast.data.datasets.sevir_catalogue import NO_STORM_REPORT, frame_times

    kind = "" if row["event_type"] == NO_STORM_REPORT else f", {row['event_type'].lower()}"
    radar = replace(radar, grid=_grid(row, radar.shape, catalogue), name=radar.name + kind)
    try:
        return replace(radar, times=frame_times(row))
    except (ValueError, OverflowError):
        return radar.noting(f"No times: the catalogue's offsets do not fit {len(radar)} frames.")


def _grid(row: "Row", shape: tuple[int, ...], catalogue: Path | None) -> Grid:
    from pyproj import Proj

    project = Proj(PROJECTION)
    left, bottom = project(row["llcrnrlon"], row["llcrnrlat"])
    right, top = project(row["urcrnrlon"], row["urcrnrlat"])
    if not (left < right and bottom < top):
        raise InputError(f"In {catalogue}, the corners of event {row['id']} are out of order.")
    _, rows, columns = shape
    dx, dy = (round(metres, 1) for metres in ((right - left) / columns, (top - bottom) / rows))
    return Grid((rows, columns), dx, dy, left, top, PROJECTION)


class SimulatedSevir(SimulatedSource):
    """Storms with SEVIR's grid, step and codes, set over Oklahoma and Kansas."""

    name = "sevir"
    title = "SEVIR (simulated)"
    about = SevirSource.about
    how_to_get = "Download real events below, or put SEVIR files in the data folder."
    frames_in, frames_out = FRAMES_IN, FRAMES_OUT
    counts = (32, 4, 8)

    def _simulate(self, random: "np.random.Generator", title: str) -> RadarSequence:
        values = np.empty((FRAMES, SIDE_KM, SIDE_KM), np.float32)
        frames = storm_frames(random, side_km=SIDE_KM, frames=FRAMES, step_minutes=5)
        for index, dbz in enumerate(frames):
            np.rint(convert(dbz, DBZ, VIL), out=values[index])
        grid = Grid((SIDE_KM, SIDE_KM), 1000, 1000, left=-140_000, top=30_000, crs=PROJECTION)
        return RadarSequence(values, VIL, STEP, grid=grid, name=title, simulated=True)
