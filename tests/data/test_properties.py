"""Seeded properties of all readers: the only outcomes are a right result and an InputError."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echocast import InputError, open_radar
from echocast.data.loading.summary import as_json
from echocast.data.opening import scan_radar

CODED = {"unit": "dBZ", "scale": 0.5, "offset": -32, "missing": 255, "first_row": "north"}
KINDS = "odim knmi fmi meteoswiss geotiff mrms netcdf classic npy npz hdf5 png zip"
CHECKSUMMED = ("fmi", "npz", "png", "zip")
ROUNDS = 30


@pytest.mark.parametrize("seed", range(30))
def test_any_layout_crop_and_coarsening_equal_the_same_done_in_memory(tmp_path, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(0, 256, random.integers(4, 20, 3))
    expected = np.where(codes == 255, np.nan, codes / 2 - 32)
    order, south = random.permutation(3), random.random() < 0.5
    dtype = random.choice(["u1", "<i2", ">u2", "<i4", ">f4", "<f8"])
    stored = (codes[:, ::-1] if south else codes).transpose(order).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        chunks = tuple(random.integers(1, np.array(stored.shape) + 1))
        file.create_dataset(
            "z", data=stored, chunks=chunks, compression="gzip", shuffle=seed % 2 > 0
        )
    np.save(tmp_path / "a.npy", np.asfortranarray(stored) if seed % 2 else stored)
    frames, rows, columns = (sorted(random.choice(n + 1, 2, replace=False)) for n in codes.shape)
    factor = random.integers(1, 4)
    layout = {"axes": "".join("tyx"[axis] for axis in order), "step_minutes": 5, "pixel_km": 1}
    layout = CODED | layout | {"first_row": "south" if south else "north"}

    for path in tmp_path.iterdir():
        whole = open_radar(path, **layout)
        part = open_radar(path, frames=frames, crop=rows + columns, coarsen=factor, **layout)
        in_memory = whole[slice(*frames)].crop(slice(*rows), slice(*columns)).coarsen(factor)
        assert_array_equal(whole.values, expected)
        assert_allclose(part.values, in_memory.values, atol=1e-4)
        assert (part.grid, part.notes) == (in_memory.grid, in_memory.notes)


def attempt(path, content, answers):
    path.write_bytes(content)
    try:
        return open_radar(path, **answers)
    except InputError as error:
        assert path.name in str(error) or "a.h5" in str(error)
        return None


@pytest.mark.parametrize("kind", KINDS.split())
def test_a_truncated_file_is_read_rightly_or_refused(make, tmp_path, kind):
    path, answers = make.of_kind(kind, tmp_path)
    whole, content = open_radar(path, **answers), path.read_bytes()
    lengths = np.linspace(0, len(content) - 1, ROUNDS).astype(int)

    results = [attempt(path.with_stem(f"cut{n}"), content[:n], answers) for n in lengths]

    assert results.count(None) > ROUNDS / 2
    for radar in filter(None, results):
        assert_array_equal(radar.values, whole.values)
        assert (radar.times, radar.grid) == (whole.times, whole.grid)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS.split())
def test_a_corrupted_file_is_read_or_refused(make, tmp_path, kind):
    """Where a format has no checksum, a changed byte may simply be another valid file."""
    path, answers = make.of_kind(kind, tmp_path)
    whole, content = open_radar(path, **answers), np.frombuffer(path.read_bytes(), np.uint8)
    random = np.random.default_rng(0)

    for attempt_number in range(ROUNDS):
        damaged = content.copy()
        damaged[random.choice(np.flatnonzero(content), 2)] = random.integers(0, 256, 2)
        radar = attempt(path.with_stem(f"bad{attempt_number}"), damaged.tobytes(), answers)
        if radar and kind in CHECKSUMMED:
            assert_array_equal(radar.values, whole.values)
        elif radar:
            assert not np.isinf(radar.values).any()
            assert as_json(scan_radar(radar))["frames"] == len(radar)
