"""Training to order: a design, data and a budget give one weights file, which is made only once.

A finished file's card holds the order's stamp. That is how a rerun skips it, and how a study finds
a shipped network that was trained just as it needs, on whichever machine.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from echocast.data.datasets.source import SPLITS, EventSource
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import SOURCE_NAMES, fingerprint, open_source
from echocast.errors import InputError
from echocast.forecasting.card import read_card
from echocast.forecasting.registry import domain_of
from echocast.jobs.pool import Task
from echocast.progress import Progress
from echocast.storage.paths import home
from echocast.training.runs import Run
from echocast.training.settings import RunSettings, anchored

STEPS = 2000
RADAR_LOSS = "threshold-weighted"
"""On plain MSE, small networks fade the storm cores that CSI counts."""
FINE_TUNING_SHARE = 0.25
"""A design that starts from another's weights gets this share of the budget again."""
ARCHIVE = "radar archive"


@dataclass(frozen=True)
class Data:
    """A source, known by its content rather than by where it lies.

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
        """Look into a source that has all three splits."""
        name = anchored(str(name), SOURCE_NAMES)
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
class Design:
    """A network's preset and the changes to it, as in `RunSettings`.

    Attributes:
        start: The design whose trained weights this one fine-tunes.
    """

    model: str
    preset: str = "small"
    options: Mapping[str, Any] = field(default_factory=dict)
    loss: str | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    remedies: Mapping[str, float] = field(default_factory=dict)
    start: "Design | None" = None

    @property
    def is_slow(self) -> bool:
        """Whether a GPU must be fed step by step, which takes many times longer."""
        return "advection" in self.remedies or bool(self.options.get("routing"))


@dataclass(frozen=True)
class Budget:
    """What each network gets. None leaves a choice to the network's recipe.

    Attributes:
        radar_loss: The loss on radar, for designs that name none.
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
class Order:
    """One weights file that is wanted."""

    design: Design
    data: Data
    budget: Budget

    def __post_init__(self) -> None:
        self.settings()  # Refuses a bad budget before anything is begun.

    @property
    def stamp(self) -> str:
        """Equal for two orders only if they train the same thing."""
        given = self.budget
        timed = {"minutes": float(given.minutes)} if given.minutes else {}
        budget = {"steps": given.steps, "batch": given.batch, "seed": given.seed, **timed}
        return digest([asdict(replace(self.design, loss=self.loss)), self.data.checksum, budget])

    @property
    def loss(self) -> str | None:
        """What it trains on, if not its recipe's loss."""
        return self.design.loss or (self.budget.radar_loss if self.data.domain == "radar" else None)

    @property
    def name(self) -> str:
        """For messages and file names."""
        return f"{self.design.model}.{self.data.domain}.{self.stamp}"

    @property
    def parent(self) -> "Order | None":
        """The order whose weights this one starts from."""
        return replace(self, design=self.design.start) if self.design.start else None

    def settings(self, device: str = "auto", init: Path | None = None) -> RunSettings:
        """The run that fills it. It never stops early, so that budgets are equal."""
        design = self.design
        budget = self.budget.part(FINE_TUNING_SHARE) if design.start else self.budget
        return RunSettings(
            design.model,
            self.data.name,
            design.preset,
            self.data.options,
            options=design.options,
            recipe={**design.recipe, **({"batch": budget.batch} if budget.batch else {})},
            loss=self.loss,
            remedies=design.remedies,
            init=str(init) if init else None,
            steps=budget.steps,
            minutes=budget.minutes,
            seed=budget.seed,
            patience=0,
            validation_windows=256 if design.preset == "wide" else 64,
            device=device,
        )


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def stamp_of(path: Path) -> str:
    """The stamp of the order that a file fills; empty if it is absent or came about otherwise."""
    with suppress(InputError):
        for note in read_card(path).notes:
            if note.startswith("Budget: "):
                return note.removesuffix(".").rpartition(" ")[2]
    return ""


def place(orders: Iterable[Order], folder: Path, known: Iterable[Path] = ()) -> dict[str, Path]:
    """Each order's file by stamp: one of `known` that fills it, else a new one in `folder`."""
    found = {stamp_of(path): path for path in known}
    return {o.stamp: found.get(o.stamp, folder / f"{o.name}.safetensors") for o in orders}


def training_tasks(orders: Iterable[Order], files: Mapping[str, Path], device: str) -> list[Task]:
    """The orders that are not yet filled, with the longest chains of work first."""
    wanted = {order.stamp: order for order in orders}
    awaited = {order.parent.stamp for order in wanted.values() if order.parent}
    ranked = sorted(wanted.values(), key=lambda o: not (o.design.is_slow or o.stamp in awaited))
    return [
        Task(
            order.name,
            partial(
                fill,
                order,
                files[order.stamp],
                files[order.parent.stamp] if order.parent else None,
                device,
            ),
            after=order.parent.name if order.parent else "",
        )
        for order in ranked
        if stamp_of(files[order.stamp]) != order.stamp
    ]


def fill(order: Order, path: Path, init: Path | None, device: str, progress: Progress) -> None:
    """Train, or resume, and write the float16 weights."""
    from echocast.forecasting.weights import load_weights, save_weights
    from echocast.networks.registry import network_config, recipe
    from echocast.training.fit import fit

    settings = order.settings(device, init)
    how = settings.apply_to(recipe(settings.model, settings.preset))
    # A checkpoint is of no use once the preset behind it has been edited.
    version = digest([network_config(settings.model, settings.preset), asdict(how)])
    folder = home() / "queue" / f"{order.name}.{version}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {folder.parent}: {error.strerror}.") from error
    run = Run(folder, order.name, settings, created="").save()
    fit(run, progress)
    network, card = load_weights(run.weights)
    timed = f"{settings.minutes:g} minutes, which gave " if settings.minutes else ""
    steps = run.recall("facts")["step"]
    note = (
        f"Budget: {timed}{steps:,} steps of {how.batch} windows on the {how.loss} loss, of which "
        f"the best on validation was kept. Order {order.stamp}."
    )
    card = replace(card, data=order.data.label, notes=(*card.notes, note))
    save_weights(path, network, card, half=True)
    shutil.rmtree(folder, ignore_errors=True)
