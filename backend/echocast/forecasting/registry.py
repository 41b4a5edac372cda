"""Which models there are and how a name becomes a forecaster. Listing them loads no torch."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from echocast.errors import InputError
from echocast.forecasting.card import DOMAINS, ModelCard, read_card, shipped_weights
from echocast.networks.registry import NETWORKS
from echocast.quantity import BRIGHTNESS, Quantity
from echocast.storage.paths import runs_folder

if TYPE_CHECKING:
    from echocast.forecasting.forecaster import Forecaster


@dataclass(frozen=True)
class ModelInfo:
    """One entry of the model list.

    Attributes:
        name: What `nowcast` and `--model` take.
        weights: The domains for which it has trained weights.
    """

    name: str
    title: str
    summary: str
    trainable: bool = False
    weights: tuple[str, ...] = ()


BASELINES = (
    ModelInfo("persistence", "Persistence", "Repeats the last frame."),
    ModelInfo("flow", "Optical flow", "Moves the last frame along fast dense optical flow."),
    ModelInfo("rover", "ROVER", "Moves it along variational flow: the mean of the last two."),
)
ROVER_VARIANTS = (
    ModelInfo("rover:1", "ROVER 1", "Variational flow from the latest frame pair alone."),
    ModelInfo("rover:3", "ROVER 3", "Variational flow from three pairs, weighted 0.7, 0.2, 0.1."),
)
_UNTRAINED = {info.name for info in BASELINES + ROVER_VARIANTS} | {"rover:2"}
_TITLES = {info.title.lower(): info.name for info in BASELINES + ROVER_VARIANTS}
_TITLES |= {info.title.lower(): name for name, info in NETWORKS.items()}


def domain_of(quantity: Quantity) -> str:
    """Which of `DOMAINS` has the weights for a quantity."""
    return "mnist" if quantity == BRIGHTNESS else "radar"


def default_model(quantity: Quantity) -> str:
    """The best ready model for a quantity."""
    return "echonet" if domain_of(quantity) == "radar" else "flow"


def list_models() -> list[ModelInfo]:
    """Every built-in model."""
    networks = [
        ModelInfo(
            name,
            info.title,
            info.idea,
            trainable=True,
            weights=tuple(one for one in DOMAINS if shipped_weights(name, one).is_file()),
        )
        for name, info in NETWORKS.items()
    ]
    return [*BASELINES, *networks]


def ready_models(quantity: Quantity) -> list[ModelInfo]:
    """The training runs, then the models, that can forecast this quantity now."""
    domain = domain_of(quantity)
    trained = [info for info in list_models() if domain in info.weights]
    runs = []
    for run_id, title in _run_names().items():
        try:
            card = read_card(_run_weights(run_id))
        except InputError:  # Damaged, or deleted a moment ago: the Train page reports on runs.
            continue
        if (card.quantity == BRIGHTNESS.unit) == (quantity == BRIGHTNESS):
            summary = f"Your {card.architecture} run, trained on {card.data}."
            runs.append(ModelInfo(run_id, title, summary, trainable=True, weights=(domain,)))
    return [*runs, *BASELINES, *trained, *ROVER_VARIANTS]


def is_built_in(model: str) -> bool:
    """Whether this is a built-in model's name, in any letter case."""
    return model.strip().lower() in _UNTRAINED | NETWORKS.keys()


def split_models(text: str) -> list[str]:
    """The distinct models of a list with commas. A run's name may hold commas of its own."""
    whole = sorted((name for name in _run_names().values() if "," in name), key=len, reverse=True)
    one = "|".join([*map(re.escape, whole), "[^,]*"])
    found = re.findall(rf"\s*({one})\s*(?:,|$)", text)
    return list(dict.fromkeys(filter(None, map(str.strip, found))))


def _by_title(model: str) -> str:
    """The name behind a built-in model's title, unless a run is called so."""
    name = _TITLES.get(model.strip().lower())
    return name if name and (is_built_in(model) or model not in _run_names().values()) else model


def weights_path(model: str, quantity: Quantity) -> Path | None:
    """The weights file behind a name, a run or a path; None for a model that has no weights."""
    name = _by_title(model).strip().lower()
    if name in _UNTRAINED:
        return None
    if name in NETWORKS:
        path = shipped_weights(name, domain_of(quantity))
        if not path.is_file():
            raise InputError(
                f"{name} has no trained weights for {quantity.name}. "
                f"Train some with `echocast train --model {name}` and use that run."
            )
        return path
    runs = _run_names()
    matches = [model] if model in runs else [key for key, title in runs.items() if title == model]
    if len(matches) > 1:
        raise InputError(f"Several runs are called {model!r}. Use one of: {', '.join(matches)}.")
    path = _run_weights(matches[0]) if matches else Path(model).expanduser()
    path = path / "weights.safetensors" if path.is_dir() else path
    if not path.is_file():
        names = ", ".join(info.name for info in list_models())
        raise InputError(
            f"Unknown model {model!r}. Give a run that has weights, a weights file, or: {names}."
        )
    return path


def model_card(model: str, quantity: Quantity) -> ModelCard | None:
    """What the model's weights say of themselves."""
    path = weights_path(model, quantity)
    return read_card(path) if path else None


def model_version(model: str, quantity: Quantity) -> str:
    """Text that changes whenever the model's weights do, for cache keys."""
    path = weights_path(model, quantity)
    return model if path is None else _file_version(path)


def load_forecaster(model: str, quantity: Quantity) -> "Forecaster":
    """The forecaster for a name, a run or a weights file."""
    if path := weights_path(model, quantity):
        return _trained(path, _file_version(path))
    from echocast.forecasting.extrapolation.baselines import Flow, Persistence, Rover

    name, _, variant = _by_title(model).strip().lower().partition(":")
    if name == "rover":
        return Rover(int(variant or 2))
    return Flow() if name == "flow" else Persistence()


@lru_cache(maxsize=8)
def _trained(path: Path, version: str) -> "Forecaster":
    from echocast.forecasting.echonet.forecaster import EchoNetForecaster
    from echocast.forecasting.neural.adapter import NetworkForecaster
    from echocast.forecasting.weights import load_weights
    from echocast.networks.models.echonet import EchoNet

    network, card = load_weights(path)
    if isinstance(network, EchoNet):
        return EchoNetForecaster(network, card)
    return NetworkForecaster(network, card)


def _file_version(path: Path) -> str:
    return f"{path}@{path.stat().st_mtime_ns}"


def _run_weights(run_id: str) -> Path:
    return runs_folder() / run_id / "weights.safetensors"


def _run_names() -> dict[str, str]:
    """The name of each run that has weights, by id."""
    names = {}
    for weights in sorted(runs_folder().glob("[!.]*/weights.safetensors")):
        try:
            names[weights.parent.name] = json.loads(weights.with_name("run.json").read_bytes())[
                "name"
            ]
        except (OSError, ValueError, KeyError):  # As in `ready_models`.
            continue
    return names
