"""Checked dataclasses from untrusted values: typed options, or the JSON in a weights file."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, fields
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from echocast.errors import InputError

Width = Annotated[int, range(1, 4097)]
Widths = tuple[Width, ...]
Kernel = Annotated[int, range(1, 16, 2)]
Count = Annotated[int, range(1, 17)]
Frames = Annotated[int, range(1, 257)]
Percent = Annotated[int, range(91)]
Links = Annotated[int, range(50)]

MAX_ITEMS = 12
"""The longest list of numbers, which bounds a network's depth."""
SWITCHES = {"true": True, "yes": True, "on": True, "1": True}
SWITCHES |= {"false": False, "no": False, "off": False, "0": False}

T = TypeVar("T")


def parse(kind: type[T], values: Mapping[str, object]) -> T:
    """Build the dataclass `kind`, converting each value, text included, to its field's type."""
    hints = get_type_hints(kind, include_extras=True)
    checked = {}
    for name, value in values.items():
        if name not in hints:
            raise InputError(f"There is no option {name!r:.40}. Use: {', '.join(hints)}.")
        try:
            checked[name] = _convert(value, hints[name])
        except (TypeError, ValueError, KeyError, OverflowError):
            raise InputError(
                f"{name} must be {expected(hints[name])}, got {value!r:.60}."
            ) from None
    for field in fields(kind):  # type: ignore[arg-type]
        if field.name not in checked and field.default is field.default_factory is MISSING:
            raise InputError(f"{field.name} is missing.")
    return kind(**checked)


def expected(hint: Any) -> str:
    """What a field of this type accepts, in words."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        allowed = parts[1]
        kind = "an odd" if allowed.step == 2 else "a whole"
        return f"{kind} number from {allowed[0]} to {allowed[-1]}"
    if origin is Literal:
        return "one of " + ", ".join(map(str, parts))
    if origin is tuple:
        count = f"up to {MAX_ITEMS}" if ... in parts else len(parts)
        return f"a list of {count} values, each {expected(parts[0])}"
    if origin in (Union, UnionType):
        return expected(parts[0])
    words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
    return words.get(hint, "a table")


def _convert(value: Any, hint: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):  # Always `kind | None`.
        return None if value is None else _convert(value, parts[0])
    if origin is tuple:
        return _convert_items(value, parts)
    if origin is Literal:
        return {str(choice): choice for choice in parts}[str(value).strip().lower()]
    if origin is Annotated:
        return parts[1][parts[1].index(_convert(value, int))]
    if hint is bool:
        return SWITCHES[str(value).strip().lower()]
    if hint is int:
        return int(str(value))
    if hint is float and math.isfinite(number := float(value)):
        return number
    if hint is not float and isinstance(value, origin or hint):
        return value
    raise TypeError


def _convert_items(value: Any, parts: tuple[Any, ...]) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = value.strip("()[] ").replace(",", " ").split()
    items = [value]
    with suppress(TypeError):
        items = list(value)
    least = 0 if get_origin(parts[0]) is tuple else 1
    if parts[0] is not str and not least <= len(items) <= MAX_ITEMS:
        raise ValueError
    kinds = parts[:1] * len(items) if ... in parts else parts
    return tuple(_convert(item, kind) for item, kind in zip(items, kinds, strict=True))
