from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS, Transformer

from echocast import Forecast, InputError, open_radar
from echocast.cf import write_netcdf
from echocast.quantity import ZR

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)
FIVE = timedelta(minutes=5)
PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": -32.0, "_FillValue": -1}


@pytest.fixture(params=["netCDF-4", "classic", "in memory"])
def reopen(request, tmp_path):
    def through(data, **options):
        if request.param == "in memory":
            return open_radar(data, **options)
        data.to_netcdf(tmp_path / "a.nc", engine="scipy" if request.param == "classic" else None)
        return open_radar(tmp_path / "a.nc", **options)

    return through


def encoded(array, variable, **encoding):
    (array if variable is None else array[variable]).encoding.update(encoding)
    return array


SAME_FIELD = {
    "as it is": lambda a: a,
    "south first": lambda a: a.sortby("lat"),
    "east first": lambda a: a.sortby("lon", ascending=False),
    "newest first": lambda a: a.sortby("time", ascending=False),
    "x before y, time last": lambda a: a.transpose("lon", "lat", "time"),
    "one height": lambda a: a.expand_dims(height=[1500.0], axis=1),
    "long names": lambda a: a.rename(lat="latitude", lon="longitude", time="valid_time"),
    "named by units": lambda a: a.assign_coords(
        lat=a.lat.assign_attrs(units="degrees_north"), lon=a.lon.assign_attrs(units="degrees_east")
    ).rename(lat="j", lon="i", time="record"),
    "single-precision axes": lambda a: a.assign_coords(lat=a.lat.astype("f4")),
    "two-dimensional axes": lambda a: xarray.DataArray(
        a.values[:, ::-1],
        {
            "time": a.time,
            "lat": (("y", "x"), np.tile(a.lat.values[::-1, None], 4)),
            "lon": (("y", "x"), np.tile(a.lon.values, (3, 1))),
        },
        ("time", "y", "x"),
        "z",
        a.attrs,
    ),
    "packed": lambda a: encoded(a, None, **PACKED),
    "float days": lambda a: encoded(a, "time", units="days since 1900-01-01", dtype="f8"),
    "local epoch": lambda a: encoded(a, "time", units="minutes since 2024-06-01T10:00:00+02:00"),
    "beside other fields": lambda a: xarray.Dataset(
        {"wind": a.assign_attrs(units="m s-1") + 1, "z": a, "z_error": a + 2}
    ),
}


@pytest.mark.parametrize("change", SAME_FIELD)
def test_every_way_of_writing_a_field_reads_the_same(make, reopen, change):
    radar = reopen(SAME_FIELD[change](make.array()))

    assert_array_equal(radar.values, [make.DBZ] * 2)
    assert radar.times == (NOON, NOON + FIVE)
    assert radar.grid.lon_lat(1, 3) == pytest.approx((5.3, 50.1), abs=1e-5)


def rain(make, units, name="precipitation"):
    return xarray.ones_like(make.array()).rename(name).assign_attrs(units=units)


def test_a_flux_becomes_mm_per_hour(make, reopen):
    assert_allclose(reopen(rain(make, "kg m-2 s-1")).values, 3600)


def test_sums_use_their_own_bounds_and_are_stamped_at_the_end(make, reopen):
    data = rain(make, "mm").to_dataset()
    spans = np.array([[-10, 5], [5, 10]], "m8[m]") + np.datetime64("2024-06-01T12:00", "ns")
    data["spans"] = ("time", "ends"), spans
    data.time.attrs["bounds"] = "spans"
    data.time.encoding["units"] = "minutes since 2024-01-01"

    radar = reopen(data)

    assert radar.times == (NOON + FIVE, NOON + 2 * FIVE)
    assert_allclose(radar.values[:, 0, 0], [4, 12])


def test_the_period_of_a_sum_is_never_taken_from_the_step(make, reopen):
    with pytest.raises(InputError, match="--period-minutes"):
        reopen(rain(make, "mm"))
    assert_allclose(reopen(rain(make, "mm"), period_minutes=60).values, 1)
    assert_allclose(reopen(rain(make, "mm").assign_attrs(long_name="15 min sum")).values, 4)


def test_two_radar_fields_or_several_heights_are_asked_about(make, reopen):
    both = xarray.Dataset({"z": make.array(), "rate": rain(make, "mm/h")})
    heights = xarray.concat([make.array(), make.array() + 1], "height")

    with pytest.raises(InputError, match=r"--array (z\|rate|rate\|z)"):
        reopen(both)
    with pytest.raises(InputError, match=r"--level 0\|1"):
        reopen(heights)
    assert reopen(both, array="rate").quantity.unit == "mm/h"
    assert reopen(heights, level=1).values[0, 0, 2] == 21


