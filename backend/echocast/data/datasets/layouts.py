"""What the benchmark sets share: finding their files, naming events and dividing them."""

import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from echocast.data.datasets.source import EventSource, Split
from echocast.data.files.downloads import downloads_folder
from echocast.data.files.fingerprints import layout_fingerprint
from echocast.errors import InputError, reporting_damage
from echocast.storage.paths import data_folder

if TYPE_CHECKING:
    import h5py

Entry = TypeVar("Entry")
HDF5_SUFFIXES = (".h5", ".hdf5")
HDF5_FAULTS = (OSError, LookupError, ValueError, TypeError, RuntimeError)
SEARCH_DEPTH = 3
FILES_TRIED_IN_A_FOLDER = 8
IN_ORDER_RULE = "divided in file order: 70% train, 10% validation, 20% test (halves if under ten)"


def listing(folder: Path) -> list[Path]:
    """A folder's visible entries, with `2` before `10`; nothing if it cannot be listed."""
    try:
        names = [name for name in os.listdir(folder) if not name.startswith((".", "__"))]  # noqa: PTH208
    except OSError:
        return []
    names.sort(key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(12), name))
    return [folder / name for name in names]


def shared_folders() -> tuple[Path, Path]:
    """The folders whose cases and data sets are offered to everybody."""
    return data_folder(), downloads_folder()


def shared_fingerprint() -> Hashable:
    """It changes when the shared folders gain or lose a case or a data set."""
    return tuple(map(layout_fingerprint, shared_folders()))


def find_in_shared_folders(find_parts: Callable[[Path], list[Path]]) -> list[Path]:
    """A data set's files, down to `SEARCH_DEPTH` in the shared folders."""

    def search(folder: Path, depth: int) -> Iterator[Path]:
        if parts := find_parts(folder):
            yield from parts
            return
        children = listing(folder)
        files = [file for file in children if file.suffix in (".txt", *HDF5_SUFFIXES)]
        for file in files:
            hinted = any(word in file.name.lower() for word in ("sevir", "cikm"))
            if hinted or len(files) <= FILES_TRIED_IN_A_FOLDER:
                yield from find_parts(file)
        for child in children if depth else ():
            if child.is_dir() and not child.name.startswith("sample_"):
                with suppress(OSError):
                    yield from search(child, depth - 1)

    found = (part for folder in shared_folders() for part in search(folder, SEARCH_DEPTH))
    return list(dict.fromkeys(found))


def divide_in_order(count: int) -> list[Split]:
    """The split of each of `count` undated events; neighbours, often one storm, stay together."""
    train, validation = (count // 2, 0) if count < 10 else (count * 7 // 10, count // 10)
    sizes: dict[Split, int] = {"train": train, "validation": validation}
    sizes["test"] = count - train - validation
    return [split for split, size in sizes.items() for _ in range(size)]


def split_named(name: str) -> Split | None:
    """The split that a file, folder or group name states, such as `testA` or `valid`."""
    spellings: dict[Split, str] = {
        "test": "test(ing|[ab])?",
        "validation": "val(id(ation)?)?",
        "train": "train(ing)?",
    }
    for split, spelling in spellings.items():
        if re.search(rf"(?<![a-z]){spelling}(?![a-z])", name.lower()):
            return split
    return None


def resolve(source: EventSource, events: Mapping[str, object], wanted: str) -> str:
    """The id that `wanted` means: itself, its part after a slash, or its position from 0."""
    if wanted in events:
        return wanted
    matches = [event for event in events if event.endswith(f"/{wanted}")]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could be {' or '.join(matches[:3])}. Give the whole id.")
    if matches:
        return matches[0]
    if wanted.isdecimal() and int(wanted) < len(events):
        return list(events)[int(wanted)]
    raise source.no_such_event(wanted)


def add_event(events: dict[str, Entry], event: str, path: Path, entry: Entry) -> None:
    """Add an event; where another file has taken its id, the file's name tells them apart."""
    for candidate in (event, f"{path.stem}/{event}", f"{path.parent.name}/{path.stem}/{event}"):
        if candidate not in events:
            events[candidate] = entry
            return


@contextmanager
def open_hdf5(path: Path) -> Iterator["h5py.File"]:
    """Open for reading; damage that shows while the block runs becomes an InputError."""
    import h5py

    with (
        reporting_damage(f"{path} is damaged or incomplete", *HDF5_FAULTS),
        h5py.File(path, "r", locking=False) as file,
    ):
        yield file


def read_grey_pngs(paths: Sequence[Path]) -> NDArray[np.uint8]:
    """(time, y, x) codes from 8-bit images whose colour channels, if any, are equal."""
    from PIL import Image

    faults = OSError, SyntaxError, IndexError, ValueError, Image.DecompressionBombError
    frames: list[np.ndarray] = []
    for path in paths:
        with reporting_damage(f"{path} is not a whole image", *faults):
            with Image.open(path) as image:
                image.verify()  # Decoding alone does not test the checksums.
            with Image.open(path) as image:
                if max(image.size) > 2048 or image.mode not in ("L", "LA", "P", "RGB", "RGBA"):
                    raise InputError(f"{path} is not an 8-bit image of at most 2048 pixels a side.")
                channels = image if image.mode == "L" else image.convert("RGB")
                pixels = np.atleast_3d(np.asarray(channels))
        if (pixels != pixels[..., :1]).any():
            raise InputError(f"{path} is coloured, so its pixels are not the data set's codes.")
        if frames and pixels.shape[:2] != frames[0].shape:
            raise InputError(f"{path} is {pixels.shape[:2]}, but {paths[0]} is {frames[0].shape}.")
        frames.append(pixels[..., 0])
    return np.stack(frames)


def numbered_pngs(folder: Path) -> list[Path]:
    """A folder's PNG frames in order. Without times, a skipped number is the only sign of a gap."""
    files = [file for file in listing(folder) if re.search(r"[0-9]\.png$", file.name, re.I)]
    if not files:
        raise InputError(f"{folder} holds no numbered PNG frames.")
    numbers = [int(re.findall(r"[0-9]+", file.stem)[-1]) for file in files]
    for file, number, expected in zip(files, numbers, range(numbers[0], 2**63), strict=False):
        if number != expected:
            raise InputError(f"{folder} has {file.name} where frame {expected} should be.")
    return files
