"""Scores as text: labels, numbers, sentences, JSON rows and CSV that is safe in a spreadsheet."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from echocast.errors import InputError
from echocast.quantity import BRIGHTNESS
from echocast.scores.catalogue import score_named
from echocast.scores.tally import Tally
from echocast.sequence import minutes

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def score_label(name: str, threshold: float | None, unit: str) -> str:
    """A score's title with its threshold or its unit, such as "CSI at 30 dBZ"."""
    score = score_named(name)
    if threshold is not None:
        return f"{score.title} at {threshold:g} {unit}"
    return f"{score.title} ({score.unit.format(unit)})" if score.unit else score.title


def number(value: float, sign: str = "") -> str:
    """A score to about four digits, or "n/a". Give "+" as `sign` to show the sign always."""
    if math.isnan(value):
        return "n/a"
    size = abs(value)
    digits = 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3
    return f"{value:{sign}.2g}" if 0 < size < 0.01 else f"{value:{sign},.{digits}f}"


def score_text(name: str, value: float) -> str:
    """Like `number`, except that a count has no decimals."""
    counted = score_named(name).better == "neither" and float(value).is_integer()
    return f"{value:,.0f}" if counted else number(value)


def lead_text(lead: int, step: timedelta | None, sign: str = "") -> str:
    """A number of steps in minutes, or in frames where the step is unknown."""
    if step is None:
        return f"{lead:{sign}d} {'frame' if abs(lead) == 1 else 'frames'}"
    return f"{round(minutes(lead * step), 1):{sign}g} min"


def describe_skill(name: str, model: Tally, persistence: Tally | None, threshold: float) -> str:
    """One sentence from tallies that hold the CSI or, for brightness, the MSE per frame."""
    if not model.pixels:
        return "The radar observed nothing here to score this forecast against."
    opening = f"Over {model.leads[model.sums['pixels'].nonzero()[0][-1]]:g} {model.lead_unit}"

    def compared(score: str, digits: int) -> str:
        text = f"{model.value(score, threshold):.{digits}f}"
        if persistence is None:
            return text
        return f"{text} against {persistence.value(score, threshold):.{digits}f} for persistence"

    if model.scoring.unit == BRIGHTNESS.unit:
        return f"{opening}, {name} had a squared error per frame of {compared('mse_frame', 1)}."
    level = f"{round(threshold, 2):g} {model.scoring.unit}"
    pod = model.value("pod", threshold)
    if math.isnan(pod):
        verb = "raised false alarms" if model.value("false_alarms", threshold) else "forecast none"
        return f"{opening}, there were no events of {level} or more, and {name} {verb}."
    return (
        f"{opening}, {name} detected {pod:.0%} of the area that reached {level}, "
        f"with a CSI of {compared('csi', 2)}."
    )


def useful_until(one: Tally, score: str, threshold: float) -> str:
    """The last lead up to which an FSS stays at its useful level."""
    if not one.value("hits", threshold) + one.value("misses", threshold):
        return "no events"
    values, useful = one.by_lead(score, threshold), one.by_lead("useful_fss", threshold)
    failed, defined = np.flatnonzero(values < useful), np.flatnonzero(np.isfinite(values))
    if not len(failed):
        return f"{one.leads[defined[-1]]:g} {one.lead_unit} or more"
    held = defined[defined < failed[0]]
    return f"{one.leads[held[-1]]:g} {one.lead_unit}" if len(held) else "never"


def records(rows: Iterable[Mapping[Any, Any]]) -> list[dict[str, Any]]:
    """Rows for strict JSON, with None in place of NaN."""
    return [{key: value if value == value else None for key, value in row.items()} for row in rows]


def parse_thresholds(text: str | None, option: str = "Thresholds") -> list[float] | None:
    """Typed thresholds; None if there are none. Semicolons between them allow decimal commas."""
    if text is None or not text.strip():
        return None
    pieces = (
        re.split(r"[\s;]+", text.replace(",", ".")) if ";" in text else re.split(r"[\s,]+", text)
    )
    try:
        return [float(piece) for piece in pieces if piece] or None
    except ValueError:
        raise InputError(f"{option} must be numbers, such as 20,30,40; got {text!r}.") from None


def scores_csv(case: str, tables: "Mapping[str, pd.DataFrame]") -> bytes:
    """One file for the `verify` tables of several models, each row naming case, model and units.

    Args:
        case: What was scored, with its issue time and area.
        tables: By the model's name. An undefined score is an empty cell.
    """
    import pandas as pd

    parts = []
    for model, table in tables.items():
        about = table.attrs
        units = {name: score_named(name).unit.format(about["unit"]) for name in set(table["score"])}
        part = table.drop(columns="unit").assign(
            case=case,
            model=model,
            threshold_unit=about["unit"],
            lead_unit=about["lead_unit"],
            value_unit=table["score"].map(units),
            event=f"value {about['operator']} threshold",
            grid=about["grid"] and "{} x {}".format(*about["grid"]),
            pixel_km=about["pixel_km"],
            valid_pixels=about["valid_pixels"],
            aggregation=about["aggregation"],
            notes=" ".join(about["notes"]),
        )
        first = ["case", "model", "score", "threshold", "threshold_unit", "lead", "lead_unit"]
        parts.append(part[first + [name for name in part if name not in first]])
    return spreadsheet_csv(pd.concat(parts))


def spreadsheet_csv(table: "pd.DataFrame") -> bytes:
    """UTF-8 with the byte order mark that Excel needs, and with formulas escaped."""

    def escaped(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{cell}" if risky else cell

    return table.map(escaped).to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
