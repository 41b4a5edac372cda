import gc
import json
import math
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from echocast import InputError, RadarSequence
from echocast.cf import write_netcdf
from echocast.data.datasets.sample import STORM
from echocast.data.datasets.source import EventSource
from echocast.data.sources import open_source
from echocast.forecasting.card import ModelCard
from echocast.quantity import DBZ
from echocast.scores import bootstrap
from echocast.studies.comparison import compare, tables
from echocast.studies.comparison.leaderboard import (
    ComparisonRequest,
    create_entry,
    list_entries,
    work,
)
from echocast.studies.comparison.leakage import Scored
from echocast.studies.comparison.results import read_comparison


class Cells(EventSource):
    """Event N is a cell that crosses the grid at `speeds[N]` pixels a frame, on day N + 1."""

    name = title = "cells"
    split_rule = "All test."
    frames_out = 3

    def __init__(self, speeds, frames=7, edit=lambda event, radar: radar):
        self.speeds, self.frames, self.edit = speeds, frames, edit

    def ids(self, split):
        return [str(number) for number in range(len(self.speeds))] if split == "test" else []

    def load(self, event):
        time, y, x = np.ogrid[: self.frames, :48, :64]
        distance = np.hypot(y - 24, x - 12 - self.speeds[int(event)] * time)
        start = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=int(event))
        times = tuple(start + timedelta(minutes=5 * frame) for frame in range(self.frames))
        return self.edit(
            event, RadarSequence(55 * np.exp(-((distance / 9) ** 2)), DBZ, times=times)
        )


@pytest.fixture(scope="module")
def moving():
    return compare({"twin": "flow"}, Cells([2, 3, 1, 4, 2.5, 3.5]))


def test_counts_are_pooled_over_the_cases_before_dividing():
    storm = open_source("sample").load(STORM)
    issues = (3, 15, 27, 39, 51)
    observed = np.stack([storm.values[issue + 1 : issue + 13] for issue in issues])
    warned = (storm.values[list(issues), None] >= 30) & ~np.isnan(observed)
    happened = observed >= 30

    result = compare([], "sample", baselines=["persistence"], metrics=["csi"])

    assert (result.protocol.cases, result.protocol.events) == (5, 1)
    csi = (warned & happened).sum() / (warned | happened).sum()
    assert result.interval("persistence", "csi", 30).value == approx(csi)
    assert result.resampled == "blocks of time"
    assert "1 event is too few" in result.describe_intervals()


def test_a_real_gain_is_told_from_noise(moving):
    assert [one.name for one in moving.ranking()] == ["twin", "flow", "persistence"]
    assert moving.resampled == "events"
    assert moving.verdict("flow", "persistence") == "better"
    assert moving.verdict("persistence", "flow", "mae") == "worse"
    assert moving.difference("flow", "twin") == bootstrap.Interval(0, 0, 0)
    assert "lead over Optical flow is within noise" in tables.conclusion(moving)


def test_best_and_worst_cases_are_found(moving):
    persistence = moving["persistence"]

    assert (persistence.best.event, persistence.worst.event, persistence.worst.issue) == (
        "2",
        "3",
        3,
    )


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    random = np.random.default_rng(1)
    for count in (6, 40):
        samples = random.normal(size=(300, count))
        means = bootstrap.resample(samples.T) / count
        found = [bootstrap.interval(0, column, count) for column in means.T]
        assert 0.9 <= np.mean([one.low < 0 < one.high for one in found]) <= 0.99


def test_too_little_data_gives_no_interval_and_no_verdict():
    result = compare(["flow"], Cells([2, 3]))

    assert math.isnan(result.interval("flow").low)
    assert result.verdict("flow", "persistence") == "too little data"
    assert result.describe_intervals().startswith("No intervals")


def test_gaps_blank_frames_and_unreadable_events_are_stepped_round():
    def spoil(event, radar):
        if event == "0":
            raise InputError("cut.h5 is damaged.")
        if event == "1":
            radar.values[5] = np.nan
            return radar
        return replace(
            radar, times=radar.times[:3] + tuple(t + radar.step for t in radar.times[3:])
        )

    result = compare(["flow"], Cells([2, 2, 2], 10, spoil))

    assert result.protocol.cases == 2
    assert result["flow"].tally.sums["pixels"].tolist() == [2 * 48 * 64, 48 * 64, 48 * 64]
    assert "1 of 2 cases end before the last lead" in result.notes[0]
    assert "cut.h5 is damaged" in result.notes[1]


def test_all_events_of_a_folder_include_its_short_days(tmp_path):
    for day, frames in enumerate([16, 7, 16, 7]):
        write_netcdf(Cells([1] * 4, frames).load(str(day)), tmp_path / f"{day}.nc")

    protocol = compare(["persistence"], tmp_path, split="all", baselines=()).protocol

    assert (protocol.events, protocol.cases) == (4, 4)


def test_rain_rate_is_scored_in_dbz_and_cases_can_be_bounded():
    source = Cells([2, 3], 16, lambda _, radar: radar.to("mm/h"))

    protocol = compare(["persistence"], source, cases=3, baselines=()).protocol

    assert (protocol.scoring.unit, protocol.scoring.thresholds) == ("dBZ", (20, 30, 40))
    assert (protocol.cases, protocol.events) == (3, 2)


def test_memory_does_not_grow_with_the_number_of_events(monkeypatch):
    monkeypatch.setattr("echocast.studies.comparison.MAX_GROUPS", 10)

    def release(event, radar):
        """Python keeps thousands of freed tuples for reuse, and only a collection returns them."""
        gc.collect()
        return radar

    def peak(events):
        source = Cells([2] * events, edit=release)
        gc.freeze()  # So that each collection skips all that other tests have imported.
        tracemalloc.start()
        result = compare(["persistence"], source, metrics=[], baselines=())
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        gc.unfreeze()
        assert result.unit_count == 10
        return peak_bytes

    peak(10)  # The first comparison imports modules, which would hide any growth.
    assert peak(10) * 1.3 > peak(100)


