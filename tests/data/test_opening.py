import io
import pickle
import shutil
import zipfile
from datetime import timedelta
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from echocast import InputError, open_radar
from echocast.data.cases import DEFAULT_CASE, Case, list_cases
from echocast.data.datasets.folders import FolderSource
from echocast.data.datasets.source import SPLITS
from echocast.data.files import unpacking
from echocast.data.opening import scan_radar
from echocast.data.options import ReadKeywords, ReadOptions
from echocast.data.uploads import safe_path, store_upload

PLAIN = {"unit": "dBZ", "scale": 1, "first_row": "north", "step_minutes": 5}


@pytest.fixture
def folder(make, tmp_path):
    """Three frames, whose names run against their times."""
    for name, minute in [("c", 0), ("b", 5), ("a", 10)]:
        make.odim(tmp_path / "radar" / f"{name}.h5", minute, make.CODES // 255 + 64 + 2 * minute)
    return tmp_path / "radar"


def corner(radar):
    return radar.values[:, -1, -1].tolist()


def test_a_folder_a_list_and_a_zip_give_frames_in_order_of_time(folder, tmp_path):
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "radar")

    for source in (folder, str(folder), sorted(folder.iterdir()), folder.glob("*"), zipped):
        radar = open_radar(source)
        assert (corner(radar), radar.step) == ([0, 5, 10], timedelta(minutes=5))


def test_undated_frames_are_in_numerical_order_and_an_absent_one_is_named(tmp_path):
    for number in range(1, 12):
        Image.new("L", (4, 3), number).save(tmp_path / f"{number}.png")
    assert corner(open_radar(tmp_path, **PLAIN)) == list(range(1, 12))
    (tmp_path / "4.png").unlink()

    with pytest.raises(InputError, match=r"gap in the numbering between 3\.png and 5\.png"):
        open_radar(tmp_path, **PLAIN)
    assert corner(open_radar(tmp_path, frames=(3, 5), **PLAIN)) == [5, 6]


@pytest.mark.parametrize("names", ["1250 1255 1300 1305", "000 006 012 018", "0998 0999 1000 1001"])
def test_even_numbering_is_no_gap(tmp_path, names):
    for name in names.split():
        np.save(tmp_path / f"v2_{name}.npy", np.zeros((3, 4)))

    assert len(open_radar(tmp_path, **PLAIN)) == 4


def test_stray_files_are_passed_over(folder):
    for name in (".DS_Store", "._a.h5", "Thumbs.db", "README.txt", "a.h5.md5"):
        (folder / name).write_bytes(b"\0\5\26\7")
    Image.new("RGB", (8, 8), "green").save(folder / "quicklook.png")
    np.save(folder / "terrain.npy", np.zeros((3, 4)))

    lazy = scan_radar(folder)

    assert corner(lazy.load()) == [0, 5, 10]
    assert "a.h5.md5, quicklook.png, README.txt" in lazy.notes[-1]


def test_an_exact_copy_is_dropped_and_a_different_frame_for_one_time_refused(make, folder):
    shutil.copy(folder / "b.h5", folder / "b (1).h5")
    assert corner(open_radar(folder)) == [0, 5, 10]
    make.odim(folder / "b (1).h5", 5)

    with pytest.raises(InputError, match=r"two different frames for 2024-06-01 12:05.*b \(1\).h5"):
        open_radar(folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"codes": np.zeros((5, 5), np.uint8)}, "different grids, 3 x 4 and 5 x 5"),
        ({"where": {"xscale": 1e3, "yscale": 1e3}}, "different grids"),
        ({"quantity": "RATE"}, "different quantities, dBZ and mm/h"),
    ],
)
def test_files_that_do_not_belong_together_are_named(make, folder, changes, cause):
    make.odim(folder / "d.h5", 15, **changes)

    with pytest.raises(InputError, match=f"a.h5 and d.h5 .*{cause}"):
        open_radar(folder)


def test_grids_of_one_size_in_different_places_are_not_mixed(make, folder):
    where = {"projdef": make.LAEA, "xscale": 1e3, "yscale": 1e3, "UL_lon": 10.0}
    make.odim(folder / "d.h5", 15, where=where | {"UL_lat": 55.00001})
    assert len(open_radar(folder)) == 4
    make.odim(folder / "d.h5", 15, where=where | {"UL_lat": 55.01})

    with pytest.raises(InputError, match="not the place"):
        open_radar(folder)


