from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast import open_radar
from echocast.data.datasets import packed
from echocast.data.datasets.packed import read_event, write_event
from echocast.data.datasets.sample import BUNDLED, STORM, default_issue
from echocast.data.datasets.source import SPLITS
from echocast.data.sources import open_source
from echocast.errors import InputError
from echocast.grid import Grid
from echocast.quantity import DBZ, ZR
from echocast.sequence import RadarSequence


@pytest.fixture
def radar():
    values = np.random.default_rng(0).normal(20, 9, (3, 10, 12))
    values[1, 2, 3] = np.nan
    times = tuple(datetime(2020, 1, 1, 0, minute, tzinfo=UTC) for minute in (0, 5, 15))
    grid = Grid((10, 12), 0.1, 0.1, 5, 50, "EPSG:4326", in_degrees=True)
    return RadarSequence(
        values, DBZ, None, times, grid, ZR(300, 1.4), "雨", ("A note",), True, (7,)
    )


def test_an_event_comes_back_exactly(tmp_path, radar):
    write_event(radar, tmp_path / "a.echo")
    restored = open_radar(tmp_path / "a.echo")

    np.testing.assert_array_equal(restored.values, radar.values)
    assert vars(restored) | {"values": 0} == vars(radar) | {"values": 0}


def test_a_newer_format_is_refused(tmp_path, radar, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(packed, "FORMAT_VERSION", 2)
        write_event(radar, tmp_path / "a.echo")
    with pytest.raises(InputError, match="newer EchoCast"):
        read_event(tmp_path / "a.echo")


def test_a_damaged_file_reads_right_or_is_refused(tmp_path, radar):
    path = tmp_path / "a.echo"
    write_event(radar, path)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(len(whole), size=150):
        path.write_bytes(whole[:place] + (random.bytes(1) + whole[place + 1 :]) * bool(place % 3))
        try:
            np.testing.assert_array_equal(read_event(path).values, radar.values)
        except InputError:
            refused += 1
    assert refused > 100


def test_the_sample_keeps_its_split_and_size():
    source = open_source("sample")
    days = [[int(event[-2:]) for event in source.ids(split)] for split in SPLITS]

    assert days == [[10, 14, 15, 16, 17], [19, 20], [13]]
    assert sum(path.stat().st_size for path in BUNDLED.glob("sample/*/*")) <= 6e6
    assert (BUNDLED / "digits.echo").stat().st_size <= 1e6


def test_the_storm_opens_with_its_peak_inside_the_first_hour():
    storm = open_radar("sample")
    peak = int((storm.values >= 40).sum(axis=(1, 2)).argmax())

    assert storm.label(peak) == "2018-05-13 16:45 UTC"
    assert default_issue(storm) < peak <= default_issue(storm) + 12
    assert storm.grid.crs is None


def test_the_storm_equals_its_source(shared_data):
    storm = open_source("sample").load(STORM)
    first = 3 * 288 + 14 * 12
    source = open_radar(shared_data / "radklim", frames=(first, first + len(storm)))

    assert storm.times == source.times
    np.testing.assert_allclose(storm.to("mm/h").values, source.values, rtol=1e-4)


def test_a_long_record_opens_on_rain_and_clear_of_gaps():
    values = np.zeros((60, 4, 4))
    values[20, 0], values[40] = 50, 50
    start = datetime(2020, 1, 1, tzinfo=UTC)
    times = tuple(start + timedelta(minutes=5 * (n + (n > 44))) for n in range(60))
    radar = RadarSequence(values, DBZ, times=times)

    assert default_issue(replace(radar, times=None)) == 40
    assert default_issue(radar) == 20
    assert [default_issue(radar[:count]) for count in (1, 2, 8, 15, 25)] == [0, 0, 3, 4, 12]