def test_results_survive_json(moving, tmp_path):
    moving.save(tmp_path / "result.json")

    restored = read_comparison(tmp_path / "result.json")

    assert json.dumps(tables.report(restored), allow_nan=False) == json.dumps(tables.report(moving))
    assert tables.comparison_csv(restored) == tables.comparison_csv(moving)


def test_only_results_of_one_protocol_are_ranked_together():
    def run(name, speeds=(2, 3), **options):
        return compare({name: "persistence"}, Cells(speeds), baselines=(), **options)

    assert [one.name for one in run("a").merge(run("b")).entrants] == ["a", "b"]
    with pytest.raises(InputError, match=r"steps \(3 and 2\)"):
        run("a").merge(run("b", steps=2))
    with pytest.raises(InputError, match="thresholds"):
        run("a").merge(run("b", thresholds=[25]))
    with pytest.raises(InputError, match="observations themselves"):
        run("a").merge(run("b", speeds=(2, 4)))


@pytest.mark.parametrize(
    ("data", "trained", "flag"),
    [
        ("cells", ("1", "7"), "trained on 1 of the 2 scored events"),
        ("cells", ("7",), ""),
        ("other", ("1",), ""),
        ("other", ("knmi-20200102",), "a day that is scored here (knmi-20200102)"),
        ("other", ("knmi-20200109",), ""),
    ],
)
def test_training_on_scored_events_is_flagged(data, trained, flag):
    source, scored = Cells([1, 2]), Scored()
    for event in source.ids("test"):
        scored.add(event, source.load(event))

    leak = scored.leak(ModelCard("convlstm", {}, data=data, trained_events=trained), source)

    assert flag in leak and bool(leak) == bool(flag)


def test_different_training_is_flagged(moving):
    budgets = zip(moving.entrants, ("10 steps", "", "99 steps"), strict=True)
    unlike = replace(moving, entrants=tuple(replace(one, training=text) for one, text in budgets))

    assert moving.cautions() == []
    assert "The training differs" in unlike.cautions()[0]


def test_a_mean_over_fewer_thresholds_says_so():
    result = compare(["flow"], Cells([2]), thresholds=[20, 70])

    assert "2 thresholds had no events, so the mean CSI averages 1 for" in result.cautions()[0]


def test_all_models_curves_of_mean_csi_average_the_same_thresholds():
    def peak_at_the_issue_time(event, radar):
        radar.values[3, 24, 18] = 70
        return radar

    source = Cells([2], edit=peak_at_the_issue_time)
    result = compare(["persistence"], source, thresholds=[20, 65], metrics=["csi"], baselines=())
    without = compare(
        {"other": "persistence"}, Cells([2]), thresholds=[20, 65], metrics=["csi"], baselines=()
    )
    both = replace(result, entrants=result.entrants + without.entrants)

    curves, at_20 = both.by_lead("mean_csi"), both["other"].tally.by_lead("csi", 20)

    assert both["persistence"].tally.by_lead("mean_csi") == approx(at_20 / 2)
    assert curves["persistence"] == approx(at_20) and curves["other"] == approx(at_20)


def test_a_result_names_its_crop_coarsening_and_relation_and_ranks_only_with_its_like():
    def result(**options):
        request = ComparisonRequest([], "sample", options, steps=1, cases=1)
        entry = create_entry(request)
        entry.keep(request.run(lambda done, total: None))
        return entry.result()

    cut = result(crop=(0, 64, 8, 72), coarsen=2)

    said = "May 2018 (rows 0:64 and columns 8:72, coarsened by 2), test split"
    assert said in tables.describe_protocol(cut)
    assert said in tables.comparison_csv(cut).decode()
    with pytest.raises(InputError, match=r"Z = 300 R\^1.4"):
        result().merge(result(zr=(300, 1.4)))


def test_a_result_that_was_stored_without_its_selection_shows_it(moving):
    entry = create_entry(ComparisonRequest([], "cells", {"coarsen": 2}))
    entry.keep(moving)

    assert entry.result().title == "cells (coarsened by 2)"
    assert entry.describe() == "Baselines on cells (coarsened by 2)"


def test_a_kept_comparison_repeats_exactly():
    request = ComparisonRequest(["flow"], "moving-mnist", cases=6)
    entry = create_entry(request)
    assert not entry.finished

    work(entry.folder, lambda done, total: None)

    (kept,) = list_entries()
    again = kept.request.run(lambda done, total: None)
    assert kept.result().primary == "mse_frame"
    assert kept.result().interval("flow") == again.interval("flow")
    assert again.interval("flow").value == approx(again["flow"].tally.value("mse") * 64 * 64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "testing"}, "Unknown split"),
        ({"split": "train"}, "no train events"),
        ({"steps": 0}, "steps must be 1 or more"),
        ({"frames_in": 9}, "no 10 frames in a row"),
        ({"baselines": ["flo"]}, "Unknown model 'flo'"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(InputError, match=message):
        compare(["flow"], Cells([1]), **options)


@pytest.mark.parametrize("content", ['{"format_version": 1, "request": {"old": 1}}', "[]", "{"])
def test_a_damaged_result_is_named(content):
    entry = create_entry(ComparisonRequest(["flow"], "sample"))
    (entry.folder / "result.json").write_text(content)

    with pytest.raises(InputError, match=r"result\.json is damaged"):
        entry.result()
