"""Cached training: a model variant, data and a budget give one weights file, made only once.

A finished file's card holds the spec's fingerprint. That is how a rerun skips it, and how a study
finds a shipped network that was trained just as it needs, on whichever machine.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from echocast.data.datasets.source import SPLITS, EventSource
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import SOURCE_NAMES, fingerprint, open_source
from echocast.errors import InputError
from echocast.forecasting.card import read_card
from echocast.forecasting.registry import domain_of
from echocast.jobs.pool import Task
from echocast.networks.recipe import Recipe
from echocast.networks.registry import network_config, recipe
from echocast.progress import Progress
from echocast.storage.paths import home
from echocast.training.runs import Run
from echocast.training.settings import RunSettings, absolute_path

STEPS = 2000
RADAR_LOSS = "threshold-weighted"
"""On plain MSE, small networks fade the storm cores that CSI counts."""
FINE_TUNING_SHARE = 0.25
"""A variant that starts from another's weights gets this share of the budget again."""
ARCHIVE = "radar archive"


@dataclass(frozen=True)
class Data:
    """A data source, identified by its content rather than by its path.

    Attributes:
        name, options: What `open_source` takes.
        label: What stored cards and results call it; never a path.
        domain: "radar" or "mnist".
    """

    name: str
    options: ReadOptions
    label: str
    domain: str
    checksum: str

    @classmethod
    def named(cls, name: str | Path, options: ReadOptions = NO_OPTIONS) -> "Data":
        """Open a source, which must have events in all three splits."""
        name = absolute_path(str(name), SOURCE_NAMES)
        source = open_source(name, options)
        ids = {split: source.ids(split) for split in SPLITS}
        for split in (split for split in SPLITS if not ids[split]):
            raise InputError(f"{source.title} has no {split} events. {source.split_rule}")
        domain = domain_of(source.load(ids["train"][0]).quantity)
        files = [fingerprint(name), source.title if domain == "mnist" else ""]
        label = name if name in SOURCE_NAMES else ARCHIVE if domain == "radar" else "digit file"
        return cls(name, options, label, domain, digest([ids, files, options.to_dict()]))

    def open(self) -> EventSource:
        """The source itself."""
        return open_source(self.name, self.options)


@dataclass(frozen=True)
class ModelVariant:
    """A network's preset and the changes to it, as in `RunSettings`.

    Attributes:
        start: The variant whose trained weights this one fine-tunes.
    """

    model: str
    preset: str = "small"
    options: Mapping[str, Any] = field(default_factory=dict)
    loss: str | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    remedies: Mapping[str, float] = field(default_factory=dict)
    start: "ModelVariant | None" = None

    @property
    def is_slow(self) -> bool:
        """Whether a GPU must be fed step by step, which takes many times longer."""
        return "advection" in self.remedies or bool(self.options.get("routing"))


@dataclass(frozen=True)
class Budget:
    """What each network gets. None leaves a choice to the network's recipe.

    Attributes:
        radar_loss: The loss on radar, for variants that name none.
        minutes: Time to train for. With `steps` too, training ends at whichever comes first.
    """

    steps: int | None = STEPS
    batch: int | None = None
    seed: int = 0
    radar_loss: str | None = RADAR_LOSS
    minutes: float | None = None

    def __str__(self) -> str:
        steps = f"{self.steps:,} steps" if self.steps else ""
        minutes = f"{self.minutes:g} minutes" if self.minutes else ""
        return " or ".join(filter(None, (steps, minutes)))

    def or_usual(self) -> "Budget":
        """With `STEPS`, unless steps or minutes were chosen."""
        chosen = self.steps is not None or self.minutes is not None
        return self if chosen else replace(self, steps=STEPS)

    def part(self, share: float) -> "Budget":
        """This share of the steps and the minutes."""
        steps = self.steps and max(round(self.steps * share), 1)
        return replace(self, steps=steps, minutes=self.minutes and self.minutes * share)