def test_nothing_to_read(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("rain")
    causes = {"empty": "is empty", "notes.txt": "not in a format", "": "no radar", "x": "not exist"}
    causes |= {"\0": "not exist", "x" * 300: "not exist"}

    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            open_radar(tmp_path / name)
    for source in ([], "", None, np.zeros((2, 3, 4))):
        with pytest.raises(InputError, match=r"No file|Cannot open"):
            open_radar(source)


def test_sizes_past_the_limits_are_refused_from_headers(make, tmp_path):
    with h5py.File(make.odim(tmp_path / "wide.h5"), "a") as file:
        del file["dataset1/data1/data"]
        file.create_dataset("dataset1/data1/data", (200_000, 200_000), "u1", chunks=(9, 9))
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file.create_dataset("z", (5000, 1000, 1000), "u1", chunks=(1, 99, 99))

    with pytest.raises(InputError, match="200000 x 200000 grid is past the limit"):
        open_radar(tmp_path / "wide.h5")
    with pytest.raises(InputError, match=r"past the limit.*--frames"):
        open_radar(tmp_path / "long.h5", axes="tyx", **PLAIN)
    assert len(open_radar(tmp_path / "long.h5", axes="tyx", frames=(4998, 9999), **PLAIN)) == 2


def test_a_zip_past_the_limit_or_cut_short_is_refused(folder, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "a", "zip", folder)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-40])
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1000)

    with pytest.raises(InputError, match=r"a\.zip unpacks to .* past the limit"):
        open_radar(tmp_path / "a.zip")
    with pytest.raises(InputError, match=r"Cannot unpack cut\.zip"):
        open_radar(tmp_path / "cut.zip")


def test_only_the_frames_asked_for_are_decoded(folder):
    lazy = scan_radar(folder)
    (folder / "c.h5").unlink()

    assert corner(lazy[1:].load()) == [5, 10]
    assert not lazy[1:].load().left_out
    with pytest.raises(InputError, match=r"Cannot read c\.h5"):
        lazy[:1].load()


@pytest.mark.parametrize("name", ["with space", "été", "雷达", "=SUM(A1)", "[x]", "-a", "#1 & 50%"])
def test_odd_names(make, tmp_path, name):
    (tmp_path / name).mkdir()
    make.geotiff(tmp_path / name / f"{name}.tif")
    make.odim(tmp_path / f"{name}.h5")

    for path in tmp_path.iterdir():
        assert_array_equal(open_radar(path).values[0], make.DBZ)


def test_an_event_is_a_subfolder_or_a_day(make, folder):
    make.odim(folder / "next" / "a.h5", 24 * 60)

    assert [len(open_radar(folder, event=e)) for e in (None, ".", "next")] == [4, 3, 1]
    assert corner(open_radar(folder, event="2024-06-01")) == [0, 5, 10]
    with pytest.raises(InputError, match=r"no event '\.\.'.*2024-06-01\|2024-06-02"):
        open_radar(folder / "next" / "..", event="..")


def test_options_never_overrule_a_file(folder):
    assert open_radar(folder, unit="DBZ").quantity.unit == "dBZ"
    with pytest.raises(InputError, match="states dBZ, but --unit says mm/h"):
        open_radar(folder, unit="mm/h")


@pytest.mark.parametrize(
    "given",
    [
        "unit=K",
        "axes=tty",
        "crop=5:1,0:4",
        "crop=1,2",
        "bbox=9,0,1,5",
        "coarsen=0",
        "coarsen=1.5",
        "zr=200",
        "scale=nan",
        "frames=-1:2",
        "step_minutes=0",
        "missing=abc",
    ],
)
def test_a_bad_option_is_named(given):
    name, text = given.split("=")
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')} takes .*{text}"):
        ReadOptions.from_dict({name: text})


def test_a_case_survives_its_url():
    options = ReadOptions(missing=(), crop="1:5,2:6", scale=95 / 255, axes="time, y, x", level=0)
    case = Case("/data/a b", "2024-06-01", options)

    assert Case.from_query(case.to_query() | {"steps": "6"}) == case
    assert Case.from_query({}) == DEFAULT_CASE
    assert list(ReadKeywords.__annotations__) == list(vars(options))


def test_every_case_in_the_data_folder_is_listed_and_opens(make, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("ECHOCAST_DATA", str(tmp_path))
    make.array().to_netcdf(tmp_path / "storm.nc")
    make.knmi(tmp_path / "z.h5")
    (folder / ".hidden").mkdir()
    make.knmi(folder / ".hidden" / "a.h5")
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "notes.txt").write_text("rain")

    own = [case for case in list_cases() if case.source.startswith(str(tmp_path))]

    frames = {case.title: len(case.load()) for case in own}
    assert frames == {"storm.nc": 2, "z.h5": 1, "radar": 3}


def write_record(make, path, minutes):
    times = np.datetime64("2024-06-01", "ns") + np.array(minutes, "m8[m]")
    make.array().isel(time=[0] * len(times)).assign_coords(time=times).to_netcdf(path)
    return path


def split_times(source):
    return [[t for e in source.ids(split) for t in source.load(e).times] for split in SPLITS]


