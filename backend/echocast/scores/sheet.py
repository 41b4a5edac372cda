"""Scores as a CSV file that a spreadsheet opens safely."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from echocast.scores.catalogue import score_named

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def scores_csv(case: str, tables: "Mapping[str, pd.DataFrame]") -> bytes:
    """One file for the `verify` tables of several models, each row naming case, model and units.

    Args:
        case: What was scored, with its issue time and area.
        tables: By the model's name. An undefined score is an empty cell.
    """
    import pandas as pd

    sheets = []
    for model, table in tables.items():
        about = table.attrs
        units = {name: score_named(name).unit.format(about["unit"]) for name in set(table["score"])}
        sheet = table.assign(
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
        sheets.append(sheet[first + [name for name in sheet if name not in first]])
    return spreadsheet_csv(pd.concat(sheets))


def spreadsheet_csv(table: "pd.DataFrame") -> bytes:
    """UTF-8 with the mark that Excel needs; text that would run as a formula stays text."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{cell}" if risky else cell

    return table.map(inert).to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
