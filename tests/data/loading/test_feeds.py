"""Folders as a live feed leaves them: with damaged, stray and replaced files."""

import errno
import io
import os
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pytest
from PIL import Image

from echocast import InputError, open_radar
from echocast.data.cases import list_cases
from echocast.data.datasets.folders import FolderSource
from echocast.data.files.fingerprints import layout_fingerprint, tree_fingerprint
from echocast.data.loading import headers
from echocast.data.loading.summary import as_json, describe, frame_statistics
from echocast.data.opening import scan_radar
from echocast.data.readers import wrap_read_errors
from echocast.data.uploads import store_upload

CODED = {"unit": "dBZ", "scale": 1, "first_row": "north"}
PLAIN = CODED | {"step_minutes": 5}


def write_scan(make, path, minute):
    """A frame whose value in dBZ is its minute."""
    return make.odim(path, minute, np.full((3, 4), 64 + 2 * (minute % 60), np.uint8))


@pytest.fixture
def feed(make, tmp_path):
    for minute in range(0, 30, 5):
        write_scan(make, tmp_path / "feed" / f"r{minute:02}.h5", minute)
    return tmp_path / "feed"


def values(radar):
    return radar.values[:, 0, 0].tolist()


def names(radar):
    return [each.path.name for each in radar.left_out]


def cut(path, kept):
    path.write_bytes(path.read_bytes()[:kept])


def spoil_pixels(path):
    with h5py.File(path) as file:
        chunk = file["dataset1/data1/data"].id.get_chunk_info(0)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))


