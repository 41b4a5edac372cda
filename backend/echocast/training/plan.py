"""From what the user chose to exactly what will be trained, and on which windows."""

import math
import random
import shutil
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from echocast.data.datasets.source import EventSource
from echocast.errors import InputError
from echocast.forecasting.card import ModelCard, read_card
from echocast.forecasting.devices import has_grid_sample_gradient, pick_device
from echocast.forecasting.registry import check_domain, weights_path
from echocast.networks import registry
from echocast.networks.options import parse
from echocast.networks.recipe import Recipe
from echocast.progress import Progress
from echocast.quantity import BRIGHTNESS, DBZ, quantity_named
from echocast.storage import writing
from echocast.training.data.events import EncodedEvent, Encoding, EventStore
from echocast.training.data.splits import START
from echocast.training.data.windows import FreshDigits, Windows, WindowShape
from echocast.training.runs import Run
from echocast.training.settings import LIKELIHOOD, RunSettings, with_lr

FINE_TUNING_LR = 0.3
"""The share of a preset's learning rate at which trained weights carry on."""
LARGEST_WHOLE_FRAME = 128
MIN_SIDE = 64
"""Coarsening stops before it would leave fewer pixels a side than this."""
MANY_EVENTS, SMALL_EVENT_PIXELS = 200, 8_000_000
"""A set of many small events is read as it is drawn; any other is read before the first step."""
MAX_VALIDATION_EVENTS = 24


@dataclass(frozen=True)
class TrainingPlan:
    """A run's settings with every default filled in.

    Attributes:
        card: Describes the network and its data; the budget and scores are still to come.
        steps, seconds: The budget; infinite where it sets no limit.
    """

    settings: RunSettings
    recipe: Recipe
    card: ModelCard
    training: Windows
    validation: Windows
    thresholds: tuple[float, ...]
    steps: float
    seconds: float


def device_note(settings: RunSettings) -> str:
    """Why the run trains on the CPU in place of the device that it would have had, if it does."""
    warps = registry.NETWORKS[settings.model].warps or settings.remedies.get("advection")
    if warps and not has_grid_sample_gradient(pick_device(settings.device)):
        return "This run uses the CPU: before torch 2.13, Apple's GPU cannot train through a warp."
    return ""


def training_device(settings: RunSettings, count: int) -> torch.device:
    """The kind of device to train on, if this machine has `count` of them."""
    device = pick_device("cpu" if device_note(settings) else settings.device)
    if device.type == "mps" and count > 1:
        raise InputError("Apple's GPU is one device. Use --devices 1, or add --device cpu.")
    if device.type == "cuda" and count > (found := torch.cuda.device_count()):
        raise InputError(f"--devices is {count}, but this machine has {found} GPUs.")
    return device


def check_settings(settings: RunSettings) -> None:
    """Refuse what cannot be trained before a run is made for it."""
    source = settings.open_source()
    start = read_card(_find_init(settings, source)) if settings.init else None
    _config(settings, _recipe(settings, source, start), start, (64, 64))


def make_plan(run: Run, progress: Progress) -> TrainingPlan:
    """Open the data and settle the network. A resumed run gets the plan that it had."""
    settings = run.settings
    source = settings.open_source()
    start = _starting_card(run, source)
    recipe = _recipe(settings, source, start)
    begun = run.read_json("facts") if run.checkpoint.is_file() else {}
    if begun:  # Its preset may have changed since, in a newer EchoCast.
        stored = parse(Recipe, begun["recipe"])
        recipe = replace(stored, steps=settings.steps or stored.steps)
    info = registry.NETWORKS[settings.model]
    wanted = quantity_named(start.quantity) if start else info.quantity
    encoding = Encoding(wanted, recipe.pixel_km, min(recipe.crop or MIN_SIDE, MIN_SIDE))
    store = EventStore(source, encoding, settings.reading)
    first = store[source.ids("train")[0]]
    check_domain(info, quantity_named(first.unit))
    if first.unit == BRIGHTNESS.unit or not settings.augment:
        recipe = recipe.unvaried()
    assert recipe.frames_in and recipe.frames_out
    whole = WindowShape(recipe.frames_in, recipe.frames_out, (0, 0))
    lazy = len(source.ids("train")) > MANY_EVENTS and first.source_pixels <= SMALL_EVENT_PIXELS
    train_ids, validation_ids = _choose_events(run, store, whole, lazy, progress)
    typical = [first] if lazy else [store[event] for event in train_ids[:MANY_EVENTS]] or [first]
    shape = replace(whole, size=_window_size(typical, recipe))
    rows, columns = (math.ceil(side * max(*recipe.zoom, 1)) for side in shape.size)
    cut = replace(shape, size=(rows, columns), strides=recipe.strides, partial=True)
    training = Windows(store, train_ids, cut, balanced=not lazy)
    if recipe.fresh_digits and source.generator and cut.size == first.codes.shape[1:]:
        training = FreshDigits(training, source.generator, recipe)
    config = begun["card"]["config"] if begun else _config(settings, recipe, start, shape.size)
    return TrainingPlan(
        settings,
        recipe,
        _card(settings, config, shape, typical, training, start),
        training,
        Windows(store, validation_ids, shape, balanced=not lazy),
        tuple(first.thresholds),
        steps=math.inf if settings.minutes and not settings.steps else recipe.steps,
        seconds=60 * (settings.minutes or math.inf),
    )


