"""The one loop that trains every network, on the device or devices that Fabric has set up."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, distributed

from echocast.errors import Stopped
from echocast.progress import Progress
from echocast.quantity import BRIGHTNESS
from echocast.training.data.batches import Augmentation, Batches
from echocast.training.engine.checkpointer import Checkpointer, Position
from echocast.training.engine.step import Stepper, reseed
from echocast.training.losses.objective import Objective
from echocast.training.plan import TrainingPlan
from echocast.training.runs import Run

PROGRESS_PARTS = 1000
MAX_WORKERS = 6


class Trainer:
    """Every process takes steps. The first also logs, saves, and decides when all of them end."""

    def __init__(self, fabric: Fabric, run: Run, plan: TrainingPlan, objective: Objective) -> None:
        self.fabric, self.run, self.plan = fabric, run, plan
        settings, shared = plan.settings, fabric.world_size > 1
        turn = settings.augment and plan.card.quantity != BRIGHTNESS.unit
        self.stepper = Stepper(
            objective.to(fabric.device),
            Augmentation(plan.card.shape, turn, plan.recipe),
            mixed_precision=settings.mixed_precision,
            cuda_graph=settings.cuda_graph and not shared,
            forward=fabric.setup_module(objective) if shared else None,
        )
        # Decisions go over Gloo, so that passing them on never waits for a GPU.
        self._hosts = distributed.new_group(backend="gloo") if shared else None
        self.position = Position()

    def fit(self, checkpoint: dict[str, Any] | None, progress: Progress) -> str:
        """Train from the checkpoint, if any. Returns why it ended: budget, patience or stop."""
        if checkpoint:
            self.position = Position(**checkpoint["position"])
            self.stepper.load_state_dict(checkpoint["stepper"])
        plan, position, checkpointer, outcome = self.plan, self.position, None, ""
        if self.fabric.is_global_zero:
            checkpointer = Checkpointer(self.run, plan, self.stepper, position, self._device_name())
            self._record_facts(outcome)
            checkpointer.begin(checkpoint["log_bytes"] if checkpoint else 0)
            outcome = checkpointer.outcome()
        with closing(self._batches()) as batches:  # Its workers end with it.
            while not (outcome := self._agree(outcome)):
                seeds = (plan.settings.seed, position.step, self.fabric.global_rank)
                reseed(self.fabric.device, seeds)
                self.stepper(next(batches), position.step, position.done(plan))
                position.step += 1
                if checkpointer:
                    outcome = checkpointer.after_step(self._is_stop_asked(progress))
        if checkpointer:
            self._record_facts(outcome)
        return outcome

    def _batches(self) -> Generator[Tensor, None, None]:
        """Cutting windows from mapped files is quick; only decoding for a GPU needs workers."""
        plan, fabric, workers = self.plan, self.fabric, 0
        cuda = fabric.device.type == "cuda"
        if cuda and not plan.training.balanced:
            processes = getattr(fabric.strategy, "num_processes", 1)
            workers = min(MAX_WORKERS, (os.cpu_count() or 1) // processes - 1)
        batches = Batches(
            plan.training, plan.recipe.batch, plan.settings.seed, fabric.global_rank, cuda
        )
        yield from batches.loader(self.position.step, max(workers, 0))

    def _is_stop_asked(self, progress: Progress) -> bool:
        try:
            progress(int(self.position.done(self.plan) * PROGRESS_PARTS), PROGRESS_PARTS)
        except Stopped:
            return True
        return self.run.job.stop_requested

    def _agree(self, outcome: str) -> str:
        """The first process's outcome. Its clock is copied too, as learning rates follow it."""
        shared: list[Any] = [self.position.seconds, outcome]
        if self._hosts is not None:
            distributed.broadcast_object_list(shared, src=0, group=self._hosts)
        self.position.seconds, outcome = shared
        return outcome

    def _device_name(self) -> str:
        device, count = self.fabric.device, self.fabric.world_size
        names = {"cpu": "CPU", "mps": "Apple GPU"}
        name = names.get(device.type) or torch.cuda.get_device_name(device)
        return f"{count} x {name}" if count > 1 else name

    def _record_facts(self, outcome: str) -> None:
        facts = {
            "device": self._device_name(),
            "precision": "bfloat16" if self.stepper.bfloat16 else "float32",
            "cuda_graph": self.stepper.captured,
            "parameters": self.stepper.objective.network.size,
            "card": asdict(self.plan.card),
            "recipe": asdict(self.plan.recipe),
            "events": [len(self.plan.training.ids), len(self.plan.validation.ids)],
            "step": self.position.step,
            "seconds": self.position.seconds,
            "outcome": outcome,
        }
        self.run.write_json("facts", facts)
