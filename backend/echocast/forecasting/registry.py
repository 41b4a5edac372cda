"""The table of models, and how a name becomes a forecaster. Listing models loads no torch."""

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from echocast.data.files.fingerprints import file_fingerprint
from echocast.errors import InputError
from echocast.forecasting.card import ModelCard, read_card
from echocast.model_info import ModelInfo, shipped_weights
from echocast.networks.registry import NETWORKS
from echocast.quantity import BRIGHTNESS, Quantity, quantity_named
from echocast.storage.paths import runs_folder

if TYPE_CHECKING:
    from echocast.forecasting.forecaster import Forecaster

_PERSISTENCE = "echocast.forecasting.extrapolation.baselines:Persistence"
_FLOW = "echocast.forecasting.extrapolation.baselines:Flow"
_ROVER = "echocast.forecasting.extrapolation.baselines:Rover"

BASELINES = (
    ModelInfo("persistence", "Persistence", "Repeats the last frame.", _PERSISTENCE),
    ModelInfo("flow", "Optical flow", "Moves the last frame along fast dense optical flow.", _FLOW),
    ModelInfo("rover", "ROVER", "Moves it along variational flow, a mean over two pairs.", _ROVER),
)
ROVER_VARIANTS = (
    ModelInfo("rover:1", "ROVER 1", "Variational flow from the latest frame pair.", _ROVER, (1,)),
    ModelInfo("rover:3", "ROVER 3", "A weighted mean of three variational flows.", _ROVER, (3,)),
)
DEFAULT_MODELS = {"radar": "echonet", "mnist": "flow"}
_SYNONYMS = {"rover:2": "rover"}


def model_table() -> dict[str, ModelInfo]:
    """Every built-in model by name. All pages and commands find their models here."""
    return {info.name: info for info in (*list_models(), *ROVER_VARIANTS)}


def list_models() -> list[ModelInfo]:
    """The built-in models, without their variants."""
    return [*BASELINES, *NETWORKS.values()]


def domain_of(quantity: Quantity) -> str:
    """Which of `DOMAINS` a quantity belongs to."""
    return "mnist" if quantity == BRIGHTNESS else "radar"


def check_domain(info: ModelInfo, quantity: Quantity) -> None:
    """Refuse data of a kind that the model is not made for."""
    if domain_of(quantity) not in info.domains:
        raise InputError(f"{info.name} cannot forecast {quantity.name}. Choose another model.")


def default_model(quantity: Quantity) -> str:
    """The best ready model for a quantity."""
    return DEFAULT_MODELS[domain_of(quantity)]


def ready_models(quantity: Quantity) -> list[ModelInfo]:
    """The training runs, then the built-in models, that can forecast this quantity now."""
    domain, ready = domain_of(quantity), list[ModelInfo]()
    for run_id, title in _run_names().items():
        try:
            card = read_card(_run_weights(run_id))
        except InputError:  # Damaged, or deleted a moment ago: the Train page reports on runs.
            continue
        if domain_of(quantity_named(card.quantity)) == domain:
            summary = f"Your {card.architecture} run, trained on {card.data}."
            network = NETWORKS[card.architecture]
            ready.append(replace(network, name=run_id, title=title, summary=summary))
    for info in model_table().values():
        if domain in (info.weights if info.trainable else info.domains):
            ready.append(info)
    return ready


def is_built_in(model: str) -> bool:
    """Whether this is a built-in model's name, in any letter case."""
    return model.strip().lower() in model_table().keys() | _SYNONYMS


def split_models(text: str) -> list[str]:
    """The distinct models of a list with commas. A run's name may hold commas of its own."""
    whole = sorted((name for name in _run_names().values() if "," in name), key=len, reverse=True)
    one = "|".join([*map(re.escape, whole), "[^,]*"])
    found = re.findall(rf"\s*({one})\s*(?:,|$)", text)
    return list(dict.fromkeys(filter(None, map(str.strip, found))))


def _built_in(model: str) -> ModelInfo | None:
    """The row with this name, or with this title unless a run is called so."""
    table, word = model_table(), model.strip().lower()
    if info := table.get(_SYNONYMS.get(word, word)):
        return info
    titled = next((info for info in table.values() if info.title.lower() == word), None)
    return titled if titled and model not in _run_names().values() else None


def weights_path(model: str, quantity: Quantity) -> Path | None:
    """The weights file behind a name, a run or a path; None for a model that needs no weights."""
    if info := _built_in(model):
        check_domain(info, quantity)
        domain = domain_of(quantity)
        if info.trainable and domain not in info.weights:
            raise InputError(
                f"{info.name} has no trained weights for {quantity.name}. "
                f"Train some with `echocast train --model {info.name}` and use that run."
            )
        return shipped_weights(info.name, domain) if info.trainable else None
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
    """The card in the model's weights file; None for a model that needs no weights."""
    path = weights_path(model, quantity)
    return read_card(path) if path else None


def model_fingerprint(model: str, quantity: Quantity) -> str:
    """Text that changes whenever the model's weights do, for cache keys."""
    path = weights_path(model, quantity)
    return model if path is None else f"{path}@{file_fingerprint(path)}"


def load_forecaster(model: str, quantity: Quantity) -> "Forecaster":
    """The forecaster for a name, a run or a weights file."""
    if path := weights_path(model, quantity):
        return _trained(path, file_fingerprint(path))
    info = _built_in(model)
    assert info  # Only a built-in model can do without weights.
    return resolve_name(info.forecaster)(*info.arguments)


@lru_cache(maxsize=8)
def _trained(path: Path, fingerprint: object) -> "Forecaster":
    from echocast.forecasting.weights import load_weights

    network, card = load_weights(path)
    return resolve_name(NETWORKS[card.architecture].forecaster)(network, card)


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
        except (OSError, ValueError, KeyError):  # Damaged, or deleted a moment ago.
            continue
    return names
