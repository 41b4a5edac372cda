"""A module and one line of `READERS` are all that the commands and pages need for a new format."""

import json
import struct
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

from echocast import InputError, open_radar
from echocast.cf import read_forecast
from echocast.cli import app
from echocast.data import readers
from echocast.data.readers.base.coding import Coding
from echocast.data.readers.base.header import FileHeader, LazyArray
from echocast.grid import Grid
from echocast.storage.paths import app_root

pytestmark = pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")

SIDE, DAYS, FRAMES_A_DAY = 64, 3, 18
NOON = 1717243200  # 1 June 2024


def recognises(probe):
    return probe.head.startswith(b"TOY!")


def scan(probe, options):
    """The format: four letters, a Unix time, and a byte of dBZ for each pixel."""
    path, shape = probe.path, (SIDE, SIDE)
    time = datetime.fromtimestamp(struct.unpack_from("<I", probe.head, 4)[0], UTC)
    pixels = LazyArray(
        shape, np.dtype("u1"), lambda index: np.fromfile(path, "u1", offset=8).reshape(shape)[index]
    )
    coding = Coding("dBZ", scale=1, missing=(255,), no_echo=(0,))
    return FileHeader(pixels, coding, times=(time,), grid=Grid.unplaced(shape, 1))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A square of 45 dBZ that moves east by a pixel a frame. This module is its reader."""
    monkeypatch.setitem(sys.modules, "echocast.data.readers.toy", sys.modules[__name__])
    monkeypatch.setitem(readers.READERS, "toy", "Toy radar")
    monkeypatch.setenv("ECHOCAST_DATA", str(tmp_path / "data"))
    folder = tmp_path / "data" / "toys"
    folder.mkdir(parents=True)
    for day, frame in np.ndindex(DAYS, FRAMES_A_DAY):
        codes = np.zeros((SIDE, SIDE), np.uint8)
        codes[20:40, 10 + frame : 30 + frame] = 45
        head = b"TOY!" + struct.pack("<I", NOON + 86400 * day + 300 * frame)
        (folder / f"{day}-{frame}.bin").write_bytes(head + codes.tobytes())
    return folder


def echocast(command, *arguments):
    result = CliRunner().invoke(app, [*command.split(), *map(str, arguments)])
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def visit(name, **query):
    page = AppTest.from_file(app_root() / "app.py", default_timeout=300)
    page.switch_page(f"pages/{name}.py").query_params.update(query)
    return page.run()


def test_a_new_format_opens_in_python_and_is_named_in_refusals(folder, tmp_path):
    (tmp_path / "notes.txt").write_text("rain")

    assert open_radar(folder / "0-2.bin").values[0, 20, 11:13].tolist() == [-32, 45]
    with pytest.raises(InputError, match="Toy radar"):
        open_radar(tmp_path / "notes.txt")


def test_a_new_format_is_inspected_forecast_verified_and_exported(folder, tmp_path):
    saved, table = tmp_path / "forecast.nc", tmp_path / "scores.csv"

    facts = json.loads(echocast("inspect --json", folder))
    echocast("forecast --model persistence --steps 1 --frames 0:4 --out", saved, folder)
    scores = echocast("verify --thresholds 40 --metrics csi", saved, folder)
    echocast("export --models flow --steps 1 --out", table, folder)

    assert (facts["format"], facts["frames"]) == ("Toy radar", DAYS * FRAMES_A_DAY)
    assert read_forecast(saved).values[0, 20, 12:14].tolist() == [-32, 45]
    assert f"{19 / 21:.3f}" in scores  # The square is 20 wide and has moved by one.
    assert "Optical flow" in table.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "sign"),
    [
        ("compare --models flow --steps 2 --cases 1 --json --data", "toys-20240603"),
        ("train --model convlstm --steps 1 --validation-windows 1 --json --data", "toys"),
        ("fine-tune --model convlstm --minutes 0.01 --json", "toys"),
        ("study convlstm --steps 1 --batch 1 --cases 1 --json --data", "outcomes"),
    ],
)
def test_a_new_format_is_compared_and_trained_on(folder, command, sign):
    assert sign in echocast(command, folder)


@pytest.mark.parametrize("name", ["data", "forecast", "scores", "inside"])
def test_a_page_opens_a_case_in_a_new_format(folder, name):
    page = visit(name, case=str(folder))

    assert not page.exception and not page.error
    assert page.selectbox(key="case.picker").value == "toys"
    if name == "data":
        assert "Toy radar" in page.table[0].value.to_string()
        assert any("Toy radar" in caption.value for caption in page.caption)


@pytest.mark.parametrize("name", ["leaderboard", "train", "studies"])
def test_a_page_offers_a_folder_in_a_new_format_as_data(folder, name):
    page = visit(name)
    data = next(menu for menu in page.selectbox if menu.label == "Data")

    assert "toys" in data.options
    data.select(str(folder)).run()
    assert not page.exception and not page.error
