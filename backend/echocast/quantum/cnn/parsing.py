"""Parsing the dates and numbers of spreadsheets. Cells are indexed by their row in the file."""

import re

import numpy as np
import pandas as pd

from echocast.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?P<date>\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|{_YEAR_LAST}"
    rf"|(?:19|20)\d\d[01]\d[0-3]\d|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}})"
    r"(?:,?[T ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s?(?:[ap]m)?\s?(?:z|utc|[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE,
)
_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
"""Chinese and Japanese keyboards type full-width digits and signs."""
_GAPS = ["", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none"]


def looks_like_date(cell: str) -> bool:
    """Whether a cell is written like a date, with or without a time of day."""
    return bool(_DATE.fullmatch(cell.strip()))


def parse_dates(cells: pd.Series) -> pd.Series:
    """Calendar days from cells that look like dates. The whole column settles day-month order."""
    written = cells.str.extract(_DATE)["date"]
    parts = written.str.extract(f"^{_YEAR_LAST}$").dropna()
    if len(parts):
        first, second = (parts[place].astype(int) for place in (0, 1))
        day_first, month_first = (first > 12).sum(), (second > 12).sum()
        if day_first == month_first and (first != second).any():
            row = (first != second).idxmax()
            raise InputError(
                f"row {row}: {cells.at[row]!r} could be day first or month first. "
                "Write the dates as 2012-01-31."
            )
        day, month = (first, second) if day_first > month_first else (second, first)
        year = parts[2].astype(int)
        year = year.where(year > 99, year + np.where(year < 69, 2000, 1900))
        written[parts.index] = [
            f"{y}-{m:02}-{d:02}" for y, m, d in zip(year, month, day, strict=True)
        ]
        written[month.index[month > 12]] = ""
    days = pd.to_datetime(written, format="mixed", errors="coerce")
    if days.isna().any():
        row = days.isna().idxmax()
        raise InputError(
            f"row {row}: {cells.at[row]!r} is not a date in the order of the other rows."
        )
    return days


def parse_numbers(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Numbers, NaN in gaps; and which cells were neither a number nor a mark for a gap."""
    codes, spellings = pd.factorize(cells.to_numpy().ravel())
    codes = codes.reshape(cells.shape)
    text = pd.Series(spellings, dtype=object).str.translate(_TO_ASCII).str.lower()
    text = text.str.replace(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s*%$|^'", "", regex=True)
    point, comma = _read(text, ".", ",")[codes], _read(text, ",", ".")[codes]
    # Only cells that read one way alone, like 3,5 but not 1,234, tell which mark is decimal.
    votes = (np.isnan(point).astype(int) - np.isnan(comma)).sum(axis=0)
    votes = np.where(np.abs(votes) > 2, votes, votes.sum())
    unsure = (
        (votes == 0) & (np.abs(point - comma) > 0) & text.str.contains(",").to_numpy(bool)[codes]
    )
    if unsure.any():
        row, column = np.argwhere(unsure)[0]
        raise InputError(
            f"row {cells.index[row]}, column {cells.columns[column]}: the comma in "
            f"{cells.iat[row, column]!r} could mark decimals or thousands. Use a decimal point."
        )
    numbers = pd.DataFrame(np.where(votes > 0, comma, point), cells.index, cells.columns)
    return numbers, numbers.isna() & ~text.isin(_GAPS).to_numpy()[codes]


def _read(text: pd.Series, decimal: str, thousands: str) -> np.ndarray:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
    fits = text.str.fullmatch(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?")
    plain = text.where(fits, "nan").str.replace(thousands, "").str.replace(decimal, ".")
    values = plain.to_numpy().astype(float)
    return np.where(np.abs(values) < 1e30, values, np.nan)
