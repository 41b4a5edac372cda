"""How soon each taught network's `small` preset is as good on digits as the weights of 0.1.0.

Those weights had ten minutes of one core, with Adam on whole windows. Their time on this machine is
their steps times the time of such a step, measured here. Today's recipe gets a third of that as its
budget, from one seed, and validates twenty times on the same 64 sequences as they did.
"""

import os
import tempfile
from collections.abc import Iterator

import torch

from benchmarks.harness import Row
from echocast.training.fit import fit
from echocast.training.runs import create_run
from echocast.training.settings import RunSettings

TARGET = 3.0
TIMED_STEPS = 60
FRAME_PIXELS = 64 * 64
RELEASED = {
    "convlstm": (5339, 0.029073),
    "adaptive-convlstm": (2978, 0.026542),
    "ui-lstm": (1275, 0.028763),
    "vae": (8233, 0.029978),
}
"""The steps and the validation MSE in each card of 0.1.0."""
RELEASED_RECIPE = {"optimiser": "adam", "weight_decay": 0, "growing": False, "fresh_digits": False}


def run() -> Iterator[Row]:
    """One row for each taught network."""
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as home:
        os.environ["ECHOCAST_HOME"] = home
        for name, (steps, mse) in RELEASED.items():
            yield _measure(name, steps * _released_step_seconds(name), mse)


def _released_step_seconds(name: str) -> float:
    chosen = {"steps": TIMED_STEPS, "recipe": RELEASED_RECIPE, "validation_windows": 1, "checks": 1}
    run = create_run(RunSettings(name, "moving-mnist", device="cpu", **chosen))
    fit(run)
    first, *_, last = run.history("train")
    return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def _measure(name: str, released_seconds: float, released_mse: float) -> Row:
    chosen = {"minutes": released_seconds / TARGET / 60, "checks": 20, "patience": 0}
    run = create_run(RunSettings(name, "moving-mnist", device="cpu", **chosen))
    fit(run)
    rows = run.history("validation")
    reached = next((row for row in rows if row["mse"] <= released_mse), None)
    best = min(row["mse"] for row in rows)
    note = f"MSE {best * FRAME_PIXELS:.1f} at the end, against {released_mse * FRAME_PIXELS:.1f}"
    feature, size = f"{name} small: reach the score of 0.1.0", "8 x 20 x 64 x 64"
    if reached is None:
        return Row(feature, "Python", size, rows[-1]["seconds"], note=f"NOT REACHED: {note}")
    peer = ("0.1.0", released_seconds, TARGET)
    return Row(feature, "Python", size, reached["seconds"], None, *peer, note)
