"""CIKM 2017 (Shenzhen): competition text, PNG folders, cikm.h5, and a simulation."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from echocast.data.datasets import layouts
from echocast.data.datasets.simulated import SIMULATED_PREFIX, SimulatedSource, storm_frames
from echocast.data.datasets.source import EventSource, Split
from echocast.data.files.fingerprints import file_fingerprint
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import DBZ
from echocast.sequence import RadarSequence
from echocast.storage import write_json
from echocast.storage.paths import home

FRAMES, SIDE = 15, 101
HEIGHTS_KM = (0.5, 1.5, 2.5, 3.5)
STEP = timedelta(minutes=6)
FRAMES_IN, FRAMES_OUT = 5, 10
SHENZHEN = "+proj=aeqd +lat_0=22.6 +lon_0=114.05 +units=m +ellps=WGS84"
_LINE_VALUES = FRAMES * len(HEIGHTS_KM) * SIDE * SIDE
_MAX_LINE_BYTES = 8 * _LINE_VALUES
_LINE_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*([\w.-]{1,40}),[^,\n]{0,40}, ?(?=(?:-?[0-9]+ ){50})"
)
_REMEMBER_ABOVE_BYTES = 100_000_000
_GROUPS = ("train", "valid", "validation", "test")


@dataclass(frozen=True)
class Scale:
    """One paper's reading of pixel p: dBZ = span p / 255 + offset."""

    span: int
    offset: int
    thresholds: tuple[float, ...]
    used_by: str

    def __str__(self) -> str:
        return f"dBZ = {self.span}p/255" + (f" - {-self.offset}" if self.offset else "")

    def decode(self, codes: np.ndarray, name: str) -> RadarSequence:
        """Turn (time, y, x) pixels, negative where missing, into a sequence naming its scale."""
        return RadarSequence(
            np.where(codes < 0, np.nan, codes * float(self.span) / 255 + self.offset),
            DBZ,
            STEP,
            grid=Grid.unplaced(codes.shape[1:], 1),
            name=name,
            notes=(f"CIKM scale: {self}. Scores on other scales are not comparable.",),
            thresholds=self.thresholds,
        )


SCALES = {
    "95": Scale(95, -10, (5, 20, 40), "IDA-LSTM, PFST-LSTM"),
    "90": Scale(90, 0, (20, 30, 35, 40), "DiffCast"),
    "80": Scale(80, 0, (20, 30, 35, 40), "AlphaPre"),
}
DEFAULT_SCALE = "95"


def _chosen_scale(options: ReadOptions) -> Scale:
    if scale := SCALES.get(options.cikm_scale or DEFAULT_SCALE):
        return scale
    raise InputError(f"--cikm-scale takes {', '.join(SCALES)}, got {options.cikm_scale!r}.")


@dataclass(frozen=True)
class _StoredSample:
    """A PNG folder; or, by `place`, an HDF5 array's name or a text line's byte offset."""

    path: Path
    split: Split | None
    place: str | int | None = None


def find_parts(path: Path) -> list[Path]:
    """The files and PNG folders of `path`; none unless it has one of CIKM's layouts."""
    if path.is_file():
        return [path] if _is_text(path) or _is_hdf5(path) else []
    if _is_png_sample(path) or _holds_png_samples(path):
        return [path]
    children = layouts.listing(path)
    splits = [child for child in children if layouts.split_named(child.name)]
    if folders := [child for child in splits if _holds_png_samples(child)]:
        return folders
    kinds = (".txt", *layouts.HDF5_SUFFIXES)
    files = [child for child in children if child.suffix.lower() in kinds]
    if len(files) > 8:
        return []
    texts = [file for file in files if _is_text(file)]
    arrays = [file for file in files if file.suffix.lower() != ".txt"]
    return texts or (arrays if all(map(_is_hdf5, arrays)) else [])


