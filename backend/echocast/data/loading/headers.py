"""Finding the files under some paths, and reading the headers of those that are radar."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from echocast.data.files.fingerprints import file_fingerprint
from echocast.data.files.left_out import first_few, unreadable
from echocast.data.files.names import (
    is_hidden,
    may_hold_time,
    natural_order,
    odd_names,
    pattern,
    times_in,
)
from echocast.data.files.unpacking import (
    is_archive,
    is_named_tar,
    unpacked,
    with_tars_unpacked,
)
from echocast.data.options import ReadOptions
from echocast.data.readers import READERS, format_list, scan_file, wrap_read_errors
from echocast.data.readers.base.header import FileHeader, Index, Unanswered
from echocast.errors import InputError
from echocast.progress import Progress, silent
from echocast.sequence import LeftOut
from echocast.storage.paths import sanitise_text

MAX_FILES = 500_000
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
MIN_PICTURES = 3
"""Fewer pictures beside one array are taken as quick looks of it, and more as the frames."""
_IMAGE = READERS["images"]
_CHANGED = "It has changed since its header was read. Open it again."


def find_files(paths: Sequence[Path]) -> list[Path]:
    """The files that paths stand for: folders at any depth, and zips unpacked."""
    files: list[Path] = []
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an impossible name)
            raise InputError(f"{path} does not exist.")
        folder = unpacked(path) if is_archive(path) else path
        if not folder.is_dir():
            files += [path] if path.is_file() else []
            continue
        if not os.access(folder, os.R_OK):
            raise InputError(f"Cannot read {path}: permission denied.")
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = _visible(subfolders)
            files += filter(Path.is_file, (Path(parent, name) for name in _visible(names)))
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES:,} files. Open a folder inside it.")
    return files if len(paths) == 1 else sorted(dict.fromkeys(files), key=natural_order)


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not is_hidden(name)), key=natural_order)


def read_header(path: Path, options: ReadOptions) -> FileHeader | None:
    """As `scan_file`, but the pixels are refused if they no longer belong to this header."""
    with wrap_read_errors(path):
        fingerprint = file_fingerprint(path)
    if (header := scan_file(path, options)) is None:
        return None
    return header.with_pixels(partial(_unchanged_pixels, header, fingerprint, options))


def _unchanged_pixels(
    header: FileHeader, fingerprint: tuple[int, ...], options: ReadOptions, index: Index
) -> NDArray[Any]:
    path, array = header.path, header.array
    if (now := file_fingerprint(path)) != fingerprint:  # It may only have been copied again.
        fresh = None
        with suppress(InputError):
            fresh = scan_file(path, options) if header.times or may_hold_time(path) else None
        alike = fresh and (fresh.array.shape, fresh.array.dtype) == (array.shape, array.dtype)
        if not (fresh and alike and replace(fresh, array=array) == header):
            raise InputError(_CHANGED)
        array = fresh.array
    pixels = np.asarray(array[index])
    if file_fingerprint(path) != now:
        raise InputError(_CHANGED)
    return pixels


def read_headers(
    files: Sequence[Path], given: list[Path], options: ReadOptions, progress: Progress = silent
) -> tuple[list[FileHeader], list[LeftOut]]:
    """The headers of the radar files, and the other files with the reason for leaving each out.

    A file that cannot be read is an error only if no radar file like it can be read. The error for
    finding no radar at all names `given`, the paths that the files were found under.
    """
    opened, errors = _try_each(_without_pictures(files), options, progress)
    if not opened and any(map(is_named_tar, files)):  # Some feeds deliver a tar for each time.
        files, damaged = with_tars_unpacked(files)
        opened, errors = _try_each(_without_pictures(files), options, progress)
        errors |= damaged
    pictures = [file for file in files if file.suffix.lower() in PICTURES]
    if _may_be_frames(pictures, opened):
        images, image_errors = _try_each(pictures, options, progress)
        opened, errors = opened + images, errors | image_errors
        opened.sort(key=lambda each: natural_order(each.path))
    found = _radar_among(opened)
    _check_errors(errors, found)
    read = {each.path for each in found}
    unread = [file for file in files if file not in read]
    suffixes = {file.suffix.lower() for file in read} - {""}
    forecasts = {each.path for each in opened if each.own_forecast}
    left_out = [
        unreadable(file, errors[file])
        if file in errors
        else _unrecognised(file, stray=file in forecasts or file.suffix.lower() not in suffixes)
        for file in unread
    ]
    if not found:
        raise InputError(_nothing_found(given, left_out))
    return _keeping_places(_observations_among(found), left_out), left_out


def _without_pictures(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() not in PICTURES]


def _try_each(
    files: Sequence[Path], options: ReadOptions, progress: Progress
) -> tuple[list[FileHeader], dict[Path, InputError]]:
    found, errors = [], {}
    for done, file in enumerate(files):
        progress(done, len(files))
        try:
            if header := read_header(file, options):
                found.append(header)
        except InputError as error:
            errors[file] = error
    return found, errors


def _may_be_frames(pictures: list[Path], opened: list[FileHeader]) -> bool:
    """Whether the pictures need reading. Beside other radar files they are quick looks."""
    arrays = [each for each in opened if each.format != _IMAGE]
    if len(arrays) == 1 and not arrays[0].times and arrays[0].length("t") == 1:
        return len(pictures) >= MIN_PICTURES
    return not arrays


def _radar_among(opened: list[FileHeader]) -> list[FileHeader]:
    """Drop the legends, quick looks, terrain maps and forecasts that lie beside the frames."""
    found = [each for each in opened if not each.own_forecast] or opened
    if dated := Counter(each.format for each in found if each.times):
        most = 2 * dated.total() > len(found)
        found = [e for e in found if e.format in dated or not (most or e.format == _IMAGE)]
    found = _dated_by_name(found)
    if dated := Counter(each.format for each in found if each.times):
        # If as many files of a format are undated as dated, `assemble` refuses the mixture.
        undated = Counter(each.format for each in found if not each.times)
        return [e for e in found if e.times or 0 < dated[e.format] <= undated[e.format]]
    frames = [each for each in found if each.length("t") == 1 or each.format == _IMAGE]
    odd = odd_names(each.path for each in frames)
    return [each for each in found if each.path not in odd]


def _observations_among(found: list[FileHeader]) -> list[FileHeader]:
    """Drop a provider's forecasts, with a note, unless there is no observation among the files."""
    observed = [each for each in found if each.issued is None]
    if len(observed) in (0, len(found)):
        return found
    names = first_few([each.path.name for each in found if each.issued])
    note = f"Passed over, as forecasts rather than observations: {names}."
    return [each.noting(note) for each in observed]


