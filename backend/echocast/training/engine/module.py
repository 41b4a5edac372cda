"""The one Lightning module that trains every network."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import torch
from lightning.pytorch import LightningModule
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


class Training(LightningModule):
    """Lightning places and launches; a `Stepper` trains; rank 0's `Checkpointer` decides.

    Attributes:
        outcome: Why training ended: "budget", "patience" or "stop".
    """

    def __init__(
        self,
        run: Run,
        plan: TrainingPlan,
        objective: Objective,
        checkpoint: dict[str, Any] | None,
        progress: Progress,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.run, self.plan, self.objective, self.progress = run, plan, objective, progress
        self.position = Position(**checkpoint["position"]) if checkpoint else Position()
        self.outcome = ""
        self._checkpoint = checkpoint
        self._checkpointer: Checkpointer | None = None
        self._hosts: Any = None

    def configure_optimizers(self) -> None:
        """The stepper owns them, so that they can be inside its CUDA graph."""

    def train_dataloader(self) -> Iterable[Tensor]:
        """Cutting windows from mapped files is quick; only decoding for a GPU needs workers."""
        plan, workers, cuda = self.plan, 0, self.device.type == "cuda"
        if cuda and not plan.training.balanced:
            workers = min(MAX_WORKERS, (os.cpu_count() or 1) // self.trainer.num_devices - 1)
        batches = Batches(
            plan.training, plan.recipe.batch, plan.settings.seed, self.global_rank, cuda
        )
        return batches.loader(self.position.step, max(workers, 0))

    def transfer_batch_to_device(self, batch: Tensor, device: torch.device, index: int) -> Tensor:
        """The stepper moves it, without waiting."""
        return batch

    def on_train_start(self) -> None:
        """Set up what needs the network to be on its device."""
        plan, settings, shared = self.plan, self.plan.settings, self.trainer.world_size > 1
        how = plan.recipe
        turn = settings.augment and plan.card.quantity != BRIGHTNESS.unit
        self.stepper = Stepper(
            self.objective,
            Augmentation(plan.card.shape, turn, how),
            mixed_precision=settings.mixed_precision,
            cuda_graph=settings.cuda_graph and not shared,
            backward=self.manual_backward if shared else Tensor.backward,
        )
        checkpoint, self._checkpoint = self._checkpoint, None
        if checkpoint:
            self.stepper.load_state_dict(checkpoint["stepper"])
        if shared:
            self._hosts = distributed.new_group(backend="gloo")
        if self.trainer.is_global_zero:
            self._checkpointer = Checkpointer(
                self.run, plan, self.stepper, self.position, self._device_name()
            )
            self._record_facts()
            self._checkpointer.begin(checkpoint["log_bytes"] if checkpoint else 0)
            self.outcome = self._checkpointer.outcome()
        self._agree()

    def on_train_batch_start(self, batch: Tensor, batch_idx: int) -> int | None:
        """Returning -1 ends the only epoch."""
        if self._hosts is not None:  # Manual optimisation turns DDP's sharing of buffers off.
            self.trainer.strategy.model.require_forward_param_sync = True  # type: ignore[union-attr]
        return -1 if self.outcome else None

    def training_step(self, batch: Tensor) -> None:
        """One optimiser step."""
        position = self.position
        reseed(self.device, (self.plan.settings.seed, position.step, self.global_rank))
        self.stepper(batch, position.step, position.done(self.plan))
        position.step += 1

    def on_train_batch_end(self, outputs: object, batch: Tensor, batch_idx: int) -> None:
        """Keep the books, and let every process know whether to go on."""
        if self._checkpointer:
            stop = self.run.job.stop_requested or self.trainer.received_sigterm
            try:
                self.progress(int(self.position.done(self.plan) * PROGRESS_PARTS), PROGRESS_PARTS)
            except Stopped:
                stop = True
            self.outcome = self._checkpointer.after_step(stop)
            if self.outcome:
                self._record_facts()
        self._agree()

    def release(self) -> None:
        """Free the graph's memory now: Lightning's objects live on in reference cycles."""
        self._checkpointer = None
        if stepper := vars(self).pop("stepper", None):
            vars(stepper).clear()

    def _agree(self) -> None:
        if self._hosts is not None:
            shared = [self.position.seconds, self.outcome]
            distributed.broadcast_object_list(shared, src=0, group=self._hosts)
            self.position.seconds, self.outcome = shared  # type: ignore[assignment]

    def _device_name(self) -> str:
        names = {"cpu": "CPU", "mps": "Apple GPU"}
        name = names.get(self.device.type) or torch.cuda.get_device_name(self.device)
        return f"{self.trainer.world_size} x {name}" if self.trainer.world_size > 1 else name

    def _record_facts(self) -> None:
        facts = {
            "device": self._device_name(),
            "precision": "bfloat16" if self.stepper.bfloat16 else "float32",
            "cuda_graph": self.stepper.captured,
            "parameters": self.objective.network.size,
            "card": asdict(self.plan.card),
            "recipe": asdict(self.plan.recipe),
            "events": [len(self.plan.training.ids), len(self.plan.validation.ids)],
            "step": self.position.step,
            "seconds": self.position.seconds,
            "outcome": self.outcome,
        }
        self.run.write_json("facts", facts)
