import gzip
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from echocast import InputError, open_radar
from echocast.data.readers import grib
from echocast.data.readers.coding import parse_unit
from echocast.data.readers.contents import Unanswered

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)
CODED = {"unit": "dBZ", "scale": 0.5, "offset": -32, "missing": 255, "first_row": "north"}


def asked(source, **options):
    with pytest.raises(Unanswered) as caught:
        open_radar(source, **options)
    return [question.option for question in caught.value.questions]


@pytest.mark.parametrize("kind", ["odim", "knmi", "fmi", "geotiff"])
def test_formats_are_recognised_by_content_and_also_when_gzipped(make, tmp_path, kind):
    path = getattr(make, kind)(tmp_path / "radar_202406011200.dat")
    if kind != "fmi":
        (tmp_path / "202406011200.gz").write_bytes(gzip.compress(path.read_bytes()))

    for file in tmp_path.iterdir():
        radar = open_radar(file)
        assert_array_equal(radar.values[0], make.DBZ)
        assert (radar.times, radar.quantity.unit) == ((NOON,), "dBZ")


@pytest.mark.parametrize("formula", ["GEO=0.5*PV-32", "GEO=5e-1*PV+-32.0"])
def test_knmi_formula_spellings(make, tmp_path, formula):
    assert_array_equal(open_radar(make.knmi(tmp_path / "a.h5", formula)).values[0], make.DBZ)


def test_meteoswiss_is_read_from_palette_indices(make, tmp_path):
    radar = open_radar(make.meteoswiss(tmp_path / "renamed.gif"))

    assert radar.times == (NOON,)
    assert_allclose(radar.values[0, 0, :5], [0, 0, 0, 11.553, np.nan], atol=0.001)
    with pytest.raises(InputError, match="RZC product"):
        open_radar(make.meteoswiss(tmp_path / "other.gif", "RZC"))


@pytest.mark.parametrize("unpacked_by_gdal", [False, True])
def test_mrms_rate_and_reflectivity(make, tmp_path, monkeypatch, unpacked_by_gdal):
    if unpacked_by_gdal:
        monkeypatch.setattr(grib, "PNG_PACKING", None)
    rain = open_radar(make.mrms(tmp_path / "rate.grib2"))
    codes = [[0, 9000], [10390, 9990]]
    echo = open_radar(make.mrms(tmp_path / "z.grib2", (10, 0), -9990.0, codes))

    assert_allclose(rain.values[0, 0], [np.nan, 0, 0.1, 148.8], rtol=1e-5)
    assert rain.grid.lon_lat(0, 0) == pytest.approx((-99.995, 40.005))
    assert rain.times == (NOON,)
    assert_array_equal(echo.values[0], [[np.nan, -32], [40, 0]])


def test_odim_prefers_reflectivity_and_inner_attributes(make, tmp_path):
    path = make.odim(tmp_path / "a.h5", quantity="QIND")
    with h5py.File(path, "a") as file:
        for name, quantity in [("dataset2", "RATE"), ("dataset3", "DBZH")]:
            file[f"{name}/data1/data"] = np.full((3, 4), 10, np.uint8)
            make.annotate(file.create_group(f"{name}/what"), quantity=quantity, gain=1.0)
        make.annotate(file.create_group("dataset3/data1/what"), gain=2.0)
        make.annotate(file.create_group("how"), zr_a=300.0, zr_b=1.4)

    default, rate = open_radar(path), open_radar(path, array="RATE")

    assert (default.values[0, 0, 0], default.quantity.unit, default.zr.a) == (20, "dBZ", 300)
    assert default.notes == ("Read DBZH; the file also holds RATE.",)
    assert (rate.values[0, 0, 0], rate.quantity.unit) == (10, "mm/h")