def _is_text(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return bool(_LINE_START.match(stream.read(512)))
    return False


def _is_hdf5(path: Path) -> bool:
    with suppress(InputError), layouts.open_hdf5(path) as file:
        for group in _GROUPS:
            if hasattr(file.get(group), "keys"):
                return any(name.startswith("sample_") for name in file[group])
    return False


def _is_png_sample(folder: Path) -> bool:
    named = re.fullmatch(r"sample_[0-9]+", folder.name)
    return bool(named) and any(folder.glob("img_*.png"))


def _holds_png_samples(folder: Path) -> bool:
    return any(map(_is_png_sample, folder.glob("sample_*")))


class CikmSource(EventSource):
    """Samples of 15 frames, in dBZ on the scale that the options name."""

    title = "CIKM 2017"
    about = "Shenzhen radar: 101 km square, 1 km, 15 frames 6 minutes apart."
    credit = "Shenzhen Meteorological Bureau and Alibaba; competition and research use only"
    frames_in, frames_out = FRAMES_IN, FRAMES_OUT
    split_rule = "As published; samples overlap in space and time, so no other split is safe."

    def __init__(self, name: str, parts: Sequence[Path], options: ReadOptions = NO_OPTIONS) -> None:
        self.name = name
        self._options = options
        self._scale = _chosen_scale(options)
        self._level = len(HEIGHTS_KM) - 1 if options.level is None else options.level
        if self._level >= len(HEIGHTS_KM):
            raise InputError(f"CIKM has heights 0 to 3 (0.5 to 3.5 km), got --level {self._level}.")
        self._samples: dict[str, _StoredSample] = {}
        for part in parts:
            for event, sample in _samples_in(part):
                layouts.add_event(self._samples, event, part, sample)
        self._complete_split()
        self.own_options = ("cikm_scale", "level") if self.has_heights else ("cikm_scale",)

    @property
    def has_heights(self) -> bool:
        """Whether any sample is competition text, the only layout with four heights."""
        return any(isinstance(sample.place, int) for sample in self._samples.values())

    def _complete_split(self) -> None:
        moves: dict[str, Split] = {}
        if (train := self.ids("train")) and not self.ids("validation"):
            moves = dict.fromkeys(train[len(train) - len(train) // 5 :], "validation")
            self.split_rule = "As published, with the last fifth of training kept for validation."
        if unnamed := [event for event, sample in self._samples.items() if not sample.split]:
            moves.update(zip(unnamed, layouts.divide_in_order(len(unnamed)), strict=True))
            self.split_rule = (
                f"Not the published split: no name says where {len(unnamed)} samples belong, "
                f"so they are {layouts.IN_ORDER_RULE}."
            )
        for event, split in moves.items():
            self._samples[event] = replace(self._samples[event], split=split)

    def ids(self, split: Split) -> list[str]:
        return [event for event, sample in self._samples.items() if sample.split == split]

    def load(self, event: str) -> RadarSequence:
        if event.startswith(SIMULATED_PREFIX):  # A saved case may name a simulated event.
            return SimulatedCikm(self._options).load(event)
        event = layouts.resolve(self, self._samples, event)
        sample, name = self._samples[event], f"CIKM {event}"
        if isinstance(sample.place, int):
            codes = _read_line(sample.path, sample.place, event)[:, self._level]
            return self._scale.decode(codes, name).noting(f"Height {HEIGHTS_KM[self._level]} km.")
        if self._level != len(HEIGHTS_KM) - 1:
            raise InputError(f"{sample.path} has one height. --level needs the competition text.")
        if sample.place:
            return self._scale.decode(_read_array(sample.path, sample.place), name)
        return self._scale.decode(layouts.read_grey_pngs(layouts.numbered_pngs(sample.path)), name)


def _samples_in(part: Path) -> Iterator[tuple[str, _StoredSample]]:
    if part.is_dir():
        for folder in [part] if _is_png_sample(part) else layouts.listing(part):
            if re.fullmatch(r"sample_[0-9]+", folder.name):
                split = layouts.split_named(folder.parent.name)
                event = f"{folder.parent.name}/{folder.name}" if split else folder.name
                yield event, _StoredSample(folder, split)
    elif _is_text(part):
        split = layouts.split_named(part.stem)
        yield from (
            (event, _StoredSample(part, split, start)) for event, start in _line_starts(part)
        )
    else:
        with layouts.open_hdf5(part) as file:
            for group in (group for group in _GROUPS if group in file):
                split = layouts.split_named(group)
                names = [f"{group}/{name}" for name in file[group] if name.startswith("sample_")]
                for name in sorted(names, key=lambda name: (len(name), name)):
                    yield name, _StoredSample(part, split, name)


def _line_starts(path: Path) -> list[tuple[str, int]]:
    """Each line's id and byte offset. train.txt has 17 GB, so a long scan is remembered."""
    key = hashlib.sha256(ascii((path, file_fingerprint(path))).encode()).hexdigest()
    remembered = home() / "cache" / f"cikm-lines-{key[:24]}.json"
    with suppress(OSError, ValueError):
        return [(event, start) for event, start in json.loads(remembered.read_bytes())]
    starts, position = [], 0
    with path.open("rb", buffering=2**20) as stream:
        while line := stream.readline(_MAX_LINE_BYTES):
            if match := _LINE_START.match(line):
                starts.append((match[1].decode(), position))
            elif not line.isspace():
                raise InputError(f"In {path}, sample {len(starts) + 1} is not `id,label,values`.")
            position += len(line)
    if position > _REMEMBER_ABOVE_BYTES:
        with suppress(InputError):
            write_json(remembered, starts)
    return starts


def _read_line(path: Path, start: int, event: str) -> np.ndarray:
    """(time, height, y, x) pixels; -1 is missing."""
    try:
        with path.open("rb") as stream:
            stream.seek(start)
            text = stream.readline(_MAX_LINE_BYTES).split(b",", 2)[-1].decode("ascii")
        codes = np.loadtxt([text], np.int16, comments=None, ndmin=1)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {event} in {path}: {error}") from error
    if codes.size != _LINE_VALUES or codes.max() > 255:
        raise InputError(
            f"In {path}, {event} has {codes.size:,} values up to {codes.max()}, where CIKM has "
            f"{_LINE_VALUES:,} up to 255. The file may be cut short."
        )
    return codes.reshape(FRAMES, len(HEIGHTS_KM), SIDE, SIDE)


def _read_array(path: Path, name: str) -> np.ndarray:
    with layouts.open_hdf5(path) as file:
        shape = getattr(file[name], "shape", ())
        if len(shape) != 3 or not 0 < file[name].size <= _LINE_VALUES:
            raise InputError(f"{name} in {path} has shape {shape}, not CIKM's (15, 101, 101).")
        codes = file[name][...].astype(np.float32)
    if ((codes > 255) | (codes % 1 > 0)).any():
        raise InputError(f"{name} in {path} holds rescaled values, not pixels from 0 to 255.")
    return codes


class SimulatedCikm(SimulatedSource):
    """Storms with CIKM's grid, step and pixel coding, set over Shenzhen."""

    name = "cikm"
    title = "CIKM 2017 (simulated)"
    about = CikmSource.about
    how_to_get = (
        "The real set is at [Tianchi](https://tianchi.aliyun.com/dataset/1085), for research "
        "use. Put its text files, PNG folders or `cikm.h5` in the data folder."
    )
    frames_in, frames_out = FRAMES_IN, FRAMES_OUT
    counts = (400, 50, 100)
    own_options = ("cikm_scale",)

    def __init__(self, options: ReadOptions = NO_OPTIONS) -> None:
        self._scale = _chosen_scale(options)

    def _simulate(self, random: "np.random.Generator", title: str) -> RadarSequence:
        dbz = np.stack(list(storm_frames(random, side_km=SIDE, frames=FRAMES, step_minutes=6)))
        usual = SCALES[DEFAULT_SCALE]
        codes = np.rint((dbz - usual.offset) * 255 / usual.span).clip(0, 255)
        grid = Grid((SIDE, SIDE), 1000, 1000, left=-SIDE * 500, top=SIDE * 500, crs=SHENZHEN)
        return replace(self._scale.decode(codes, title), grid=grid, simulated=True)
