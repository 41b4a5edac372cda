"""From paths to the headers of the radar files among them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from echocast.data.options import ReadOptions
from echocast.data.readers import READERS, scan_file
from echocast.data.readers.contents import Contents
from echocast.data.unpacking import is_hidden, is_zip, unzipped
from echocast.errors import InputError
from echocast.progress import Progress, silent

MAX_FILES = 500_000
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
FORMAT_LIST = ", ".join(READERS.values())
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"[-_.T ]?(\d\d)[-_.:h]?(\d\d)(?:[-_:]?(\d\d))?(?!\d)"
)


def natural_order(path: Path | str) -> list[tuple[str, int]]:
    """A sort key that puts 2.png before 10.png."""
    parts = re.findall(r"([^0-9]*)([0-9]{0,30})", str(path).lower())
    return [(text, int(digits or -1)) for text, digits in parts]


def folders_of_files(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each visible folder under `root`, itself first, with its visible files in natural order."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted((n for n in subfolders if not is_hidden(n)), key=natural_order)
        files = [Path(folder, name) for name in sorted(names, key=natural_order)]
        yield Path(folder), [file for file in files if not is_hidden(file.name) and file.is_file()]


def files_in(paths: Sequence[Path]) -> list[Path]:
    """The files that paths stand for: folders at any depth, and zips unpacked."""
    files: list[Path] = []
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an impossible name)
            raise InputError(f"{path} does not exist.")
        folder = unzipped(path) if is_zip(path) else path
        if not folder.is_dir():
            files += [path] if path.is_file() else []
            continue
        if not os.access(folder, os.R_OK):
            raise InputError(f"Cannot read {path}: permission denied.")
        for _, inside in folders_of_files(folder):
            files += inside
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES:,} files. Open a folder inside it.")
    return files if len(paths) == 1 else sorted(dict.fromkeys(files), key=natural_order)


def scan_files(
    files: Sequence[Path], options: ReadOptions, progress: Progress = silent
) -> tuple[list[Contents], list[Path]]:
    """The headers of the radar files, and the stray files that were passed over.

    Beside other radar files, so are pictures, undated arrays and EchoCast's own forecasts. A file
    that is named like the radar files but is not one is an error: likely a failed download.
    """
    found: list[Contents] = []
    for pictures in (False, True):
        tier = [file for file in files if (file.suffix.lower() in PICTURES) == pictures]
        for done, file in enumerate(tier):
            progress(done, len(tier))
            if contents := scan_file(file, options):
                found.append(contents)
        if found:
            break
    forecasts = {contents.path for contents in found if contents.own_forecast}
    found = [contents for contents in found if not contents.own_forecast] or found
    found = _dated_by_name(found)
    if dated := {contents.format for contents in found if contents.times}:
        found = [contents for contents in found if contents.format in dated]
    read = {contents.path for contents in found}
    strays = [file for file in files if file not in read]
    suffixes = {file.suffix.lower() for file in read} - {""}
    for stray in strays:
        if stray.suffix.lower() in suffixes and stray not in forecasts:
            fault = (
                "is not a radar file like those beside it" if stray.stat().st_size else "is empty"
            )
            raise InputError(f"{stray.name} {fault}. Copy it again or leave it out.")
    return found, strays


def nothing_found(paths: list[Path], strays: list[Path]) -> str:
    """Say why `scan_files` found nothing."""
    if len(paths) == 1 and strays == paths:
        if paths[0].stat().st_size == 0:
            return f"{paths[0]} is empty."
        return f"{paths[0]} is not in a format that EchoCast reads: {FORMAT_LIST}."
    where = paths[0] if len(paths) == 1 else f"The list that starts with {paths[0]}"
    if not strays:
        return f"{where} is empty: it holds no radar files."
    return f"{where} holds no radar files. EchoCast reads: {FORMAT_LIST}."


def _dated_by_name(found: list[Contents]) -> list[Contents]:
    """Give single frames with no time the times in their names, if all have one."""
    undated = [each for each in found if each.times is None]
    times = {each.path: _time_in(each.path.name) for each in undated if each.length("t") == 1}
    if len(times) < len(undated) or None in times.values():
        return found
    note = "Times are read from the file names and taken as UTC."
    return [
        replace(each, times=(time,), notes=(*each.notes, note))
        if (time := times.get(each.path))
        else each
        for each in found
    ]


def _time_in(name: str) -> datetime | None:
    stamps = _STAMP.findall(name)
    if len(stamps) != 1:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in stamps[0])
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
