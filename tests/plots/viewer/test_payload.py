import json
import zlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast.forecasting.nowcast import nowcast
from echocast.plots.colours import FALSE_ALARM, HIT, MISS, MISSING, NO_EVENT
from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer import pictures
from echocast.plots.viewer.animations import (
    accumulation_animation,
    forecast_animation,
    issue_animation,
)
from echocast.plots.viewer.markup import standalone_html
from echocast.plots.viewer.payload import covered_extent, pack
from echocast.quantity import DBZ, RAIN_RATE, VIL
from echocast.sequence import RadarSequence

NOON = datetime(2020, 6, 1, 12, tzinfo=UTC)


def radar_of(rows, quantity=DBZ, minutes=None):
    """One row of pixels for each frame, five minutes apart unless `minutes` gives the times."""
    values = np.array(rows, np.float32)[:, None, :]
    times = tuple(NOON + timedelta(minutes=m) for m in minutes or range(0, 5 * len(rows), 5))
    return RadarSequence(values, quantity, timedelta(minutes=5), times)


def exhibit_of(radar, issue=0, steps=1, **fields):
    forecast = nowcast(radar[: issue + 1], "persistence", steps)
    return Exhibit(radar, issue, {"Persistence": forecast}, **fields)


class Unpacked:
    """A payload, read as its documentation says."""

    def __init__(self, animation):
        payload = pack(animation)
        end = 4 + int.from_bytes(payload[:4], "little")
        self.header = json.loads(payload[4:end])
        self.streams = {
            name: zlib.decompress(payload[end : (end := end + size)])
            for name, size in self.header["streams"]
        }
        assert end == len(payload)
        self.pixels = np.ceil(np.divide(self.header["size"], self.header["factor"])).prod()

    def image(self, panel, tick=-1):
        return self.header["panels"][panel]["images"][tick]

    def codes(self, panel, tick=-1, layer="field"):
        return list(self.streams[self.image(panel, tick)[layer]][-int(self.pixels) :])

    def readings(self, panel, tick=-1, table=0):
        stream = self.streams[self.image(panel, tick)["field"]]
        return np.frombuffer(stream, "<f4", 256, 1024 * table)[self.codes(panel, tick)]


def test_the_cursor_reads_both_units_and_tells_missing_from_dry():
    radar = radar_of([[0, np.nan, 1, 10]] * 2, RAIN_RATE)

    sent = Unpacked(forecast_animation(exhibit_of(radar, unit="dBZ")))

    assert sent.codes(0)[:2] == [0, MISSING]
    assert sent.header["scales"]["field"]["units"] == ["dBZ", "mm/h"]
    assert sent.readings(0)[2:] == pytest.approx([23.01, 39.01], abs=0.01)
    assert sent.readings(0, table=1)[2:] == pytest.approx([1, 10], rel=1e-4)


def test_any_reading_is_within_half_a_dbz():
    values = np.random.default_rng(0).uniform(-20, 75, (2, 5000))

    sent = Unpacked(forecast_animation(exhibit_of(radar_of(values))))

    assert np.abs(sent.readings(0) - values[1]).max() < 0.5


def test_outcomes_come_from_the_floats_and_not_from_the_colours():
    radar = radar_of([[30.3, 30.1, 30.3, 30.1, 40], [30.3, 30.3, 30.1, 30.1, np.nan]])

    sent = Unpacked(forecast_animation(exhibit_of(radar, threshold=30.2)))

    assert sent.codes(1, layer="outcome") == [HIT, MISS, FALSE_ALARM, NO_EVENT, MISSING]


def test_truth_is_matched_by_time_across_a_gap():
    radar = radar_of([[10], [20], [40]], minutes=[0, 5, 15])

    sent = Unpacked(forecast_animation(exhibit_of(radar, steps=3, threshold=30)))

    assert [tick["time"] for tick in sent.header["ticks"]][1:] == [
        "12:05 UTC",
        "12:10 UTC",
        "12:15 UTC",
    ]
    assert sent.image(0, 2)["field"] is None and sent.image(1, 2)["outcome"] is None
    assert sent.readings(0, 3) == [40]


def test_only_the_frames_that_a_model_used_are_marked_as_input():
    sent = Unpacked(forecast_animation(exhibit_of(radar_of([[10]] * 7), issue=5)))

    assert [tick["kind"] for tick in sent.header["ticks"]] == ["past"] * 3 + ["input", "forecast"]


