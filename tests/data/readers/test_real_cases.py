"""Real files that are easily misread: each gives its reference values or a true refusal."""

import json
import tarfile
from datetime import datetime

import numpy as np
import pytest

from echocast import InputError, open_radar

ANSWERS = {
    "pyart-grid": {"array": "reflectivity_horizontal", "unit": "dBZ", "no_echo": "nan"},
    "nwcsaf": {"array": "crr_intensity"},
}
METEONET = {"axes": "tyx", "unit": "mm", "period_minutes": 5, "scale": 0.01, "first_row": "north"}
PLACES = {
    "nw_lon_lat": lambda rows, columns: (0, 0),
    "nw_outer_corner_lon_lat": lambda rows, columns: (-0.5, -0.5),
    "sw_lon_lat": lambda rows, columns: (rows - 1, 0),
}


@pytest.fixture(scope="module")
def cases(shared_data):
    if not (folder := shared_data.parent / "cases").is_dir():
        pytest.skip("needs the real files in ../shared/cases")
    return folder


def check(radar, expected):
    frame = radar.values[0]
    assert (list(frame.shape), radar.quantity.unit) == (expected["shape"], expected["unit"])
    assert radar.times[0] == datetime.fromisoformat(expected["time"])
    assert np.nanmax(frame) == pytest.approx(expected["max"], abs=0.001)
    assert expected["missing"] in (None, np.isnan(frame).sum())
    for name in PLACES.keys() & expected.keys():
        found = radar.grid.lon_lat(*PLACES[name](*frame.shape))
        assert found == pytest.approx(expected[name], abs=0.005)


@pytest.fixture(scope="module")
def expected(cases):
    return json.loads((cases / "expected.json").read_text())


@pytest.mark.parametrize(
    "name",
    [
        "odim-nan-dry",
        "pyart-grid",
        "mrms-netcdf",
        "wradlib-netcdf",
        "dmi-odim",
        "odim-bad-corners",
        "nwcsaf",
    ],
)
def test_reference_values(cases, expected, name):
    radar = open_radar(cases / name, **ANSWERS.get(name, {}))

    check(radar, expected[name])
    assert len(radar) == expected[name].get("frames", 1)
    assert (radar.grid.crs is None) == (name == "odim-bad-corners")


def test_cagliari_is_dry_inside_its_range(cases):
    radar = open_radar(cases / "odim-nan-dry")
    inside = np.hypot(*np.meshgrid(radar.grid.x, radar.grid.y)) < 120_000

    assert (radar.grid.pixel_km, np.isnan(radar.values[:, inside]).any()) == (0.25, False)


def test_dwds_tar_holds_one_observation_and_one_forecast(cases, expected, tmp_path):
    (path,) = (cases / "dwd-rv-tar").iterdir()
    with tarfile.open(path) as archive:
        (tmp_path / "a").write_bytes(archive.extractfile(archive.getmembers()[1]).read())
    issued = datetime.fromisoformat(expected["dwd-rv-tar"]["issued"])

    assert open_radar(path).times == open_radar(path.parent).times == (issued,)
    check(open_radar(tmp_path / "a"), expected["dwd-rv-tar"])
    assert open_radar(tmp_path / "a").issued == issued


@pytest.mark.parametrize(
    ("name", "answers", "cause"),
    [
        ("pyart-grid", ANSWERS["pyart-grid"] | {"no_echo": None}, "--no-echo -9999"),
        ("pyart-grid/202002071300.nc", ANSWERS["pyart-grid"] | {"no_echo": None}, "--no-echo"),
        ("meteonet", METEONET | {"step_minutes": 5}, "pickled and cannot be read safely"),
        ("jma-grib2", {}, "template, 5.200"),
        ("polar-netcdf", {"unit": "dBZ", "first_row": "north"}, "polar scans"),
        ("polar-odim", {}, "polar scans"),
        ("polar-other", {}, "polar scans"),
        ("radolan", {}, "RADOLAN binary"),
        ("radolan-archives/DE1200_RV2210180700.tar.bz2", {}, "RADOLAN binary"),
        ("radolan-archives/RW-20221018.tar.gz", {}, "ESRI ASCII"),
        ("nimrod", {}, "NIMROD"),
        ("pictures", {}, "WebP"),
    ],
)
def test_refusals_name_the_true_cause(cases, name, answers, cause):
    with pytest.raises(InputError, match=cause):
        open_radar(cases / name, **answers)
