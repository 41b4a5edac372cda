import csv
import io
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pytest import approx

from echocast import Forecast, InputError, RadarSequence, nowcast, verify
from echocast.cf import read_forecast, write_netcdf
from echocast.grid import Grid
from echocast.quantity import DBZ
from echocast.scores.formatting import describe_skill, parse_thresholds, scores_csv
from echocast.scores.tally import Tally
from echocast.scores.verification import tally
from echocast.storage.typed_json import from_plain, to_plain


def test_the_table_has_a_pooled_row_and_one_for_each_lead(storm, storm_forecast):
    table = verify(storm_forecast, storm[25:31], thresholds=[20, 30], metrics=["csi", "mae"])

    assert list(table) == ["score", "threshold", "lead", "value", "unit"]
    assert table[table.lead.isna()].score.tolist() == ["csi", "csi", "mae"]
    assert table[table.score == "mae"].lead.dropna().tolist() == [5, 10, 15, 20, 25, 30]
    assert table[table.score == "mae"].threshold.isna().all()
    assert table.attrs["valid_pixels"] == np.isfinite(storm.values[25:31]).sum()


def test_the_table_names_the_unit_that_rain_was_scored_in(storm, storm_forecast):
    rain, asked = (storm_forecast.to("mm/h"), storm.to("mm/h")), {"thresholds": [20, 30, 40]}

    as_rain, as_dbz = verify(*rain, **asked), verify(*rain, unit="dBZ", **asked)

    assert (set(as_rain.unit), set(as_dbz.unit)) == ({"mm/h"}, {"dBZ"})
    assert_frame_equal(as_dbz, verify(storm_forecast, storm, **asked), atol=1e-3, rtol=1e-3)


def test_the_mean_csi_averages_the_same_thresholds_at_every_lead(fields):
    """The CSI at 20 is 1/2 wherever it rains. 40 is reached, and missed, only at the second."""
    observed = [[[25, 25]], [[25, 45]], [[25, 25]], [[0, 0]]]
    forecast = [[[25, 0]], [[25, 0]], [[25, 0]], [[0, 0]]]

    result = tally(*fields(forecast, observed, DBZ), thresholds=[20, 40], metrics="mean_csi")

    table = result.table()
    np.testing.assert_array_equal(result.by_lead("mean_csi"), [0.5, 0.5, 0.5, np.nan])
    np.testing.assert_array_equal(table.value[:5], [0.25, 0.5, 0.5, 0.5, np.nan])
    assert table.value[5:].tolist() == [2, 1, 1, 1, 0]
    assert "averages only 20 dBZ" in table.attrs["notes"][-1]


@pytest.mark.parametrize("level", [0, 45])
def test_nothing_is_said_of_the_mean_csi_where_all_leads_have_the_same_thresholds(fields, level):
    frames = np.full((2, 1, 2), level)

    assert verify(*fields(frames, frames, DBZ)).attrs["notes"] == []


def test_frames_are_matched_by_time_in_sequences_and_data_arrays(storm, storm_forecast):
    expected = verify(storm_forecast, storm[25:31])

    assert_frame_equal(verify(storm_forecast, storm), expected)
    assert_frame_equal(verify(storm_forecast.to_xarray(), storm[20:40].to_xarray()), expected)


def test_an_ensemble_in_a_data_array_is_scored_by_its_field_and_not_its_median(storm):
    radar = storm.crop(slice(60, 124), slice(60, 124))
    forecast, metrics = nowcast(radar[:25], "echonet", 3, members=3), ["csi", "mae", "crps"]

    scored = verify(forecast.to_xarray(), radar, metrics=metrics)

    assert_frame_equal(scored, verify(forecast, radar, metrics=metrics))


def test_leads_with_no_observation_are_left_out_and_named(storm, storm_forecast):
    whole, holed = tally(storm_forecast, storm), tally(storm_forecast, storm[25::2])

    assert holed.by_lead("mae")[::2] == approx(whole.by_lead("mae")[::2])
    assert np.isnan(holed.by_lead("mae")[1::2]).all()
    assert "3 of 6 lead times have no observation" in holed.notes[-1]


