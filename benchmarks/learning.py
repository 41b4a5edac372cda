"""How soon each `small` preset beats persistence's validation MSE on the bundled radar.

It takes the steps that `echocast train --model NAME --data sample` takes, on the CPU, from one
seed, and validates every ten. The time is that of those steps alone, without imports, reading or
validation. This is a low bar: MSE rewards blur, so it is passed long before a forecast is good.
"""

import os
import tempfile
import time
from collections.abc import Iterator

import torch

from benchmarks.harness import Row
from echocast.networks.registry import NETWORKS, build_network
from echocast.progress import silent
from echocast.training.data.batches import Augmentation
from echocast.training.engine.step import Stepper
from echocast.training.engine.validation import Validation
from echocast.training.losses.objective import Objective
from echocast.training.plan import make_plan
from echocast.training.runs import create_run
from echocast.training.settings import RunSettings

LIMIT_SECONDS = 120
STEPS_BETWEEN_CHECKS = 10


def run() -> Iterator[Row]:
    """One row for each published network."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["ECHOCAST_HOME"] = home
        for name in NETWORKS:
            if name != "echonet":
                yield _measure(name)


def _measure(name: str) -> Row:
    plan = make_plan(create_run(RunSettings(name, device="cpu")), silent)
    torch.manual_seed(0)
    network = build_network(name, plan.card.config)
    stepper = Stepper(Objective(network, plan.recipe), Augmentation(plan.card.shape, turn=True))
    validate, seconds, step, ratio = Validation(plan, stepper), 0.0, 0, float("inf")
    while ratio >= 1 and seconds < LIMIT_SECONDS:
        start = time.perf_counter()
        for _ in range(STEPS_BETWEEN_CHECKS):
            codes = plan.training.batch(plan.recipe.batch, (0, step))
            stepper(torch.from_numpy(codes), step, step / plan.steps)
            step += 1
        seconds += time.perf_counter() - start
        scores = validate()
        ratio = scores["mse"] / scores["persistence_mse"]
    note = f"{ratio:.0%} of persistence's MSE after {step} steps; {network.size:,} parameters"
    size = f"{plan.recipe.batch} x 16 x 64 x 64"
    return Row(f"{name} small: beat persistence", "Python", size, seconds, note=note)
