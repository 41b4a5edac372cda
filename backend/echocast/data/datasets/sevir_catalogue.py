"""SEVIR's CATALOG.csv, as published or as a spreadsheet saved it: each event's time and place."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from echocast.data.files.fingerprints import file_fingerprint
from echocast.errors import InputError
from echocast.grid import KM_PER_DEGREE

CORNERS = ["llcrnrlat", "llcrnrlon", "urcrnrlat", "urcrnrlon"]
REQUIRED = ["id", "file_name", "file_index", "img_type", "time_utc", "minute_offsets", *CORNERS]
COLUMNS = [*REQUIRED, "event_type", "pct_missing", "repeated"]
"""`repeated` is EchoCast's own, so that a row kept beside a download still says so."""
CUT_ID_BYTES = 10
"""Files may store only this much of an id, though those of random events are longer."""
SENSORS = ("vil", "vis", "ir069", "ir107", "lght")
NO_STORM_REPORT = "No report"
_LIMITS = {"file_index": 10**6} | {name: 90 if "lat" in name else 180 for name in CORNERS}

Row = dict[str, Any]


def read_catalogue(path: Path) -> pd.DataFrame:
    """The first row of each VIL event's id, with the `COLUMNS` typed and its centre `lat`, `lon`.

    The `proj` column is not read, since all of SEVIR has one projection and spreadsheets turn its
    text into `#NAME?`.
    """
    return _all_rows(path).drop_duplicates("id")


def rows_of_file(path: Path, file_name: str, stored_ids: Sequence[str]) -> list[Row | None]:
    """The catalogue's row for each event of a native file, or None where it has none.

    Ids repeat, and stored ones may be cut short, so rows are joined on file name and index. For a
    renamed file the index alone is used, and for events copied out of one, the whole id.
    """
    table = _all_rows(path)
    near = table["id"].isin(stored_ids) | table["id"].str[:CUT_ID_BYTES].isin(stored_ids)
    by_id: dict[str, list[Row]] = {}
    for row in table[near].to_dict("records"):
        for form in stored_forms(row["id"]):
            by_id.setdefault(form, []).append(row)

    def row_of(index: int, stored: str) -> Row | None:
        rows = by_id.get(stored, [])
        placed = [row for row in rows if row["file_index"] == index]
        filed = [row for row in placed if Path(row["file_name"]).name == file_name]
        return next(iter(filed or placed or [row for row in rows if row["id"] == stored]), None)

    return [row_of(index, stored) for index, stored in enumerate(stored_ids)]


def stored_forms(event: str) -> set[str]:
    """What a file's `id` array may hold for an event."""
    return {event, event[:CUT_ID_BYTES]}


def _all_rows(path: Path) -> pd.DataFrame:
    """Every VIL row. The table is shared between callers: do not change it."""
    try:
        return _read(path, file_fingerprint(path))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (OSError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"Cannot read the catalogue {path}: {error}") from error


@lru_cache(maxsize=256)
def _read(path: Path, fingerprint: tuple[int, ...]) -> pd.DataFrame:
    table = _table(path)
    table["img_type"] = table["img_type"].str.strip().str.lower()
    _require(table["img_type"].isin([*SENSORS, "", "img_type"]), table, "img_type", path)
    table = table[table["img_type"] == "vil"].apply(lambda column: column.str.strip())
    if table.empty:
        raise InputError(f"The catalogue {path} has no rows whose img_type is vil.")
    for name, limit in _LIMITS.items():
        numbers = pd.to_numeric(table[name].str.replace(",", "."), errors="coerce")
        _require(numbers.abs() <= limit, table, name, path)
        table[name] = numbers
    _require((table["file_index"] % 1 == 0) & (table["file_index"] >= 0), table, "file_index", path)
    _require(table["id"].str.fullmatch(r"\w{1,40}"), table, "id", path)
    missing = pd.to_numeric(table["pct_missing"].str.replace(",", "."), errors="coerce")
    holed = missing > 0
    # The published loaders drop rows with missing pixels, then every row whose id still repeats.
    repeated = table["id"].mask(holed).duplicated(keep=False) & ~holed
    repeated |= table["repeated"].str.lower() == "true"
    return table.assign(
        repeated=repeated,
        left_out=repeated | holed,
        checked=missing.notna(),
        file_index=table["file_index"].astype(int),
        time_utc=_times(table, path),
        event_type=table["event_type"].replace("", NO_STORM_REPORT),
        lat=(table["llcrnrlat"] + table["urcrnrlat"]) / 2,
        lon=(table["llcrnrlon"] + table["urcrnrlon"]) / 2,
    )