DAMAGE = {
    "is empty": lambda path: cut(path, 0),
    "is not a radar file": lambda path: cut(path, 5),
    "is cut short": lambda path: cut(path, 900),
    "is cut short, damaged": spoil_pixels,
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_named_and_becomes_a_gap_wherever_it_lies(feed, tmp_path, cause):
    DAMAGE[cause](feed / "r10.h5")
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", feed)
    uploads = [(file.name, io.BytesIO(file.read_bytes())) for file in feed.iterdir()]
    source = FolderSource(feed)

    opened = [
        *map(open_radar, (feed, sorted(feed.iterdir()), zipped)),
        open_radar(store_upload(uploads, tmp_path / "visitor")),
        source.load(source.ids("test")[0]),
    ]

    for radar in opened:
        assert values(radar) == [time.minute for time in radar.times] == [0, 5, 15, 20, 25]
        assert (radar.gaps, names(radar)) == ((2,), ["r10.h5"])
        assert f"r10.h5 {cause}" in radar.left_out[0].reason
        assert "r10.h5" in radar.notes[0]


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_lone_damaged_file_is_an_error(feed, tmp_path, cause):
    lone = shutil.copy(feed / "r10.h5", tmp_path / "lone.h5")
    DAMAGE[cause](lone)
    with pytest.raises(InputError, match=r"lone\.h5 is"):
        open_radar(lone)


@pytest.mark.parametrize("cause", ["is cut short", "is cut short, damaged"])
def test_a_folder_of_damaged_files_is_an_error_even_with_a_quick_look(feed, cause):
    for file in feed.iterdir():
        DAMAGE[cause](file)
    Image.new("L", (4, 3)).save(feed / "quicklook.png")

    with pytest.raises(InputError, match=r"r00\.h5 is"):
        open_radar(feed)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_fails_the_zips_own_checksum_is_left_out(feed, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        for file in sorted(feed.iterdir()):
            archive.write(file, file.name)
        start = archive.getinfo("r10.h5").header_offset + 100
    with (tmp_path / "a.zip").open("r+b") as file:
        file.seek(start)
        file.write(b"\x55" * 40)

    radar = open_radar(tmp_path / "a.zip")

    assert (values(radar), names(radar)) == ([0, 5, 15, 20, 25], ["r10.h5"])


def test_the_frames_before_an_issue_time_are_made_up_from_earlier_files(feed):
    for name in ("r15.h5", "r20.h5"):
        spoil_pixels(feed / name)

    radar, issue, in_record = scan_radar(feed).load_around(4, before=2, after=1)

    assert (values(radar)[issue - 1 :], names(radar)) == ([5, 10, 25], ["r15.h5", "r20.h5"])
    assert in_record == 2


def test_a_summary_steps_over_damaged_pixels_and_names_the_file(feed):
    spoil_pixels(feed / "r00.h5")
    lazy = scan_radar(feed)

    found, statistics = as_json(lazy), frame_statistics(lazy)

    assert (found["max"], found["left_out"][0]["file"]) == (5, "r00.h5")
    assert (describe(lazy, statistics)["Peak"], names(statistics)) == ("25 dBZ", ["r00.h5"])


@pytest.mark.parametrize("spoilt", ["r10.h5", "r10 (1).h5"])
def test_of_two_copies_the_whole_one_is_read(feed, spoilt):
    shutil.copy(feed / "r10.h5", feed / "r10 (1).h5")
    spoil_pixels(feed / spoilt)

    radar = open_radar(feed)

    assert (values(radar), names(radar)) == ([0, 5, 10, 15, 20, 25], [spoilt])


def test_strays_that_could_be_opened_by_themselves_are_left_out(make, feed):
    with h5py.File(feed / "terrain.h5", "w") as file:
        file["height"] = file["slope"] = np.zeros((3, 4))
    make.odim(feed / "volume.h5", kind="PVOL")
    Image.new("L", (4, 3)).save(feed / "look_202406011200.gif")

    radar = open_radar(feed)

    assert len(radar) == 6
    assert sorted(names(radar)) == ["look_202406011200.gif", "terrain.h5", "volume.h5"]


@pytest.mark.parametrize("stray", ["legend.gif", "legend.png", "loop.gif", "terrain.npy"])
@pytest.mark.parametrize("form", ["{}.gif", "{}.png", "rain_20240601120{}.gif", "1717243{}00.png"])
def test_a_legend_among_images_is_no_frame(tmp_path, monkeypatch, form, stray):
    folder = tmp_path / "data" / "frames"
    folder.mkdir(parents=True)
    for number in range(4):
        Image.new("L", (4, 3), number).save(folder / form.format(number))
    if stray.endswith(".npy"):
        np.save(folder / stray, np.zeros((3, 4)))
    else:
        more = [Image.new("RGB", (4, 3), "red")] if stray == "loop.gif" else []
        Image.new("RGB", (4, 3), "green").save(folder / stray, save_all=True, append_images=more)
    monkeypatch.setenv("ECHOCAST_DATA", str(folder.parent))

    radar = open_radar(folder, **PLAIN if form[0] == "{" else CODED)

    assert (values(radar), names(radar)) == ([0, 1, 2, 3], [stray])
    assert str(folder) in [case.source for case in list_cases()]


@pytest.mark.parametrize("stems", ["1 2 3 4 5", "a b c d e"])
@pytest.mark.parametrize("kept", [0, 20, -20])
def test_without_times_a_damaged_frame_keeps_its_place(tmp_path, stems, kept):
    files = [tmp_path / f"{stem}.png" for stem in stems.split()]
    for number, file in enumerate(files):
        Image.new("L", (4, 3), number).save(file)
    for file in files[::2]:
        cut(file, kept)

    with pytest.raises(InputError, match="leaves this open"):
        open_radar([*files[:2], files[3]])
    radar = open_radar(tmp_path, **PLAIN)

    np.testing.assert_array_equal(values(radar), [np.nan, 1, np.nan, 3])
    assert names(radar) == [file.name for file in files[::2]]


def test_no_file_is_left_out_for_a_full_disk(feed, monkeypatch):
    scan_file = headers.scan_file

    def failing(path, options):
        if path.name == "r10.h5":
            with wrap_read_errors(path):
                raise OSError(errno.ENOSPC, "No space left on device")
        return scan_file(path, options)

    monkeypatch.setattr(headers, "scan_file", failing)

    with pytest.raises(InputError):
        open_radar(feed)


def test_a_replaced_file_never_gives_new_pixels_under_old_times(make, feed):
    lazy, lone = scan_radar(feed), scan_radar(feed / "r25.h5")
    status = (feed / "r25.h5").stat()
    write_scan(make, feed / "r25.h5", 30)
    os.utime(feed / "r25.h5", ns=(status.st_atime_ns, status.st_mtime_ns))
    write_scan(make, feed / "r00.h5", 0)

    radar = lazy.load()

    assert (values(radar), names(radar)) == ([0, 5, 10, 15, 20], ["r25.h5"])
    with pytest.raises(InputError, match=r"r25\.h5: It has changed since its header was read"):
        lone.load()


@pytest.mark.parametrize("form", ["{}.npy", "radar_{}000_v2.npy"])
def test_unix_times_in_names_are_read(tmp_path, form):
    for seconds in (1717243200, 1717243500, 1717244100):
        np.save(tmp_path / form.format(seconds), np.zeros((3, 4)))

    radar = open_radar(tmp_path, **CODED)

    assert radar.times[0] == datetime(2024, 6, 1, 12, tzinfo=UTC)
    assert (radar.step, radar.gaps) == (timedelta(minutes=5), (2,))


@pytest.mark.parametrize(
    "stems",
    [
        "2024060112 2024060113 2024060114",
        "1408102050 1408102150 1408102250",
        "1717243200 1717243201 1717243202",
        "1717243200_1 1717243200_2 1717243200_3",
    ],
)
def test_other_ten_digit_numbers_are_not_taken_for_unix_times(tmp_path, stems):
    for stem in stems.split():
        np.save(tmp_path / f"{stem}.npy", np.zeros((3, 4)))

    with pytest.raises(InputError, match="--step-minutes"):
        open_radar(tmp_path, **CODED)


def test_a_change_of_step_is_no_gap_and_ends_an_event(make, tmp_path):
    for minute in [*range(0, 50, 10), *range(45, 70, 5)]:
        write_scan(make, tmp_path / f"r{minute:02}.h5", minute)
    lazy, source = scan_radar(tmp_path), FolderSource(tmp_path)

    facts = describe(lazy, frame_statistics(lazy))

    assert (facts["Step"], facts["Gaps"]) == (
        "10 min, then 5 min from 2024-06-01 12:40 UTC",
        "none",
    )
    events = [source.load(event) for event in source.ids("test")]
    assert [(len(one), one.step.seconds, one.gaps) for one in events] == [
        (4, 600, ()),
        (6, 300, ()),
    ]


def test_a_short_day_joins_the_side_of_the_day_before(make, tmp_path):
    minutes = [day * 1440 + 5 * n for day, count in enumerate([3, 16, 16, 4]) for n in range(count)]
    times = np.datetime64("2024-06-01", "ns") + np.array(minutes, "m8[m]")
    make.array().isel(time=[0] * len(times)).assign_coords(time=times).to_netcdf(tmp_path / "a.nc")

    source = FolderSource(tmp_path / "a.nc")

    assert source.ids("train") == ["a-20240601", "a-20240602"]
    assert source.ids("test") == ["a-20240603", "a-20240604"]


def test_a_folders_version_follows_files_at_any_depth(make, tmp_path):
    day = tmp_path / "2024" / "06" / "01"
    changes = [
        lambda: write_scan(make, day / "a.h5", 0),
        lambda: (day / "b.h5").write_bytes(b"half"),
        lambda: write_scan(make, day / "b.h5", 5),
        lambda: (day / "a.h5").unlink(),
        lambda: write_scan(make, day.with_name("02") / "a.h5", 1440),
    ]
    trees, layouts = [], []

    for change in changes:
        change()
        trees.append(tree_fingerprint(tmp_path))
        layouts.append(layout_fingerprint(tmp_path))

    assert len(set(trees)) == 5 and trees[-1] == tree_fingerprint(tmp_path)
    assert len(set(layouts)) == 2
