"""Every trainable network by name. Listing them loads no torch; configuring or building does."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from echocast.errors import InputError
from echocast.networks.options import parse
from echocast.networks.recipe import Recipe

if TYPE_CHECKING:
    from echocast.networks.base import Network

MAX_PARAMETERS = 500_000_000


@dataclass(frozen=True)
class NetworkInfo:
    """What the app says about a network, and where its code is.

    Attributes:
        reconstructed: What the paper leaves open and we chose, or where we depart from it.
        module: Holds `Config`, `PRESETS`, `RECIPES` and `network`, which takes a config.
        options: The fields of `Config` that a user is most likely to change.
        warps: Whether it trains through `grid_sample`.
    """

    title: str
    idea: str
    paper: str
    reconstructed: str
    module: str
    network: str
    options: tuple[str, ...] = ()
    presets: tuple[str, ...] = ("small", "paper")
    warps: bool = False


_WITH_WIDE = ("small", "paper", "wide")
_SHI_2015 = "Shi et al. (2015), Convolutional LSTM Network"
_SHI_2017 = "Shi et al. (2017), Deep Learning for Precipitation Nowcasting"
_AUTHORS_CODE = "Nothing: it follows the authors' code, whose sizes differ a little from the paper."
_OPENSTL = "Nothing: it has the form that the OpenSTL benchmark runs."
_UI_PAPER = "The UI-LSTM study of radar echo extrapolation on CIKM 2017"
_UI_CHOICES = (
    "Kernel sizes, pooling, the links between cells, the loss weights and feeding the network "
    "its own output."
)

NETWORKS = {
    "echonet": NetworkInfo(
        "EchoNet",
        "Moves the rain with optical flow, then learns its growth, decay and uncertainty.",
        "EchoCast's own design",
        "Nothing.",
        "echonet",
        "EchoNet",
        presets=_WITH_WIDE,
        warps=True,
    ),
    "fc-lstm": NetworkInfo(
        "FC-LSTM",
        "An LSTM on the flattened frame. It does not know which pixels are neighbours.",
        _SHI_2015,
        "Its head reads only the top layer, which gives the published size. Grids are resized.",
        "fc_lstm",
        "FCLSTM",
        ("hidden", "side"),
        _WITH_WIDE,
    ),
    "convlstm": NetworkInfo(
        "ConvLSTM",
        "An LSTM whose gates are convolutions, so that its memory is a map that can move.",
        _SHI_2015,
        "One peephole weight a channel, which gives the published sizes.",
        "convlstm",
        "ConvLSTM",
        ("hidden", "kernel", "input_kernel", "patch"),
        _WITH_WIDE,
    ),
    "convgru": NetworkInfo(
        "ConvGRU",
        "Convolutional GRUs at three scales, forecasting from coarse to fine.",
        _SHI_2017,
        _AUTHORS_CODE,
        "convgru",
        "ConvGRU",
        ("hidden", "kernel", "dilation", "patch"),
    ),
    "trajgru": NetworkInfo(
        "TrajGRU",
        "A GRU that learns where to fetch its memory from, so that it can follow rotation.",
        _SHI_2017,
        _AUTHORS_CODE,
        "trajgru",
        "TrajGRU",
        ("hidden", "links", "patch"),
        warps=True,
    ),
    "predrnn": NetworkInfo(
        "PredRNN",
        "Adds a second memory that zigzags up the layers and on to the next time step.",
        "Wang et al. (2017), PredRNN",
        _OPENSTL,
        "predrnn",
        "PredRNN",
        ("hidden", "layers", "kernel", "patch"),
    ),
    "predrnn-pp": NetworkInfo(
        "PredRNN++",
        "Chains PredRNN's two memories, and adds a highway that carries gradients through time.",
        "Wang et al. (2018), PredRNN++",
        _OPENSTL,
        "predrnn_pp",
        "PredRNNPlusPlus",
        ("hidden", "layers", "kernel", "patch"),
    ),
    "prednet": NetworkInfo(
        "PredNet",
        "Each layer predicts its input and passes only its error up.",
        "Lotter et al. (2017), Deep Predictive Coding Networks",
        "The small preset trains on its own output, as the paper's multi-step fine-tuning does.",
        "prednet",
        "PredNet",
        ("hidden", "patch"),
    ),
    "simvp": NetworkInfo(
        "SimVP",
        "No recurrence: encodes each frame, mixes time as channels, and decodes.",
        "Gao et al. (2022), SimVP; Tan et al. (2022) for the gSTA translator",
        f"{_OPENSTL} The paper preset is IncepU; the small one is gSTA, which learns sooner.",
        "simvp",
        "SimVP",
        ("translator", "hidden", "depth", "patch"),
    ),
    "phydnet": NetworkInfo(
        "PhyDNet",
        "One branch learns a differential equation; a ConvLSTM learns what that leaves out.",
        "Le Guen and Thome (2020), Disentangling Physical Dynamics from Unknown Factors",
        "Nothing: it follows the authors' code. The small preset has 3 x 3 derivative filters.",
        "phydnet",
        "PhyDNet",
        ("hidden", "width"),
    ),
    "vae": NetworkInfo(
        "VAE",
        "Encodes the past as a random, quantised latent map and decodes the future from it.",
        "The study of a VAE with inverted residuals, self-attention and quantisation on SEVIR",
        "All widths, the attention window, the codebook's size and the loss weights.",
        "vae",
        "VAE",
        ("inverted_residuals", "attention", "quantise", "hidden"),
        _WITH_WIDE,
    ),
    "adaptive-convlstm": NetworkInfo(
        "Adaptive ConvLSTM",
        "A ConvLSTM that learns, pixel by pixel, where to sample its input.",
        "The study of a spatially adaptive ConvLSTM on rotating digits and Zigong radar",
        "The scaffold and widths (TrajGRU's), the first offsets, and what routing counts as echo.",
        "adaptive_convlstm",
        "adaptive_convlstm",
        ("links", "warp", "routing", "hidden"),
        (*_WITH_WIDE, "small-17", "paper-17"),
        warps=True,
    ),
    "u-lstm": NetworkInfo(
        "U-LSTM",
        "Five ConvLSTM cells in a U, with skips that keep fine detail. UI-LSTM's ablation.",
        _UI_PAPER,
        _UI_CHOICES,
        "u_lstm",
        "ULSTM",
        ("hidden", "kernel", "patch"),
    ),
    "ui-lstm": NetworkInfo(
        "UI-LSTM",
        "U-LSTM whose gates see four kernel sizes at once, through Inception modules.",
        _UI_PAPER,
        _UI_CHOICES,
        "ui_lstm",
        "UILSTM",
        ("hidden", "groups", "patch"),
        _WITH_WIDE,
    ),
}


def network_info(name: str) -> NetworkInfo:
    """The entry for this name."""
    if name not in NETWORKS:
        raise InputError(f"Unknown network {name!r:.60}. Use one of: {', '.join(NETWORKS)}.")
    return NETWORKS[name]


def network_config(
    name: str,
    preset: str = "small",
    options: Mapping[str, object] | None = None,
    frames_in: int = 10,
    frames_out: int = 10,
    shape: tuple[int, int] = (64, 64),
) -> dict[str, Any]:
    """A preset's config with `options` applied, checked and ready for JSON.

    Options may be text as typed: `{"hidden": "64,64", "attention": "off"}`. The frame counts and
    the shape reach only those configs that have fields of the same names.
    """
    base = _module(name, preset).PRESETS[preset]
    window = {"frames_in": frames_in, "frames_out": frames_out, "shape": shape}
    values = {
        field.name: window.get(field.name, getattr(base, field.name)) for field in fields(base)
    }
    values |= {key.replace("-", "_"): value for key, value in (options or {}).items()}
    config = asdict(meta_network(name, values).config)
    return {
        key: list(value) if isinstance(value, tuple) else value for key, value in config.items()
    }


def recipe(name: str, preset: str = "small") -> Recipe:
    """How this preset is trained."""
    return _module(name, preset).RECIPES[preset]


def build_network(name: str, config: Mapping[str, object]) -> "Network":
    """A network with fresh weights, laid out channels-last."""
    from echocast.networks.blocks.layers import lay_out

    module = _module(name)
    checked = parse(module.Config, config)
    network = getattr(module, NETWORKS[name].network)(checked)
    network.config = checked
    lay_out(network)
    return network


def meta_network(name: str, config: Mapping[str, object]) -> "Network":
    """The network with shapes but no memory behind them. One too large to build is refused."""
    import torch

    _module(name)  # Imported first, so that its own constants are real tensors.
    try:
        with torch.device("meta"):
            network = build_network(name, config)
    except (ValueError, RuntimeError) as error:  # torch's own refusals of widths and groups too.
        raise InputError(f"Cannot build {name}: {error}") from error
    if (count := network.size) > MAX_PARAMETERS:
        raise InputError(
            f"This {name} would have {count:,} parameters; the limit is {MAX_PARAMETERS:,}."
        )
    return network


def _module(name: str, preset: str = "small") -> ModuleType:
    info = network_info(name)
    if preset not in info.presets:
        raise InputError(f"{name} has no preset {preset!r}. Use: {', '.join(info.presets)}.")
    return import_module(f"echocast.networks.models.{info.module}")
