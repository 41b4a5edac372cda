import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import echocast
from echocast.data.datasets.sample import default_issue
from echocast.errors import ForecastWarning
from echocast.forecasting.nowcast import frames_wanted, last_frame
from echocast.forecasting.outages.model_input import model_input
from echocast.forecasting.registry import load_forecaster
from echocast.grid import Grid
from echocast.quantity import BRIGHTNESS, DBZ

START = datetime(2020, 1, 1, tzinfo=UTC)
STORM = np.s_[40:120, 20:110]
"""The rows and columns that `moving_storm` crosses."""


def moving_storm(frames=6, shape=(160, 200), pixel_km=1):
    """A cell of 50 dBZ, 40 pixels across at 20 dBZ, that moves 4 pixels east in each 5 minutes."""
    t, y, x = np.ogrid[:frames, : shape[0], : shape[1]]
    dbz = 50 - 0.075 * ((y - 80) ** 2 + (x - 50 - 4 * t) ** 2)
    times = tuple(START + timedelta(minutes=5 * index) for index in range(frames))
    values = np.where(dbz > 5, dbz, DBZ.dry)
    return echocast.RadarSequence(values, DBZ, times=times, grid=Grid.unplaced(shape, pixel_km))


def spoiled(radar, frames, value=np.nan, where=np.s_[:, :]):
    values = radar.values.copy()
    values[frames, *where] = value
    return replace(radar, values=values)


def without(radar, *indices):
    times = tuple(np.delete(radar.times, indices))
    return replace(radar, values=np.delete(radar.values, indices, axis=0), times=times)


def shown(past, model="echonet"):
    return model_input(past, load_forecaster(model, past.quantity), model)


def overlap(one, other, dbz=30):
    """The smallest CSI of a frame of `one` against the same frame of `other`."""
    one, other = (sequence.to(DBZ).values >= dbz for sequence in (one, other))
    return ((one & other).sum(axis=(1, 2)) / (one | other).sum(axis=(1, 2))).min()


@pytest.mark.parametrize("frame", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("value", "where", "said"),
    [
        (np.nan, STORM, "7,200 km² of the covered area is missing at {}."),
        (np.nan, np.s_[:, :], "Every pixel is missing at {}."),
        (DBZ.dry, np.s_[:, :], "There is no echo at {}, in the midst of rain"),
        (0, np.s_[:, :], "There is no echo at {}, in the midst of rain"),
        (DBZ.dry, np.s_[70:, :], r"At least [3-9]\d\d km² of rain is implausibly absent at {}."),
    ],
)
def test_an_outage_in_any_frame_is_named_and_filled_with_the_storm_in_its_place(
    frame, value, where, said
):
    whole = moving_storm()

    result = shown(spoiled(whole, frame, value, where))

    assert overlap(whole[1:-1], whole[2:]) < 0.8  # What a copy of the frame before would give.
    assert result.lag == (frame == 5 and where == np.s_[:, :])
    assert overlap(result.frames, whole[2 - result.lag : 6 - result.lag]) > 0.9
    (warning,) = result.warnings
    assert re.match(said.format(whole.label(frame)), warning)
    assert warning.count("UTC") == 1


@pytest.mark.parametrize("value", [np.nan, DBZ.dry])
@pytest.mark.parametrize("frames", [np.s_[-2:], np.s_[-3:], np.s_[3:5], np.s_[2:5]])
def test_an_outage_that_lasts_several_frames_is_filled(frames, value):
    whole = moving_storm()

    result = shown(spoiled(whole, frames, value, STORM))

    assert overlap(result.frames, whole[2 - result.lag : 6 - result.lag]) > 0.8


@pytest.mark.parametrize("value", [np.nan, DBZ.dry])
def test_a_radar_that_is_back_only_in_the_last_frame_fills_all_the_others(value):
    result = shown(spoiled(moving_storm(), np.s_[:-1], value, STORM))

    areas = (result.frames.values >= 30).sum(axis=(1, 2))
    np.testing.assert_allclose(areas, areas[-1], rtol=0.15)
    assert result.warnings[0].count("UTC") == 3


