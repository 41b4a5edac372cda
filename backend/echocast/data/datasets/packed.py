"""EchoCast's own compact event file, and a folder of such files as a data source.

A `.echo` file is a compressed NumPy archive of three arrays: `levels`, the distinct values;
`codes`, (time, y, x) indices into them; and `header`, JSON text for everything else.
"""

import json
import zipfile
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.data.files.unpacking import PACKED_SUFFIX, ZIP_FAULTS
from echocast.errors import InputError, reporting_damage
from echocast.grid import Grid
from echocast.quantity import ZR, quantity_named
from echocast.sequence import RadarSequence
from echocast.storage import check_version, writing

FORMAT_VERSION = 1
CREDIT_NAME = "credit.txt"
UNFINISHED_NAME = "unfinished-pack.txt"
"""This file is in a folder until `pack` has written all of its events."""
MAX_UNPACKED_BYTES = 2**31
_DAMAGE = (*ZIP_FAULTS, LookupError, TypeError, ArithmeticError)


def write_event(radar: RadarSequence, path: Path) -> None:
    """Store a sequence exactly. The fewer distinct values it has, the smaller the file."""
    levels = np.unique(np.concatenate([np.unique(frame) for frame in radar.values]))
    codes = np.empty(radar.shape, np.min_scalar_type(len(levels) - 1))
    for index, frame in enumerate(radar.values):
        codes[index] = np.searchsorted(levels, frame)
    header = np.frombuffer(json.dumps(_describe(radar)).encode(), np.uint8)
    with writing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in (("header", header), ("levels", levels), ("codes", codes)):
            member = zipfile.ZipInfo(f"{name}.npy")  # Undated, so that a rebuild is identical.
            member.compress_type = zipfile.ZIP_LZMA
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, array)


def read_event(path: Path) -> RadarSequence:
    """Read what `write_event` stored."""
    damage = reporting_damage(f"{path} is not a whole EchoCast event file", *_DAMAGE)
    with damage, path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
        members = zipfile.ZipFile(stream).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than 2 GB, the limit for one event.")
        header = json.loads(arrays["header"].tobytes())
        check_version(header, FORMAT_VERSION, path)
        return _restore(arrays["levels"][arrays["codes"]], header)


def _describe(radar: RadarSequence) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "unit": radar.quantity.unit,
        "step_seconds": radar.step and radar.step.total_seconds(),
        "times": radar.times and [time.isoformat() for time in radar.times],
        "grid": radar.grid and asdict(radar.grid),
        "zr": asdict(radar.zr),
        "name": radar.name,
        "notes": radar.notes,
        "simulated": radar.simulated,
        "thresholds": radar.thresholds,
    }


def _restore(values: np.ndarray, header: dict[str, Any]) -> RadarSequence:
    grid = header["grid"]
    return RadarSequence(
        values,
        quantity_named(header["unit"]),
        step=header["step_seconds"] and timedelta(seconds=header["step_seconds"]),
        times=header["times"] and tuple(map(datetime.fromisoformat, header["times"])),
        grid=grid and Grid(**grid | {"shape": tuple(grid["shape"])}),
        zr=ZR(**header["zr"]),
        name=header["name"],
        notes=tuple(header["notes"]),
        simulated=header["simulated"],
        thresholds=tuple(header["thresholds"]),
    )


class PackedSource(EventSource):
    """The event files in a folder's train/, validation/ and test/; an id is a file's stem.

    A lone file, or a folder of loose files, is all test data. credit.txt says who made the data.
    """

    split_rule = "Each event stays in the folder that it was packed into."

    def __init__(self, path: Path) -> None:
        if (path / UNFINISHED_NAME).is_file():
            raise InputError(
                f"{path} is not whole: `echocast pack` is still writing it, or did not finish. "
                f"Pack it again, or delete {UNFINISHED_NAME} in it to use the events that it has."
            )
        self.name = str(path)
        self.title = path.name
        self._files = _event_files(path)
        if (path / CREDIT_NAME).is_file():
            self.credit = (path / CREDIT_NAME).read_text("utf-8", errors="replace").strip()

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether `path` is, or has, packed events."""
        return any(_event_files(path).values()) or (path / UNFINISHED_NAME).is_file()

    def ids(self, split: Split) -> list[str]:
        return list(self._files[split])

    def load(self, event: str) -> RadarSequence:
        for files in self._files.values():
            if event in files:
                return read_event(files[event])
        raise self.no_such_event(event)


def _event_files(path: Path) -> dict[Split, dict[str, Path]]:
    def inside(folder: Path) -> dict[str, Path]:
        return {file.stem: file for file in sorted(folder.glob(f"[!.]*{PACKED_SUFFIX}"))}

    files = {split: inside(path / split) for split in SPLITS}
    files["test"] |= (
        {path.stem: path} if path.suffix == PACKED_SUFFIX and path.is_file() else inside(path)
    )
    return files
