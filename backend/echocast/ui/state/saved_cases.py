"""Saved cases on disk: one small JSON file each, holding a scene's settings and notes."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from echocast.errors import InputError, reporting_os_errors
from echocast.storage import write_json
from echocast.storage.paths import home
from echocast.storage.typed_json import read_versioned, with_version

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 120
MAX_NOTES_LENGTH = 10_000


@dataclass(frozen=True)
class SavedCase:
    """A scene that can be opened again. The name is only ever text: no path is made from it.

    Attributes:
        query: As `Scene.to_query` gives it.
        issued: The issue frame's label, by which it is found if frames have been added since.
    """

    path: Path
    name: str
    notes: str
    saved: datetime
    query: dict[str, str]
    issued: str


def save_case(name: str, notes: str, query: dict[str, str], issued: str) -> SavedCase:
    """Store a new case; one of the same name is kept beside it."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A case's name needs 1 to {MAX_NAME_LENGTH} characters.")
    if len(notes) > MAX_NOTES_LENGTH:
        raise InputError(f"Notes may have {MAX_NOTES_LENGTH:,} characters, got {len(notes):,}.")
    now = datetime.now(UTC)
    path = home() / "cases" / f"{now:%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}.json"
    case = SavedCase(path, name, notes, now, query, issued)
    stored = with_version(case, FORMAT_VERSION)
    del stored["path"]
    write_json(path, stored)
    return case


def case_files() -> list[Path]:
    """Newest first."""
    return sorted((home() / "cases").glob("[!.]*.json"), reverse=True)


def read_case(path: Path) -> SavedCase:
    """What `save_case` stored."""
    name = f"The saved case {path.name}"
    return read_versioned(path, SavedCase, FORMAT_VERSION, name, {"path": path})


def delete_case(path: Path) -> None:
    """Deleting twice is harmless."""
    with reporting_os_errors(f"Cannot delete {path}"):
        path.unlink(missing_ok=True)