def test_scans_that_drift_are_still_matched_but_another_step_is_not(storm, storm_forecast):
    def stretched(seconds):
        late = timedelta(seconds=seconds)
        return replace(
            storm[24:31], step=None, times=tuple(storm.times[24] + n * late for n in range(7))
        )

    assert_frame_equal(verify(storm_forecast, stretched(315)), verify(storm_forecast, storm))
    assert tally(storm_forecast, stretched(360)).sums["pixels"].nonzero()[0].tolist() == [5]


def test_the_observation_is_converted_to_the_unit_of_the_forecast(storm, storm_forecast):
    converted = verify(storm_forecast, storm[25:31].to("mm/h"))

    assert_frame_equal(converted, verify(storm_forecast, storm), rtol=1e-5)
    assert verify(storm_forecast, storm, unit="mm/h").attrs["thresholds"] == [0.5, 2, 5, 10, 30]


def test_default_thresholds_are_those_of_the_observation(storm, storm_forecast):
    table = verify(storm_forecast, replace(storm, thresholds=(5, 20, 40)))

    assert table.attrs["thresholds"] == [5, 20, 40]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda radar: radar[:20], "forecast runs from 2018-05-13 16:05"),
        (lambda radar: radar[:0], "no frames"),
        (lambda radar: radar.crop(slice(50), slice(60)), "190 x 228 pixels and the .* 50 x 60"),
        (lambda radar: replace(radar, grid=Grid.unplaced((190, 228), 2)), "1 km pixels"),
        (lambda radar: replace(radar, times=None), "6 frames and the observation 73"),
        (lambda radar: radar.values, "ndarray"),
    ],
)
def test_an_observation_that_does_not_fit_is_refused(storm, storm_forecast, change, message):
    with pytest.raises(InputError, match=message):
        verify(storm_forecast, change(storm))


def test_grids_of_one_size_in_different_places_are_refused(storm):
    radar = replace(storm[:1], grid=Grid((190, 228), 1000, 1000, crs="EPSG:3035"))

    with pytest.raises(InputError, match=r"3\.0 pixels apart"):
        verify(radar.crop(slice(50), slice(50)), radar.crop(slice(3, 53), slice(50)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["cssi"]}, "Unknown score 'cssi'"),
        ({"metrics": ["fss_4"]}, "fss_5"),
        ({"metrics": []}, "No score"),
        ({"metrics": ["spectrum"]}, "curve"),
        ({"thresholds": [float("nan")]}, "finite"),
        ({"thresholds": ["heavy"]}, "numbers"),
    ],
)
def test_bad_options_are_named(storm, storm_forecast, options, message):
    with pytest.raises(InputError, match=message):
        verify(storm_forecast, storm, **options)


def test_a_forecast_may_abstain_only_where_the_radar_saw_nothing_at_issue_time(fields):
    forecast, observed = fields([30, np.nan], [30, 30])

    with pytest.raises(InputError, match="NaN at 1 observed pixels"):
        verify(forecast, observed)
    assert tally(replace(forecast, uncovered=np.array([[False, True]])), observed).pixels == 1


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(1, 7), st.integers(1, 30), st.integers(1, 30))
def test_scores_do_not_depend_on_batch_size(seed, batch, rows, columns):
    random = np.random.default_rng(seed)
    members = random.uniform(-10, 60, (3, 7, rows, columns)).astype(np.float32)
    observed = random.uniform(-10, 60, (7, rows, columns))
    observed[random.random(observed.shape) < random.choice([0, 0.01, 0.5])] = np.nan
    forecast, truth = Forecast(members[0], DBZ, members=members), RadarSequence(observed, DBZ)
    whole = tally(forecast, truth, metrics="all")

    batches = [slice(start, start + batch) for start in range(0, 7, batch)]
    parts = [tally(forecast[frames], truth[frames], metrics="all").pooled for frames in batches]
    summed = {name: sum(part[name] for part in parts) for name in parts[0]}
    singles = [tally(forecast[lead], truth[lead], metrics="all") for lead in range(7)]
    added = sum(singles[1:], singles[0])

    for column in whole.scoring.columns():
        expected = approx(whole.value(*column), rel=1e-12, nan_ok=True)
        assert whole.scoring.evaluate(summed, *column) == expected
        assert added.value(*column) == expected
    ets = whole.value("ets", 30)
    assert whole.value("hss", 30) == approx(2 * ets / (1 + ets), nan_ok=True)