def test_odim_sum_named_for_its_start_is_stamped_with_its_end(make, tmp_path):
    path = make.odim(tmp_path / "a.h5", quantity="ACRR")
    assert asked(path) == ["period_minutes"]
    with h5py.File(path, "a") as file:
        span = {"startdate": "20240601", "starttime": "120000", "enddate": "20240601"}
        make.annotate(file.create_group("dataset1/what"), **span, endtime="123000")

    radar = open_radar(path)

    assert (radar.times, radar.values[0, 0, 2]) == ((NOON + timedelta(minutes=30),), 40)


def test_odim_grids_in_degrees_and_in_km(make, tmp_path):
    corners = {"LL_lon": 5.0, "LL_lat": 47.0, "UR_lon": 9.0, "UR_lat": 50.0}
    degrees = {"projdef": "+proj=longlat +ellps=WGS84", "xscale": 7e4, "yscale": 1e5, **corners}
    km = {"projdef": f"{make.LAEA} +units=km", "xscale": 1e3, "yscale": 1e3}
    km |= {"UL_lon": 11.0, "UL_lat": 56.0}

    in_degrees = open_radar(make.odim(tmp_path / "a.h5", where=degrees)).grid
    in_km = open_radar(make.odim(tmp_path / "b.h5", where=km)).grid

    assert in_degrees.lon_lat(0, 0) == pytest.approx((5.5, 49.5))
    assert in_km.lon_lat(-0.5, -0.5) == pytest.approx((11, 56))
    assert in_km.lon_lat(0.5, -0.5)[1] == pytest.approx(56 - 1 / 111.3, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"kind": "PVOL"}, "polar scans"), ({"quantity": "VRADH"}, "VRADH")]
)
def test_odim_that_is_no_rain_map_is_refused(make, tmp_path, changes, cause):
    with pytest.raises(InputError, match=f"a.h5: .*{cause}"):
        open_radar(make.odim(tmp_path / "a.h5", **changes))


def test_hdf5_chunks_that_were_never_written_read_as_the_fill_value(make, tmp_path):
    path = make.odim(tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        del file["dataset1/data1/data"]
        storage = {"chunks": (1, 4), "compression": "gzip", "fillvalue": 255}
        file.create_dataset("dataset1/data1/data", (3, 4), "u1", **storage)[1] = 104

    assert_array_equal(open_radar(path).values[0, :, 0], [np.nan, 20, np.nan])


def test_geotiff_south_up_in_feet_with_gdal_scale_and_nodata(make, tmp_path):
    import rasterio.warp

    place = {"crs": "EPSG:2263", "transform": rasterio.Affine(3000, 0, 1e6, 0, 3000, 2e5)}
    path = make.geotiff(tmp_path / "a.tif", make.CODES[::-1], {}, nodata=255, **place)
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.offsets, raster.units = [0.5], [-32], ["dBZ"]
        x, y = raster.xy(2, 0)
    (lon,), (lat,) = rasterio.warp.transform("EPSG:2263", "EPSG:4326", [x], [y])

    radar = open_radar(path)

    assert_array_equal(radar.values[0], make.DBZ)
    assert radar.grid.pixel_km == pytest.approx(0.9144, abs=1e-4)
    assert radar.grid.lon_lat(0, 0) == pytest.approx((lon, lat), abs=1e-4)


def test_geotiff_that_states_only_its_place_asks_for_the_rest(make, tmp_path):
    path = make.geotiff(tmp_path / "a.tif", np.stack([make.CODES] * 2), {})

    assert asked(path) == ["axes", "unit", "scale", "step_minutes"]
    assert_array_equal(open_radar(path, axes="tyx", step_minutes=5, **CODED).values[1], make.DBZ)


def test_a_bare_array_is_asked_about_once_with_a_preview(make, tmp_path):
    np.save(tmp_path / "a.npy", np.stack([make.CODES] * 2, axis=-1))

    with pytest.raises(
        Unanswered, match=r"a\.npy .*--axes.*--unit.*--scale.*--first-row.*--step"
    ) as e:
        open_radar(tmp_path / "a.npy")

    assert_array_equal(e.value.preview, make.CODES)


@pytest.mark.parametrize("code", [255, 65535, -9999])
def test_an_undeclared_missing_code_is_asked_about(tmp_path, code):
    dtype = {255: "u1", 65535: "u2", -9999: "f4"}[code]
    np.save(tmp_path / "a.npy", np.array([[code, 20], [30, 40]], dtype))
    known = {"unit": "dBZ", "scale": 0.25, "first_row": "north"}

    assert asked(tmp_path / "a.npy", **known) == ["missing"]
    radar = open_radar(tmp_path / "a.npy", missing=code, **known)
    assert_array_equal(radar.values[0], [[np.nan, 5], [7.5, 10]])


def test_arrays_events_and_levels_are_chosen(make, tmp_path):
    stored = np.zeros((2, 2, 3, 3, 4), np.uint8)
    stored[1, :, 2] = make.CODES
    np.savez(tmp_path / "a.npz", radar=stored, mask=make.CODES, ids=np.arange(2))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["radar"], file["group/mask"] = stored, make.CODES
    known = CODED | {"array": "radar", "axes": "etcyx", "step_minutes": 5}

    for path in tmp_path.iterdir():
        assert asked(path) == ["array"]
        assert asked(path, **known) == ["event"]
        assert asked(path, event=1, **known) == ["level"]
        assert_array_equal(open_radar(path, event=1, level=2, **known).values, [make.DBZ] * 2)


def test_a_pickled_array_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}], [{}, {}]]), allow_pickle=True)

    with pytest.raises(InputError, match="not plain numbers"):
        open_radar(tmp_path / "a.npy", **CODED)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_grey_images(make, tmp_path, mode):
    Image.fromarray(make.CODES).convert(mode).save(tmp_path / "a.png")

    assert_array_equal(open_radar(tmp_path / "a.png", **CODED).values[0], make.DBZ)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.jpg", "a.tif"])
