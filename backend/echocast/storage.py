"""Where EchoCast keeps things, and how it writes them whole or not at all."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from echocast.errors import InputError

PACKAGE = Path(__file__).parent
REPLACE_PAUSES_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0)
ABANDONED_AFTER_SECONDS = 24 * 3600


def home() -> Path:
    """The folder for runs, cases and downloads. It is made when something is first written."""
    if chosen := os.environ.get("ECHOCAST_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("echocast", appauthor=False)


def data_folder() -> Path:
    """The folder whose cases the app lists."""
    return Path(os.environ.get("ECHOCAST_DATA") or home() / "data").expanduser().absolute()


def runs_folder() -> Path:
    """The folder that holds one folder for each training run."""
    return home() / "runs"


def app_root() -> Path:
    """The folder that holds app.py: inside the package in a wheel, else the checkout."""
    installed = PACKAGE / "_app"
    return installed if installed.is_dir() else PACKAGE.parents[1]


def spelled(name: str) -> str:
    """Text that can be written anywhere, from a file name or argument in an unknown encoding."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def partial_name() -> str:
    """A new hidden name for unfinished work, which is cleared away if a kill leaves it behind."""
    return f".{uuid.uuid4().hex}.partial"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a hidden file to write, which replaces `path` only once the block has finished."""
    partial = path.with_name(partial_name() + path.suffix)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(path.parent)
        yield partial
        _replace(partial, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_json(path: Path, content: object) -> None:
    """Write a JSON file whole or not at all."""
    with writing(path) as partial:
        partial.write_text(json.dumps(content) + "\n", encoding="utf-8")


@contextmanager
def stored_json(path: Path, version: int, name: str = "") -> Iterator[dict[str, Any]]:
    """Yield a JSON file of format `version` or older. Whatever the block cannot use is damage.

    Args:
        name: What messages call the file, if not by its path.
    """
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > version:
            raise InputError(f"{name or path} was saved by a newer EchoCast. Upgrade to open it.")
        yield stored
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name or path} is damaged or has been deleted.") from error


@cache
def _clear_abandoned(folder: Path) -> None:
    """Once a folder for each process, so that writing many files lists it only once."""
    for left in folder.glob(f".{'[0-9a-f]' * 32}.partial*"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                (shutil.rmtree if left.is_dir() else Path.unlink)(left)


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses for as long as a reader, such as a page that watches a run, has it open."""
    for pause in REPLACE_PAUSES_SECONDS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)
