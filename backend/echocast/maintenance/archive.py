"""Pack the reference archive of real radar into the corpus that shipped radar models train on.

Test events keep every pixel and frame. Validation events do too, in half-dB steps with weak echo
dry. Training events also lose their dry hours, and continental grids are cut into rainy tiles.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, product
from pathlib import Path

import numpy as np

from echocast.data.datasets.packed import CREDIT_NAME, UNFINISHED_NAME, write_event
from echocast.data.datasets.source import Split
from echocast.data.files.unpacking import PACKED_SUFFIX
from echocast.data.opening import open_radar
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.progress import Progress, silent
from echocast.quantity import DBZ
from echocast.sequence import RadarSequence, never_observed
from echocast.storage import write_bytes

WEAKEST_DBZ = 5
RAINY_DBZ = 20
RAINY_SHARE = 0.01
MIN_FRAMES = 8
TILE, OVERLAP = 512, 48
CONTINENTAL_PIXELS = 1500
RECORDS_AT_ONCE = 3
"""Threads help because compression releases the GIL, but each holds a record in memory."""


@dataclass(frozen=True)
class ArchiveEntry:
    """A path in the archive. With no `split`, it is a long record that is divided by day."""

    path: str
    event: str
    split: Split | None = "train"
    options: ReadOptions = NO_OPTIONS


_NANJING = ReadOptions(unit="dBZ", step_minutes=6, pixel_km=1, first_row="north")
_KNMI_DAYS = ("20100826", "20210101", "20210202", "20210203", "20210204", "20210205", "20210206")
RECORDS = (
    ArchiveEntry("radklim", "radklim", None),
    ArchiveEntry("openmrg", "openmrg", None),
    ArchiveEntry("meteoswiss/20160711", "meteoswiss-20160711", "test"),
    ArchiveEntry("meteoswiss/20150515", "meteoswiss-20150515", "validation"),
    ArchiveEntry("bom/20180616", "bom-20180616", "test"),
    ArchiveEntry("nju_cpol/data_dir_002", "nju-002", "test", _NANJING),
    ArchiveEntry("nju_cpol/data_dir_001", "nju-001", "validation", _NANJING),
    ArchiveEntry("nju_cpol/data_dir_005", "nju-005", "train", _NANJING),
    *(ArchiveEntry(f"knmi/{day}", f"knmi-{day}") for day in _KNMI_DAYS),
    *(ArchiveEntry(f"sevir/demo_{number}", f"sevir-demo{number}") for number in range(4)),
    ArchiveEntry("fmi/pgm/20160928", "fmi-20160928"),
    ArchiveEntry("opera/20180824", "opera-20180824"),
    ArchiveEntry("mrms/20190610", "mrms-20190610"),
)
MAKERS = {
    "radklim": "Deutscher Wetterdienst",
    "openmrg": "SMHI (OpenMRG, CC BY-SA 4.0)",
    "meteoswiss": "MeteoSwiss",
    "nju": "Nanjing University",
    "knmi": "KNMI",
    "sevir": "MIT Lincoln Laboratory (SEVIR)",
    "fmi": "Finnish Meteorological Institute",
    "opera": "EUMETNET OPERA",
    "mrms": "NOAA (MRMS)",
}
"""Who made the data that models learn from, by the first word of an event's id."""
HELD_OUT_DAYS: dict[str, Split] = {
    "radklim-20180513": "test",
    "radklim-20180519": "validation",
    "radklim-20180520": "validation",
}
TEST_STORM_TAIL = (datetime(2018, 5, 14, 0, tzinfo=UTC), datetime(2018, 5, 14, 9, tzinfo=UTC))
"""The test storm lasts past midnight, so these hours are left out of every split."""


def pack_archive(archive: Path, folder: Path, progress: Progress = silent) -> list[Path]:
    """Write whichever `RECORDS` the archive has into `folder`, for `PackedSource` to read.

    The folder is marked as unfinished until the end, so that a kill leaves nothing to train on.
    """
    records = [entry for entry in RECORDS if (archive / entry.path).exists()]
    if not records:
        raise InputError(f"{archive} has none of the archive's folders, such as knmi/20100826.")
    write_bytes(
        folder / UNFINISHED_NAME, b"`echocast pack` deletes this file once it has finished.\n"
    )
    written = []
    with ThreadPoolExecutor(RECORDS_AT_ONCE) as pool:
        for done, files in enumerate(pool.map(lambda one: _pack(one, archive, folder), records), 1):
            written += files
            progress(done, len(records))
    learned_from = (entry.event.split("-")[0] for entry in records if entry.split != "test")
    credit = "; ".join(map(MAKERS.__getitem__, dict.fromkeys(learned_from)))
    write_bytes(folder / CREDIT_NAME, credit.encode())
    (folder / UNFINISHED_NAME).unlink(missing_ok=True)
    return written