@pytest.mark.parametrize("described", ["cf", "wkt", "proj4"])
@pytest.mark.parametrize(("unit", "metres"), [("m", 1), ("km", 1000)])
def test_grid_mappings(make, reopen, described, unit, metres):
    crs = CRS("+proj=lcc +lat_1=48 +lat_2=53 +lat_0=50 +lon_0=10 +x_0=400000 +ellps=GRS80")
    mapping = {"cf": crs.to_cf(), "wkt": {"spatial_ref": crs.to_wkt()}, "proj4": {"proj4": crs.srs}}
    if described == "cf":  # CF gives the false easting in the coordinates' unit.
        del mapping["cf"]["crs_wkt"]
        mapping["cf"]["false_easting"] /= metres
    data = make.array().rename(lat="y", lon="x").assign_attrs(grid_mapping="lambert")
    data = data.assign_coords(
        y=("y", np.array([4000, 2000, 0]) / metres, {"units": unit}),
        x=("x", np.array([0, 2000, 4000, 6000]) / metres, {"units": unit}),
        lambert=((), 0, mapping[described]),
    )

    grid = reopen(data).grid

    expected = Transformer.from_crs(crs, 4326, always_xy=True).transform(6000, 2000)
    assert (grid.pixel_km, grid.lon_lat(1, 3)) == (2, pytest.approx(expected))


def test_a_grid_of_two_by_two(make, reopen):
    assert_array_equal(reopen(make.array()[:, :2, :2]).values[0], make.DBZ[:2, :2])


def test_longitudes_past_180_are_west(make, reopen):
    data = make.array().assign_coords(lon=[260.0, 260.1, 260.2, 260.3])

    assert reopen(data).grid.lon_lat(0, 0) == pytest.approx((-100, 50.2))


def test_uneven_coordinates_are_refused(make, reopen):
    with pytest.raises(InputError, match="not evenly spaced"):
        reopen(make.array().assign_coords(lon=[5, 5.1, 5.2, 5.9]))


def test_a_scalar_time_and_a_reference_time(make, reopen):
    data = make.array().isel(time=1).assign_coords(reference_time=np.datetime64("2020-01-01", "ns"))

    assert reopen(data).times == (NOON + FIVE,)


def test_unsigned_bytes_valid_range_and_unwritten_values(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 3), file.createDimension("x", 3)
        file.createVariable("y", "f4", "y").setncatts({"units": "km"})
        file.createVariable("x", "f4", "x").setncatts({"units": "km"})
        file["y"][:], file["x"][:] = [2, 1, 0], [0, 1, 2]
        file.createVariable("z", "i1", ("y", "x"), fill_value=-1)[:] = [-1, -112, -3]
        file["z"].setncatts({"_Unsigned": "true", "valid_range": np.int8([0, -6]), "units": "dBZ"})
        file["z"].setncatts({"scale_factor": 0.5, "add_offset": -32.0})
        file.createVariable("rate", "f4", ("y", "x"))[0, 0] = 2
        file["rate"].units = "mm/h"

    for source in (tmp_path / "a.nc", xarray.load_dataset(tmp_path / "a.nc")):
        assert_array_equal(open_radar(source, array="z").values[0, 0], [np.nan, 40, np.nan])
    assert_array_equal(open_radar(tmp_path / "a.nc", array="rate").values[0, 0, :2], [2, np.nan])


def test_an_array_with_no_coordinates_is_read_as_it_lies(make):
    data = xarray.DataArray([make.DBZ] * 2, dims=("time", "y", "x"), attrs={"units": "dBZ"})

    radar = open_radar(data, step_minutes=5)

    assert_array_equal(radar.values[1], make.DBZ)
    assert (radar.grid, radar.step) == (None, FIVE)


def test_own_arrays_and_files_come_back_whole(make, tmp_path):
    radar = open_radar(make.array(), zr=(300, 1.4)).noting("A note.")
    forecast = Forecast(**vars(radar), model="flow", issued=NOON - FIVE)
    write_netcdf(radar, tmp_path / "observed.nc")
    write_netcdf(forecast, tmp_path / "forecast.nc")

    # The folder holds both; the forecast must not be taken for more observations.
    for source in (radar.to_xarray(), forecast.to_xarray(), *tmp_path.iterdir(), tmp_path):
        again = open_radar(source)
        assert_array_equal(again.values, radar.values)
        assert (again.times, again.zr, again.notes) == (radar.times, ZR(300, 1.4), radar.notes)
        assert again.grid.lon_lat(1, 3) == pytest.approx((5.3, 50.1))
    assert open_radar(tmp_path / "forecast.nc").model == "flow"


