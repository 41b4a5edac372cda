from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import xarray

from echocast import Forecast, InputError, verify
from echocast.cf import from_data_array, read_forecast, write_netcdf
from echocast.forecast import Exceedance
from echocast.grid import Grid
from echocast.quantity import DBZ

ISSUED = datetime(2021, 6, 1, 12, tzinfo=UTC)


@pytest.fixture
def forecast():
    random = np.random.default_rng(0)
    fields = random.uniform(0, 50, (4, 2, 4, 6)).astype(np.float32)
    fields[..., 0, 0] = np.nan
    logits = Exceedance.encode(random.normal(size=(2, 2, 2, 3)).astype(np.float32))
    return Forecast(
        fields[0],
        DBZ,
        times=(ISSUED + timedelta(minutes=5), ISSUED + timedelta(minutes=10)),
        grid=Grid((4, 6), 1000, 1000, 255_000, 480_000, "EPSG:21781"),
        name="Gewitter über Zürich",
        model="echonet",
        issued=ISSUED,
        members=fields[1:],
        inflow=fields[0] > 40,
        exceedance=Exceedance((20, 25), logits, (2, 2)),
    )


def test_a_saved_forecast_opens_whole(forecast, tmp_path):
    write_netcdf(forecast, tmp_path / "雨 f.nc")

    opened = read_forecast(tmp_path / "雨 f.nc")

    for name in ("values", "members", "inflow"):
        np.testing.assert_array_equal(getattr(opened, name), getattr(forecast, name))
    np.testing.assert_array_equal(opened.chance(22), forecast.chance(22))
    for name in ("times", "step", "grid", "name", "model", "issued", "quantity"):
        assert getattr(opened, name) == getattr(forecast, name)


def test_other_programs_find_times_units_and_position(forecast, tmp_path):
    write_netcdf(replace(forecast, members=None), tmp_path / "f.nc")

    with netCDF4.Dataset(tmp_path / "f.nc") as file:
        field, time = file["forecast"], file["time"]
        crs = pyproj.CRS.from_cf(vars(file[field.grid_mapping]))
        assert (field.dimensions, field.units, crs.to_epsg()) == (("time", "y", "x"), "dBZ", 21781)
        assert field[:].mask.sum() == 2
        assert (file["x"][0], file["y"][0]) == (255_500, 479_500)
        assert netCDF4.num2date(time[1], time.units).isoformat() == "2021-06-01T12:10:00"
    with xarray.open_dataset(tmp_path / "f.nc") as dataset:
        np.testing.assert_array_equal(dataset["forecast"], forecast.values)


def test_members_lead_the_data_array(forecast):
    assert forecast.to_xarray().dims == ("member", "time", "y", "x")


def test_cropping_a_forecast_crops_its_chances(forecast):
    part = forecast[1:].crop(slice(1, 4), slice(3, 6))

    np.testing.assert_array_equal(part.chance(20), forecast.chance(20)[1:, 1:4, 3:6])


def test_a_cut_file_is_refused_by_name(forecast, tmp_path):
    path = tmp_path / "cut.nc"
    write_netcdf(forecast, path)
    path.write_bytes(path.read_bytes()[:5000])

    with pytest.raises(InputError, match=r"cut\.nc is not a whole forecast"):
        read_forecast(path)


def test_a_forecast_saved_by_the_first_release_opens_whole():
    opened = read_forecast(Path(__file__).parent / "stored" / "forecast-1.nc")

    sums = [one.sum() for one in (opened.values, opened.members, opened.chance(30), opened.inflow)]
    assert sums == pytest.approx([14513.765, 18219.273, 173.348, 193], rel=1e-4)
    assert (opened.model, opened.issued) == ("echonet", datetime(2018, 5, 13, 16, tzinfo=UTC))


