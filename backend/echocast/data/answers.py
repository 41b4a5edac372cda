"""Completing what a file states with what the user says, and asking for what is still open."""

import math
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ROW_ORDERS, UNITS, ReadOptions, as_text, flag
from echocast.data.readers.coding import Coding
from echocast.data.readers.contents import Contents, Question
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import Field

PLAUSIBLE = {"dBZ": (-math.inf, 95), "mm/h": (0, 5000), "VIL": (0, 254), "brightness": (0, 1)}
"""Where a file names no missing code, a value outside these is taken as a sign of one."""
USUAL_CODES = (-99, -999, -9999, -32768)
_T = TypeVar("_T")


def answered(contents: Contents, options: ReadOptions) -> Contents:
    """Fill in the options. They add to a file's own statements and never overrule one."""
    stated, count = contents.coding, contents.length("t")
    coding = replace(
        stated,
        unit=_agreed("unit", stated.unit, options.unit),
        scale=_agreed("scale", stated.scale, options.scale),
        offset=_agreed("offset", stated.offset if stated.scale else None, options.offset) or 0.0,
        missing=stated.missing
        if options.missing is None
        else (stated.missing or ()) + options.missing,
        no_echo=stated.no_echo + (options.no_echo or ()),
    )
    periods = contents.periods
    if options.period_minutes:
        period = timedelta(minutes=options.period_minutes)
        _agreed(
            "period_minutes", periods and periods[0].total_seconds() / 60, options.period_minutes
        )
        periods = periods or (period,) * count
    if coding.unit == "mm" and periods and min(periods) <= timedelta(0):
        raise InputError("Its sum ends before it starts.")
    levels = contents.length("c")
    if levels > 1 and (options.level or 0) >= levels:
        raise InputError(f"It has levels 0 to {levels - 1}, but --level is {options.level}.")
    grid = contents.grid
    if grid is None and options.pixel_km:
        grid = Grid.unplaced(contents.shape, options.pixel_km)
    return replace(
        contents,
        coding=coding,
        periods=periods,
        grid=grid,
        level=options.level or 0 if levels > 1 else 0,
        first_row=_agreed("first_row", contents.first_row, options.first_row),
    )


def open_questions(contents: Contents, options: ReadOptions, frames: int) -> tuple[Question, ...]:
    """What must still be said before `answered` contents can be read, in a record of `frames`."""
    coding, questions = contents.coding, list(contents.questions)
    if (levels := contents.length("c")) > 1 and options.level is None and not questions:
        choices = tuple(map(str, range(min(levels, 1000))))
        questions.append(Question("level", "Which height, channel or member?", choices))
    if coding.unit is None:
        questions.append(Question("unit", "What are the values?", UNITS))
    if coding.scale is None and contents.array.dtype.kind != "f" and coding.unit != "VIL":
        text = "What turns a stored whole number into a value: times what, plus what --offset?"
        questions.append(Question("scale", text))
    if coding.unit == "mm" and contents.periods is None:
        questions.append(Question("period_minutes", "Over how many minutes was each sum taken?"))
    if contents.first_row is None:
        questions.append(Question("first_row", "Where does the first row lie?", ROW_ORDERS))
    if frames > 1 and not (contents.times or contents.step or options.step_minutes):
        questions.append(Question("step_minutes", "How many minutes lie between frames?"))
    return tuple(questions)


def suspected_code(stored: NDArray[Any], values: Field, coding: Coding) -> Question | None:
    """A question if frames with no stated missing code hold a number that looks like one."""
    if coding.missing is not None:
        return None
    low, high = PLAUSIBLE[coding.quantity.unit]
    suspect = (values < low) | (values > high)
    if coding.unit == "dBZ":  # These have been floored to no echo, which may be wrong.
        suspect |= np.isin(stored, USUAL_CODES) & (values == coding.quantity.dry)
    if stored.dtype.kind in "iu" and coding.unit != "brightness":
        suspect |= stored == np.iinfo(stored.dtype).max
    suspect &= ~np.isnan(values)
    if coding.no_echo:
        suspect &= ~np.isin(stored, coding.no_echo)
    if not suspect.any():
        return None
    numbers, counts = np.unique(stored[suspect], return_counts=True)
    code = as_text(float(numbers[counts.argmax()]))
    text = f"It holds {code}, an unlikely measurement: check the scale. Does that mean missing?"
    return Question("missing", text, (code, "none"), code)


def _agreed(option: str, stated: _T | None, given: _T | None) -> _T | None:
    if stated is not None and given is not None and stated != given:
        hint = " To convert, open it first and then use .to()." if option == "unit" else ""
        raise InputError(
            f"It states {as_text(stated)}, but {flag(option)} says {as_text(given)}. "
            f"Leave the option out: it is for files that do not say.{hint}"
        )
    return given if stated is None else stated
