import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echocast import InputError
from echocast.quantum.cnn.parsing import parse_numbers
from echocast.quantum.plants import simulated_plant
from echocast.quantum.table import BadCell, parse_table, read_table

PLANT = simulated_plant(70).values
CLEAN = PLANT.to_csv()


def spaced(text):
    return text.replace("\n", "\n\n,,,\n", 5)


def workbook(frame):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        pd.DataFrame(["Read me"]).to_excel(writer, sheet_name="Notes")
        frame.to_excel(writer, sheet_name="Days", startrow=2, startcol=1)
    return stream.getvalue()


SAVED_AS = {
    "semicolons": lambda frame: frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted commas": lambda frame: frame.to_csv(decimal=",", date_format="%m/%d/%y"),
    "tabs": lambda frame: frame.to_csv(sep="\t", date_format="%d-%b-%Y", na_rep="N/A"),
    "title": lambda frame: "Plant log\nExported,2024-03-01\n\n" + spaced(frame.to_csv()),
    "windows": lambda frame: "\ufeff" + frame.to_csv(lineterminator="\r\n", date_format="%Y%m%d"),
    "newest first": lambda frame: frame[::-1].to_csv(date_format="%B %d, %Y"),
    "times": lambda frame: frame.to_csv(date_format="%d/%m/%Y 08:00") + "Total,1,2\n",
    "excel": workbook,
}


def parse(content):
    return parse_table(content if isinstance(content, bytes) else content.encode(), "plant.csv")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    table = parse(SAVED_AS[form](PLANT))
    pd.testing.assert_frame_equal(table.values, PLANT, check_index_type=False)
    assert not table.bad_cells


@pytest.mark.parametrize("form", ["semicolons", "title", "times"])
def test_so_does_the_public_record(shared_data, form):
    clean = read_table(shared_data / "biogas" / "better_prepdf.csv").values
    pd.testing.assert_frame_equal(parse(SAVED_AS[form](clean)).values, clean)


def test_the_public_record_has_one_typo(shared_data):
    table = read_table(shared_data / "biogas" / "better_prepdf.csv")
    assert table.bad_cells == (BadCell(192, "TPS_DS_DAY", "3..7"),)
    assert np.isnan(table.values.loc["2012-07-09", "TPS_DS_DAY"])
    assert table.values.isna().sum().sum() == 3601 + 1


def test_typos_and_absent_days_are_gaps():
    table = parse('Date,a,b\n2020-01-01,"1,200.5",1\n2020-01-02,3..7,2\n2020-01-04,4,3\n')
    np.testing.assert_array_equal(table.values["a"], [1200.5, np.nan, np.nan, 4])
    assert table.remarks == ["Row 3, column a: '3..7' is not a number, so it is a gap."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column of dates"),
        ("2020-01-01,1,2\n", "no header"),
        ("d,a,b\n01/02/2020,1,2\n02/02/2020,1,2\n", "day first or month first"),
        ("d;a;b\n2020-01-01;1,234;2\n", "decimals or thousands"),
        ("d,a,b\n2020-01-01,1,2\n2020-01-01,1,3\n", "rows 2 and 3 give different values"),
        ("d,a,b\n2020-01-01,1,2\n2020-02-30,1,3\n", "row 3: '2020-02-30' is not a date"),
        ("d,a,b\n2020-01-01,1,2\n2200-01-02,1,3\n", "must be daily"),
        ("d,a,b\n2020-01-01,1,5,2\n", "more cells than the header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"PK\x03\x04 cut short", "not a readable .xlsx"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_table_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=f"^plant.csv: .*{cause}"):
        parse(content)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 400), st.integers(0, 30), st.text('0123456789,;.-/"\n e', max_size=8))
def test_a_damaged_table_is_read_or_refused(start, length, text):
    try:
        table = parse(CLEAN[:start] + text + CLEAN[start + length : 1500])
    except InputError:
        return
    assert table.values.index.is_monotonic_increasing
    assert not np.isinf(table.values.to_numpy()).any()


def test_full_width_digits_are_numbers():
    wide = "１２．５"  # noqa: RUF001
    numbers, unread = parse_numbers(pd.DataFrame({"a": [wide, "−3", "4.25"]}, dtype=object))

    assert numbers["a"].tolist() == [12.5, -3, 4.25] and not unread.any(axis=None)
