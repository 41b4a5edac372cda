"""Dataclasses to and from the plain values that JSON holds, checked against their annotations.

msgspec converts the values. The text itself is left to the standard library's `json`, because
stored files may hold NaN and infinity, which msgspec refuses to read and would write as null.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np

from echocast.errors import InputError
from echocast.storage import check_version

T = TypeVar("T")


def to_plain(value: object) -> Any:
    """Dataclasses become dictionaries, arrays lists, and paths absolute text."""
    return msgspec.to_builtins(value, enc_hook=_encode)


def from_plain(plain: object, kind: type[T]) -> T:
    """Undo `to_plain`. Keys that `kind` lacks are ignored, and a wrong value is a `ValueError`."""
    try:
        return msgspec.convert(plain, kind, strict=False, dec_hook=_decode)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):  # The dataclass has given its own reason.
            raise error.__cause__ from None
        raise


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


def _encode(value: Any) -> object:
    if isinstance(value, Path):
        return str(value.expanduser().absolute())
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"{value!r:.60} cannot be stored. Use numbers, text, lists or paths.")


def _decode(kind: Any, value: Any) -> object:
    return np.array(value) if get_origin(kind) is np.ndarray else kind(value)
