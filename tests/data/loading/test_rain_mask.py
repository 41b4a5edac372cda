"""Dry pixels that are stored as missing are asked about, and true coverage is not."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echocast import open_radar
from echocast.cf import write_netcdf
from echocast.data.loading.rain_mask import dry_stored_as_missing
from echocast.data.readers.base.header import Unanswered
from echocast.data.sources import open_source
from echocast.quantity import DBZ

PLAIN = {"unit": "dBZ", "first_row": "north", "step_minutes": 5, "axes": "tyx"}


@pytest.fixture(scope="module")
def storm():
    """Four frames of the bundled storm in half dBZ, which every format stores exactly."""
    radar = open_radar("sample", frames=(36, 40))
    return replace(radar, values=np.round(radar.values * 2) / 2)


def saved(make, storm, kind, folder):
    """(the storm with dry stored as missing, its other answers, the code to suggest)."""
    masked = replace(storm, values=np.where(storm.values > DBZ.dry, storm.values, np.nan))
    foreign = masked.to_xarray().drop_attrs(deep=False).assign_attrs(units="dBZ")
    codes = np.nan_to_num(masked.values * 2 + 64, nan=255).astype(np.uint8)
    if kind in ("own array", "xarray"):
        return foreign if kind == "xarray" else masked.to_xarray(), {}, "nan"
    if kind == "own file":
        write_netcdf(masked, folder / "a.nc")
    elif kind == "fill value":
        foreign.to_netcdf(folder / "a.nc", encoding={"observed": {"_FillValue": -9999}})
    elif kind == "npy":
        np.save(folder / "a.npy", masked.values)
    for number, frame in enumerate(codes):
        if kind == "odim":
            make.odim(folder / f"{number}.h5", 5 * number, frame)
        elif kind == "geotiff":
            make.geotiff(folder / f"2024060112{5 * number:02}.tif", frame)
    code = {"fill value": "-9999", "odim": "255", "geotiff": "255"}.get(kind, "nan")
    return folder, PLAIN if kind == "npy" else {}, code


@pytest.mark.parametrize(
    "kind", ["own array", "xarray", "own file", "fill value", "npy", "odim", "geotiff"]
)
def test_the_question_is_asked_and_either_answer_is_followed(make, storm, tmp_path, kind):
    source, answers, code = saved(make, storm, kind, tmp_path)

    for part in ({}, {"frames": (1, 2)}, {"coarsen": 2}, {"crop": (40, 140, 80, 180)}):
        with pytest.raises(Unanswered, match=f"follow the rain.*--no-echo {code}.none"):
            open_radar(source, **answers, **part)
    for answer in (code, "nan"):
        radar = open_radar(source, no_echo=answer, **answers)
        assert_array_equal(radar.values, np.nan_to_num(storm.values, nan=DBZ.dry))
    kept = open_radar(source, no_echo="none", **answers)
    assert_array_equal(np.isnan(kept.values), ~(storm.values > DBZ.dry))


def test_a_folder_for_training_is_asked_about_too(make, storm, tmp_path):
    source = open_source(saved(make, storm, "odim", tmp_path)[0])

    with pytest.raises(Unanswered, match="--no-echo"):
        source.load(source.ids("test")[0])


def test_one_such_frame_among_tidy_ones_is_found(storm):
    values = storm.values.copy()
    values[2][values[2] == DBZ.dry] = np.nan

    assert dry_stored_as_missing(values, DBZ)[0] == 2


def test_weak_echo_that_was_rounded_to_zero_does_not_hide_the_mask(storm):
    rain = storm.to("mm/h")

    assert dry_stored_as_missing(
        np.where(rain.values > 0, rain.values.round(), np.nan), rain.quantity
    )


@pytest.mark.parametrize("seed", range(10))
def test_coverage_outages_and_clutter_masks_are_not_asked_about(storm, seed):
    random = np.random.default_rng(seed)
    values, (y, x) = storm.values.copy(), np.indices(storm.shape[1:])
    if seed % 2:  # A radar that gives noise where it is dry.
        values = np.where(values == DBZ.dry, random.uniform(-25, -5, values.shape), values)
    values[:, np.hypot(y - 95, x - 114) > random.uniform(50, 110)] = np.nan
    row, column = random.integers(60, 140, 2)
    values[random.integers(4), np.hypot(y - row, x - column) < 40] = np.nan
    if not seed % 2:
        values[random.random(values.shape) < 0.05] = np.nan

    assert dry_stored_as_missing(values.astype(np.float32), DBZ) is None


def test_a_crop_that_lies_wholly_in_rain_is_judged_by_the_whole_frame(tmp_path):
    y, x = np.indices((60, 60))
    frame = np.where(x < 30, 40 - np.hypot(y - 15, x - 15), DBZ.dry).astype(np.float32)
    frame[:3], frame[:, :3] = np.nan, np.nan
    np.save(tmp_path / "a.npy", frame)

    radar = open_radar(tmp_path / "a.npy", unit="dBZ", first_row="north", crop=(0, 20, 0, 20))

    assert dry_stored_as_missing(radar.values, DBZ)
    assert_array_equal(radar.values[0], frame[:20, :20])
