"""Train a run in this process, which is the only one or one rank of several."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from echocast.errors import InputError, Stopped, reporting_out_of_memory
from echocast.forecasting.weights import load_weights
from echocast.networks.registry import build_network
from echocast.progress import Progress
from echocast.scores.metrics import vgg
from echocast.training.engine.checkpointer import read_checkpoint
from echocast.training.engine.cluster import LaunchedEnvironment, process_group_backend
from echocast.training.engine.launch import Launch, find_launch
from echocast.training.engine.module import Training
from echocast.training.engine.step import reseed
from echocast.training.losses.auxiliary import (
    AutoencoderPerceptual,
    Perceptual,
    build_auxiliary_losses,
)
from echocast.training.losses.objective import Objective
from echocast.training.plan import TrainingPlan, device_note, make_plan, training_device
from echocast.training.runs import Run
from echocast.training.signals import stopping_on


def train_in_process(run: Run, progress: Progress) -> None:
    """Train from the checkpoint, if there is one, to the end. Raises `Stopped` if stopped."""
    with _quiet_and_repeatable(), _explaining_failures(run):
        trainer = _trainer(run, find_launch())
        plan = make_plan(run, progress)
        checkpoint = read_checkpoint(run)
        objective = _objective(run, plan, checkpoint and checkpoint["objective"])
        notes = [one.note for one in objective.remedies.values() if isinstance(one, Perceptual)]
        notes += filter(None, [device_note(run.settings)])
        plan = replace(plan, card=replace(plan.card, notes=(*plan.card.notes, *notes)))
        module = Training(run, plan, objective, checkpoint, progress)
        try:
            with stopping_on(signal.SIGTERM, run.job):
                trainer.fit(module)
        finally:
            module.release()
    if module.outcome == "stop":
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


def _trainer(run: Run, launch: Launch | None) -> Trainer:
    device = training_device(run.settings, 1)
    strategy: DDPStrategy | str = "auto"
    if launch:
        _check_devices(device, launch.local_size)
        training_device(run.settings, launch.local_size)
        # With one frame in or out, some recurrent weights get no gradient.
        strategy = DDPStrategy(
            process_group_backend=process_group_backend(device), find_unused_parameters=True
        )
    trainer = Trainer(
        accelerator=device.type,
        devices=launch.local_size if launch else 1,
        num_nodes=launch.nodes if launch else 1,
        strategy=strategy,
        plugins=LaunchedEnvironment(launch) if launch else LightningEnvironment(),
        default_root_dir=run.folder,
        max_epochs=1,
        use_distributed_sampler=False,
        barebones=True,
    )
    # Lightning's SIGTERM handler broadcasts at once, between the other exchanges of a step, and
    # may end the loop before the checkpoint is saved. It has no option to be turned off.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    return trainer


def _check_devices(device: torch.device, processes: int) -> None:
    if device.type == "cuda" and processes > (found := torch.cuda.device_count()):
        raise InputError(
            f"{processes} processes were started on this machine, but each sees {found} of its "
            "GPUs. Start one for each GPU, and with SLURM ask for them with --gpus-per-node."
        )


@contextmanager
def _quiet_and_repeatable() -> Iterator[None]:
    """Lightning's advice is for programmers; cuDNN otherwise may sum in any order."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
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