def _pack(entry: ArchiveEntry, archive: Path, folder: Path) -> list[Path]:
    written = []
    for split, event, radar in _events(entry, archive):
        written.append(folder / split / f"{event}{PACKED_SUFFIX}")
        write_event(replace(_in_dbz(radar, split), name=event), written[-1])
    return written


def _events(entry: ArchiveEntry, archive: Path) -> Iterator[tuple[Split, str, RadarSequence]]:
    whole = open_radar(archive / entry.path, options=entry.options)
    for event, radar in [(entry.event, whole)] if entry.split else _days(entry.event, whole):
        split = entry.split or HELD_OUT_DAYS.get(event, "train")
        if split != "train":
            yield split, event, radar
            continue
        for suffix, tile in _tiles(radar):
            if rainy := _rainy_hours(tile.to(DBZ)):
                yield split, event + suffix, rainy


def _days(source: str, radar: RadarSequence) -> Iterator[tuple[str, RadarSequence]]:
    times = radar.times or ()
    kept = (
        i for i, time in enumerate(times) if not TEST_STORM_TAIL[0] <= time < TEST_STORM_TAIL[1]
    )
    for day, group in groupby(kept, lambda index: times[index].date()):
        frames = list(group)
        yield f"{source}-{day:%Y%m%d}", radar[frames[0] : frames[-1] + 1]


def _tiles(radar: RadarSequence) -> Iterator[tuple[str, RadarSequence]]:
    """A national grid cut to its coverage, or a continental one as overlapping tiles."""
    if max(radar.shape[1:]) < CONTINENTAL_PIXELS:
        covered = ~never_observed(radar.values)
        if covered.any():
            rows, columns = (np.flatnonzero(covered.any(axis=axis)) for axis in (1, 0))
            yield "", radar.crop(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
        return
    for top, left in product(*map(_tile_starts, radar.shape[1:])):
        tile = radar.crop(slice(top, top + TILE), slice(left, left + TILE))
        yield f"-r{top:04}c{left:04}", _with_square_pixels(tile)


def _tile_starts(size: int) -> list[int]:
    count = max(1, math.ceil((size - OVERLAP) / (TILE - OVERLAP)))
    return np.linspace(0, max(0, size - TILE), count).astype(int).tolist()


def _with_square_pixels(tile: RadarSequence) -> RadarSequence:
    """Average the narrow columns of a longitude-latitude tile until they are as wide as tall."""
    import cv2

    if not (tile.grid and tile.grid.in_degrees):
        return tile
    height_km, width_km = tile.grid.spacing_km
    size = (round(tile.shape[2] * width_km / height_km), tile.shape[1])
    frames = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in tile.values]
    return replace(tile, values=np.stack(frames), grid=Grid.unplaced(size[::-1], height_km))


def _rainy_hours(radar: RadarSequence) -> RadarSequence | None:
    """The frames near rain, if any. What is dropped from the middle shows as a gap."""
    rainy = (radar.values >= RAINY_DBZ).mean(axis=(1, 2)) >= RAINY_SHARE
    if len(radar) < MIN_FRAMES or rainy.sum() < MIN_FRAMES / 2:
        return None
    if radar.times is None:
        return radar
    distance = np.abs(np.arange(len(radar))[:, None] - np.flatnonzero(rainy)).min(axis=1)
    kept = np.flatnonzero(distance < MIN_FRAMES)
    return replace(radar, values=radar.values[kept], times=tuple(radar.times[i] for i in kept))


def _in_dbz(radar: RadarSequence, split: Split) -> RadarSequence:
    radar = radar.to(DBZ)
    if split == "test":  # Rounding down moves no pixel across a threshold.
        return replace(radar, values=(np.floor(radar.values * 128) / 128).astype(np.float32))
    halves = np.rint(radar.values * 2) / 2
    return replace(radar, values=np.where(halves < WEAKEST_DBZ, DBZ.dry, halves))
