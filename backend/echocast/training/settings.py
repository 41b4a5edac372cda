"""What a user chooses for a training run. Importing this loads no torch."""

import json
import shlex
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from echocast.data.options import NO_OPTIONS, ReadOptions, as_text, flag
from echocast.errors import InputError
from echocast.forecasting.registry import is_built_in, model_card
from echocast.networks.options import Frames, between, checked, limited_fields, parse
from echocast.networks.recipe import Recipe, Steps
from echocast.networks.registry import NETWORKS, network_info
from echocast.quantity import DBZ
from echocast.storage.paths import sanitise_text
from echocast.storage.typed_json import to_plain
from echocast.training.data.splits import TrainingSource

LOSSES = {
    "mse": "Mean squared error.",
    "mae": "Mean absolute error.",
    "mae+mse": "The sum of both.",
    "cross-entropy": "Binary cross-entropy of the scaled values.",
    "intensity-weighted": "Squared error weighted 0.3, 0.3, 0.4 by class, split at 30 and 50 dBZ.",
    "class-weighted": "The same weights on each class's own MSE, which favours heavy rain more.",
    "rain-weighted": "MAE + MSE weighted from 1 to 30 by rain rate.",
    "threshold-weighted": "Counts each dBZ threshold that is missed or falsely passed, like CSI.",
}
LIKELIHOOD = "likelihood"
AUXILIARY_LOSSES = {"adversarial": 0.01, "perceptual": 0.1, "advection": 0.1}
"""The losses that can be added to a pixel loss to reduce blur, with their default weights."""
MAX_NAME_LENGTH = 80


@dataclass(frozen=True)
class RunSettings:
    """All that decides a run. None leaves the choice to the preset and the data.

    Attributes:
        model: A network's name.
        data, reading: A source's name or a path, and how to read it.
        leave_out: Events whose ids start with any of these are neither trained nor validated on.
        options: Changes to the preset's config, such as `{"attention": False}`.
        recipe: Changes to the preset's `Recipe`, such as `{"lr": 3e-4, "batch": 32}`.
        remedies: The weight of each added term of `AUXILIARY_LOSSES`.
        init: Weights to start from: a shipped model's name, a run or a file.
        steps, minutes: The budget; training ends at whichever comes first.
        checks: Validations over the budget. A long run has one every 2,000 steps besides.
        patience: Stop after this many validations with no gain; 0 never stops early.
        devices: Processes to start on this machine. torchrun and SLURM bring their own number.
    """

    model: str
    data: str = "sample"
    preset: str = "small"
    reading: ReadOptions = NO_OPTIONS
    leave_out: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    loss: str | None = None
    remedies: Mapping[str, float] = field(default_factory=dict)
    init: str | None = None
    steps: Steps | None = None
    minutes: Annotated[float, between(0.001, 1e6)] | None = None
    frames_in: Frames | None = None
    frames_out: Frames | None = None
    seed: Annotated[int, between(0, 2**32 - 1)] = 0
    augment: bool = True
    checks: Annotated[int, between(1, 10**4)] = 10
    patience: Annotated[int, between(0, 10**6)] = 10
    validation_windows: Annotated[int, between(1, 4096)] = 64
    device: str = "auto"
    devices: Annotated[int, between(1, 64)] = 1
    mixed_precision: bool = True
    cuda_graph: bool = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "reading":  # A notebook may give paths and NumPy's numbers.
                object.__setattr__(self, name, to_plain(value))
        prefixes = (self.leave_out,) if isinstance(self.leave_out, str) else tuple(self.leave_out)
        object.__setattr__(self, "leave_out", prefixes)
        for name in ("model", "preset", "loss", "device"):
            if isinstance(text := getattr(self, name), str):
                object.__setattr__(self, name, text.strip().lower())
        presets = network_info(self.model).presets
        if self.preset not in presets:
            raise InputError(f"--preset must be one of {', '.join(presets)}, got {self.preset!r}.")
        for name, hint in limited_fields(RunSettings).items():
            checked(flag(name), getattr(self, name), hint)
        if (loss := self.apply_to(Recipe()).loss) not in (*LOSSES, LIKELIHOOD):
            raise InputError(f"--loss must be one of {', '.join(LOSSES)}, got {loss!r}.")
        for name, weight in self.remedies.items():
            if name not in AUXILIARY_LOSSES:
                raise InputError(
                    f"--remedy must be one of {', '.join(AUXILIARY_LOSSES)}, got {name!r}."
                )
            checked(f"The weight of {name}", weight, Annotated[float, between(0.0, 1e6)])

    def apply_to(self, preset: Recipe) -> Recipe:
        """A preset's recipe with these settings' changes."""
        given = {
            name.replace("-", "_"): None if str(value).lower() == "none" else value
            for name, value in self.recipe.items()
        }
        parsed = parse(Recipe, given)
        changes = {name: getattr(parsed, name) for name in given}
        if "lr" in changes and "part_lrs" not in changes:
            preset = with_lr(preset, changes["lr"])
        own = {name: getattr(self, name) for name in ("loss", "steps", "frames_in", "frames_out")}
        return replace(preset, **changes | {k: v for k, v in own.items() if v is not None})

    def open_source(self) -> TrainingSource:
        """The data, split as this run uses it."""
        return TrainingSource(self.data, self.reading, self.leave_out)

    def command(self, kind: str = "training") -> str:
        """The command that starts the same run."""
        if kind == "fine-tune":
            given = {"model": self.init, "minutes": self.minutes, "reading": self.reading}
            options = (word for name, value in given.items() for word in _arguments(name, value))
            return shlex.join(["echocast", "fine-tune", self.data, *options])
        words = ["echocast", "train"]
        default = RunSettings(self.model)
        for name in (each.name for each in fields(self)):
            value = getattr(self, name)
            if name in ("model", "data") or value != getattr(default, name):
                words += _arguments(name, value)
        return shlex.join(words)


