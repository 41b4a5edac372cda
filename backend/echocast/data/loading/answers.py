"""Completing what a file states with the read options, and asking for what is still unknown."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import NO_OPTIONS, ROW_ORDERS, UNITS, ReadOptions, as_text, flag
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.coding import Coding, decode, without
from echocast.data.readers.base.header import FileHeader, Question, Unanswered
from echocast.data.readers.base.projections import check_position
from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.grid import Grid
from echocast.quantity import Field
from echocast.sequence import RadarSequence, minutes

PLAUSIBLE = {"dBZ": (-math.inf, 95), "mm/h": (0, 5000), "VIL": (0, 254), "brightness": (0, 1)}
"""Where a file names no missing code, a value outside these is taken as a sign of one."""
USUAL_CODES = (-99, -999, -9999, -32768)
ROUNDED_PIXEL = 0.05
"""A given pixel size within this share of a file's own agrees with it."""
_T = TypeVar("_T")


def complete_headers(found: Sequence[FileHeader], options: ReadOptions) -> list[FileHeader]:
    """Add the options to each header, or raise `Unanswered` for what is still not known."""
    frames = sum(each.length("t") for each in found)
    files: list[FileHeader] = []
    for each in found:
        with wrap_read_errors(each.path):
            if not files or each.grid != files[-1].grid:
                check_position(each.grid)
            files.append(_complete(each, options))
            if questions := _open_questions(files[-1], options, frames):
                raise Unanswered("It", questions, _preview([each, *found]))
    return files


def _preview(files: Sequence[FileHeader]) -> NDArray[Any]:
    """The stored numbers of the first frame that can be read."""
    for each in files:
        with suppress(InputError), wrap_read_errors(each.path):
            return np.array(each.read(slice(0, 1))[0])
    return np.array(files[0].read(slice(0, 1))[0])


def _complete(header: FileHeader, options: ReadOptions) -> FileHeader:
    """Fill in the options. Each takes effect, agrees with the file or is refused by name."""
    stated, count = header.coding, header.length("t")
    coding = replace(
        _with_codes(header, options),
        unit=_agreed("unit", stated.unit, options.unit),
        scale=_agreed("scale", stated.scale, options.scale),
        offset=_agreed("offset", stated.offset if stated.scale else None, options.offset) or 0.0,
    )
    _refuse_unused(header, coding.unit, options)
    periods = header.periods
    if options.period_minutes:
        period = timedelta(minutes=options.period_minutes)
        _agreed(
            "period_minutes", periods and periods[0].total_seconds() / 60, options.period_minutes
        )
        periods = periods or (period,) * count
    if coding.unit == "mm" and periods and min(periods) <= timedelta(0):
        raise InputError("Its sum ends before it starts.")
    notes = header.notes
    if header.unread_times and options.spacing:
        notes += ("The file's dates were not read: any gap between its frames goes unnoticed.",)
    return replace(
        header,
        notes=notes,
        coding=coding,
        periods=periods,
        grid=_sized(header.grid, header.shape, options.pixel_km),
        level=options.level or 0,
        first_row=_agreed("first_row", header.first_row, options.first_row),
    )


def complete_sequence(radar: RadarSequence, options: ReadOptions) -> RadarSequence:
    """Add the options to frames that are decoded already: a data set's, or EchoCast's own."""
    if options == NO_OPTIONS:
        return radar
    codes = Coding(radar.quantity.unit, scale=1.0, missing=())
    header = FileHeader(radar.values, codes, "tyx", times=radar.times, grid=radar.grid)
    header = _complete(header, options)
    step = timedelta(minutes=options.step_minutes) if options.step_minutes else radar.step
    if step != radar.step:
        _agreed("step_minutes", radar.step and minutes(radar.step), options.step_minutes)
    values = radar.values
    if options.missing or options.no_echo:
        if isinstance(radar, Forecast):
            option = "missing" if options.missing else "no_echo"
            raise InputError(f"It is a forecast, which has no codes. Leave {flag(option)} out.")
        values = np.empty(radar.shape, np.float32)
        decode(radar.values, header.coding, values)
    if values is radar.values and (step, header.grid) == (radar.step, radar.grid):
        return radar
    return replace(radar, values=values, step=step, grid=header.grid)


