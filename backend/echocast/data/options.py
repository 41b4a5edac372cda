"""What a user can tell the readers: facts that a file leaves out, and which part to read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from echocast.errors import InputError

UNITS = ("dBZ", "mm/h", "mm", "VIL", "brightness")
ROW_ORDERS = ("north", "south")
SELECTIONS = {
    "frames": "frames {}:{}",
    "crop": "rows {}:{} and columns {}:{}",
    "bbox": "the box {},{},{},{}",
    "coarsen": "coarsened by {}",
    "zr": "Z = {} R^{}",
}
"""The read options that change what is scored, in words. The others say what the files hold."""
Parser = Callable[[Any], Any]


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _code(value: Any) -> float | str:
    """NaN is kept as text: the number is unequal to itself, and JSON has no way to write it."""
    return "nan" if math.isnan(float(value)) else _number(value)


def _between(low: float, high: float, *, whole: bool = False) -> Parser:
    def parse(value: Any) -> float:
        number = _number(value)
        if not low <= number <= high or (whole and number % 1):
            raise ValueError
        return int(number) if whole else number

    return parse


def _one_of(choices: tuple[str, ...]) -> Parser:
    return lambda value: {choice.lower(): choice for choice in choices}[value.strip().lower()]


def _several(each: Parser, count: int | None = None, rising: tuple[int, ...] = ()) -> Parser:
    """A parser of lists, in which item `rising[0]` is below `rising[1]`, and so on in pairs."""

    def parse(value: Any) -> tuple[float, ...]:
        if isinstance(value, str):
            value = [] if value.strip().lower() == "none" else value.replace(":", ",").split(",")
        items = tuple(map(each, value if hasattr(value, "__len__") else [value]))
        if count not in (None, len(items)):
            raise ValueError
        if any(items[a] >= items[b] for a, b in zip(rising[::2], rising[1::2], strict=True)):
            raise ValueError
        return items

    return parse


def _axes(value: str) -> str:
    words = {"time": "t", "event": "e", "level": "c", "channel": "c", "z": "c"}
    parts = value.lower().replace(",", " ").split()
    axes = "".join(words.get(part, part) for part in parts)
    if len(set(axes)) != len(axes) or not set("yx") <= set(axes) <= set("etcyx"):
        raise ValueError
    return axes


def _option(parse: Parser, form: str, meaning: str) -> Any:
    return field(default=None, metadata={"parse": parse, "form": form, "help": meaning})


_INDEX = _between(0, 1e9, whole=True)
_POSITIVE = _between(1e-3, 1e6)


@dataclass(frozen=True)
class ReadOptions:
    """None always means "not given". Each option also takes the text typed on a command line."""

    array: str | None = _option(str, "NAME", "The array to read, where a file holds several.")
    axes: str | None = _option(
        _axes, "LETTERS", "The array's axes, such as tyx: t time, y, x, e event, c level."
    )
    level: int | None = _option(
        _INDEX, "N", "The height, channel or member to read, from 0. CIKM has heights 0 to 3."
    )
    unit: str | None = _option(
        _one_of(UNITS),
        "UNIT",
        f"What the values are, if the file does not say: {', '.join(UNITS)}.",
    )
    scale: float | None = _option(
        _between(1e-12, 1e12), "NUMBER", "Above 0, in value = stored x scale + offset."
    )
    offset: float | None = _option(_number, "NUMBER", "In value = stored x scale + offset.")
    missing: tuple[float | str, ...] | None = _option(
        _several(_code), "CODES", "Stored numbers that mean 'not measured', or none."
    )
    no_echo: tuple[float | str, ...] | None = _option(
        _several(_code), "CODES", "Stored numbers that mean 'measured and dry', nan or none."
    )
    first_row: str | None = _option(
        _one_of(ROW_ORDERS), "SIDE", "Where the first stored row lies: north or south."
    )
    step_minutes: float | None = _option(_POSITIVE, "MINUTES", "Time between frames, above 0.")
    spacing: str | None = _option(
        _one_of(("even",)), "even", "Take frames whose dates cannot be read as having no gap."
    )
    period_minutes: float | None = _option(
        _POSITIVE, "MINUTES", "Time over which each sum in mm was taken, above 0."
    )
    pixel_km: float | None = _option(_POSITIVE, "KM", "The side of a pixel, above 0.")
    zr: tuple[float, float] | None = _option(
        _several(_between(0.1, 1e4), 2), "A,B", "The relation Z = A R^B, such as 200,1.6."
    )
    cikm_scale: str | None = _option(
        str, "NAME", "CIKM's dBZ scale: 95 (95p/255 - 10, the default), 90 or 80."
    )
    frames: tuple[int, int] | None = _option(
        _several(_INDEX, 2, (0, 1)), "START:STOP", "Keep these frames, from 0, without STOP."
    )
    crop: tuple[int, int, int, int] | None = _option(
        _several(_INDEX, 4, (0, 1, 2, 3)),
        "TOP:BOTTOM,LEFT:RIGHT",
        "Keep these rows and columns; row 0 is north.",
    )
    bbox: tuple[float, float, float, float] | None = _option(
        _several(_between(-360, 360), 4, (0, 2, 1, 3)),
        "WEST,SOUTH,EAST,NORTH",
        "Keep the pixels around this box, in degrees.",
    )
    coarsen: int | None = _option(
        _between(1, 100, whole=True), "N", "Average N x N pixels, N from 1 to 100."
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is None:
                continue
            try:
                object.__setattr__(self, option.name, option.metadata["parse"](value))
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
                form, meaning = option.metadata["form"], option.metadata["help"]
                raise InputError(
                    f"{flag(option.name)} takes {form}, got {value!r}. {meaning}"
                ) from None
        if self.crop and self.bbox:
            raise InputError("Give --crop or --bbox, not both.")
        if both := [code for code in self.missing or () if code in (self.no_echo or ())]:
            raise InputError(f"--missing and --no-echo both say {as_text(both[0])}. Keep one.")

    def to_dict(self) -> dict[str, Any]:
        """The options that were given, ready for JSON."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def to_text(self) -> dict[str, str]:
        """The options that were given, as they would be typed."""
        return {name: as_text(value) for name, value in self.to_dict().items()}

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Undo `to_dict` or `to_text`."""
        known = cls.__dataclass_fields__
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"Unknown read option {unknown[0]!r}. Use: {', '.join(known)}.")
        return cls(**given)

    def updated(self, given: Mapping[str, Any]) -> "ReadOptions":
        """A copy in which these options are replaced; None withdraws one."""
        return self.from_dict({**vars(self), **given})

    def without_selection(self) -> "ReadOptions":
        """Just the options that say what the files hold."""
        return self.updated(dict.fromkeys(SELECTIONS))

    def describe_selection(self) -> str:
        """The `SELECTIONS` that were given, in words; empty if there are none."""
        given = self.to_text()
        chosen = (name for name in SELECTIONS if name in given)
        return ", ".join(SELECTIONS[name].format(*given[name].split(",")) for name in chosen)


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as the keywords of `open_radar`."""

    array: str
    axes: str
    level: int
    unit: str
    scale: float
    offset: float
    missing: float | str | tuple[float, ...]
    no_echo: float | str | tuple[float, ...]
    first_row: str
    step_minutes: float
    spacing: str
    period_minutes: float
    pixel_km: float
    zr: tuple[float, float]
    cikm_scale: str
    frames: tuple[int, int]
    crop: tuple[int, int, int, int]
    bbox: tuple[float, float, float, float]
    coarsen: int


NO_OPTIONS = ReadOptions()


def flag(option: str) -> str:
    """An option's spelling on the command line."""
    return "--" + option.replace("_", "-")


def as_text(value: object) -> str:
    """An option's value as it would be typed."""
    if isinstance(value, tuple):
        return ",".join(map(as_text, value)) or "none"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