@pytest.mark.parametrize("value", [np.nan, DBZ.dry])
@pytest.mark.parametrize("dated", [True, False])
def test_after_a_lost_last_frame_the_forecast_is_that_from_the_frame_before(value, dated):
    whole = moving_storm() if dated else replace(moving_storm(), times=None)
    broken, usual = spoiled(whole, -1, value), echocast.nowcast(whole, steps=3)
    older = echocast.nowcast(whole[:-1], steps=4, members=2)[1:]

    with pytest.warns(ForecastWarning, match="echonet starts from the frame before"):
        forecast = echocast.nowcast(broken, steps=3, members=2)
        last = last_frame(broken, "echonet", 3)

    np.testing.assert_array_equal(forecast.values, older.values)
    np.testing.assert_array_equal(forecast.members, older.members)
    np.testing.assert_array_equal(forecast.chance(30), older.chance(30))
    np.testing.assert_array_equal(last.values, older.values[-1:])
    assert (forecast.issued, forecast.times) == (usual.issued, usual.times)
    assert forecast.leads == (5, 10, 15)
    assert last.times == usual[-1].times


def test_a_lost_last_frame_is_filled_where_the_model_cannot_do_without_it():
    whole = moving_storm(4)

    result = shown(spoiled(whole, -1))

    assert result.lag == 0
    assert overlap(result.frames, whole) > 0.9


@pytest.mark.parametrize("absent", [(2,), (3,), (4,), (2, 4)])
def test_a_single_absent_file_is_bridged_along_the_motion(absent):
    whole = moving_storm()

    result = shown(without(whole, *absent))

    assert result.frames.times == whole.times[2:]
    assert overlap(result.frames, whole[2:]) > 0.9
    assert result.warnings[0].startswith(f"There is no frame for {whole.label(absent[0])}.")


def test_an_absent_file_is_bridged_between_scans_that_are_some_seconds_off():
    broken = without(moving_storm(), 4)
    late = replace(broken, times=(*broken.times[:-1], broken.times[-1] + timedelta(seconds=20)))

    assert shown(late).frames.times[-2] == START + timedelta(minutes=20, seconds=10)


def test_a_feed_that_has_just_doubled_its_pace_is_bridged_at_the_new_step():
    whole = moving_storm(16)
    faster = replace(without(whole, *range(1, 14, 2)), step=None)

    frames = shown(faster).frames

    assert frames.times == whole.times[-4:]
    assert overlap(frames, whole[-4:]) > 0.9


@pytest.mark.parametrize(
    "broken",
    [without(moving_storm(), 3, 4), without(spoiled(moving_storm(), 3), 4)],
    ids=["both absent", "one wholly missing"],
)
def test_two_lost_frames_in_a_row_are_not_bridged(broken):
    with pytest.raises(echocast.InputError, match=r"needs 4 .* but has 1 after a gap between"):
        echocast.nowcast(broken)


@pytest.mark.parametrize("frame", [0, 1])
def test_one_observed_frame_is_too_few_to_fill_from(frame):
    broken = spoiled(moving_storm(2), frame)

    with pytest.raises(echocast.InputError, match=f"wholly missing frame at {broken.label(frame)}"):
        echocast.nowcast(broken, "flow")


@pytest.mark.parametrize("unit", ["dBZ", "mm/h", "VIL"])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 40), (7, 131)])
def test_a_lost_frame_is_filled_on_any_grid_and_in_any_unit(rows, columns, unit):
    whole = moving_storm().crop(slice(80, 80 + rows), slice(60, 60 + columns)).to(unit)

    for frame in (2, 4):
        filled = shown(spoiled(whole, frame)).frames.values

        assert whole.quantity.dry <= filled.min() <= filled.max() <= 1.001 * whole.values.max()


@pytest.mark.parametrize(("pixel_km", "filled"), [(1, False), (2, True)])
def test_a_hole_is_judged_by_its_area_however_large_the_map(pixel_km, filled):
    broken = spoiled(moving_storm(pixel_km=pixel_km), -1, where=np.s_[76:84, 66:74])

    result = shown(broken)

    assert np.isfinite(result.frames.values).all() == filled
    assert ["256 km²" in warning for warning in result.warnings] == [True] * filled


