"""Time to open one event of each data set, and its memory.

SEVIR and CIKM files are built from their documented layouts in a temporary folder; the large SEVIR
file is sparse. Python rows are the best of three warm calls. Command rows are one fresh process.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from benchmarks.harness import ARCHIVE, Row, best_of, command
from echocast import open_radar
from echocast.data.sources import SOURCE_NAMES, example


def run() -> Iterator[Row]:
    for name in SOURCE_NAMES:
        source, event = example(name)
        size = " x ".join(map(str, source.load(event).shape))
        yield Row(f"Load an event of {name}", "Python", size, best_of(partial(source.load, event)))
    with TemporaryDirectory() as folder:
        for count in (6, 60, 600):
            yield from _opening("Open a SEVIR event", _sevir(Path(folder), count), count)
        for count in (1, 10, 100):
            yield from _opening("Open a CIKM text sample", _cikm(Path(folder), count), count)
        if ARCHIVE.is_dir():
            packing = command("pack", ARCHIVE, "--out", Path(folder) / "corpus")
            yield Row("pack", "command", "the reference archive", *packing)


def _opening(feature: str, path: Path, count: int) -> Iterator[Row]:
    size, last = f"file of {path.stat().st_size / 1e6:,.0f} MB", str(count - 1)
    yield Row(feature, "Python", size, best_of(partial(open_radar, path, event=last)))
    yield Row(feature, "command", size, *command("inspect", path, "--event", last, "--json"))


def _sevir(folder: Path, count: int) -> Path:
    path = folder / f"sevir-{count}.h5"
    with h5py.File(path, "w") as file:
        file["id"] = np.array([f"S{number}" for number in range(count)], "S")
        vil = file.create_dataset("vil", (count, 384, 384, 49), np.uint8)
        vil[-1] = np.random.default_rng(0).integers(0, 255, vil.shape[1:], np.uint8)
    return path


def _cikm(folder: Path, count: int) -> Path:
    path = folder / f"train-{count}.txt"
    values = " ".join(map(str, np.random.default_rng(0).integers(0, 200, 612_060).tolist()))
    with path.open("w", encoding="ascii") as file:
        file.writelines(f"train_{number},1.5,{values}\n" for number in range(count))
    return path
