"""Files that were left out of a sequence: the reason for each, and the notes that name them."""

import errno
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from echocast.data.files.unpacking import NoRoom
from echocast.errors import InputError, is_out_of_memory
from echocast.sequence import LeftOut, RadarSequence
from echocast.storage.paths import sanitise_text

MAX_NAMED = 5
_ADVICE = " Copy it again or leave it out."
_SHORTAGES = (errno.ENOSPC, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


def raise_system_errors(error: InputError) -> None:
    """Raise again if memory, disk space or file handles ran out: the file is not at fault."""
    cause: BaseException | None = error
    while cause:
        short = is_out_of_memory(cause) or getattr(cause, "errno", None) in _SHORTAGES
        if short or isinstance(cause, NoRoom):
            raise error
        cause = cause.__cause__


def unreadable(path: Path, error: InputError) -> LeftOut:
    """The entry in `left_out` for the file that raised this error."""
    raise_system_errors(error)
    return LeftOut(path, sanitise_text(str(error)))


def leaving_out(radar: RadarSequence, files: Iterable[LeftOut]) -> RadarSequence:
    """A copy that lists these files too, and names the damaged ones in a note."""
    known = {each.path for each in radar.left_out}
    if not (added := tuple(each for each in files if each.path not in known)):
        return radar
    left_out = radar.left_out + added
    notes = filter(None, [_unread_note(left_out), *other_notes(radar)])
    return replace(radar, left_out=left_out, notes=tuple(notes))


def other_notes(radar: RadarSequence) -> list[str]:
    """The notes without the one on files left out, to be shown beside `explain`."""
    return [note for note in radar.notes if note != _unread_note(radar.left_out)]


def stray_note(files: Sequence[LeftOut]) -> str:
    """A sentence that names the files that are not radar; empty if there are none."""
    names = [each.path.name for each in files if each.stray]
    return sanitise_text(f"Passed over, as not radar files: {first_few(names)}.") if names else ""


def _unread_note(files: Sequence[LeftOut]) -> str:
    names = [each.path.name for each in files if not each.stray]
    return sanitise_text(f"Left out, as damaged or not radar: {first_few(names)}.") if names else ""


def explain(files: Sequence[LeftOut]) -> list[str]:
    """A line for each of the last few files that could not be read, and one for other files."""
    lines = [f"Left out: {each.reason.removesuffix(_ADVICE)}" for each in files if not each.stray]
    if (unnamed := len(lines) - MAX_NAMED) > 0:
        lines = [*lines[unnamed:], f"Left out: {unnamed:,} more that could not be read."]
    return [*lines, *filter(None, [stray_note(files)])]


def first_few(items: Sequence[str], separator: str = ", ") -> str:
    """The first few items, and a count of the rest."""
    listed = separator.join(items[:MAX_NAMED])
    more = len(items) - MAX_NAMED
    return f"{listed} and {more:,} more" if more > 0 else listed
