import pandas as pd
import pytest

import echocast
from echocast.cf import write_netcdf
from echocast.studies.comparison.leaderboard import list_entries


@pytest.fixture(scope="module")
def rain(tmp_path_factory):
    """The storm's corner as files in mm/h, and a forecast of it."""
    folder = tmp_path_factory.mktemp("rain")
    radar = echocast.open_radar("sample")[20:31].crop(slice(96), slice(128)).to("mm/h")
    forecast = echocast.nowcast(radar[:5], "flow", 4)
    write_netcdf(radar, folder / "observed.nc")
    write_netcdf(forecast, folder / "forecast.nc")
    return folder, forecast, radar


def test_verify_scores_rain_rate_in_dbz_in_json_and_csv(cli, rain, tmp_path, csi_of):
    folder, forecast, radar = rain
    rate_at_30_dbz = (10**3 / 200) ** (1 / 1.6)
    expected = csi_of(forecast.values, radar.values[5:9], rate_at_30_dbz)

    found = cli(
        "verify",
        folder / "forecast.nc",
        folder / "observed.nc",
        "--json",
        "--csv",
        tmp_path / "s.csv",
    ).json

    assert (found["unit"], found["thresholds"], found["model"]) == ("dBZ", [20, 30, 40], "flow")
    for table in (pd.DataFrame(found["scores"]), pd.read_csv(tmp_path / "s.csv")):
        pooled = table.query("score == 'csi' and threshold == 30 and lead.isna()")
        assert pooled.value.item() == pytest.approx(expected)


def test_verify_names_the_unit_and_shows_undefined_scores_as_such(cli, rain):
    files = rain[0] / "forecast.nc", rain[0] / "observed.nc"

    text = cli("verify", *files, "--score-unit", "mm/h", "--thresholds", "1,400").stdout

    assert "CSI at 1 mm/h" in text
    assert "n/a" in next(line for line in text.splitlines() if "CSI at 400 mm/h" in line)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "grids differ"),
        (["--thresholds", "heavy"], "--thresholds"),
        (["--csv", "radar.nc"], "--csv"),
        (["--frames", "0:5"], "16:05"),
    ],
)
def test_verify_refuses_in_one_line(cli, rain, options, message):
    error = cli("verify", rain[0] / "forecast.nc", "sample", *options, status=2).stderr

    assert message in error
    assert error.count("\n") == 1


def test_compare_adds_baselines_and_keeps_its_result(cli):
    found = cli("compare", "--models", "flow", "--data", "sample", "--steps", 6, "--json").json

    flow, persistence = found["models"]
    assert (flow["name"], persistence["against_leader"]["verdict"]) == ("flow", "worse")
    assert flow["scores"][0]["low"] < flow["scores"][0]["value"] < flow["scores"][0]["high"]
    # 73 frames, of which the first 4 are input, hold this many whole horizons of 6.
    assert (found["protocol"]["cases"], found["protocol"]["unit"]) == ((73 - 4) // 6, "dBZ")
    assert list_entries()[0].result().interval("flow").value == flow["scores"][0]["value"]


def test_compare_reads_a_users_own_file(cli, rain):
    text = cli("compare", "--models", "flow", "--data", rain[0] / "observed.nc").stdout

    assert "1 case from 1 event" in text
    assert "No intervals" in text
