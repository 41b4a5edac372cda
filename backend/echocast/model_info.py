"""The columns of the table of models, whose rows are in the two `registry` modules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from echocast.quantity import Quantity
from echocast.storage.paths import PACKAGE

DOMAINS = ("radar", "mnist")


@dataclass(frozen=True)
class ModelInfo:
    """A model's row. It names code as "module:Class", so that listing models imports none.

    Attributes:
        name: What `nowcast` and `--model` take.
        forecaster: The `Forecaster` that runs it. A baseline's is built from `arguments`, and a
            network's from the trained network and its card.
        domains: The kinds of data that it can forecast.
    """

    trainable: ClassVar[bool] = False

    name: str
    title: str
    summary: str
    forecaster: str
    arguments: tuple[object, ...] = ()
    domains: tuple[str, ...] = DOMAINS

    @property
    def weights(self) -> tuple[str, ...]:
        """The domains for which the package holds trained weights."""
        return tuple(one for one in self.domains if shipped_weights(self.name, one).is_file())


@dataclass(frozen=True, kw_only=True)
class NetworkInfo(ModelInfo):
    """The row of a trainable network.

    Attributes:
        network: Builds it from a config. Its module holds `Config`, `PRESETS` and `RECIPES`.
        reconstructed: What the paper leaves open and we chose, or where we depart from it.
        options: The fields of `Config` that a user is most likely to change.
        quantity: The unit that it always works in. None is the unit of its training data.
        pixel_losses: Whether it takes a pixel loss and auxiliary losses. If not, it trains on
            its own `likelihood_loss`.
        reads_filled: Whether it reads a second input channel, which marks filled-in pixels.
        warps: Whether it trains through `grid_sample`.
        own_budget: Whether its shipped weights train for the steps of its recipe, rather than
            the budget that the others share. They are then rebuilt only when named.
        wide_on_radar: Options that narrow the wide preset for the shipped radar weights, as
            there is little radar data and its grids are large.
    """

    trainable: ClassVar[bool] = True

    network: str
    forecaster: str = "echocast.forecasting.neural.adapter:NetworkForecaster"
    paper: str
    reconstructed: str = "Nothing."
    options: tuple[str, ...] = ()
    presets: tuple[str, ...] = ("small", "paper")
    quantity: Quantity | None = None
    pixel_losses: bool = True
    reads_filled: bool = False
    warps: bool = False
    own_budget: bool = False
    wide_on_radar: Mapping[str, object] = field(default_factory=dict)


def shipped_weights(name: str, domain: str) -> Path:
    """Where the package keeps a network's weights for one of `DOMAINS`."""
    return PACKAGE / "weights" / f"{name}.{domain}.safetensors"