def test_gdal_finds_a_saved_forecast_in_its_place(forecast, tmp_path):
    write_netcdf(replace(forecast, members=None), tmp_path / "f.nc")

    with rasterio.open(f"netcdf:{tmp_path / 'f.nc'}:forecast") as raster:
        assert raster.crs.to_epsg() == 21781
        assert tuple(raster.bounds) == (255_000, 476_000, 261_000, 480_000)
        np.testing.assert_array_equal(raster.read(), forecast.values)


def test_an_array_of_members_is_scored_as_the_forecasts_own_field(forecast, tmp_path):
    write_netcdf(forecast, tmp_path / "f.nc")
    forecast.to_xarray().to_netcdf(tmp_path / "by xarray.nc")
    arrays = [forecast.to_xarray(), xarray.load_dataset(tmp_path / "f.nc")["forecast"]]

    for each in (*arrays, read_forecast(tmp_path / "by xarray.nc")):
        scores = verify(each, forecast.plain(), metrics="mae")
        assert scores["value"].tolist() == [0] * len(scores)


@pytest.mark.parametrize("saved", [False, True])
def test_the_field_follows_a_selection_of_times_and_area(forecast, tmp_path, saved):
    write_netcdf(forecast, tmp_path / "f.nc")
    array = xarray.load_dataset(tmp_path / "f.nc")["forecast"] if saved else forecast.to_xarray()

    part = from_data_array(array.isel(time=1, y=slice(None, None, -1), x=slice(1, None, 2)).T)

    np.testing.assert_array_equal(part.values, forecast.values[1:, :, 1::2])
    assert part.grid == forecast.grid.crop(slice(None), slice(1, None, 2))


def test_changed_members_never_get_the_old_field(forecast):
    array = forecast.to_xarray()

    raised, one = from_data_array(array.copy(data=array + 5)), from_data_array(array[1])

    np.testing.assert_allclose(raised.values, np.median(forecast.members + 5, axis=0))
    assert "median" in raised.notes[0]
    np.testing.assert_array_equal(one.values, forecast.members[1])


@pytest.mark.parametrize("pole", [90, -90])
def test_a_polar_stereographic_file_names_its_pole(forecast, tmp_path, pole):
    crs = f"+proj=stere +lat_0={pole} +lat_ts={pole * 2 / 3} +lon_0=10 +ellps=WGS84"
    write_netcdf(replace(forecast, grid=replace(forecast.grid, crs=crs)), tmp_path / "f.nc")

    with netCDF4.Dataset(tmp_path / "f.nc") as file:
        assert file["crs"].latitude_of_projection_origin == pole


def test_other_programs_find_the_single_field_in_its_place(forecast, tmp_path):
    write_netcdf(forecast, tmp_path / "f.nc")

    with rasterio.open(f"netcdf:{tmp_path / 'f.nc'}:/details/single") as raster:
        assert raster.crs.to_epsg() == 21781
        assert tuple(raster.bounds) == (255_000, 476_000, 261_000, 480_000)
        np.testing.assert_array_equal(raster.read(), forecast.values)
    with xarray.open_dataset(tmp_path / "f.nc", group="details") as details:
        assert (
            details["single"].sel(time="2021-06-01T12:10", y=478_500, x=257_500)
            == (forecast.values[1, 1, 2])
        )


def test_an_undated_forecast_keeps_its_leads_when_its_array_is_sliced(forecast, tmp_path):
    undated = replace(forecast, times=None, issued=None, inputs=4)
    write_netcdf(undated[1:], tmp_path / "f.nc")

    assert from_data_array(undated.to_xarray().isel(time=1)).leads == (10,)
    assert read_forecast(tmp_path / "f.nc").leads == (10,)


def test_a_forecast_is_saved_under_a_path_given_as_text(forecast, tmp_path):
    write_netcdf(forecast, str(tmp_path / "forecast.nc"))

    np.testing.assert_array_equal(read_forecast(tmp_path / "forecast.nc").values, forecast.values)
