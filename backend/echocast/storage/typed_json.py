"""Dataclasses to and from the plain values that JSON holds, checked against their annotations.

msgspec converts the values. The text itself is left to the standard library's `json`, because
stored files may hold NaN and infinity, which msgspec refuses to read and would write as null.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np

from echocast.errors import InputError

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