def starting_from(weights: str) -> RunSettings:
    """The settings that go on training a shipped radar model, a run or a weights file."""
    card = model_card(weights, DBZ)
    if card is None:
        raise InputError(f"{weights} has no weights to train. Use one of: {', '.join(NETWORKS)}.")
    own = card.preset in NETWORKS[card.architecture].presets and card.preset != "wide"
    preset = card.preset if own else "small"  # The wide presets' batches are sized for a GPU.
    return RunSettings(card.architecture, preset=preset, init=weights)


def with_lr(recipe: Recipe, lr: float) -> Recipe:
    """The recipe at another learning rate; the rates of its parts keep their ratios to it."""
    parts = tuple((name, rate * lr / recipe.lr) for name, rate in recipe.part_lrs)
    return replace(recipe, lr=lr, part_lrs=parts)


def checked_name(name: str) -> str:
    """A run's name on one line. It is only ever text: no path is made from it."""
    name = " ".join(sanitise_text(name).split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A run's name needs 1 to {MAX_NAME_LENGTH} characters, got {len(name)}.")
    if is_built_in(name):
        raise InputError(
            f"{name} is a built-in model, which would hide the run. Name it otherwise."
        )
    return name


def absolute_path(name_or_path: str, names: Container[str]) -> str:
    """One of `names` as it is, or a path that means the same from any working directory."""
    path = Path(name_or_path).expanduser()
    return str(path.absolute()) if name_or_path not in names and path.exists() else name_or_path


def _arguments(name: str, value: Any) -> list[str]:
    if isinstance(value, ReadOptions):
        return [word for key, text in value.to_text().items() for word in (flag(key), text)]
    if isinstance(value, bool):
        return [flag(f"no_{name}")]
    if isinstance(value, Mapping):
        option = {"options": "--option", "recipe": "--recipe", "remedies": "--remedy"}[name]
        return [word for key in value for word in (option, f"{key}={_typed(value[key])}")]
    values = value if isinstance(value, tuple) else [value]
    return [word for one in values for word in (flag(name), as_text(one))]


def _typed(value: Any) -> str:
    """Numbers go between commas. A list of pairs, such as `part_lrs`, is JSON, even if empty."""
    if not isinstance(value, list | tuple):
        return as_text(value)
    return (
        as_text(tuple(value)) if value and isinstance(value[0], int | float) else json.dumps(value)
    )
