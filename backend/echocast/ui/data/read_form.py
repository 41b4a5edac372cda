"""The Data page's controls for a case: answers to what its files leave out, and what to keep."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import streamlit as st

from echocast.data.options import ROW_ORDERS, UNITS, ReadOptions
from echocast.data.readers.base.header import Question
from echocast.errors import InputError
from echocast.quantity import DBZ, RAIN_RATE
from echocast.sequence import RadarSequence
from echocast.ui.shell.layout import plain
from echocast.ui.state.cases import choose_case, current_case, fitting_factor

LABELS = {
    "event": "Event",
    "array": "Array",
    "axes": "Axes",
    "level": "Level",
    "unit": "Unit",
    "first_row": "First row",
    "step_minutes": "Step in minutes",
    "spacing": "Spacing",
    "period_minutes": "Minutes summed",
    "pixel_km": "Pixel in km",
    "scale": "Scale",
    "offset": "Offset",
    "missing": "Missing code",
    "no_echo": "No-echo code",
}
ALWAYS_OFFERED = ("scale", "offset", "missing", "no_echo", "pixel_km")
"""These are offered with the unit, since a file that has no unit states none of them."""
_CHOICES = {"unit": UNITS, "first_row": ROW_ORDERS}
_HELP = {each.name: each.metadata["help"] for each in fields(ReadOptions)}
_ASKED, _REFUSAL = "form.asked", "form.refusal"


def answer_form(questions: tuple[Question, ...]) -> None:
    """A field for each open question, and for each one that was answered before."""
    case = current_case()
    asked = st.session_state.setdefault(_ASKED, {}).setdefault(case.source, {})
    asked |= {question.option: question for question in questions}
    given = case.options.to_text() | ({"event": case.event} if "event" in asked else {})
    shown = asked.keys() | given.keys()
    shown |= set(ALWAYS_OFFERED) if "unit" in shown else {"offset"} if "scale" in shown else set()
    shown |= {"no_echo"} if "missing" in shown else set()
    if not shown & LABELS.keys():
        return
    needed = {question.option for question in questions}
    with st.expander("How to read these files", expanded=True), st.container(horizontal=True):
        for option in filter(shown.__contains__, LABELS):
            _field(option, asked.get(option), given.get(option), needed=option in needed)
    if refusal := st.session_state.pop(_REFUSAL, None):
        st.error(plain(refusal), icon=":material/error:")


def _field(option: str, question: Question | None, value: str | None, *, needed: bool) -> None:
    label = LABELS[option] + (" (needed)" if needed else "")
    choices = question.choices if question else _CHOICES.get(option, ())
    common: dict[str, Any] = {"width": 190, "help": plain(_HELP.get(option, "")) or None}
    if choices and option not in ("missing", "no_echo"):
        listed = list(dict.fromkeys([*choices[:5000], *filter(None, [value])]))
        binding = _bind_option(option, value, lambda text: {option: text})
        free = option == "axes"
        st.selectbox(
            label,
            listed,
            index=None,
            placeholder="Choose",
            accept_new_options=free,
            **common,
            **binding,
        )
    else:
        hint = " or ".join(choices) or ("" if needed else "optional")
        binding = _bind_option(option, value or "", lambda text: {option: text.strip() or None})
        st.text_input(label, placeholder=hint, **common, **binding)


def _bind_option(name: str, shown: Any, changes: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Arguments that make a widget show `shown`, and write what it is set to into the case."""
    # The browser may still send the last case's value, which must not count as a choice here.
    key = f"form.{name}.{hash((current_case().source, current_case().event))}"
    st.session_state[key] = shown

    def write() -> None:
        case, given = current_case(), changes(st.session_state[key])
        try:
            event = given.pop("event", case.event)
            choose_case(replace(case, event=event, options=case.options.updated(given)))
        except InputError as error:
            st.session_state[_REFUSAL] = str(error)

    return {"key": key, "on_change": write}


def selection_controls(whole: RadarSequence, window: tuple[slice, slice]) -> None:
    """Which frames, rows and columns of `whole` to keep, how finely, and the Z-R relation."""
    options, (count, rows, columns) = current_case().options, whole.shape
    if count > 1:
        start, stop = options.frames or (0, count)
        st.slider(
            "Frames to keep",
            1,
            count,
            **_bind_option("frames", (min(start + 1, count), min(stop, count)), _frames(count)),
        )
    crop = (*window[0].indices(rows)[:2], *window[1].indices(columns)[:2])
    for name, size, at in (("Rows to keep", rows, 0), ("Columns to keep", columns, 2)):
        binding = _bind_option(name, crop[at : at + 2], _crop(crop, at, (0, rows, 0, columns)))
        st.slider(name, 0, size, **binding)
    factor = options.coarsen or fitting_factor(crop[1] - crop[0], crop[3] - crop[2])
    st.number_input(
        "Coarsen by",
        1,
        100,
        help="Averages blocks of this many pixels a side, as rain rate. Large grids start coarse.",
        **_bind_option("coarsen", factor, lambda value: {"coarsen": value}),
    )
    if whole.quantity in (DBZ, RAIN_RATE):
        a, b = map(float, options.zr or (whole.zr.a, whole.zr.b))
        meaning = "In Z = a R^b, which converts between dBZ and mm/h."
        left, right = st.columns(2)
        binding_a = _bind_option("a", a, lambda value: {"zr": (value, b)})
        left.number_input("Z-R a", 0.1, 1e4, step=10.0, format="%g", help=meaning, **binding_a)
        binding_b = _bind_option("b", b, lambda value: {"zr": (a, value)})
        right.number_input("Z-R b", 0.1, 1e4, step=0.1, format="%g", help=meaning, **binding_b)


def _frames(count: int) -> Callable[[tuple[int, int]], dict[str, Any]]:
    return lambda kept: {"frames": None if kept == (1, count) else (kept[0] - 1, kept[1])}


def _crop(
    crop: tuple[int, ...], at: int, everything: tuple[int, ...]
) -> Callable[[tuple[int, int]], dict[str, Any]]:
    def changes(kept: tuple[int, int]) -> dict[str, Any]:
        changed = crop if kept[0] == kept[1] else (*crop[:at], *kept, *crop[at + 2 :])
        return {"crop": None if changed == everything else changed, "bbox": None}

    return changes
