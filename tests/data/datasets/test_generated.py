import gzip
import json

import numpy as np
import pytest

from echocast import open_radar
from echocast.data.datasets.mnist import digits, read_idx
from echocast.data.datasets.source import SPLITS
from echocast.data.sources import example, open_source
from echocast.errors import InputError

GENERATED = {
    "moving-mnist": (20, 64, 64),
    "rotating-mnist": (20, 64, 64),
    "sevir": (49, 384, 384),
    "cikm": (15, 101, 101),
}


@pytest.mark.parametrize("name", GENERATED)
def test_an_id_always_gives_the_same_labelled_sequence(name):
    source, event = example(name)
    radar = source.load(event)

    assert radar.shape == GENERATED[name] and radar.simulated
    np.testing.assert_array_equal(radar.values, open_source(name).load(event).values)
    assert not np.array_equal(radar.values, source.load(source.ids("train")[0]).values)
    with pytest.raises(InputError, match="has no event 'nonsense'"):
        source.load("nonsense")


@pytest.mark.parametrize(
    ("name", "lon_lat", "core"), [("sevir", (-97.4, 36.5), 160), ("cikm", (114.05, 22.6), 40)]
)
def test_a_stand_in_is_placed_and_its_cells_move_and_change(name, lon_lat, core):
    radar = open_radar(name)
    middle = (radar.shape[1] - 1) / 2
    cores = radar.values >= core
    area = cores.sum(axis=(1, 2))

    assert "simulated" in radar.name
    assert radar.grid.lon_lat(middle, middle) == pytest.approx(lon_lat, abs=0.1)
    assert area.min() > 0 and area.max() > 1.1 * area.min()
    assert (cores[0] & cores[1]).sum() > 2 * (cores[0] & cores[14]).sum()


def test_no_digit_is_in_two_splits():
    images = [{image.tobytes() for image in digits(split)} for split in SPLITS]
    assert [len(side) for side in images] == [4000, 500, 500]
    assert len(set.union(*images)) == 5000


def test_a_lone_pair_of_digits_stays_whole_inside_the_frame():
    source = open_source("moving-mnist")
    for event in source.ids("test")[:50]:
        ink = source.load(event).values.sum(axis=(1, 2))
        assert ink.min() >= ink.max() / 2  # Overlap can hide at most the fainter digit.


def test_the_standard_test_file_is_time_first(tmp_path):
    frames = np.zeros((20, 3, 64, 64), np.uint8)
    frames[4, 2] = 255
    np.save(tmp_path / "mnist_test_seq.npy", frames)

    source = open_source(tmp_path / "mnist_test_seq.npy")
    radar = open_radar(tmp_path / "mnist_test_seq.npy", event="2")

    assert source.ids("test") == ["0", "1", "2"]
    assert radar.values.mean(axis=(1, 2)).tolist() == [0] * 4 + [1] + [0] * 15
    assert source.load(source.ids("train")[0]).shape == (20, 64, 64)


def test_a_truncated_idx_file_is_refused(tmp_path):
    path = tmp_path / "train-images-idx3-ubyte.gz"
    path.write_bytes(gzip.compress(np.array([2051, 60, 28, 28], ">i4").tobytes() + bytes(99)))
    with pytest.raises(InputError, match="not a whole MNIST"):
        open_radar(path, event="train-0")


def test_real_mnist_test_digits_match_the_reference_and_are_not_bundled(shared_data):
    entries = json.loads((shared_data / "expected.json").read_text())["files"]
    expected = next(entry for entry in entries if entry["path"].startswith("mnist/"))

    images = read_idx(shared_data / expected["path"])

    assert (images[0] > 0).sum() == expected["wet"]
    assert np.argwhere(images[0] == expected["max"]).tolist() == [expected["max_row_col"]]
    assert {image.tobytes() for image in images}.isdisjoint(i.tobytes() for i in digits("train"))