def test_missing_pixels_scattered_over_one_radar_add_up_to_a_hole():
    broken = spoiled(moving_storm(), 4, where=np.s_[50:110:4, 40:100:4])

    result = shown(broken)

    assert result.warnings[0].startswith("225 km²")
    assert np.isfinite(result.frames.values).all()


def test_a_smaller_hole_is_filled_if_it_is_much_of_a_short_range_radar():
    result = shown(spoiled(moving_storm(pixel_km=0.1), 4, where=STORM))

    assert result.warnings[0].startswith("72 km²")


def test_two_holes_far_apart_are_both_filled():
    one = moving_storm(shape=(160, 500))
    whole = replace(one, values=np.dstack([one.values, one.values[..., ::-1]]), grid=None)
    broken = spoiled(spoiled(whole, 5, where=STORM), 4, where=np.s_[40:120, -110:-20])

    assert overlap(shown(broken).frames, whole[2:]) > 0.9


def test_an_outage_in_a_frame_that_the_model_does_not_use_goes_unremarked():
    broken = without(spoiled(moving_storm(), 4, where=STORM), 3)

    assert echocast.nowcast(broken, "persistence", 1).warnings == ()


def test_a_file_of_zeros_does_not_extend_the_coverage():
    whole = spoiled(moving_storm().to("mm/h"), np.s_[:], where=np.s_[:, 150:])

    with pytest.warns(ForecastWarning, match="There is no echo"):
        forecast = echocast.nowcast(spoiled(whole, 4, 0), "flow", 1)

    np.testing.assert_array_equal(np.isnan(forecast.values[0]), np.isnan(whole.values[-1]))


@pytest.mark.parametrize("frame", [1, 2, 3, 4])
def test_a_false_echo_in_one_frame_is_not_carried_into_the_last(frame):
    broken = spoiled(moving_storm(), frame, 45, np.s_[20:60, 140:180])

    np.testing.assert_array_equal(shown(broken).frames.values[-1], broken.values[-1])


def test_rain_that_leaves_the_map_is_no_outage():
    fast = moving_storm(21, shape=(160, 90))[::2]

    assert fast.values[-1].max() == DBZ.dry
    assert [shown(fast[:stop]).warnings for stop in range(4, 12)] == [()] * 8


def test_pictures_may_go_black():
    storm = moving_storm()
    pictures = replace(storm, values=DBZ.scale(storm.values), quantity=BRIGHTNESS)

    assert shown(spoiled(pictures, -1, 0), "flow").warnings == ()


@pytest.mark.parametrize("event", ["radklim-20180510", "radklim-20180516", "radklim-20180520"])
def test_real_radar_without_an_outage_reaches_the_model_untouched(event):
    radar = echocast.open_radar("sample", event=event)

    for start, stop in radar.stretches():
        for issue in range(start + 4, stop):
            result = shown(radar[: issue + 1])

            assert result.warnings == ()
            assert np.shares_memory(result.frames.values, radar.values)


@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
@pytest.mark.parametrize("model", ["flow", "rover", "echonet", "convlstm"])
def test_frames_wanted_are_all_that_a_forecast_depends_on(model):
    broken = without(spoiled(moving_storm(16), -1, where=STORM), 12)
    before = broken.values.copy()

    from_all = echocast.nowcast(broken, model, 1)
    from_few = echocast.nowcast(broken[-frames_wanted(broken, model) :], model, 1)

    np.testing.assert_array_equal(from_few.values, from_all.values)
    assert from_few.warnings == from_all.warnings
    np.testing.assert_array_equal(broken.values, before)


@pytest.mark.parametrize("lost_frames", [1, 2])
@pytest.mark.parametrize("model", ["flow", "echonet", "convlstm"])
def test_rain_under_a_radar_that_has_just_dropped_out_is_still_forecast(model, lost_frames):
    case = echocast.open_radar("sample", event="radklim-20180520")
    past, west = case[: default_issue(case) + 1], np.s_[:, : case.shape[2] // 2]

    with pytest.warns(ForecastWarning, match="km² of the covered area is missing"):
        forecast = echocast.nowcast(spoiled(past, np.s_[-lost_frames:], where=west), model, 2)

    assert overlap(forecast.crop(*west), echocast.nowcast(past, model, 2).crop(*west), 20) > 0.5
