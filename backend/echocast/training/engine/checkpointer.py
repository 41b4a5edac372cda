"""Everything that a run writes while it trains. Only the first process has a checkpointer."""

import io
import json
import math
import os
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch

from echocast.errors import InputError
from echocast.forecasting.weights import load_weights, save_weights
from echocast.storage import writing
from echocast.training.engine.step import Stepper
from echocast.training.engine.validation import Validation
from echocast.training.plan import TrainingPlan
from echocast.training.runs import ROW_KEYS, UNCHANGED_NOTE, Run

LONGEST_UNCHECKED_STEPS = 2000
MIN_STEPS_A_CHECK = 10
CHECKPOINT_SECONDS = 30


@dataclass
class Position:
    """How far a run has come.

    Attributes:
        best: The least validation loss so far.
        stale: Validations since then.
        checked_step, checked_done: Where the last validation was.
    """

    step: int = 0
    seconds: float = 0.0
    best: float = math.inf
    stale: int = 0
    checked_step: int = 0
    checked_done: float = 0.0

    def done(self, plan: TrainingPlan) -> float:
        """The share of the budget that is spent."""
        return min(max(self.step / plan.steps, self.seconds / plan.seconds), 1.0)


def read_checkpoint(run: Run) -> dict[str, Any] | None:
    """What `save_checkpoint` stored. Nothing but tensors and plain values is unpickled."""
    if not run.checkpoint.is_file():
        return None
    try:
        return torch.load(run.checkpoint, map_location="cpu", weights_only=True)
    except Exception as error:  # torch has no one error for a damaged file.
        raise InputError(
            f"{run.checkpoint} is damaged. Start a new run from the weights: --init {run.id}"
        ) from error


def keep_starting_weights(run: Run, scores: dict[str, float]) -> None:
    """Make the weights that the run started from its result, with these validation scores."""
    network, card = load_weights(run.starting_weights)
    notes = tuple(dict.fromkeys((*card.notes, UNCHANGED_NOTE)))
    save_weights(run.weights, network, replace(card, scores=_labelled(scores), notes=notes))


def _labelled(scores: dict[str, float]) -> dict[str, float]:
    return {f"validation_{name}": scores[name] for name in scores if name not in ROW_KEYS}


class Checkpointer:
    """Logs, validates, keeps the best weights and checkpoints, each when it is due."""

    def __init__(
        self, run: Run, plan: TrainingPlan, stepper: Stepper, position: Position, device_name: str
    ) -> None:
        self.run, self.plan, self.stepper, self.position = run, plan, stepper, position
        self.card = replace(plan.card, device=device_name)
        self.validation = Validation(plan, stepper)
        self._began = time.monotonic() - position.seconds
        self._logged = self._saved = position.seconds

    def begin(self, log_bytes: int) -> None:
        """Drop the log of steps that will be repeated, and score any starting weights."""
        with self.run.log.open("ab") as log:
            log.truncate(min(log_bytes, log.tell()))
        for partial in self.run.folder.glob(".*.partial.[nps]*"):  # Left by a kill while saving.
            partial.unlink()
        if self.plan.settings.init and self.position.step == 0:
            self._validate()

    def after_step(self, stop: bool) -> str:
        """Why training ends here ("budget", "patience" or "stop"), or "" if it goes on."""
        position = self.position
        position.seconds = time.monotonic() - self._began
        due = self._is_check_due()
        save = due or stop or position.seconds - self._saved > CHECKPOINT_SECONDS
        if save or position.seconds - self._logged > max(0.5, position.seconds / 300):
            self._logged = position.seconds
            self._log("train", self.stepper.take_figures())
        if due:
            self._validate()
        elif stop and not self.run.weights.is_file():
            self._save_weights(self.validation())
        if save:
            self.save_checkpoint()
        return self.outcome() or ("stop" if stop else "")

    def outcome(self) -> str:
        """ "budget" or "patience" once there is no more training to do."""
        if self.position.done(self.plan) >= 1:
            return "budget"
        return "patience" if 0 < self.plan.settings.patience <= self.position.stale else ""

    def save_checkpoint(self) -> None:
        """Store what resuming needs."""
        state = {
            "position": asdict(self.position),
            "log_bytes": self.run.log.stat().st_size,
            "objective": self.stepper.objective.state_dict(),
            "stepper": self.stepper.state_dict(),
        }
        buffer = io.BytesIO()  # torch would report a full disk as an error of its own zip writer.
        torch.save(state, buffer)
        with writing(self.run.checkpoint) as partial, partial.open("wb") as file:
            file.write(buffer.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        self._saved = time.monotonic() - self._began

    def _is_check_due(self) -> bool:
        position, done = self.position, self.position.done(self.plan)
        unchecked = position.step - position.checked_step
        stage, last_stage = (
            int(share * self.plan.settings.checks + 1e-9) for share in (done, position.checked_done)
        )
        return (
            done >= 1
            or unchecked >= LONGEST_UNCHECKED_STEPS
            or (stage != last_stage and unchecked >= MIN_STEPS_A_CHECK)
        )

    def _validate(self) -> None:
        position, scores = self.position, self.validation()
        self._log("validation", scores)
        position.checked_step, position.checked_done = position.step, position.done(self.plan)
        position.stale += 1
        # An adversary buys sharpness with pixel loss, so the least loss would undo its work.
        if scores["loss"] < position.best or self.stepper.objective.adversary is not None:
            position.best, position.stale = scores["loss"], 0
            self._save_weights(scores)
        self.validation.save_sample(self.run.sample)

    def _save_weights(self, scores: dict[str, float]) -> None:
        self._check_finite(scores)
        if self.position.step == 0:
            keep_starting_weights(self.run, scores)
            return
        step, seconds = self.position.step, round(self.position.seconds, 1)
        card = replace(self.card, steps=step, seconds=seconds, scores=_labelled(scores))
        save_weights(self.run.weights, self.stepper.kept_network(), card)

    def _log(self, kind: str, figures: dict[str, float]) -> None:
        self._check_finite(figures)
        position = self.position
        where = {"step": position.step, "seconds": round(position.seconds, 2)}
        row = {"kind": kind, **where, "done": position.done(self.plan), **figures}
        with self.run.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(row) + "\n")

    def _check_finite(self, figures: dict[str, float]) -> None:
        if not all(map(math.isfinite, figures.values())):
            raise InputError(
                f"The loss became NaN or infinite by step {self.position.step}. "
                f"Try a learning rate below {self.plan.recipe.lr:g}."
            )
