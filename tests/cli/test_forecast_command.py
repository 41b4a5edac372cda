import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import xarray

import echocast
from echocast.cf import write_netcdf
from echocast.cli.forecasting import find_frame


def test_the_command_saves_the_forecast_that_python_gives(cli, tmp_path):
    cli("forecast", "sample", "--model", "flow", "--at", "16:00", "--out", tmp_path / "f.nc")

    radar = echocast.open_radar("sample")
    expected = echocast.nowcast(radar[:25], "flow")
    saved = xarray.load_dataset(tmp_path / "f.nc")["forecast"]
    np.testing.assert_array_equal(saved, expected.values)
    assert saved["time"][0] == np.datetime64("2018-05-13T16:05")


def test_times_are_taken_as_people_type_them():
    radar = echocast.open_radar("sample")
    spellings = ["2018-05-13T16:00", "2018-05-13 16:00 utc", "201805131600", "2018-05-13T18:00+02"]
    spellings += ["16:00Z", "2018/05/13 16:00", "25"]

    assert {radar.label(find_frame(radar, text)) for text in spellings} == {"2018-05-13 16:00 UTC"}
    with pytest.raises(echocast.InputError, match=r"matches no frame\. The frames run from"):
        find_frame(radar, "16:02")


def test_a_user_error_is_one_line_and_status_two(cli, tmp_path):
    result = cli("forecast", "sample", "--model", "flwo", "--out", tmp_path / "f.nc", status=2)

    assert result.stderr.count("\n") == 1
    assert "flwo" in result.stderr


def test_a_forecast_never_overwrites_its_input(cli, tmp_path):
    path = tmp_path / "f.nc"
    cli("forecast", "sample", "--model", "flow", "--out", path)
    before = path.read_bytes()

    assert "input files" in cli("forecast", path, "--model", "flow", "--out", path, status=2).stderr
    assert path.read_bytes() == before


def test_models_lists_baselines_and_networks(cli):
    listed = {entry["name"]: entry for entry in cli("models", "--json").json}

    assert {"persistence", "echonet"} <= listed.keys()
    assert listed["flow"] == {"name": "flow", "trainable": False, "weights": []}
    assert listed["ui-lstm"]["trainable"]


@pytest.mark.parametrize("argument", ["--help", "models"])
def test_listing_does_not_load_torch(argument):
    command = [sys.executable, "-X", "importtime", "-m", "echocast", argument]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()

    assert "typer" in imported
    assert "torch" not in imported


def test_a_forecast_does_not_load_torchs_compiler(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "echocast", "forecast", "sample"]
    result = subprocess.run([*command, "--out", tmp_path / "f.nc"], capture_output=True, text=True)

    assert "torch.nn" in result.stderr.split()
    assert "torch._dynamo" not in result.stderr.split()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--steps", "abc", "--out", "f.nc"], "--steps"),
        ([], "--out"),
        (["--out", "f.png"], "must end in .nc"),
        (["--out", "f.nc", "--at", "99"], "no frame from 1 to 73"),
    ],
)
def test_a_wrong_option_is_one_line_too(cli, arguments, cause):
    message = cli("forecast", "sample", *arguments, status=2).stderr

    assert message.count("\n") == 1 and cause in message


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_named_in_another_encoding_is_forecast_and_scored(cli, tmp_path):
    folder = tmp_path / os.fsdecode(b"Z\xfcrich")
    write_netcdf(replace(echocast.open_radar("sample")[20:26], name=""), folder / "in" / "radar.nc")
    radar, out = folder / "in" / os.fsdecode(b"\xe9.nc"), folder / "f.nc"
    (folder / "in" / "radar.nc").rename(radar)

    cli("forecast", radar, "--model=flow", "--at=4", "--steps=2", "--out", out)
    cli("export", radar, "--model=flow", "--steps=2", "--out", folder / "scores.csv")

    assert "CSI" in cli("verify", out, radar).stdout
