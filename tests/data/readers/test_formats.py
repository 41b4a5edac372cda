import gzip
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from echocast import InputError, open_radar
from echocast.data.readers import grib
from echocast.data.readers.base.coding import parse_unit
from echocast.data.readers.base.header import Unanswered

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


def test_run_length_packing_is_named_and_not_called_damage(make, tmp_path):
    good = make.mrms(tmp_path / "a.grib2").read_bytes()
    (tmp_path / "a.grib2").write_bytes(good[:153] + bytes([200]) + good[154:])

    with pytest.raises(InputError, match=r"packing template, 5\.200") as caught:
        open_radar(tmp_path / "a.grib2")
    assert "damaged" not in str(caught.value)


def test_grib_and_knmi_forecasts_open_as_forecasts(make, tmp_path):
    good = make.mrms(tmp_path / "a.grib2").read_bytes()
    (tmp_path / "a.grib2").write_bytes(good[:130] + bytes([30]) + good[131:])
    valid = "01-JUN-2024;12:30:00.000"
    make.amend(make.knmi(tmp_path / "a.h5"), "image1", image_datetime_valid=valid)

    for path in tmp_path.iterdir():
        forecast = open_radar(path)
        assert (forecast.issued, forecast.times) == (NOON, (NOON + timedelta(minutes=30),))


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"RX102050100000814BY 810138VS 3", "RADOLAN"),
        (b"\0\0\2\0\x07" + bytes(511) + b"\0\0\2\0", "NIMROD"),
        (gzip.compress(b"AR2V0006.201", mtime=0), "NEXRAD"),
        (b'<volume version="5.36.5"', "Rainbow"),
        (b"NCOLS 900\r\nNROWS 900\r\n", "ESRI ASCII"),
        (b"GRIB\0\0\x40\1", "GRIB edition 1"),
        (b"RIFF\0\1\0\0WEBPVP8L", "WebP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_with_no_reader_is_named(tmp_path, start, name):
    (tmp_path / "a.dat").write_bytes(start)

    for source in (tmp_path / "a.dat", tmp_path):
        with pytest.raises(InputError, match=f"{name} .*which EchoCast does not read"):
            open_radar(source)


DATES = np.datetime64("2024-06-01T12:00:00") + np.array([0, 5, 10, 7 * 1440], "m8[m]")


@pytest.mark.parametrize("kind", ["M8[ns]", "U19", "S19", "i8", "hdf5 text"])
def test_times_beside_an_array_show_its_gaps(make, tmp_path, kind):
    path = tmp_path / ("a.h5" if kind == "hdf5 text" else "a.npz")
    if kind == "hdf5 text":
        with h5py.File(path, "w") as file:
            file["data"], file["time"] = [make.CODES] * 4, DATES.astype(str).tolist()
    else:
        np.savez(path, data=[make.CODES] * 4, dates=DATES.astype(kind))

    radar = open_radar(path, axes="tyx", **CODED)

    assert (radar.times[0], radar.step, radar.gaps) == (NOON, timedelta(minutes=5), (3,))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The dates were unpickled.",)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [([Trap()] * 4, "pickled and cannot be read safely"), ([0, 5, 10, 900], "not datetime64")],
)
def test_dates_that_cannot_be_read_are_asked_about(make, tmp_path, dates, cause):
    np.savez(tmp_path / "a.npz", data=[make.CODES] * 4, dates=np.array(dates))
    known = CODED | {"axes": "tyx", "step_minutes": 5}

    with pytest.raises(Unanswered, match=f"'dates', are {cause}.*--spacing even"):
        open_radar(tmp_path / "a.npz", **known)
    radar = open_radar(tmp_path / "a.npz", spacing="even", **known)
    assert (len(radar), "dates were not read" in radar.notes[0]) == (4, True)
