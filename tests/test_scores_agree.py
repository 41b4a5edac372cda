"""Every page, export and command gives the same scores for one untidy case."""

import io
import re
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from echocast import RadarSequence, nowcast, open_radar
from echocast.cf import write_netcdf
from echocast.plots.colours import FALSE_ALARM, HIT, MISS
from echocast.plots.exhibit import Exhibit
from echocast.plots.exports import FORMATS
from echocast.plots.viewer.animations import forecast_animation
from echocast.quantity import RAIN_RATE
from echocast.storage.paths import app_root
from echocast.studies.comparison import compare

SECONDS = (0, 310, 895, 1220, 1490, 1800, 2125, 2385, 2710)
"""Scans about 5 minutes apart, each up to 25 s early or late. The third is absent."""
ISSUE, STEPS = 5, 4
"""The file ends one step before the horizon."""
RATE_AT_30_DBZ = (10**3 / 200) ** (1 / 1.6)

pytestmark = pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")


@pytest.fixture(scope="module")
def rates():
    """A storm in mm/h. One corner is never observed, and a strip is lost in one later scan."""
    values = open_radar("sample", frames=(19, 28)).to("mm/h").values[:, 40:140, 60:180].copy()
    values[:, :20, :20] = np.nan
    values[ISSUE + 2, 50:70] = np.nan
    return values


@pytest.fixture(scope="module")
def file(rates, tmp_path_factory):
    times = tuple(datetime(2024, 6, 1, tzinfo=UTC) + timedelta(seconds=s) for s in SECONDS)
    path = tmp_path_factory.mktemp("untidy") / "radar.nc"
    write_netcdf(RadarSequence(rates, RAIN_RATE, times=times), path)
    return path


@pytest.fixture(scope="module")
def exhibit(file):
    radar = open_radar(file)
    flow = nowcast(radar[: ISSUE + 1], "flow", STEPS)
    return Exhibit(radar, ISSUE, {"Optical flow": flow}, unit="dBZ", threshold=RATE_AT_30_DBZ)


@pytest.fixture(scope="module")
def expected(rates, exhibit, csi_of):
    """The CSI at 30 dBZ of optical flow and of persistence."""
    later = rates[ISSUE + 1 :]
    flow = exhibit.forecasts["Optical flow"].values[: len(later)]
    return [csi_of(forecast, later, RATE_AT_30_DBZ) for forecast in (flow, rates[ISSUE])]


def pooled_csi(table):
    return table.query("score == 'csi' and threshold == 30 and lead.isna()").value.tolist()


@pytest.mark.parametrize(("page", "column"), [("forecast", "CSI at 30 dBZ"), ("scores", "CSI")])
def test_the_pages(file, expected, page, column):
    app = AppTest.from_file(app_root() / "app.py", default_timeout=120)
    app.switch_page(f"pages/{page}.py")
    app.query_params.update(case=str(file), models="flow", issue=str(ISSUE), steps=str(STEPS))

    cells = app.run().table[0].value[column]

    assert [cell.replace("\\", "") for cell in cells] == [f"{csi:.3f}" for csi in expected]


def test_the_hits_and_misses_on_the_maps(exhibit, expected):
    _, images = forecast_animation(exhibit).panels[1]

    codes = b"".join(zlib.decompress(image.outcome) for image in images if image.outcome)

    hits, misses, false_alarms = map(codes.count, (HIT, MISS, FALSE_ALARM))
    assert hits / (hits + misses + false_alarms) == pytest.approx(expected[0])


def test_the_csv_and_the_report(exhibit, expected):
    sheet = pd.read_csv(io.BytesIO(FORMATS[".csv"].make(exhibit)))
    row = re.search(r"<th>CSI at 30 dBZ</th>.*", FORMATS[".html"].make(exhibit).decode())[0]

    assert pooled_csi(sheet) == pytest.approx(expected)
    assert "1 of 4 lead times have no observation" in sheet.notes[0]
    assert re.findall(r"\d\.\d+", row) == [f"{csi:.3f}" for csi in expected]


def test_a_comparison(file, expected):
    result = compare(["flow"], file, split="all", steps=STEPS, frames_in=4)

    found = [result[model].tally.value("csi", 30) for model in ("flow", "persistence")]
    assert found == pytest.approx(expected)


def test_the_commands(cli, file, expected, tmp_path):
    options = "--model", "flow", "--at", ISSUE + 1, "--steps", STEPS

    cli("export", file, *options, "--out", tmp_path / "a.csv", "--out", tmp_path / "a.nc")
    verified = cli("verify", tmp_path / "a.nc", file, "--json").json["scores"]

    assert pooled_csi(pd.read_csv(tmp_path / "a.csv")) == pytest.approx(expected)
    assert pooled_csi(pd.DataFrame(verified)) == pytest.approx(expected[:1])
