"""Every trainable network by name. Listing them loads no torch; configuring or building does."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

from echocast.errors import InputError
from echocast.model_info import NetworkInfo
from echocast.networks.options import parse
from echocast.networks.recipe import Recipe
from echocast.quantity import DBZ

if TYPE_CHECKING:
    from echocast.networks.base import Network

MAX_PARAMETERS = 500_000_000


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

_ROWS = (
    NetworkInfo(
        "echonet",
        "EchoNet",
        "Moves the rain with optical flow, then learns its growth, decay and uncertainty.",
        network="echocast.networks.models.echonet:EchoNet",
        forecaster="echocast.forecasting.echonet.forecaster:EchoNetForecaster",
        paper="EchoCast's own design",
        presets=_WITH_WIDE,
        warps=True,
        domains=("radar",),
        quantity=DBZ,
        pixel_losses=False,
        reads_filled=True,
        own_budget=True,
    ),
    NetworkInfo(
        "fc-lstm",
        "FC-LSTM",
        "An LSTM on the flattened frame. It does not know which pixels are neighbours.",
        network="echocast.networks.models.fc_lstm:FCLSTM",
        paper=_SHI_2015,
        reconstructed="Its head reads only the top layer, which gives the published size. "
        "Grids are resized.",
        options=("hidden", "side"),
        presets=_WITH_WIDE,
    ),
    NetworkInfo(
        "convlstm",
        "ConvLSTM",
        "An LSTM whose gates are convolutions, so that its memory is a map that can move.",
        network="echocast.networks.models.convlstm:ConvLSTM",
        paper=_SHI_2015,
        reconstructed="One peephole weight a channel, which gives the published sizes.",
        options=("hidden", "kernel", "input_kernel", "patch"),
        presets=_WITH_WIDE,
        wide_on_radar={"hidden": (48, 40)},
    ),
    NetworkInfo(
        "convgru",
        "ConvGRU",
        "Convolutional GRUs at three scales, forecasting from coarse to fine.",
        network="echocast.networks.models.convgru:ConvGRU",
        paper=_SHI_2017,
        reconstructed=_AUTHORS_CODE,
        options=("hidden", "kernel", "dilation", "patch"),
    ),
    NetworkInfo(
        "trajgru",
        "TrajGRU",
        "A GRU that learns where to fetch its memory from, so that it can follow rotation.",
        network="echocast.networks.models.trajgru:TrajGRU",
        paper=_SHI_2017,
        reconstructed=_AUTHORS_CODE,
        options=("hidden", "links", "patch"),
        warps=True,
    ),
    NetworkInfo(
        "predrnn",
        "PredRNN",
        "Adds a second memory that zigzags up the layers and on to the next time step.",
        network="echocast.networks.models.predrnn:PredRNN",
        paper="Wang et al. (2017), PredRNN",
        reconstructed=_OPENSTL,
        options=("hidden", "layers", "kernel", "patch"),
    ),
    NetworkInfo(
        "predrnn-pp",
        "PredRNN++",
        "Chains PredRNN's two memories, and adds a highway that carries gradients through time.",
        network="echocast.networks.models.predrnn_pp:PredRNNPlusPlus",
        paper="Wang et al. (2018), PredRNN++",
        reconstructed=_OPENSTL,
        options=("hidden", "layers", "kernel", "patch"),
    ),
    NetworkInfo(
        "prednet",
        "PredNet",
        "Each layer predicts its input and passes only its error up.",
        network="echocast.networks.models.prednet:PredNet",
        paper="Lotter et al. (2017), Deep Predictive Coding Networks",
        reconstructed="The small preset trains on its own output, as the paper's multi-step "
        "fine-tuning does.",
        options=("hidden", "patch"),
    ),
    NetworkInfo(
        "simvp",
        "SimVP",
        "No recurrence: encodes each frame, mixes time as channels, and decodes.",
        network="echocast.networks.models.simvp:SimVP",
        paper="Gao et al. (2022), SimVP; Tan et al. (2022) for the gSTA translator",
        reconstructed=f"{_OPENSTL} The paper preset is IncepU; the small one is gSTA, which "
        "learns sooner.",
        options=("translator", "hidden", "depth", "patch"),
    ),
    NetworkInfo(
        "phydnet",
        "PhyDNet",
        "One branch learns a differential equation; a ConvLSTM learns what that leaves out.",
        network="echocast.networks.models.phydnet:PhyDNet",
        paper="Le Guen and Thome (2020), Disentangling Physical Dynamics from Unknown Factors",
        reconstructed="Nothing: it follows the authors' code. The small preset has 3 x 3 "
        "derivative filters.",
        options=("hidden", "width"),
    ),
    NetworkInfo(
        "vae",
        "VAE",
        "Encodes the past as a random, quantised latent map and decodes the future from it.",
        network="echocast.networks.models.vae:VAE",
        paper="The study of a VAE with inverted residuals, self-attention and quantisation "
        "on SEVIR",
        reconstructed="All widths, the attention window, the codebook's size and the loss weights.",
        options=("inverted_residuals", "attention", "quantise", "hidden"),
        presets=_WITH_WIDE,
        wide_on_radar={"hidden": (16, 32, 64), "blocks": 3, "codes": 1024},
    ),
    NetworkInfo(
        "adaptive-convlstm",
        "Adaptive ConvLSTM",
        "A ConvLSTM that learns, pixel by pixel, where to sample its input.",
        network="echocast.networks.models.adaptive_convlstm:adaptive_convlstm",
        paper="The study of a spatially adaptive ConvLSTM on rotating digits and Zigong radar",
        reconstructed="The structure and widths (TrajGRU's), the initial offsets, and what "
        "routing counts as echo.",
        options=("links", "warp", "routing", "hidden"),
        presets=(*_WITH_WIDE, "small-17", "paper-17"),
        warps=True,
        wide_on_radar={"hidden": (40, 24, 24), "stem": 32},
    ),
    NetworkInfo(
        "u-lstm",
        "U-LSTM",
        "Five ConvLSTM cells in a U, with skips that keep fine detail. UI-LSTM's ablation.",
        network="echocast.networks.models.u_lstm:ULSTM",
        paper=_UI_PAPER,
        reconstructed=_UI_CHOICES,
        options=("hidden", "kernel", "patch"),
    ),
    NetworkInfo(
        "ui-lstm",
        "UI-LSTM",
        "U-LSTM whose gates see four kernel sizes at once, through Inception modules.",
        network="echocast.networks.models.ui_lstm:UILSTM",
        paper=_UI_PAPER,
        reconstructed=_UI_CHOICES,
        options=("hidden", "groups", "patch"),
        presets=_WITH_WIDE,
        wide_on_radar={"hidden": (32, 32, 32), "groups": 4},
    ),
)
NETWORKS = {info.name: info for info in _ROWS}


def network_info(name: str) -> NetworkInfo:
    """The row of the network with this name."""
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

    checked = parse(_module(name).Config, config)
    network = resolve_name(NETWORKS[name].network)(checked)
    network.config = checked
    lay_out(network)
    return network


def meta_network(name: str, config: Mapping[str, object]) -> "Network":
    """The network on torch's meta device, which allocates no memory. Its size is checked."""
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
    return import_module(info.network.partition(":")[0])
