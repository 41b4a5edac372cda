import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from echocast.data.datasets.packed import write_event
from echocast.grid import Grid
from echocast.quantity import DBZ
from echocast.sequence import RadarSequence
from echocast.training.runs import create_run
from echocast.training.settings import RunSettings


def drifting_storm(frames=12, shape=(24, 24), pixel_km=2.0, minutes=None):
    """A 50 dBZ blob that moves one pixel east each frame."""
    t, y, x = np.ogrid[:frames, : shape[0], : shape[1]]
    values = 50 * np.exp(-((y - shape[0] / 2) ** 2 + (x - 6 - t) ** 2) / 32)
    start = datetime(2020, 6, 1, tzinfo=UTC)
    times = [start + timedelta(minutes=m) for m in minutes or range(0, 5 * frames, 5)]
    return RadarSequence(
        np.where(values > 2, values.round(), DBZ.dry),
        DBZ,
        times=tuple(times),
        grid=Grid.unplaced(shape, pixel_km),
    )


@pytest.fixture
def storm():
    return drifting_storm


@pytest.fixture
def archive(tmp_path):
    """A data source of one storm in each split."""
    for split in ("train", "validation", "test"):
        write_event(drifting_storm(), tmp_path / "radar" / split / f"a-{split}.echo")
    return tmp_path / "radar"


@pytest.fixture
def tiny_run(archive):
    """Make a run whose steps take milliseconds."""

    def make(model="convlstm", name="", **changes):
        chosen = {"steps": 4, "frames_in": 4, "frames_out": 2, "validation_windows": 2}
        chosen |= {"device": "cpu", "data": str(archive), "mixed_precision": False}
        if model == "convlstm" and "init" not in changes:
            chosen["options"] = {"hidden": [4]}
        chosen |= changes | {"recipe": {"batch": 2, "growing": False} | changes.get("recipe", {})}
        return create_run(RunSettings(model, **chosen), name)

    return make


@pytest.fixture
def wait_until():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)

    return wait
