"""Stored files: each is whole or absent, and one of a newer format is refused."""

import json
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from echocast.errors import InputError, reporting_os_errors

REPLACE_PAUSES_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0)
ABANDONED_AFTER_DAYS = 1


def partial_name() -> str:
    """A new hidden name for unfinished work, which is cleared away if a kill leaves it behind."""
    return f".{uuid.uuid4().hex}.partial"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a hidden file to write, which replaces `path` only once the block has finished."""
    partial = path.with_name(partial_name() + path.suffix)
    try:
        with reporting_os_errors(f"Cannot write {path}"):
            path.parent.mkdir(parents=True, exist_ok=True)
            _clear_abandoned(path.parent)
            yield partial
            _replace(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: str | Path, content: bytes | memoryview) -> None:
    """Write a file whole or not at all."""
    with writing(Path(path)) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: object) -> None:
    """Write a JSON file whole or not at all."""
    write_bytes(path, f"{json.dumps(content)}\n".encode())


def check_version(stored: Mapping[str, Any], supported: int, name: str | Path) -> None:
    """Refuse, by its name, a stored file whose format is newer than the supported version."""
    if (version := stored["format_version"]) > supported:
        raise InputError(
            f"{name} has format version {version}, which needs a newer EchoCast. "
            "Upgrade to open it."
        )


def delete_stale(paths: Iterable[Path], days: float) -> None:
    """Delete those of these files and folders that have not changed for so long, if possible."""
    for path in paths:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > days * 86400:
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


@cache
def _clear_abandoned(folder: Path) -> None:
    """Once a folder for each process, so that writing many files lists it only once."""
    delete_stale(folder.glob(f".{'[0-9a-f]' * 32}.partial*"), ABANDONED_AFTER_DAYS)


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses for as long as a reader, such as a page that watches a run, has it open."""
    for pause in REPLACE_PAUSES_SECONDS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)
