"""Configs, recipes and settings from untrusted values, checked against their annotations."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from echocast.errors import InputError
from echocast.storage.typed_json import T, to_plain


def between(low: float, high: float) -> msgspec.Meta:
    """The limits of an annotated number. Give them as floats unless the number is whole."""
    kind = "a whole number" if isinstance(low, int) else "a number"
    return msgspec.Meta(ge=low, le=high, description=f"{kind} from {low:,.10g} to {high:,.10g}")


Width = Annotated[int, between(1, 4096)]
Widths = tuple[Width, ...]
Count = Annotated[int, between(1, 16)]
Frames = Annotated[int, between(1, 256)]
Percent = Annotated[int, between(0, 90)]
Links = Annotated[int, between(0, 49)]
Kernel = Annotated[
    Literal[1, 3, 5, 7, 9, 11, 13, 15], msgspec.Meta(description="an odd number from 1 to 15")
]

MAX_ITEMS = 12
"""The longest list of numbers, which bounds a network's depth."""
SWITCHES = {"true": True, "yes": True, "on": True, "1": True}
SWITCHES |= {"false": False, "no": False, "off": False, "0": False}
_field_types = cache(partial(get_type_hints, include_extras=True))


@cache
def limited_fields(kind: type) -> dict[str, Any]:
    """The annotations of a dataclass's numbers that have limits."""
    return {
        name: hint
        for name, hint in _field_types(kind).items()
        if any(get_origin(one) is Annotated for one in (hint, *get_args(hint)))
    }


def parse(kind: type[T], values: Mapping[str, object]) -> T:
    """Build the dataclass `kind`, converting each value, text included, to its field's type."""
    hints = _field_types(kind)  # type: ignore[arg-type]
    for name in values:
        if name not in hints:
            raise InputError(f"There is no option {name!r:.40}. Use: {', '.join(hints)}.")
    return kind(**{name: checked(name, values[name], hints[name], typed=True) for name in values})


def checked(name: str, value: object, hint: Any, *, typed: bool = False) -> Any:
    """The value as its annotation describes it. If `typed`, text may stand for the value."""
    try:
        plain = _read_text(to_plain(value), hint) if typed else value
        return msgspec.json.decode(json.dumps(plain, allow_nan=False), type=hint)
    except ValueError:
        raise InputError(f"{name} must be {_expected(hint)}, got {value!r:.60}.") from None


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
        if isinstance(value, str) and '"' in value:  # Pairs with names, as in `part_lrs`.
            value = json.loads(value)
        elif isinstance(value, str):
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
