"""The commands on a folder with damaged, absent and stray files."""

from dataclasses import replace
from datetime import timedelta

import h5py
import numpy as np
import pytest

from echocast import nowcast, open_radar
from echocast.cf import read_forecast, write_netcdf
from echocast.cli.forecasting import find_frame
from echocast.data.datasets.sample import default_issue, ready_issues

pytestmark = pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")


@pytest.fixture(scope="module")
def storm():
    """From 15:20 to 16:15."""
    return open_radar("sample", frames=(16, 28), crop=(60, 124, 60, 124))


@pytest.fixture
def feed(storm, tmp_path):
    """15:25 is cut short, 16:00 is absent, and the pixels of 16:15, the newest, are damaged."""
    folder = tmp_path / "feed"
    for index, time in enumerate(storm.times):
        write_netcdf(storm[index], folder / f"{time:%H%M}.nc")
    (folder / "1525.nc").write_bytes((folder / "1525.nc").read_bytes()[:2000])
    (folder / "1600.nc").unlink()
    (folder / "legend.txt").write_text("blue is rain")
    with h5py.File(folder / "1615.nc") as file:
        chunk = file["observed"].id.get_chunk_info(0)
    with (folder / "1615.nc").open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))
    return folder


def test_a_forecast_starts_from_the_newest_readable_frame_and_names_the_rest(cli, feed, tmp_path):
    result = cli("forecast", feed, "--model", "flow", "--out", tmp_path / "f.nc")

    assert "from 2018-05-13 16:10 UTC" in result.stdout
    for words in ("1525.nc is cut short", "1615.nc is cut short", "legend.txt", "16:00 UTC"):
        assert words in result.stderr
    expected = nowcast(open_radar(feed), "flow")
    np.testing.assert_array_equal(read_forecast(tmp_path / "f.nc").values, expected.values)


def test_a_time_that_was_asked_for_is_never_moved(cli, feed, tmp_path):
    result = cli("forecast", feed, "--at", "16:15", "--out", tmp_path / "f.nc", status=2)

    assert "--at 16:15 cannot be read. 1615.nc" in result.stderr


def test_export_and_verify_work_just_after_an_absent_file(cli, feed, tmp_path):
    out = ["--out", tmp_path / "f.nc", "--out", tmp_path / "scores.csv"]

    exported = cli("export", feed, "--model", "flow", "--at", "16:05", "--steps", 2, *out)
    verified = cli("verify", tmp_path / "f.nc", feed)

    assert "1525.nc" in exported.stderr and read_forecast(tmp_path / "f.nc").inputs > 2
    assert "1615.nc" in verified.stdout and "1 of 2 lead times" in verified.stdout


def test_inspect_lists_the_files_and_the_gaps(cli, feed):
    text, found = cli("inspect", feed).stdout, cli("inspect", feed, "--json").json

    assert all(words in text for words in ("1525.nc is cut", "legend.txt", "15:55 UTC and"))
    listed = [(each["file"], each["stray"]) for each in found["left_out"]]
    assert (listed, len(found["gaps"])) == ([("1525.nc", False), ("legend.txt", True)], 2)


def test_a_scan_that_came_early_is_found_by_its_usual_time(storm):
    early = replace(storm, times=tuple(time - timedelta(seconds=20) for time in storm.times))

    assert [find_frame(early, text) for text in ("16:00", "2018-05-13T16:00", "15:59")] == [8] * 3


def test_an_issue_time_is_ready_after_one_absent_frame_but_not_after_two(storm):
    def without(*absent):
        kept = np.delete(np.arange(len(storm)), absent)
        return replace(storm, values=storm.values[kept], times=tuple(storm.times[i] for i in kept))

    assert ready_issues(without(3)) == list(range(3, 11))
    assert ready_issues(without(3, 4)) == list(range(6, 10))
    assert (default_issue(without(3)), default_issue(without(3, 4))) == (3, 6)
