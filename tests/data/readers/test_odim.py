"""ODIM files as services really write them."""

from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pyproj import Proj

from echocast import Forecast, InputError, open_radar

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)
SQUARE = np.zeros((40, 40), np.uint8)


def corners(crs, side_m, lon=10, lat=55):
    """Of a square whose upper left corner is at this place."""
    projection = Proj(crs)
    left, top = projection(lon, lat)
    found = {"projdef": crs}
    for name, east, south in [("UL", 0, 0), ("UR", 1, 0), ("LL", 0, 1), ("LR", 1, 1)]:
        place = projection(left + east * side_m, top - south * side_m, inverse=True)
        found[f"{name}_lon"], found[f"{name}_lat"] = place
    return found


def rain_sum(make, path, lead, simulated):
    """Five minutes of rain that end `lead` minutes after noon, as in DWD's RV product."""
    end = NOON + timedelta(minutes=lead)
    span = {"starttime": f"{end - timedelta(minutes=5):%H%M%S}", "endtime": f"{end:%H%M%S}"}
    make.odim(path, quantity="ACRR")
    make.amend(path, "dataset1/what", startdate="20240601", enddate="20240601", **span)
    return make.amend(path, "dataset1/how", simulated=str(simulated))


@pytest.mark.parametrize("lead", [5, 50])
def test_a_forecast_opens_as_one_and_never_among_observations(make, tmp_path, lead):
    rain_sum(make, tmp_path / "rv_000", 0, simulated=False)
    path = rain_sum(make, tmp_path / "rv_050", lead, simulated=True)

    forecast, observed = open_radar(path), open_radar(tmp_path)

    assert isinstance(forecast, Forecast)
    assert (forecast.issued, forecast.times) == (NOON, (NOON + timedelta(minutes=lead),))
    assert (observed.times, isinstance(observed, Forecast)) == ((NOON,), False)
    assert any("forecasts" in note and "rv_050" in note for note in observed.notes)


def test_dmi_gives_the_quantity_on_the_data_group_and_the_coding_at_the_top(make, tmp_path):
    path = make.odim(tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        del file["dataset1/data1/what"]
    make.amend(path, "dataset1/data1", quantity="DBZH")
    make.amend(path, "what", gain=0.5, offset=-32.0, nodata=255.0, undetect=0.0)
    make.amend(path, "how", **{"zr-a": 220.0, "zr-b": 1.5})

    radar = open_radar(path)

    assert_array_equal(radar.values[0], make.DBZ)
    assert (radar.zr.a, radar.zr.b) == (220, 1.5)


@pytest.mark.parametrize("known", ["nothing", "site", "one corner", "all corners"])
def test_scales_in_km(make, tmp_path, known):
    place = {
        "nothing": {},
        "site": {"lon": 10.0, "lat": 55.0},
        "one corner": {"projdef": make.LAEA, "UL_lon": 10.0, "UL_lat": 55.0},
        "all corners": corners(make.LAEA, 10_000),
    }[known]
    where = place | {"xscale": 0.25, "yscale": 0.25}

    grid = open_radar(make.odim(tmp_path / "a.h5", codes=SQUARE, where=where)).grid

    assert (grid.pixel_km, bool(grid.crs)) == (0.25, known != "nothing")
    if known == "site":
        assert grid.lon_lat(19.5, 19.5) == pytest.approx((10, 55))


@pytest.mark.parametrize("fault", ["twice the span", "swapped", "one astray", "in degrees"])
def test_corners_that_contradict_each_other_give_no_map(make, tmp_path, fault):
    where = corners(make.LAEA, 80_000 if fault == "twice the span" else 40_000)
    where |= {"xscale": 1e3, "yscale": 1e3}
    if fault in ("swapped", "in degrees"):
        where |= {"UL_lat": where["LR_lat"], "LR_lat": where["UL_lat"]}
    if fault == "one astray":
        where["LR_lon"] += 0.2
    if fault == "in degrees":
        where["projdef"] = "+proj=longlat +ellps=WGS84"
    path = make.odim(tmp_path / "a.h5", codes=SQUARE, where=where)

    radar = open_radar(path)

    assert (radar.grid.crs, "corners contradict" in radar.notes[0]) == (None, True)
    assert open_radar(path, pixel_km=2).grid.pixel_km == 2


def test_corners_at_pixel_centres_keep_the_map(make, tmp_path):
    where = corners(make.LAEA, 39_000) | {"xscale": 1e3, "yscale": 1e3}

    radar = open_radar(make.odim(tmp_path / "a.h5", codes=SQUARE, where=where))

    assert (radar.grid.pixel_km, radar.notes) == (1, ())


@pytest.mark.parametrize("scale", [2000.0, 1000.0], ids=["on the map", "on the ground"])
def test_a_mercator_scale_is_placed_by_the_corners(make, tmp_path, scale):
    where = corners("+proj=merc +R=6371000", 80_000, lat=60) | {"xscale": scale, "yscale": scale}

    grid = open_radar(make.odim(tmp_path / "a.h5", codes=SQUARE, where=where)).grid

    assert grid.pixel_km == pytest.approx(1, rel=0.01)
    assert grid.lon_lat(39.5, 39.5) == pytest.approx((where["LR_lon"], where["LR_lat"]))


@pytest.mark.parametrize(("code", "dtype"), [(np.nan, ">f4"), (0.0, "u1")])
@pytest.mark.parametrize("echo_in_a_corner", [False, True])
def test_one_code_for_dry_and_missing_is_dry_in_range(
    make, tmp_path, code, dtype, echo_in_a_corner
):
    codes = np.full((40, 40), code, dtype)
    codes[20, 20], codes[-1, -1] = 104, 104 if echo_in_a_corner else code
    where = {"xscale": 1e3, "yscale": 1e3, "lon": 10.0, "lat": 55.0}
    path = make.odim(tmp_path / "a.h5", codes=codes, where=where)
    make.amend(path, "dataset1/data1/what", nodata=code, undetect=code)

    frame = open_radar(path).values[0]

    corner = -32 if echo_in_a_corner else np.nan
    assert_array_equal([frame[20, 20], frame[0, 20], frame[0, 0]], [20, -32, corner])
    assert_array_equal(open_radar(path, crop=(0, 9, 0, 9)).values[0], frame[:9, :9])
    assert not np.isnan(open_radar(path, no_echo="nan").values).any()


@pytest.mark.parametrize(
    ("group", "stated", "cause"),
    [
        ("what", {"object": "XSEC"}, "vertical section"),
        ("dataset1/what", {"product": "RHI"}, "vertical section"),
        ("dataset1/what", {"product": "SCAN"}, "polar scans"),
    ],
)
def test_sections_and_sweeps_are_no_maps(make, tmp_path, group, stated, cause):
    with pytest.raises(InputError, match=cause):
        open_radar(make.amend(make.odim(tmp_path / "a.h5"), group, **stated))
