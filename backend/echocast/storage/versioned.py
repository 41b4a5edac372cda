"""Stored files that carry a format version, so that an older EchoCast refuses a newer file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from echocast.errors import InputError
from echocast.storage.typed_json import T, from_plain, to_plain


def check_version(stored: Mapping[str, Any], supported: int, name: str | Path) -> None:
    """Refuse, by its name, a stored file whose format is newer than the supported version."""
    if (version := stored["format_version"]) > supported:
        raise InputError(
            f"{name} has format version {version}, which needs a newer EchoCast. "
            "Upgrade to open it."
        )


def with_version(content: object, version: int) -> dict[str, Any]:
    """A dataclass as it is stored: its fields as plain values, after the format version."""
    return {"format_version": version} | to_plain(content)


def read_versioned(
    path: Path, kind: type[T], version: int, name: str = "", given: dict[str, Path] | None = None
) -> T:
    """Read the dataclass `kind` from a JSON file of this format version or an older one.

    Args:
        name: What messages call the file, if not by its path.
        given: The fields that the file does not hold, such as where it lies.
    """
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored, version, name or path)
        return from_plain(stored | (given or {}), kind)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{name or path} is damaged or has been deleted.") from error
