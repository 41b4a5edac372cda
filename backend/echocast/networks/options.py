"""Network configs and recipes from untrusted values: typed options, or stored JSON."""

import json
from collections.abc import Mapping
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from echocast.errors import InputError
from echocast.storage.typed_json import T, to_plain


def _between(low: int, high: int) -> msgspec.Meta:
    return msgspec.Meta(ge=low, le=high, description=f"a whole number from {low} to {high}")


Width = Annotated[int, _between(1, 4096)]
Widths = tuple[Width, ...]
Count = Annotated[int, _between(1, 16)]
Frames = Annotated[int, _between(1, 256)]
Percent = Annotated[int, _between(0, 90)]
Links = Annotated[int, _between(0, 49)]
Kernel = Annotated[
    Literal[1, 3, 5, 7, 9, 11, 13, 15], msgspec.Meta(description="an odd number from 1 to 15")
]

MAX_ITEMS = 12
"""The longest list of numbers, which bounds a network's depth."""
SWITCHES = {"true": True, "yes": True, "on": True, "1": True}
SWITCHES |= {"false": False, "no": False, "off": False, "0": False}


def parse(kind: type[T], values: Mapping[str, object]) -> T:
    """Build the dataclass `kind`, converting each value, text included, to its field's type."""
    hints = get_type_hints(kind, include_extras=True)
    checked = {}
    for name, value in values.items():
        if name not in hints:
            raise InputError(f"There is no option {name!r:.40}. Use: {', '.join(hints)}.")
        try:
            text = json.dumps(_read_text(to_plain(value), hints[name]), allow_nan=False)
            checked[name] = msgspec.json.decode(text, type=hints[name])
        except ValueError:
            raise InputError(
                f"{name} must be {_expected(hints[name])}, got {value!r:.60}."
            ) from None
    return kind(**checked)


def _expected(hint: Any) -> str:
    """What a field of this type accepts, in words."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return parts[1].description
    if origin is Literal:
        return "one of " + ", ".join(map(str, parts))
    if origin is tuple:
        count = f"up to {MAX_ITEMS}" if ... in parts else len(parts)
        return f"a list of {count} values, each {_expected(parts[0])}"
    if origin in (Union, UnionType):
        return _expected(parts[0])
    words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
    return words.get(hint, "a table")


def _read_text(value: Any, hint: Any) -> Any:
    """The switch, number or list that typed text such as "off" or "64,64" stands for."""
    if hint is bool:
        return SWITCHES.get(str(value).strip().lower())
    if get_origin(hint) is tuple:
        if isinstance(value, str):
            value = value.strip("()[] ").replace(",", " ").split()
        items, kind = value if isinstance(value, list | tuple) else [value], get_args(hint)[0]
        if len(items) > MAX_ITEMS or not (items or get_origin(kind) is tuple):
            raise ValueError
        return [_read_text(item, kind) for item in items]
    if isinstance(value, str) and hint is not str:
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
        return value.strip().lower()
    return value
