"""Data exports, reopened by libraries that did not write them."""

import base64
import csv
import io
import re
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest

import echocast
from echocast.errors import InputError
from echocast.forecasting.nowcast import nowcast
from echocast.plots import exports
from echocast.plots.exhibit import Exhibit
from echocast.plots.exports import FORMATS, export


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def value(rows, score, threshold, lead):
    key = (score, threshold, lead)
    (row,) = (row for row in rows if (row["score"], row["threshold"], row["lead"]) == key)
    return row["value"]


def test_csv_scores_are_those_worked_by_hand(square_storm, exhibit_of):
    exhibit = exhibit_of(replace(square_storm, name="=Square"), threshold=45)

    rows = rows_of(FORMATS[".csv"].make(exhibit))

    # The 8 x 8 square has moved by half its width after one step, and clear after two.
    assert float(value(rows, "csi", "30.0", "5.0")) == pytest.approx(32 / 96)
    assert float(value(rows, "csi", "30.0", "")) == pytest.approx(32 / (96 + 128 + 128))
    assert value(rows, "csi", "45.0", "") == ""
    first = rows[0]
    assert first["case"] == "'=Square, issued 2024-06-01 23:55 UTC"
    assert (first["model"], first["threshold_unit"]) == ("Persistence", "dBZ")
    assert int(first["valid_pixels"]) == 3 * (48 * 64 - 64)


def test_csv_scores_keep_to_the_box_and_the_shown_unit(square_storm, exhibit_of):
    exhibit = exhibit_of(square_storm, unit="mm/h", box=(12, 16, 20, 20))

    rows = rows_of(FORMATS[".csv"].make(exhibit))

    assert float(value(rows, "csi", "10.0", "5.0")) == 1
    assert rows[0]["threshold_unit"] == "mm/h"
    assert rows[0]["case"].endswith("box of rows 12 to 19 and columns 16 to 19")


def test_netcdf_keeps_values_times_unit_and_missing_cells(square_storm, exhibit_of, tmp_path):
    exhibit = exhibit_of(square_storm, unit="mm/h")

    export(exhibit, tmp_path / "Forecast.NC")

    with h5py.File(tmp_path / "Forecast.NC") as file:
        np.testing.assert_array_equal(file["forecast"], square_storm.values[[3, 3, 3]])
        assert file["forecast"].attrs["units"] == "dBZ"
        assert (file.attrs["title"], file.attrs["model"]) == ("Square storm", "persistence")
        unit, _, start = file["time"].attrs["units"].partition(" since ")
        origin = datetime.fromisoformat(start).replace(tzinfo=UTC)
        times = [origin + timedelta(**{unit: int(count)}) for count in file["time"]]
    assert times == list(square_storm.times[4:])
    assert exhibit.file_name(".nc").endswith("_dBZ.nc")


def test_several_forecasts_make_a_zip_with_one_file_each(square_storm, exhibit_of):
    exhibit = exhibit_of(square_storm)
    flow = nowcast(square_storm[:4], "flow", 3)
    exhibit = replace(exhibit, forecasts={**exhibit.forecasts, "../flow": flow})

    archive = zipfile.ZipFile(io.BytesIO(FORMATS[".zip"].make(exhibit)))

    assert archive.namelist()[1] == "2_Square-storm_20240601T2355Z_flow_dBZ.nc"
    with h5py.File(io.BytesIO(archive.read(archive.namelist()[1]))) as file:
        np.testing.assert_array_equal(file["forecast"], flow.values)
    with pytest.raises(InputError, match="one model"):
        export(exhibit, "forecast.nc")


def test_the_report_holds_its_scores_and_keeps_user_text_as_text(square_storm, exhibit_of):
    hostile = "</script><img src=x>"
    exhibit = exhibit_of(replace(square_storm, name=hostile), hostile, remarks=hostile)

    page = FORMATS[".html"].make(exhibit).decode()

    assert "<img" not in page and page.count("</script>") == 1
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    assert '<th>CSI at 30 dBZ</th><td class="number">0.091</td>' in page
    embedded = base64.b64decode(re.search(r'text/csv;base64,([^"]+)', page)[1])
    assert embedded == FORMATS[".csv"].make(exhibit)


def test_a_forecast_with_no_truth_yet_exports_all_but_scores(square_storm, exhibit_of, tmp_path):
    exhibit = exhibit_of(square_storm[:4])

    assert b"so there are no scores" in FORMATS[".html"].make(exhibit)
    assert FORMATS[".gif"].make(exhibit).startswith(b"GIF89a")
    with pytest.raises(InputError, match="Nothing was observed"):
        export(exhibit, tmp_path / "scores.csv")
    assert not list(tmp_path.iterdir())


def test_a_failed_export_leaves_the_earlier_file(square_storm, exhibit_of, tmp_path, monkeypatch):
    path = tmp_path / "scores.csv"
    path.write_text("earlier")

    def fill_the_disk(partial, content):
        partial.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        export(exhibit_of(square_storm), path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_mp4_without_its_extra_says_what_to_install(square_storm, exhibit_of, monkeypatch):
    monkeypatch.setattr(exports, "find_spec", lambda name: None)

    with pytest.raises(InputError, match="pip install av"):
        export(exhibit_of(square_storm), "loop.mp4")


def test_exported_scores_always_have_persistence_beside_them():
    radar = echocast.open_radar("sample")[21:27].to("dBZ")
    exhibit = Exhibit(radar, 3, {"Optical flow": echocast.nowcast(radar[:4], "flow", 2)})

    rows = rows_of(FORMATS[".csv"].make(exhibit))

    last, later = radar.values[3] >= 30, radar.values[4:] >= 30
    persistence = [row for row in rows if row["model"] == "Persistence"]
    assert rows[0]["model"] == "Optical flow"
    assert float(value(persistence, "hits", "30.0", "")) == (last & later).sum()
