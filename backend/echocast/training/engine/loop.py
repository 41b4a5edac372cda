"""Train a run in this process, which is the only one or one rank of several."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.fabric.strategies import DDPStrategy

from echocast.errors import InputError, Stopped, reporting_out_of_memory
from echocast.forecasting.weights import load_weights
from echocast.networks.registry import build_network
from echocast.progress import Progress
from echocast.scores.metrics import vgg
from echocast.training.engine.checkpointer import read_checkpoint
from echocast.training.engine.cluster import LaunchedEnvironment, process_group_backend
from echocast.training.engine.launch import find_launch
from echocast.training.engine.step import reseed
from echocast.training.engine.trainer import Trainer
from echocast.training.losses.auxiliary import (
    AutoencoderPerceptual,
    Perceptual,
    build_auxiliary_losses,
)
from echocast.training.losses.objective import Objective
from echocast.training.plan import TrainingPlan, device_note, make_plan, training_device
from echocast.training.runs import Run
from echocast.training.settings import RunSettings
from echocast.training.signals import stopping_on


def train_in_process(run: Run, progress: Progress) -> None:
    """Train from the checkpoint, if there is one, to the end. Raises `Stopped` if stopped."""
    with _quiet_and_repeatable(), _explaining_failures(run):
        fabric = _fabric(run.settings)
        plan = make_plan(run, progress)
        checkpoint = read_checkpoint(run)
        objective = _objective(run, plan, checkpoint and checkpoint["objective"])
        notes = [one.note for one in objective.remedies.values() if isinstance(one, Perceptual)]
        notes += filter(None, [device_note(run.settings)])
        plan = replace(plan, card=replace(plan.card, notes=(*plan.card.notes, *notes)))
        with stopping_on(signal.SIGTERM, run.job):
            fabric.launch()
            trainer = Trainer(fabric, run, plan, objective)
            try:
                outcome = trainer.fit(checkpoint, progress)
            finally:
                trainer.stepper.release_graph()
    if outcome == "stop":
        raise Stopped


def _objective(run: Run, plan: TrainingPlan, saved: dict[str, torch.Tensor] | None) -> Objective:
    reseed(torch.device("cpu"), [plan.settings.seed])
    network = build_network(plan.card.architecture, plan.card.config)
    if plan.settings.init:
        try:
            network.load_state_dict(load_weights(run.starting_weights)[0].state_dict())
        except RuntimeError as error:
            raise InputError(
                f"The weights of {plan.settings.init} do not fit these options. "
                "Leave the options as they were trained."
            ) from error
    use_vgg = any(".vgg." in name for name in saved) if saved else vgg.is_downloaded()
    auxiliary_losses = build_auxiliary_losses(plan.settings.remedies, plan.card, use_vgg)
    objective = Objective(network, plan.recipe, auxiliary_losses)
    if saved:
        objective.load_state_dict(saved)
    elif isinstance(perceptual := auxiliary_losses.get("perceptual"), AutoencoderPerceptual):
        perceptual.learn(plan.training)
    return objective


def _fabric(settings: RunSettings) -> Fabric:
    device, launch = training_device(settings, 1), find_launch()
    if launch is None:
        return Fabric(accelerator=device.type, devices=1, plugins=LightningEnvironment())
    if device.type == "cuda" and launch.local_size > (found := torch.cuda.device_count()):
        raise InputError(
            f"{launch.local_size} processes were started on this machine, but each sees {found} of "
            "its GPUs. Start one for each GPU, and with SLURM ask for them with --gpus-per-node."
        )
    return Fabric(
        accelerator=training_device(settings, launch.local_size).type,
        devices=launch.local_size,
        num_nodes=launch.nodes,
        # With one frame in or out, some recurrent weights get no gradient.
        strategy=DDPStrategy(
            process_group_backend=process_group_backend(device), find_unused_parameters=True
        ),
        plugins=LaunchedEnvironment(launch),
    )


@contextmanager
def _quiet_and_repeatable() -> Iterator[None]:
    """Lightning's advice is for programmers; cuDNN otherwise may sum in any order."""
    logging.getLogger("lightning.fabric").setLevel(logging.ERROR)
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        torch.backends.cudnn.deterministic = before


@contextmanager
def _explaining_failures(run: Run) -> Iterator[None]:
    def failure(cause: object) -> InputError:
        kept = " The last good weights are kept." if run.weights.is_file() else ""
        return InputError(f"{cause}{kept}")

    try:
        with reporting_out_of_memory(
            "Training ran out of memory. Use a smaller batch or crop, fewer frames "
            "or the small preset."
        ):
            yield
    except InputError as error:
        raise failure(error) from error
    except OSError as error:
        raise failure(f"Cannot use {error.filename or run.folder}: {error.strerror}.") from error