def _with_codes(header: FileHeader, options: ReadOptions) -> Coding:
    """Add the user's codes. They overrule the file's, since files do mislabel dry pixels."""
    stated, dtype = header.coding, header.array.dtype
    missing, no_echo = (
        tuple(map(float, each or ())) for each in (options.missing, options.no_echo)
    )
    for option, codes in (("missing", missing), ("no_echo", no_echo)):
        for code in without(codes, [math.nan]) if dtype.kind in "iu" else ():
            limits = np.iinfo(dtype)
            if code % 1 or not limits.min <= code <= limits.max:
                raise InputError(
                    f"It stores whole numbers from {limits.min} to {limits.max}, so {flag(option)} "
                    f"{as_text(code)} matches nothing. Give the code as stored, before scaling."
                )
    fills = without(stated.missing or (), (*no_echo, math.nan))
    if options.missing == ():
        _agreed("missing", fills or None, ())
    # Libraries show fill values as NaN, so that word covers them unless the file has both.
    nan_is_dry = "nan" in (options.no_echo or ())
    fills_are_dry = nan_is_dry and not (fills and _stores_nan(header))
    known = stated.missing is not None or options.missing is not None
    return replace(
        stated,
        missing=(() if fills_are_dry else fills) + missing if known else None,
        no_echo=without(stated.no_echo, missing) + no_echo + (fills if fills_are_dry else ()),
        dry_unless_coded=fills_are_dry,
        mask_confirmed=confirms_mask(options),
    )


def confirms_mask(options: ReadOptions) -> bool:
    """Whether the user has said what pixels without a measurement mean."""
    return options.no_echo == () or "nan" in (*(options.no_echo or ()), *(options.missing or ()))


def _stores_nan(header: FileHeader) -> bool:
    if header.array.dtype.kind != "f":
        return False
    count = header.length("t")
    frames = (header.read(slice(at, at + 1)) for at in {0, count // 2, count - 1})
    return any(np.isnan(frame).any() for frame in frames)


def _refuse_unused(header: FileHeader, unit: str | None, options: ReadOptions) -> None:
    """Refuse an option that could not take effect on this file."""
    levels, axes = header.length("c"), header.axes.replace("-", "")
    if header.length("t") == 1:
        axes = axes.replace("t", "")
    given_axes = options.axes and (options.axes if "t" in axes else options.axes.replace("t", ""))
    has_levels = f"It has levels 0 to {levels - 1}" if levels > 1 else "It has one level"
    faults = {
        "array": header.name is None and "It holds one array, which has no name",
        "axes": given_axes != axes and f"Its axes are {axes}",
        "level": (options.level or 0) >= levels and not header.questions and has_levels,
        "spacing": header.times and "It states its times",
        "period_minutes": unit not in (None, "mm") and f"It holds {unit}, not sums in mm",
        "zr": unit == "brightness" and "It holds brightness, which is not rain",
        "cikm_scale": "It is not the CIKM data set",
    }
    for option, fault in faults.items():
        if fault and (value := getattr(options, option)) is not None:
            raise InputError(f"{fault}, so {flag(option)} {as_text(value)} cannot be used.")


def _sized(grid: Grid | None, shape: tuple[int, int], pixel_km: float | None) -> Grid | None:
    """The grid with the user's pixel size. A grid that has a position fixes its own."""
    if pixel_km is None or (grid and math.isclose(grid.pixel_km, pixel_km, rel_tol=1e-6)):
        return grid
    if grid is None or grid.crs is None:
        return Grid.unplaced(shape, pixel_km)
    if not math.isclose(grid.pixel_km, pixel_km, rel_tol=ROUNDED_PIXEL):
        _agreed("pixel_km", float(f"{grid.pixel_km:.3g}"), pixel_km)
    return grid


def _open_questions(header: FileHeader, options: ReadOptions, frames: int) -> tuple[Question, ...]:
    """What the user must still say about a file in a sequence of `frames` frames."""
    coding, questions = header.coding, list(header.questions)
    if (levels := header.length("c")) > 1 and options.level is None and not questions:
        choices = tuple(map(str, range(min(levels, 1000))))
        questions.append(Question("level", "Which height, channel or member?", choices))
    if coding.unit is None:
        questions.append(Question("unit", "What are the values?", UNITS))
    if coding.scale is None and header.array.dtype.kind != "f" and coding.unit != "VIL":
        text = "What turns a stored whole number into a value: times what, plus what --offset?"
        questions.append(Question("scale", text))
    if coding.unit == "mm" and header.periods is None:
        questions.append(Question("period_minutes", "Over how many minutes was each sum taken?"))
    if header.first_row is None:
        questions.append(Question("first_row", "Where does the first row lie?", ROW_ORDERS))
    if header.unread_times and not options.spacing:
        text = f"{header.unread_times} Or are its frames evenly spaced, with no gap?"
        questions.append(Question("spacing", text, ("even",)))
    if frames > 1 and not (header.times or header.step or options.step_minutes):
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
    text = (
        f"It holds {code}, an unlikely measurement: check the scale. If it means dry, give it as "
        "--no-echo. Does it mean missing?"
    )
    return Question("missing", text, (code, "none"), code)


def _agreed(option: str, stated: _T | None, given: _T | None) -> _T | None:
    if stated is not None and given is not None and stated != given:
        hint = " To convert, open it first and then use .to()." if option == "unit" else ""
        raise InputError(
            f"It states {as_text(stated)}, but {flag(option)} says {as_text(given)}. "
            f"Leave the option out: it is for files that do not say.{hint}"
        )
    return given if stated is None else stated