@dataclass(frozen=True)
class TrainingSpec:
    """All that decides one weights file."""

    variant: ModelVariant
    data: Data
    budget: Budget

    def __post_init__(self) -> None:
        self.settings()  # Refuses a bad budget before anything is begun.

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two specs only if they train the same thing. Editing a preset changes it."""
        settings = self.settings()
        config = network_config(settings.model, settings.preset, settings.options)
        method = [settings.model, settings.preset, config, asdict(self.recipe), settings.remedies]
        budget = [settings.steps, float(settings.minutes or 0), settings.seed]
        return digest([method, budget, self.data.checksum, self.parent and self.parent.fingerprint])

    @property
    def recipe(self) -> Recipe:
        """The preset's recipe with the changes that the variant and the budget make."""
        return self.settings().apply_to(recipe(self.variant.model, self.variant.preset))

    @property
    def name(self) -> str:
        """For messages and file names."""
        return f"{self.variant.model}.{self.data.domain}.{self.fingerprint}"

    @cached_property
    def parent(self) -> "TrainingSpec | None":
        """The spec whose weights this one starts from."""
        return replace(self, variant=self.variant.start) if self.variant.start else None

    def settings(self, device: str = "auto", init: Path | None = None) -> RunSettings:
        """The run that trains it. It never stops early, so that budgets are equal."""
        variant = self.variant
        budget = self.budget.part(FINE_TUNING_SHARE) if variant.start else self.budget
        radar_loss = budget.radar_loss if self.data.domain == "radar" else None
        return RunSettings(
            variant.model,
            self.data.name,
            variant.preset,
            self.data.options,
            options=variant.options,
            recipe={**variant.recipe, **({"batch": budget.batch} if budget.batch else {})},
            loss=variant.loss or radar_loss,
            remedies=variant.remedies,
            init=str(init) if init else None,
            steps=budget.steps,
            minutes=budget.minutes,
            seed=budget.seed,
            patience=0,
            validation_windows=256 if variant.preset == "wide" else 64,
            device=device,
        )


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fingerprint_of(path: Path) -> str:
    """The fingerprint of the spec behind a file; empty if it is absent or was made otherwise."""
    with suppress(InputError):
        return read_card(path).fingerprint
    return ""


def weights_files(
    specs: Iterable[TrainingSpec], folder: Path, known: Iterable[Path] = ()
) -> dict[str, Path]:
    """Each spec's file by fingerprint: a match among `known`, else a new one in `folder`."""
    found = {fingerprint_of(path): path for path in known}
    return {
        one.fingerprint: found.get(one.fingerprint, folder / f"{one.name}.safetensors")
        for one in specs
    }


def training_tasks(
    specs: Iterable[TrainingSpec], files: Mapping[str, Path], device: str
) -> list[Task]:
    """The specs that are not yet trained, with the longest chains of work first."""
    wanted = {spec.fingerprint: spec for spec in specs}
    awaited = {spec.parent.fingerprint for spec in wanted.values() if spec.parent}
    ranked = sorted(
        wanted.values(), key=lambda one: not (one.variant.is_slow or one.fingerprint in awaited)
    )
    tasks = []
    for spec in ranked:
        path, parent = files[spec.fingerprint], spec.parent
        if fingerprint_of(path) != spec.fingerprint:
            init, after = (files[parent.fingerprint], parent.name) if parent else (None, "")
            tasks.append(Task(spec.name, partial(train, spec, path, init, device), after))
    return tasks


def train(
    spec: TrainingSpec, path: Path, init: Path | None, device: str, progress: Progress
) -> None:
    """Train, or resume, and write the float16 weights."""
    from echocast.forecasting.weights import load_weights, save_weights
    from echocast.training.fit import fit

    settings = spec.settings(device, init)
    run = Run(home() / "queue" / spec.name, spec.name, settings, created="").create()
    fit(run, progress)
    network, card = load_weights(run.weights)
    timed = f"{settings.minutes:g} minutes, which gave " if settings.minutes else ""
    steps = run.read_json("facts")["step"]
    note = (
        f"Budget: {timed}{steps:,} steps of {spec.recipe.batch} windows on the {spec.recipe.loss} "
        "loss, of which the best on validation was kept."
    )
    card = replace(card, data=spec.data.label, fingerprint=spec.fingerprint)
    save_weights(path, network, replace(card, notes=(*card.notes, note)), half=True)
    shutil.rmtree(run.folder, ignore_errors=True)