@pytest.mark.parametrize("limits", [(0, 255), (0.0, 255.0)])
def test_a_packed_range_is_not_applied_to_unpacked_values(make, reopen, limits):
    data = make.array().assign_attrs(valid_min=limits[0], valid_max=limits[1])

    assert_array_equal(reopen(data).values[0], make.DBZ)


def test_a_range_in_the_values_own_unit_is_applied(make, reopen):
    data = make.array().assign_attrs(valid_min=5.0, valid_max=35.0)

    assert sorted(set(np.nan_to_num(reopen(data).values).flat)) == [0, 10, 20, 30]


def test_mrms_codes_mean_no_echo_and_no_coverage_whatever_a_converter_calls_them(make, tmp_path):
    data = make.array().fillna(-999).where(make.array() != -32, -99)
    data.to_netcdf(tmp_path / "a.nc", encoding={"z": {"_FillValue": -999}})
    make.amend(tmp_path / "a.nc", "z", missing_value=np.float32([-99]))

    assert_array_equal(open_radar(tmp_path / "a.nc").values[0], make.DBZ)


@pytest.mark.parametrize(
    ("dims", "cause"),
    [
        (("Azimuth", "Gate"), "polar scans"),
        (("time", "range"), "polar scans"),
        (("nrays", "nbins"), "polar scans"),
        (("z", "x"), "vertical section"),
        (("height", "distance"), "vertical section"),
        (("altitude", "time"), "vertical section"),
    ],
)
def test_sweeps_and_sections_are_no_maps(make, reopen, dims, cause):
    coordinates = {dim: np.arange(size) * 500.0 for dim, size in zip(dims, (3, 4), strict=True)}
    data = xarray.DataArray(make.DBZ, coordinates, dims, "dbz", {"units": "dBZ"})

    with pytest.raises(InputError, match=cause):
        reopen(data, first_row="north")


def test_a_sweep_is_known_by_its_latitudes_and_a_section_by_its_attributes(make, reopen):
    angle, reach = np.meshgrid(np.radians([0, 120, 240]), [0.01, 0.3, 0.6, 0.9], indexing="ij")
    places = {"lat": 50 + reach * np.cos(angle), "lon": 5 + reach * np.sin(angle)}
    field = xarray.DataArray(make.DBZ, dims=("y", "x"), name="dbz", attrs={"units": "dBZ"})

    with pytest.raises(InputError, match="polar scans"):
        reopen(field.assign_coords({name: (("y", "x"), each) for name, each in places.items()}))
    with pytest.raises(InputError, match="vertical section"):
        reopen(field.assign_coords(y=("y", [0, 1, 2], {"positive": "up", "units": "km"})))


def test_an_images_height_is_no_altitude(make, reopen):
    data = xarray.DataArray(make.DBZ, dims=("height", "width"), name="dbz", attrs={"units": "dBZ"})

    assert_array_equal(reopen(data, first_row="north").values[0], make.DBZ)


@pytest.mark.parametrize("named", ["gdal_projection", "grid mapping"])
def test_an_array_taken_from_its_dataset_says_that_it_lost_its_map(make, named):
    axes = {"y": ("y", [2, 1, 0], {"units": "km"}), "x": ("x", [0, 1, 2, 3], {"units": "km"})}
    data = make.array().rename(lat="y", lon="x").assign_coords(axes).to_dataset()
    if named == "gdal_projection":
        data.attrs[named] = make.LAEA
    else:
        data["proj"], data["z"].attrs["grid_mapping"] = ((), 0, CRS(make.LAEA).to_cf()), "proj"

    whole, bare = open_radar(data), open_radar(data["z"])

    assert (whole.grid.lon_lat(2, 0), whole.notes) == (pytest.approx((10, 55)), ())
    assert (bare.grid.crs, "pass the file or the whole Dataset" in bare.notes[-1]) == (None, True)


def test_frames_after_their_reference_time_are_a_forecast(make, reopen):
    issued = np.datetime64("2024-06-01T11:55", "ns")
    data = make.array().assign_coords(forecast_reference_time=issued)

    assert reopen(data).issued == NOON - FIVE
    analysis = data.isel(time=0).assign_coords(forecast_reference_time=data.time[0].values)
    assert not isinstance(reopen(analysis), Forecast)
