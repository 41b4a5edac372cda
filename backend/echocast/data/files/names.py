"""What the names of files tell: their order, their times, and which of them form a series."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

SHORTEST_STEP_SECONDS = 10
"""Ten-digit numbers that lie closer together than this are a counter, not Unix times."""
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"[-_.T ]?(\d\d)[-_.:h]?(\d\d)(?:[-_:]?(\d\d))?(?!\d)"
)
_UNIX_TIME = re.compile(r"(?<![0-9])((?:1[0-9]|2[01])[0-9]{8})(?:[0-9]{3})?(?![0-9])")
"""It matches seconds or milliseconds, from 2001 to 2039."""
_TEN_DIGIT_DATES = ("%Y%m%d%H", "%y%m%d%H%M")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that operating systems create."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def natural_order(path: Path | str) -> list[tuple[str, int]]:
    """A sort key that puts 2.png before 10.png."""
    parts = re.findall(r"([^0-9]*)([0-9]{0,30})", str(path).lower())
    return [(text, int(digits or -1)) for text, digits in parts]


def pattern(path: Path) -> str:
    """A file's name without its numbers, which the files of one series share."""
    return re.sub(r"[0-9]+", "#", path.name.lower())


def odd_names(files: Iterable[Path]) -> set[Path]:
    """The files that are named like no other, in folders that mostly hold one series."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    odd: set[Path] = set()
    for inside in folders.values():
        counts = Counter(map(pattern, inside))
        if max(counts.values()) > max(len(inside) / 2, 1):
            odd.update(file for file in inside if counts[pattern(file)] == 1)
    return odd


def times_in(files: Sequence[Path]) -> dict[Path, datetime]:
    """The times of those files whose names hold one, taken as UTC."""
    stamped = {file: time for file in files if (time := _calendar_time(file.name))}
    return stamped or _unix_times(files)


def may_hold_time(path: Path) -> bool:
    """Whether a name could be one that `times_in` reads."""
    return bool(_calendar_time(path.name) or _UNIX_TIME.search(path.name))


def _calendar_time(name: str) -> datetime | None:
    stamps = _STAMP.findall(name)
    if len(stamps) != 1:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in stamps[0])
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None


def _unix_times(files: Sequence[Path]) -> dict[Path, datetime]:
    """No times are read if the numbers could also be dates, a counter or a station's id."""
    found = {file: _UNIX_TIME.findall(file.name) for file in files}
    numbers = {file: each[0] for file, each in found.items() if len(each) == 1}
    seconds = sorted(set(map(int, numbers.values())))
    if (
        2 * len(seconds) <= len(numbers)
        or any(later - earlier < SHORTEST_STEP_SECONDS for earlier, later in pairwise(seconds))
        or any(_are_dates(numbers.values(), form) for form in _TEN_DIGIT_DATES)
    ):
        return {}
    return {file: datetime.fromtimestamp(int(number), UTC) for file, number in numbers.items()}


def _are_dates(numbers: Iterable[str], form: str) -> bool:
    with suppress(ValueError):
        return all(1990 <= datetime.strptime(number, form).year < 2040 for number in numbers)
    return False
