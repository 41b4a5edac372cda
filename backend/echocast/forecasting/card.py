"""What a weights file says about itself. Reading it loads no torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from echocast.errors import InputError
from echocast.networks.options import Frames, Width
from echocast.networks.registry import network_info
from echocast.quantity import quantity_named
from echocast.storage import check_version
from echocast.storage.typed_json import from_plain, with_version

FORMAT_VERSION = 1
METADATA_KEY = "echocast"


@dataclass(frozen=True)
class ModelCard:
    """A trained network's description, kept as JSON inside its weights file.

    Attributes:
        architecture, config: What `build_network` takes.
        quantity: The unit whose range was scaled to [0, 1].
        step_minutes, step_range_minutes: The median time step of the training windows, and the
            range that holds eight in ten of them.
        pixel_km: The pixel size that the network saw, after any coarsening.
        shape: (rows, columns) of the training windows, in those pixels.
        data, trained_events, credit: The data source, the events used, and whose data they are.
        steps, seconds, device: The training budget.
        scores: Measured scores by name.
        fingerprint: That of the `TrainingSpec` that made the file, if one did.
    """

    architecture: str
    config: dict[str, Any]
    preset: str = "small"
    quantity: str = "dBZ"
    step_minutes: float | None = None
    pixel_km: float | None = None
    frames_in: Frames = 4
    frames_out: Frames = 12
    shape: tuple[Width, Width] = (64, 64)
    data: str = ""
    trained_events: tuple[str, ...] = ()
    credit: str = ""
    steps: int = 0
    seconds: float = 0.0
    device: str = ""
    seed: int = 0
    scores: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    step_range_minutes: tuple[float, float] | None = None
    fingerprint: str = ""

    def __post_init__(self) -> None:
        network_info(self.architecture)
        quantity_named(self.quantity)
        sizes = [("step_minutes", self.step_minutes), ("pixel_km", self.pixel_km)]
        sizes += [("step_range_minutes", end) for end in self.step_range_minutes or ()]
        for name, value in sizes:
            if value is not None and not 1e-3 <= value <= 1e5:
                raise InputError(f"{name} must lie between 0.001 and 100,000, got {value}.")

    def to_json(self) -> str:
        """The card as it is stored."""
        return json.dumps(with_version(self, FORMAT_VERSION))


def read_card(path: str | Path) -> ModelCard:
    """The card of a weights file. Anything but a whole EchoCast weights file is refused."""
    if not Path(path).is_file():
        raise InputError(f"There is no weights file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except SafetensorError as error:
        raise InputError(
            f"{path} is not a whole safetensors file: it is cut short, or of another kind. "
            "Pickled checkpoints (.pt, .ckpt) are never opened."
        ) from error
    if text is None:
        raise InputError(f"{path} holds another program's weights: it has no EchoCast model card.")
    try:
        stored = json.loads(text)
        check_version(stored, FORMAT_VERSION, "It")
        return from_plain(stored, ModelCard)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path} has an unusable model card: {error}") from error