def _dated_by_name(found: list[FileHeader]) -> list[FileHeader]:
    """Give single frames with no time the times in their names, if most have one."""
    undated = [each for each in found if each.times is None]
    times = times_in([each.path for each in undated if each.length("t") == 1])
    if 2 * len(times) <= len(undated):
        return found
    note = "Times are read from the file names and taken as UTC."
    return [
        replace(each, times=(times[each.path],)).noting(note) if each.path in times else each
        for each in found
    ]


def _check_errors(errors: dict[Path, InputError], found: list[FileHeader]) -> None:
    """Raise the first error if the files that failed are the radar and those read are not."""
    questions = [error for error in errors.values() if isinstance(error, Unanswered)]
    if 2 * len(questions) > len(found):
        raise questions[0]
    if errors and not any(each.times for each in found):
        series = {pattern(each.path) for each in found}
        suffixes = {each.path.suffix for each in found} if len(found) > 1 else set()
        unlike = [
            error
            for file, error in errors.items()
            if pattern(file) not in series and file.suffix not in suffixes
        ]
        if 2 * len(unlike) > sum(each.length("t") for each in found):
            raise unlike[0]


def _unrecognised(file: Path, *, stray: bool) -> LeftOut:
    """A file that is named like the radar files is probably a failed download, not a stray."""
    fault = "is not a radar file like those beside it"
    with suppress(OSError):
        fault = fault if file.stat().st_size else "is empty"
    return LeftOut(file, sanitise_text(f"{file.name} {fault}."), stray)


def _keeping_places(found: list[FileHeader], left_out: list[LeftOut]) -> list[FileHeader]:
    """Undated frames show no gap, so an unreadable one stays in the series without its pixels."""
    unread = [each.path for each in left_out if not each.stray]
    if not unread or any(each.times for each in found):
        return found

    def refuse(index: Index) -> NoReturn:
        raise InputError("It cannot be read.")

    frames = {(e.path.parent, e.path.suffix): e for e in found if e.length("t") == 1}
    odd = odd_names([*(each.path for each in found), *unread])
    absent = [
        replace(like.with_pixels(refuse), path=file)
        for file in unread
        if file not in odd and (like := frames.get((file.parent, file.suffix)))
    ]
    return sorted(found + absent, key=lambda each: natural_order(each.path))


def _nothing_found(paths: list[Path], left_out: list[LeftOut]) -> str:
    if len(paths) == 1 and [each.path for each in left_out] == paths:
        if paths[0].stat().st_size == 0:
            return f"{paths[0]} is empty."
        return f"{paths[0]} is not in a format that EchoCast reads: {format_list()}."
    where = paths[0] if len(paths) == 1 else f"The list that starts with {paths[0]}"
    if not left_out:
        return f"{where} is empty: it holds no radar files."
    return f"{where} holds no radar files. EchoCast reads: {format_list()}."
