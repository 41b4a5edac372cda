import pandas as pd
import pytest
from PIL import Image

import echocast
from echocast.cf import read_forecast


def test_export_writes_each_file_from_one_forecast(cli, tmp_path, csi_of):
    paths = [tmp_path / "new folder" / f"storm.{suffix}" for suffix in ("gif", "png", "csv")]
    options = ["--models", "flow,persistence", "--at", "16:00", "--steps", 3, "--threshold", 35]

    cli("export", "sample", *options, *(word for path in paths for word in ("--out", path)))

    assert Image.open(paths[0]).n_frames == 4 + 3
    assert (
        Image.open(paths[1])
        .info["Title"]
        .endswith("models: Optical flow, Persistence; unit: dBZ; issued 2018-05-13 16:00 UTC")
    )
    radar = echocast.open_radar("sample")
    forecast, observed = echocast.nowcast(radar[:25], "flow", 3).values, radar.values[25:28]
    by_lead = [csi_of(forecast[lead], observed[lead], 35) for lead in range(3)]
    table = pd.read_csv(paths[2]).query("model == 'Optical flow' and threshold == 35")
    assert list(table.query("score == 'csi'").value) == pytest.approx(
        [csi_of(forecast, observed, 35), *by_lead]
    )


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [("loop.avi", [], ".gif"), ("map.png", ["--lead", 13], "--lead 13")],
)
def test_a_wrong_option_is_one_line(cli, tmp_path, name, options, cause):
    result = cli("export", "sample", "--out", tmp_path / name, *options, status=2)

    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_export_says_how_long_before_the_newest_frame_it_issues(cli, tmp_path):
    options = ["--model", "persistence", "--out", tmp_path / "f.nc"]

    usual = cli("export", "sample", *options).stdout
    latest = cli("export", "sample", *options, "--at", "latest").stdout

    assert "19:00 UTC, 60 min before the newest frame" in usual and "--at latest" in usual
    assert latest.startswith("Issued at 2018-05-13 20:00 UTC.")
    assert read_forecast(tmp_path / "f.nc").issued.hour == 20
