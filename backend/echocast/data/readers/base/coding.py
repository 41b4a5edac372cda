"""How stored numbers become dBZ, mm/h, VIL codes or brightness."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.quantity import RAIN_RATE, Field, Quantity, quantity_named

BLOCK = 1 << 16
"""This many values are decoded at a time, so that temporaries stay in the processor's cache."""

ROUNDING_MM_H = 0.01
"""Rain below minus this is a provider's code for missing; between it and 0, rounding."""

MRMS_NO_ECHO_DBZ, MRMS_NO_COVERAGE_DBZ = -99.0, -999.0

_DEPTH_MM = {"mm": 1, "kgm-2": 1, "cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}
_SPAN_HOURS = {
    **dict.fromkeys(("s", "sec", "second"), 1 / 3600),
    **dict.fromkeys(("min", "minute"), 1 / 60),
    **dict.fromkeys(("h", "hr", "hour"), 1),
    **dict.fromkeys(("d", "day"), 24),
}
_RAIN_UNIT = re.compile(
    rf"(?P<times>\d*\.?\d+(?:e-?\d+)?)?(?P<depth>{'|'.join(_DEPTH_MM)})"
    rf"(?:\.?(?P<count>[1-9]\d*)?(?P<span>{'|'.join(_SPAN_HOURS)})-1)?"
)


@dataclass(frozen=True)
class Coding:
    """value = (stored x scale + offset) x factor. None marks what the file does not state.

    Attributes:
        unit: "dBZ", "mm/h", "mm", "VIL" or "brightness".
        missing, no_echo: Stored codes, which are tested before scaling. Either may hold NaN.
        valid: The least and the greatest stored number that is a measurement.
        curve: Applied to stored numbers first, where the coding is not linear.
        dry_unless_coded: Whether pixels with no measurement are dry, but for `missing` codes.
        mask_confirmed: Whether the user said that no dry pixel is stored as missing.
    """

    unit: str | None = None
    scale: float | None = None
    offset: float = 0.0
    missing: tuple[float, ...] | None = None
    no_echo: tuple[float, ...] = ()
    valid: tuple[float, float] | None = None
    factor: float = 1.0
    curve: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    dry_unless_coded: bool = False
    mask_confirmed: bool = False

    def __post_init__(self) -> None:
        for name in ("missing", "no_echo"):  # Tuples with NaN are equal only if it is one object.
            if codes := getattr(self, name):
                same = tuple(math.nan if math.isnan(code) else code for code in codes)
                object.__setattr__(self, name, same)

    @property
    def quantity(self) -> Quantity:
        """What the values open as; sums open as rates."""
        assert self.unit
        return RAIN_RATE if self.unit == "mm" else quantity_named(self.unit)


def without(codes: Iterable[float], others: Iterable[float]) -> tuple[float, ...]:
    """The codes that are not among `others`, where NaN equals NaN."""
    others = tuple(others)
    has_nan = any(map(math.isnan, others))
    return tuple(code for code in codes if not (has_nan if math.isnan(code) else code in others))


def parse_unit(text: str, *, is_rain: bool = True) -> tuple[str | None, float]:
    """(our unit, the factor to it) for a unit as files spell it; (None, 1) if it is no radar unit.

    Metres, metres a second and kg/m2 also measure other things: they count only if `is_rain`.
    """
    spelling = re.sub(r"[\s^*\[\]()_]", "", text.lower().replace(" per ", "/").replace("²", "2"))
    if spelling in ("dbz", "dbze", "vil", "brightness"):
        return quantity_named(spelling.replace("dbze", "dbz")).unit, 1.0
    spelling = re.sub(r"kg(/m2|\.m-2)", "kgm-2", re.sub(r"millimet(er|re)s?", "mm", spelling))
    spelling = re.sub(r"/(\d*[a-z]+?)s?$", r".\1-1", spelling)
    found = _RAIN_UNIT.fullmatch(spelling)
    if not found or not (is_rain or found["depth"] == "mm"):
        return None, 1.0
    depth_mm = float(found["times"] or 1) * _DEPTH_MM[found["depth"]]
    if not found["span"]:
        return "mm", depth_mm
    return "mm/h", depth_mm / (int(found["count"] or 1) * _SPAN_HOURS[found["span"]])


def decode(stored: NDArray[Any], coding: Coding, out: Field) -> None:
    """Decode into `out`, a contiguous array of the same shape."""
    source = np.ascontiguousarray(stored, stored.dtype.newbyteorder("=")).reshape(-1)
    target = out.reshape(-1)
    short = source.dtype.kind in "iu" and source.itemsize <= 2
    table = _table(coding, source.dtype.str) if short else None
    for start in range(0, source.size, BLOCK):
        part = slice(start, start + BLOCK)
        if table is None:
            _evaluate(source[part], coding, target[part])
        else:
            table.take(source[part].view(f"u{source.itemsize}"), out=target[part], mode="wrap")


@lru_cache(maxsize=64)
def _table(coding: Coding, dtype: str) -> Field:
    """The value of every 8- or 16-bit code."""
    size = np.dtype(dtype).itemsize
    codes = np.arange(256**size, dtype=f"u{size}").view(dtype)
    table = np.empty(codes.shape, np.float32)
    _evaluate(codes, coding, table)
    return table


def _evaluate(stored: NDArray[Any], coding: Coding, out: Field) -> None:
    dry = coding.quantity.dry
    with np.errstate(over="ignore", invalid="ignore"):
        values = coding.curve(stored) if coding.curve else stored
        if (coding.scale or 1, coding.offset, coding.factor) != (1, 0, 1):
            values = (values * np.float64(coding.scale or 1) + coding.offset) * coding.factor
        # Rounded, or 30 x 0.1 - 3 would count as rain.
        out[:] = np.round(values, 9) if coding.offset else values
        missing = out == np.inf
        if coding.quantity == RAIN_RATE:
            missing |= out < -ROUNDING_MM_H
        np.maximum(out, dry, out=out)
        if coding.valid:
            missing |= (stored < coding.valid[0]) | (stored > coding.valid[1])
        if coding.dry_unless_coded:
            np.putmask(out, missing | np.isnan(out), dry)
            missing[:] = False
        for code in coding.no_echo:
            is_code = np.isnan(stored) if math.isnan(code) else stored == code
            np.putmask(out, is_code, dry)
            missing &= ~is_code
        for code in coding.missing or ():
            missing |= stored == code
    np.putmask(out, missing, np.nan)