def test_chances_members_and_inflow_get_their_own_pictures():
    exhibit = exhibit_of(radar_of([[10, 10, np.nan]] * 2), threshold=30)
    members = np.array([[35, 35], [35, 10], [35, 10], [10, 10]], np.float32)
    members = np.c_[members, np.full(4, np.nan, np.float32)].reshape(4, 1, 1, 3)
    inflow = np.array([[[False, True, True]]])
    ensemble = replace(exhibit.forecasts["Persistence"], members=members, inflow=inflow)

    sent = Unpacked(
        forecast_animation(replace(exhibit, forecasts={"E": ensemble}), chances=True, members=True)
    )

    titles = [panel["title"] for panel in sent.header["panels"]]
    assert titles == ["Observed", "E", "E: chance", *(f"E: member {n}" for n in (1, 2, 3, 4))]
    assert sent.readings(2)[:2] == pytest.approx([75, 25])
    assert sent.readings(4)[:2] == pytest.approx([35, 10])
    assert sent.codes(1, layer="unknown") == [0, 1, 0]


def test_an_hour_of_rain_adds_up_and_a_missing_pixel_has_no_total():
    rates = [[6, 6]] + [[12, 12]] * 11 + [[24, np.nan]]

    sent = Unpacked(accumulation_animation(exhibit_of(radar_of(rates, RAIN_RATE), steps=15)))

    assert sent.readings(0, 0)[0] == pytest.approx(13)
    assert sent.codes(0, 0)[1] == MISSING
    assert sent.readings(1, 0) == pytest.approx([6, 6])
    assert sent.readings(1, 1) == pytest.approx([1.5, 1.5])
    assert sent.image(0, 1)["caption"] == "Not observed"


def test_successive_issues_share_one_valid_time():
    radar = radar_of([[10], [20], [30]])
    latest = {
        issue: {"Persistence": nowcast(radar[: issue + 1], "persistence", 2 - issue)}
        for issue in (0, 1)
    }

    sent = Unpacked(issue_animation(exhibit_of(radar, steps=2), latest))

    assert [sent.readings(0, tick)[0] for tick in (0, 1)] == [30, 30]
    assert [sent.readings(1, tick)[0] for tick in (0, 1)] == [10, 20]
    assert [sent.image(1, tick)["caption"] for tick in (0, 1)] == [
        "12:10 UTC · +10 min",
        "12:10 UTC · +5 min",
    ]


def test_vil_keeps_its_legend_and_equivalent_dbz_says_that_it_is_an_estimate():
    exhibit = exhibit_of(radar_of([[133]] * 2, VIL), threshold=74)

    own, equivalent = (
        Unpacked(forecast_animation(replace(exhibit, unit=unit))).header for unit in ("VIL", "dBZ")
    )

    assert "dBZ" not in own["scales"]["field"]["label"]
    assert "estimate" in equivalent["scales"]["field"]["label"]
    assert equivalent["scales"]["outcome"]["label"] == "At 74 VIL or more"


def test_a_large_grid_is_reduced_with_its_cores_kept_and_says_so(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS_A_PICTURE", 1)
    radar = radar_of([[10, 55, 10, np.nan, np.nan, np.nan, 20]] * 2)

    sent = Unpacked(forecast_animation(exhibit_of(radar)))

    assert sent.header["factor"] == 3
    assert sent.readings(0)[[0, 2]] == pytest.approx([55, 20])
    assert sent.codes(0)[1] == MISSING
    assert any("Reduced 3 x 3" in note for note in sent.header["notes"])


@pytest.mark.parametrize("factor", [2, 3, 7, 20])
def test_block_peaks_agree_with_a_plain_loop(factor):
    field = np.random.default_rng(factor).normal(size=(11, 17))
    rows, columns = (range(0, size, factor) for size in field.shape)

    expected = [[field[y : y + factor, x : x + factor].max() for x in columns] for y in rows]

    assert pictures.block_peaks(field, factor).tolist() == expected


def test_the_map_spans_what_was_ever_covered_or_else_the_grid():
    values = np.full((2, 50, 60), np.nan, np.float32)
    assert covered_extent(RadarSequence(values, DBZ)) == [0, 0, 60, 50]

    values[0, 10, 0] = values[1, 19, 29] = DBZ.dry
    assert covered_extent(RadarSequence(values, DBZ)) == [0, 9, 31, 21]


def test_a_name_cannot_break_out_of_the_standalone_page():
    radar = replace(radar_of([[10]] * 2), name="</script><img src=x>")

    assert "<img" not in standalone_html(exhibit_of(radar))
