"""A trained network's activations, as arrays to draw.

Every function takes (time, y, x) frames in [0, 1], as `NetworkForecaster.prepare` gives them.
Maps are on the layer's own coarser grid, with `stride` input pixels to a cell.
"""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from echocast.errors import InputError
from echocast.networks.base import Network
from echocast.networks.blocks.attention import LocalAttention
from echocast.networks.blocks.cells import Gates
from echocast.networks.blocks.codebook import Codebook
from echocast.networks.models.adaptive_convlstm import AdaptiveLayer
from echocast.quantity import Field


@dataclass(frozen=True, eq=False)
class LayerMaps:
    """One layer's maps.

    Attributes:
        name: Such as "encoder 1".
        stride: Input pixels to a cell of the maps.
        origin: The input's (row, column) at which cell (0, 0) starts; padding makes it negative.
        values: The maps, in the shape that the function which returns them states.
    """

    name: str
    stride: int
    origin: tuple[int, int]
    values: NDArray


@dataclass(frozen=True, eq=False)
class CodebookUse:
    """Which codes describe this input.

    Attributes:
        chosen: Its values are the (y, x) index of each cell's code.
        counts: How many cells chose each code.
        perplexity: The exponential of the entropy of code use.
    """

    chosen: LayerMaps
    counts: NDArray[np.int64]
    perplexity: float


def lstm_gates(network: Network, frames: Field, steps: int) -> list[LayerMaps]:
    """Each LSTM layer's (time, gate, channel, y, x) input, forget and output gates, in [0, 1].

    An encoder layer's times are the input frames, and a forecaster layer's are the leads.
    """
    found = _activations(network, frames, steps, Gates, "LSTM gates")
    return [_maps(network, frames, name, torch.cat(seen)) for name, seen in found]


def sampling_offsets(network: Network, frames: Field, steps: int) -> list[LayerMaps]:
    """Each adaptive layer's (time, link, 2, y, x) offsets: east, then south, in cells."""
    found = _activations(network, frames, steps, AdaptiveLayer, "adaptive layers")
    return [
        _maps(network, frames, name, torch.cat(seen).unflatten(1, (2, -1)).transpose(1, 2))
        for name, seen in found
    ]


def attention_weights(network: Network, frames: Field) -> list[LayerMaps]:
    """Each attention block's (head, window, window, y, x) weights; a cell's window sums to one."""
    found = _activations(network, frames, 1, LocalAttention, "attention")
    return [
        _maps(network, frames, name.split()[0], seen[0][0].permute(0, 3, 4, 1, 2))
        for name, seen in found
    ]


def codebook_use(network: Network, frames: Field) -> CodebookUse:
    """The VAE's choice of codes."""
    ((name, (chosen,)),) = _activations(network, frames, 1, Codebook, "codebook")
    codebook = network.get_submodule(name)
    assert isinstance(codebook, Codebook)
    counts, perplexity = codebook.counts(chosen).numpy(), float(codebook.perplexity(chosen))
    return CodebookUse(_maps(network, frames, name, chosen[0]), counts, perplexity)


def _activations(
    network: Network, frames: Field, steps: int, kind: type[nn.Module], wanted: str
) -> list[tuple[str, list[Tensor]]]:
    """Each layer's activations, from a copy of the network so that no other caller is recorded."""
    copy, activations = deepcopy(network).cpu().eval(), []
    for path, part in copy.named_modules():
        if isinstance(part, kind):
            recorded: list[Tensor] = []
            vars(part)["recorded"] = recorded
            activations.append((_layer_name(path), recorded))
    if not activations:
        raise InputError(f"This network has no {wanted} to show.")
    with torch.inference_mode():
        copy(torch.tensor(frames)[None, :, None], steps)
    return [(name, recorded) for name, recorded in activations if recorded]


def _layer_name(path: str) -> str:
    """From "encoder.0.gates", "encoder 1"."""
    words = path.removesuffix(".gates").split(".")
    return " ".join(str(int(word) + 1) if word.isdigit() else word for word in words)


def _maps(network: Network, frames: Field, name: str, values: Tensor) -> LayerMaps:
    extra_y, extra_x = (-size % network.multiple for size in frames.shape[1:])
    stride = (frames.shape[2] + extra_x) // values.shape[-1]
    return LayerMaps(name, stride, (-(extra_y // 2), -(extra_x // 2)), values.numpy())
