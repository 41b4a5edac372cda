from contextlib import suppress

import h5py
import numpy as np
import pytest
from PIL import Image

from echocast import open_radar
from echocast.data.datasets import cikm
from echocast.data.datasets.source import SPLITS
from echocast.data.sources import open_source
from echocast.errors import InputError


def line(event):
    """Pixels are 51 x (height + 1), but the second of frame 1 at 3.5 km is missing."""
    codes = np.empty((15, 4, 101, 101), int)
    codes[:] = 51 * np.arange(1, 5)[:, None, None]
    codes[1, 3, 0, 1] = -1
    return f"{event},12.5,{' '.join(map(str, codes.ravel().tolist()))}\n"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("cikm") / "train.txt"
    values = line("")
    path.write_text("".join(f"train_{number}{values}" for number in range(1, 6)) + "\n")
    return path


def write_pngs(folder, code=51):
    folder.mkdir(parents=True)
    for number in range(1, 16):
        Image.new("L", (101, 101), code + number - 1).save(folder / f"img_{number}.png")


def test_text_opens_at_the_top_height_with_minus_one_missing(text):
    radar = open_radar(text, event="train_2")

    assert (radar.shape, radar.thresholds) == ((15, 101, 101), (5, 20, 40))
    assert radar.values[0, 0, 0] == 66
    assert np.argwhere(np.isnan(radar.values)).tolist() == [[1, 0, 1]]
    assert "95p/255 - 10" in radar.notes[0] and "3.5 km" in radar.notes[1]


@pytest.mark.parametrize(("scale", "dbz"), [("95", 9), ("90", 18), ("80", 16)])
def test_the_scale_and_height_are_choices(text, scale, dbz):
    radar = open_radar(text, event="train_1", cikm_scale=scale, level=0)
    assert radar.values[0, 0, 0] == dbz
    assert f"{scale}p/255" in radar.notes[0]


def test_a_fifth_of_the_training_text_validates_and_a_long_scan_is_remembered(
    text, home, monkeypatch
):
    monkeypatch.setattr(cikm, "_REMEMBER_ABOVE_BYTES", 0)
    for _ in range(2):
        source = open_source(text.parent)
        assert [len(source.ids(split)) for split in SPLITS] == [4, 1, 0]
        assert source.load("train_5").values[0, 0, 0] == 66
    assert len(list((home / "cache").iterdir())) == 1


def test_a_line_cut_short_is_named(tmp_path):
    (tmp_path / "testA.txt").write_text(line("testA_1")[:50_000])
    with pytest.raises(InputError, match="cut short"):
        open_radar(tmp_path / "testA.txt")


def test_png_folders_keep_the_published_split_and_frame_order(tmp_path):
    for folder in ("train/sample_1", "train/sample_10", "train/sample_2", "validation/sample_1"):
        write_pngs(tmp_path / folder)
    source = open_source(tmp_path)

    radar = open_radar(tmp_path / "train" / "sample_2")

    assert source.ids("train") == ["train/sample_1", "train/sample_2", "train/sample_10"]
    assert radar.values[:, 0, 0] == pytest.approx(np.arange(51, 66) * 95 / 255 - 10)
    assert source.load("sample_10").name == "CIKM train/sample_10"
    with pytest.raises(InputError, match="could be"):
        source.load("sample_1")


def test_a_coloured_frame_is_refused(tmp_path):
    write_pngs(tmp_path / "sample_1")
    Image.new("RGB", (101, 101), "red").save(tmp_path / "sample_1" / "img_3.png")
    with pytest.raises(InputError, match=r"img_3\.png is coloured"):
        open_radar(tmp_path / "sample_1")


def test_a_damaged_frame_reads_right_or_is_refused(tmp_path):
    (tmp_path / "sample_1").mkdir()
    frame = tmp_path / "sample_1" / "img_1.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (9, 9), np.uint8)).save(frame)
    whole, right = frame.read_bytes(), open_radar(frame.parent).values
    for place in range(len(whole)):
        frame.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with suppress(InputError):
            np.testing.assert_array_equal(open_radar(frame.parent).values, right)


def test_cikm_h5_in_the_data_folder_replaces_the_stand_in(home):
    assert open_source("cikm").simulated
    (home / "data" / "sets").mkdir(parents=True)
    with h5py.File(home / "data" / "sets" / "shenzhen.h5", "w") as file:
        for group in ("train", "valid", "test"):
            file[f"{group}/sample_1"] = np.full((15, 101, 101), 255, np.uint8)
            file[f"{group}_len"] = 1

    source = open_source("cikm")

    assert not source.simulated and source.ids("validation") == ["valid/sample_1"]
    assert source.load("test/sample_1").values.max() == 85
