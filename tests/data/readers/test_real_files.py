"""The reference values of real files, and the traps that those files set."""

import json
import shutil
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest

from echocast import InputError, open_radar
from echocast.data.loading.summary import as_json
from echocast.data.opening import scan_radar
from echocast.data.options import ReadOptions

ENTRIES = "knmi/2010 knmi/2021 fmi/pgm fmi/geotiff meteoswiss bom opera/2018 opera/20241126_dbzh"
ENTRIES += " opera/20241126_rate opera/20241126_acrr mrms radklim openmrg nju_cpol"
MRMS = "mrms/20190610/PrecipRate_00.00_20190610-000000.grib2"


@pytest.mark.parametrize("start", ENTRIES.split())
def test_reference_values(shared_data, start):
    entries = json.loads((shared_data / "expected.json").read_text())["files"]
    (expected,) = (entry for entry in entries if entry["path"].startswith(start))
    index = expected.get("time_index", 0)
    answers = {"unit": "dBZ", "first_row": "north"} if start == "nju_cpol" else {}
    options = ReadOptions(frames=(index, index + 1), **answers)
    radar = open_radar(shared_data / expected["path"], options=options)

    found = as_json(scan_radar(radar))

    assert list(found["shape"]) == expected["shape"]
    assert (found["times"] or [None]) == [expected["valid_time"]]
    assert found["unit"] == expected["unit"].replace("mm/h", "mm").replace("mm", "mm/h")
    assert found["missing"] == expected["missing"]
    assert (radar.values > 0).sum() == expected["wet"]
    hours = expected.get("accumulation_minutes", 60) / 60
    assert found["max"] * hours == pytest.approx(expected["max"], abs=0.001)
    assert list(found["max_row_col"]) == expected["max_row_col"]
    assert found["max_lon_lat"] == pytest.approx(expected["max_lon_lat"], abs=0.002)


def test_an_hourly_sum_every_15_minutes_is_divided_by_its_period_not_its_step(shared_data):
    radar = open_radar(shared_data / "opera/20241126_acrr", crop=(1270, 1280, 650, 660))

    assert radar.step == timedelta(minutes=15)
    assert radar.values[0, 8, 7] == pytest.approx(51.26)


def test_missing_is_not_dry_even_after_converting_and_coarsening(shared_data):
    radar = open_radar(shared_data / "knmi/20100826", frames=(48, 49))

    for each in (radar, radar.to("dBZ"), radar.to("dBZ").coarsen(4)):
        assert np.isnan(each.values).mean() == pytest.approx(0.74, abs=0.01)


def test_an_absent_file_is_a_named_gap_and_leaves_the_step_alone(shared_data):
    files = sorted((shared_data / "knmi/20100826").iterdir())[:6]

    radar = open_radar(files[:2] + files[3:])

    assert (radar.step, radar.gaps) == (timedelta(minutes=5), (2,))
    assert "00:05 UTC and 2010-08-26 00:15" in radar.describe_gap(2)


def test_mrms_keeps_its_peak_unless_coarsened_and_then_says_so(shared_data):
    box = (-87, 32.6, -85.6, 33.6)
    fine = open_radar(shared_data / MRMS, bbox=box)
    coarse = open_radar(shared_data / MRMS, bbox=box, coarsen=4)

    assert fine.shape == (1, 100, 140)
    assert (fine.values.max(), fine.notes) == (pytest.approx(148.8), ())
    assert coarse.values.max() == pytest.approx(
        fine.values.reshape(25, 4, 35, 4).mean((1, 3)).max()
    )
    assert "Coarsened 4 x 4" in coarse.notes[0]


def test_a_crop_of_mrms_never_holds_a_whole_frame_of_floats(shared_data):
    lazy = scan_radar(shared_data / MRMS, options=ReadOptions(crop=(2000, 2400, 4200, 4600)))
    tracemalloc.start()
    lazy.load()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 3500 * 7000 * 4


def test_bom_coordinates_are_pixel_centres(shared_data):
    grid = scan_radar(shared_data / "bom/20180616/2_20180616_160000.prcp-cscn.nc").metadata.grid

    assert (grid.left, grid.top, grid.dx) == (-128_250, 128_250, 500)


def test_clutter_is_kept_and_does_not_stretch_the_colour_scale(shared_data):
    from echocast.plots.colours import colour_scale

    radar = open_radar(shared_data / "opera/20180824", frames=(0, 1), crop=(400, 410, 390, 400))
    scale = colour_scale(radar.quantity)

    assert radar.values[0, 7, 1] == pytest.approx(1205.22)
    assert (scale.table[scale.encode([1205.22])] == scale.table[scale.encode([500])]).all()


@pytest.mark.parametrize(
    "start", ["knmi", "fmi/pgm", "fmi/geotiff", "meteoswiss", "bom", "mrms", "nju_cpol"]
)
def test_a_download_that_stopped_halfway_is_noticed_before_decoding(shared_data, tmp_path, start):
    whole = min((shared_data / start).glob("*/*"))
    (tmp_path / whole.name).write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])

    with pytest.raises(InputError, match=f"{whole.name}.* is cut short"):
        scan_radar(tmp_path)


def test_the_name_of_an_h5_file_does_not_decide_its_format(shared_data, tmp_path):
    for folder, title in [("knmi/20210101", "KNMI HDF5"), ("opera/20180824", "ODIM HDF5")]:
        shutil.copyfile(min((shared_data / folder).iterdir()), tmp_path / "SEVIR_VIL.h5")
        assert scan_radar(tmp_path / "SEVIR_VIL.h5").format == title