def test_tallies_survive_json_and_refuse_other_conventions(storm, storm_forecast):
    result = tally(storm_forecast, storm)

    assert_frame_equal(
        from_plain(json.loads(json.dumps(to_plain(result))), Tally).table(), result.table()
    )
    with pytest.raises(InputError, match="cannot be added"):
        result + tally(storm_forecast, storm, thresholds=25)


def test_the_summary_sentence_gives_pod_and_csi_beside_persistence(fields):
    observed, asked = [35, 35, 35, 35, 0], {"thresholds": [30, 70], "metrics": "csi"}
    ours = tally(*fields([35, 35, 35, 0, 35], observed, DBZ), **asked)
    persistence = tally(*fields([35, 0, 0, 0, 0], observed, DBZ), **asked)

    text = describe_skill("flow", ours, persistence, 30)

    assert "flow detected 75% of the area that reached 30 dBZ" in text
    assert text.endswith("a CSI of 0.60 against 0.25 for persistence.")
    assert "no events" in describe_skill("flow", ours, persistence, 70)


def test_the_csv_names_case_model_and_units_and_runs_no_formula(fields):
    table = verify(*fields([30, 0], [0, 30], DBZ), thresholds=[20, 70], metrics="hss,mae")

    content = scores_csv("=HYPERLINK(1), 雨", {"@run": table})

    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert (rows[0]["case"], rows[0]["model"]) == ("'=HYPERLINK(1), 雨", "'@run")
    assert [row["value"] for row in rows if not row["lead"]] == ["-1.0", "", "30.0"]
    assert (rows[0]["threshold_unit"], rows[-1]["value_unit"]) == ("dBZ", "dBZ")


@pytest.mark.parametrize("text", ["0.5,2", " 0.5, 2, ", "0.5 2", "0,5; 2"])
def test_thresholds_as_people_type_them(text):
    assert parse_thresholds(text) == [0.5, 2]


def test_a_long_step_is_matched_to_the_minute(storm):
    assert tally(storm[12::12], storm).value("mae") == 0


@pytest.fixture
def undated(storm):
    return replace(storm[20:32].crop(slice(60, 120), slice(60, 120)), times=None)


@pytest.mark.parametrize("steps", [3, 12])
def test_without_times_a_forecast_is_placed_after_its_input_frames(undated, tmp_path, steps):
    forecast = nowcast(undated[2:6], "flow", steps)
    write_netcdf(forecast, tmp_path / "forecast.nc")
    expected = verify(forecast[:6], undated[6 : 6 + steps], metrics="mae").value[0]

    for each in (forecast, read_forecast(tmp_path / "forecast.nc"), forecast.to_xarray()):
        assert verify(each, undated, metrics="mae").value[0] == expected


def test_without_times_a_place_in_the_record_is_never_guessed(undated):
    forecast = nowcast(undated[:4], "flow", 3)
    twice = replace(undated, values=np.concatenate([undated.values] * 2))

    for pair in [(forecast[1:], undated), (forecast.to_xarray()[1:], undated), (forecast, twice)]:
        with pytest.raises(InputError, match="no times to match"):
            verify(*pair)
    with pytest.raises(InputError, match="no frame follows"):
        verify(forecast, undated[:4])


def test_a_repeated_scan_is_not_taken_for_the_input(undated):
    forecast = nowcast(undated[:1], "persistence", 3)

    assert tally(forecast, undated[:3], metrics="mae").by_lead("mae")[0] == 0