def _find_init(settings: RunSettings, source: EventSource) -> Path:
    assert settings.init
    quantity = DBZ
    if settings.init in registry.NETWORKS:  # Shipped weights come in a version for digits too.
        quantity = source.load(source.ids("train")[0]).quantity
    if path := weights_path(settings.init, quantity):
        return path
    raise InputError(f"{settings.init} has no weights to start from.")


def _starting_card(run: Run, source: EventSource) -> ModelCard | None:
    if not run.settings.init:
        return None
    if not run.starting_weights.is_file():
        original = _find_init(run.settings, source)
        read_card(original)
        with writing(run.starting_weights) as partial:
            shutil.copyfile(original, partial)
    return read_card(run.starting_weights)


def _recipe(settings: RunSettings, source: EventSource, start: ModelCard | None) -> Recipe:
    preset = registry.recipe(settings.model, settings.preset)
    if start:
        preset = replace(
            with_lr(preset, preset.lr * FINE_TUNING_LR),
            sampling=0,
            growing=False,
            slow_start=0,
            frames_in=start.frames_in,
            frames_out=start.frames_out,
        )
    recipe = settings.apply_to(preset)
    info = registry.NETWORKS[settings.model]
    if not info.pixel_losses and (recipe.loss != LIKELIHOOD or settings.remedies):
        raise InputError(
            f"{settings.model} forecasts probabilities and trains on their likelihood, "
            "so it takes no --loss or --remedy."
        )
    if recipe.artefacts and not info.reads_filled:
        raise InputError(f"{settings.model} cannot be told of filled pixels. Use artefacts=0.")
    if info.pixel_losses and recipe.loss == LIKELIHOOD:
        raise InputError(f"{settings.model} has no likelihood. Choose another --loss.")
    return replace(
        recipe,
        frames_in=recipe.frames_in or source.frames_in,
        frames_out=recipe.frames_out or source.frames_out,
        growing=recipe.growing and not settings.remedies,  # A discriminator's window is fixed.
    )


def _config(
    settings: RunSettings, recipe: Recipe, start: ModelCard | None, size: tuple[int, int]
) -> dict[str, Any]:
    assert recipe.frames_in and recipe.frames_out
    if start and start.architecture != settings.model:
        raise InputError(f"{settings.init} holds a {start.architecture}, not a {settings.model}.")
    # An older card lacks the newer options, which then have their defaults and not the preset's.
    trained = (
        asdict(registry.meta_network(start.architecture, start.config).config) if start else {}
    )
    options = {**trained, **settings.options}
    return registry.network_config(
        settings.model, settings.preset, options, recipe.frames_in, recipe.frames_out, size
    )


def _choose_events(
    run: Run, store: EventStore, shape: WindowShape, lazy: bool, progress: Progress
) -> tuple[list[str], list[str]]:
    """The training and validation events.

    A run with a time budget reads events, in a random order, for half that time and trains on
    those, so five minutes on an archive of years does not begin with hours of reading.
    """
    train, validation = store.source.ids("train"), store.source.ids("validation")
    if lazy:
        return train, validation
    if chosen := run.read_json("events"):
        return chosen["train"], chosen["validation"]
    seconds = max(60, 30 * (run.settings.minutes or math.inf))

    def read(ids: list[str], most: int, seconds: float) -> list[str]:
        deadline, usable = time.monotonic() + seconds, []
        for event in random.Random(0).sample(ids, len(ids)):
            progress(0, 1)
            if shape.starts(store[event]):
                usable.append(event)
            if len(usable) == most or (usable and time.monotonic() > deadline):
                break
        return sorted(usable)

    train = read(train, len(train), 0.75 * seconds)
    validation = read(validation, MAX_VALIDATION_EVENTS, 0.25 * seconds)
    if train and validation:
        run.write_json("events", {"train": train, "validation": validation})
    return train, validation


def _window_size(events: list[EncodedEvent], recipe: Recipe) -> tuple[int, int]:
    side = recipe.crop or LARGEST_WHOLE_FRAME
    rows, columns = (min(side, max(e.codes.shape[axis] for e in events)) for axis in (1, 2))
    return rows, columns


def _card(
    settings: RunSettings,
    config: dict[str, Any],
    shape: WindowShape,
    events: list[EncodedEvent],
    training: Windows,
    start: ModelCard | None,
) -> ModelCard:
    source = training.store.source
    if len(units := {event.unit for event in events}) > 1:
        raise InputError(f"{source.title} mixes {' and '.join(sorted(units))}. Train on one.")
    # The ids of a benchmark set would outweigh the weights; its name and split say the same.
    trained = [one.removesuffix(START) for one in training.ids if training.balanced]
    notes = ["Trained on simulated data."] if source.simulated else []
    if start:
        notes.append(f"Fine-tuned from weights trained on {start.data or 'unnamed data'}.")
    credits = [start.credit if start else "", source.credit]
    least, step, most = (
        training.typical(lambda event: event.step_minutes, share) for share in (0.1, 0.5, 0.9)
    )
    return ModelCard(
        architecture=settings.model,
        config=config,
        preset=start.preset if start else settings.preset,
        quantity=events[0].unit,
        step_minutes=step,
        step_range_minutes=(least, most) if least and most else None,
        pixel_km=training.typical(lambda event: event.pixel_km),
        frames_in=shape.frames_in,
        frames_out=shape.frames_out,
        shape=shape.size,
        data=source.name,
        trained_events=tuple(sorted({*trained, *(start.trained_events if start else ())})),
        credit=" ".join(dict.fromkeys(filter(None, credits))),
        seed=settings.seed,
        notes=tuple(notes),
    )