def test_an_archive_is_split_by_day_in_order(make, tmp_path):
    source = FolderSource(write_record(make, tmp_path / "a.nc", range(0, 5 * 1440, 60)))

    days = [{time.day for time in times} for times in split_times(source)]

    assert days == [{1, 2, 3}, {4}, {5}]
    assert pickle.loads(pickle.dumps(source)).ids("test") == ["a-20240605"]


@pytest.mark.parametrize(
    ("count", "sizes"), [(20, [0, 0, 20]), (40, [24, 0, 16]), (92, [58, 16, 18])]
)
@pytest.mark.parametrize("start", [0, 1440 - 10])
def test_one_short_record_is_split_by_blocks_of_time(make, tmp_path, count, sizes, start):
    path = write_record(make, tmp_path / "a.nc", range(start, start + 5 * count, 5))

    times = split_times(FolderSource(path))

    assert list(map(len, times)) == sizes
    assert list(Case(str(path), "a-test").load().times) == times[2]
    assert [time for part in times for time in part] == list(open_radar(path).times)


def test_folders_named_for_splits_are_honoured(make, tmp_path):
    for name, minutes in [("train", [2000, 2005]), ("test", [0, 5, 10])]:
        (tmp_path / name).mkdir()
        write_record(make, tmp_path / name / "a.nc", minutes)

    assert list(map(len, split_times(FolderSource(tmp_path)))) == [2, 0, 3]


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../a.h5", "a.h5"),
        ("/etc/a", "etc/a"),
        ("C:\\x\\..\\nul.h5", "C_/x/_nul.h5"),
        ("<b>雷达.h5", "_b_雷达.h5"),
        ("..", "file"),
    ],
)
def test_upload_names_are_made_harmless(name, safe):
    assert safe_path(name).as_posix() == safe


def test_an_uploaded_zip_stays_in_the_visitors_folder(folder, tmp_path):
    upload = io.BytesIO()
    with zipfile.ZipFile(upload, "w") as archive:
        for file in folder.iterdir():
            archive.writestr(f"../../../../{file.name}", file.read_bytes())

    stored = store_upload([("storm.zip", upload)], tmp_path / "visitor")

    assert stored.is_relative_to(tmp_path / "visitor")
    assert (stored.name, corner(open_radar(stored))) == ("storm", [0, 5, 10])


@pytest.mark.parametrize("name", ["...zip", "..zip", ". .zip"])
def test_a_zip_named_with_dots_is_unpacked_and_checked_like_any_other(folder, tmp_path, name):
    shutil.copy(shutil.make_archive(tmp_path / "a", "zip", folder), tmp_path / name)
    with h5py.File(folder / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink(str(folder / "a.h5"), "/")
    upload = io.BytesIO(Path(shutil.make_archive(tmp_path / "b", "zip", folder)).read_bytes())

    assert unpacking.unpacked(tmp_path / name).name == "zip"
    with pytest.raises(InputError, match="refers to other files"):
        store_upload([(name, upload)], tmp_path / "visitor")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_zip_is_refused_however_it_was_compressed(folder, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.write(folder / "a.h5", "a.h5")
    content = bytearray((tmp_path / "a.zip").read_bytes())
    content[44:120] = b"\xff" * 76
    (tmp_path / "a.zip").write_bytes(content)

    with pytest.raises(InputError, match=r"Cannot unpack a\.zip"):
        open_radar(tmp_path / "a.zip")


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_an_upload_that_refers_to_other_files_is_refused(folder, tmp_path, way):
    upload, other = io.BytesIO(), str(folder / "a.h5")
    with h5py.File(upload, "w") as file:
        if way == "link":
            file["z"] = h5py.ExternalLink(other, "dataset1/data1/data")
        elif way == "storage":
            file.create_dataset("z", (3, 4), "u1", external=other)
        else:
            layout = h5py.VirtualLayout((3, 4), "u1")
            layout[:] = h5py.VirtualSource(other, "dataset1/data1/data", (3, 4))
            file.create_virtual_dataset("z", layout)

    with pytest.raises(InputError, match="refers to other files"):
        store_upload([("a.h5", upload)], tmp_path / "visitor")
    assert not list((tmp_path / "visitor").iterdir())


def test_a_path_is_never_a_data_sets_name_and_names_have_any_case(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(open_radar("Moving-MNIST")) == 20

    (tmp_path / "sample").mkdir()
    make.odim(tmp_path / "sample" / "a.h5")
    assert len(open_radar(Path("sample"))) == 1


def test_our_own_array_opens_after_it_is_thinned_reversed_or_renamed():
    radar = open_radar("sample", frames=(0, 8))
    array = radar.to_xarray()

    thinned = open_radar(array[::2])
    assert (thinned.step, thinned.gaps) == (2 * radar.step, ())
    for changed in (array[::-1], array.rename(time="t")):
        opened = open_radar(changed)
        assert opened.times == radar.times
        assert_array_equal(opened.values, radar.values)