@pytest.mark.parametrize("answers", [{}, CODED])
def test_a_coloured_screenshot_is_refused_with_the_reason(tmp_path, name, answers):
    Image.new("RGB", (8, 8), "green").save(tmp_path / name)

    with pytest.raises(InputError, match=f"{name}: It is a coloured picture"):
        open_radar(tmp_path / name, **answers)


@pytest.mark.parametrize(
    ("spellings", "unit", "factor"),
    [
        ("dBZ|dbz|DBZ|dBZe", "dBZ", 1),
        ("mm/h|mm h-1|mm/hr|mm.h-1|MM/H|mm hr^-1|mm per hour|kg m-2 h-1|[mm/hr]", "mm/h", 1),
        ("kg m-2 s-1|kg m**-2 s**-1|kg/m2/s|mm/s|mm s-1", "mm/h", 3600),
        ("m s-1|m/s", "mm/h", 3_600_000),
        ("mm/day|mm d-1", "mm/h", 1 / 24),
        ("mm/5min|mm (5 min)-1", "mm/h", 12),
        ("in/hr|inches/hour", "mm/h", 25.4),
        ("mm|kg m-2|kg/m^2|kg/m²|millimetres", "mm", 1),
        ("0.01 mm", "mm", 0.01),
        ("K|1|dB|mm6 m-3|%||mm/0min", None, 1),
    ],
)
def test_unit_spellings(spellings, unit, factor):
    for spelling in spellings.split("|"):
        assert parse_unit(spelling) == (unit, pytest.approx(factor)), spelling


@pytest.mark.parametrize(("byte", "named"), [(50, "grid template, 3.101"), (153, "5.101")])
def test_an_unknown_grib_template_in_any_message_is_named(make, tmp_path, capfd, byte, named):
    good = make.mrms(tmp_path / "a.grib2").read_bytes()
    (tmp_path / "a.grib2").write_bytes(good + good[:byte] + bytes([101]) + good[byte + 1 :])

    with pytest.raises(InputError, match=named):
        open_radar(tmp_path / "a.grib2")
    assert not capfd.readouterr().out
