"""Reading a plant's daily record from a CSV or Excel file."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from echocast.errors import InputError, reporting_os_errors
from echocast.quantum.cnn.parsing import looks_like_date, parse_dates, parse_numbers

MAX_MEGABYTES = 50
MAX_DAYS = 40_000
MAX_COLUMNS = 500
_HEAD_ROWS = 100


@dataclass(frozen=True)
class BadCell:
    """A cell that held text where a number belongs. Rows count from 1, as in a spreadsheet."""

    row: int
    column: str
    text: str

    def __str__(self) -> str:
        return (
            f"Row {self.row}, column {self.column}: {self.text!r} is not a number, so it is a gap."
        )


@dataclass(frozen=True, eq=False)
class PlantTable:
    """A record of measurements.

    Attributes:
        values: One row for every calendar day, oldest first; NaN in gaps.
        notes: Rows and columns that were left out, and why.
    """

    values: pd.DataFrame
    name: str
    bad_cells: tuple[BadCell, ...] = ()
    notes: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def remarks(self) -> list[str]:
        """Messages for the user about the file: the first few bad cells and notes."""
        remarks = [*map(str, self.bad_cells), *self.notes]
        more = [f"And {len(remarks) - 10} more such remarks."] if len(remarks) > 10 else []
        return remarks[:10] + more


def read_table(path: str | Path) -> PlantTable:
    """Read a CSV or .xlsx file with a column of dates and one row a day."""
    file = Path(path)
    with reporting_os_errors(f"Cannot read {file}"), file.open("rb") as stream:
        content = stream.read(MAX_MEGABYTES * 2**20 + 1)
    return parse_table(content, file.name)


def parse_table(content: bytes, name: str) -> PlantTable:
    """`read_table` for a file's bytes."""
    try:
        if len(content) > MAX_MEGABYTES * 2**20:
            raise InputError(f"the file is larger than {MAX_MEGABYTES} MB.")
        rows = _sheet_rows(content) if content.startswith(b"PK\x03\x04") else _text_rows(content)
        return _table([[cell.strip() for cell in row] for row in rows], name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _sheet_rows(content: bytes) -> list[list[str]]:
    """The rows of the workbook's first sheet that has dates."""
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=str, nrows=2 * MAX_DAYS, engine="openpyxl"
        )
    except Exception as error:  # A damaged workbook raises whatever its zip or XML parser does.
        raise InputError("this is not a readable .xlsx workbook. Save it again.") from error
    tables = (sheet.fillna("").to_numpy().tolist() for sheet in sheets.values())
    return next((rows for rows in tables if _date_column(rows) is not None), [])


def _text_rows(content: bytes) -> list[list[str]]:
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("this is not UTF-8 text. Save the table as CSV UTF-8 or as .xlsx.")

    def split(part: str, separator: str) -> list[list[str]]:
        lines = io.StringIO(part, newline="")
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))

    def merit(separator: str) -> int:
        """Decimal commas split rows too, but only the true separator isolates the dates."""
        rows = split(text[:100_000], separator)[:_HEAD_ROWS]
        return sum(len(row) > 1 and any(map(looks_like_date, row)) for row in rows)

    try:
        return split(text, max("\t;|,", key=merit))
    except csv.Error as error:
        raise InputError(f"cannot read it as CSV ({error}). Check its quotation marks.") from error


def _date_column(rows: list[list[str]]) -> int | None:
    found = Counter(
        column
        for row in rows[:_HEAD_ROWS]
        for column, cell in enumerate(row[:MAX_COLUMNS])
        if looks_like_date(cell)
    )
    return max(sorted(found), key=found.__getitem__, default=None)


def _table(rows: list[list[str]], name: str) -> PlantTable:
    dated = _date_column(rows)
    if dated is None:
        raise InputError(
            "found no column of dates such as 2012-01-31 or 31/01/2012 (day numbers such as "
            "40939 must be formatted as dates). The table needs a header "
            "and one row a day, with commas, semicolons or tabs between cells."
        )
    cells, skipped = _cells(rows, dated)
    days = parse_dates(cells.pop(cells.columns[dated]))
    numbers, unread = parse_numbers(cells)
    kept = numbers.columns[numbers.count() > unread.sum()]
    notes = [f"Row {number} has no date, so it is left out." for number in skipped]
    notes += [
        f"Column {column} holds text, so it is left out."
        for column in cells.columns.difference(kept, sort=False)
        if unread[column].any()
    ]
    if len(kept) < 2:
        raise InputError(
            f"it needs an output and at least one input; {len(kept)} columns hold numbers."
        )
    bad = [
        BadCell(int(cells.index[row]), kept[column], cells[kept[column]].iloc[row][:40])
        for row, column in zip(*unread[kept].to_numpy().nonzero(), strict=True)
    ]
    return PlantTable(_daily(numbers[kept], days), name, tuple(bad), tuple(notes))


def _cells(rows: list[list[str]], dated: int) -> tuple[pd.DataFrame, list[int]]:
    """The dated rows under their header, indexed by row number; and the rows with no date."""
    filled = {n: row for n, row in enumerate(rows, start=1) if any(row)}
    has_date = {n for n, row in filled.items() if len(row) > dated and looks_like_date(row[dated])}
    widths = {n: sum(map(bool, row)) for n, row in filled.items()}
    # A title may hold a date too, so the data start where dated rows follow one another.
    order = list(filled)
    runs = zip(order, order[1:], order[2:], strict=False)
    first = next((run[0] for run in runs if has_date.issuperset(run)), min(has_date))
    above = [n for n in order if n < first and n not in has_date]
    if not above:
        raise InputError(f"row {first} holds data, but no header above it names the columns.")
    widest = max(widths[n] for n in above)
    top = next(n for n in above if widths[n] >= max(0.75 * widest, widest - 1, min(widest, 2)))
    header = rows[top - 1]
    if not dated < len(header) <= MAX_COLUMNS:
        raise InputError(f"the header in row {top} must name every column, up to {MAX_COLUMNS}.")
    body = {n: row for n, row in filled.items() if n > top and n in has_date}
    for number, row in body.items():
        if any(row[len(header) :]):
            raise InputError(
                f"row {number} has more cells than the header in row {top}. "
                "Put quotation marks round cells that hold the separator."
            )
    padded = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    skipped = [n for n in order if n > top and n not in body and filled[n] != header]
    return pd.DataFrame(padded, list(body), _names(header), dtype=object), skipped


def _names(header: list[str]) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"Column {number}"
        while name in names:
            name += f" ({number})"
        names.append(name)
    return names


def _daily(numbers: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    distinct = ~pd.concat([days, numbers], axis=1).duplicated()
    numbers, days = numbers[distinct], days[distinct]
    if days.duplicated().any():
        day = days[days.duplicated()].iloc[0]
        first, second = days.index[days == day][:2]
        raise InputError(
            f"rows {first} and {second} give different values for {day:%Y-%m-%d}. "
            "Keep one row a day."
        )
    span = (days.max() - days.min()).days + 1
    if span > min(MAX_DAYS, 4 * len(days)):
        raise InputError(
            f"{len(days)} rows span {span} days, from row {days.idxmin()} to row {days.idxmax()}. "
            f"Check those dates: the record must be daily, and at most {MAX_DAYS} days long."
        )
    return numbers.set_axis(pd.DatetimeIndex(days, name="Date")).sort_index().asfreq("D")