def _table(path: Path) -> pd.DataFrame:
    """The `COLUMNS` as text, from the first line that names them."""
    with path.open(encoding="utf-8-sig", newline="") as lines:
        for line in islice(lines, 20):
            if header := re.search(r"file_name[\"' ]*([,;\t|])", line, re.I):
                names = next(csv.reader([line], delimiter=header[1], skipinitialspace=True))
                names = [name.strip().lower() for name in names]
                break
        else:
            raise InputError(f"{path} is not a SEVIR catalogue: no header names file_name.")
        if absent := [name for name in REQUIRED if name not in names]:
            raise InputError(f"The catalogue {path} lacks the columns {', '.join(absent)}.")
        wanted = {names.index(name): name for name in COLUMNS if name in names}
        table = pd.read_csv(
            io.StringIO(line + lines.read()),
            sep=header[1],
            usecols=list(wanted),
            index_col=False,
            dtype=str,
            keep_default_na=False,
            skipinitialspace=True,
        )
    table.columns = [wanted[position] for position in sorted(wanted)]
    return table.fillna("").reindex(columns=COLUMNS, fill_value="").astype(str)


def _require(good: pd.Series, table: pd.DataFrame, column: str, path: Path) -> None:
    if not good.all():
        row = table[~good].iloc[0]
        raise InputError(
            f"In {path}, event {row['id']} has {column} {str(row[column])[:40]!r}, which is not "
            "valid. Use the published CATALOG.csv, unchanged by a spreadsheet."
        )


def _times(table: pd.DataFrame, path: Path) -> pd.Series:
    """Parse `time_utc`. Whether 5/12/19 is in May is settled by the dates in the file names."""
    text = table["time_utc"]
    _require(text.str.contains(r"[0-9]:[0-9]{2}"), table, "time_utc", path)
    if text.str.match(r"[0-9]{4}").all():
        times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
        _require(times.notna(), table, "time_utc", path)
        return times
    periods = {name: file_period(name) or (date.min, date.max) for name in set(table["file_name"])}
    readings, fits = [], []
    for day_first in (False, True):
        times = pd.to_datetime(text, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        _require(times.notna(), table, "time_utc", path)
        leading = pd.to_numeric(text.str.extract(r"^([0-9]{1,2})[-/.][0-9]")[0])
        as_written = leading.isna() | (leading == (times.dt.day if day_first else times.dt.month))
        within = [
            (day - periods[name][0]).days >= -1 and (day - periods[name][1]).days <= 1
            for day, name in zip(times.dt.date, table["file_name"], strict=True)
        ]
        fits.append(as_written & np.array(within))
        if fits[-1].all():
            readings.append(times)
    _require(max(fits, key=pd.Series.sum), table, "time_utc", path)
    if not readings[0].equals(readings[-1]):
        raise InputError(
            f"In {path}, dates such as {text.iloc[0]!r} could be day first or month first. "
            "Save them as 2019-05-12 18:30."
        )
    return readings[0]


def file_period(name: str) -> tuple[date, date] | None:
    """The first and last day in a name such as SEVIR_VIL_STORMEVENTS_2019_0101_0630.h5."""
    match = re.search(r"_(20[0-9]{2})_([0-9]{4})_([0-9]{4})", name)
    try:
        return match and (
            date.fromisoformat(match[1] + match[2]),
            date.fromisoformat(match[1] + match[3]),
        )
    except ValueError:
        return None


def frame_times(row: Row) -> tuple[datetime, ...]:
    """An event's time plus each of its minute offsets."""
    middle = row["time_utc"].to_pydatetime()
    return tuple(middle + timedelta(minutes=int(n)) for n in row["minute_offsets"].split(":"))


def parse_place(text: str) -> tuple[float, float]:
    """(latitude, longitude) from text such as "35.5, -97.5"."""
    with suppress(ValueError):
        lat, lon = map(float, text.replace(",", " ").split())
        if abs(lat) <= 90 and abs(lon) <= 360:
            return lat, lon
    raise InputError(f"{text!r} is not a place. Give latitude, then longitude: 35.5,-97.5.")


def search(
    catalogue: pd.DataFrame,
    *,
    first_day: date | None = None,
    last_day: date | None = None,
    storm_type: str | None = None,
    near: tuple[float, float] | None = None,
    within_km: float = 200,
) -> pd.DataFrame:
    """The events that meet every condition given, oldest first. `near` is (latitude, longitude)."""
    days = catalogue["time_utc"].dt.date
    keep = (days >= (first_day or date.min)) & (days <= (last_day or date.max))
    if storm_type:
        types = sorted(set(catalogue["event_type"]))
        if storm_type.lower() not in map(str.lower, types):
            raise InputError(f"No storm type {storm_type!r}. Use one of: {', '.join(types)}.")
        keep &= catalogue["event_type"].str.lower() == storm_type.lower()
    if near:
        lat, other = np.radians(catalogue["lat"]), np.radians(near[0])
        turn = np.cos(np.radians(catalogue["lon"] - near[1]))
        cosine = np.sin(lat) * np.sin(other) + np.cos(lat) * np.cos(other) * turn
        keep &= np.degrees(np.arccos(cosine.clip(-1, 1))) * KM_PER_DEGREE <= within_km
    return catalogue[keep].sort_values("time_utc", kind="stable")
