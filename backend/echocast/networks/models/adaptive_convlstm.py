"""The spatially adaptive ConvLSTM, whose input convolution is L samples at learned offsets.

The encoder-forecaster structure, the widths and the initial offsets are reconstructed. The paper's
text warps the input but its weight names suggest the state, so both are offered.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Literal

import torch
from torch import Tensor, nn

from echocast.networks.base import Network
from echocast.networks.blocks.cells import ConvLSTMLayer, Gates, Layer, State
from echocast.networks.blocks.encoder_forecaster import PAPER_RECIPE, Levels, ThreeLevels
from echocast.networks.blocks.layers import Maps, OverTime, Warped, conv
from echocast.networks.blocks.routing import Routed
from echocast.networks.options import Kernel, Links
from echocast.networks.recipe import GPU, LAPTOP


@dataclass(frozen=True)
class Config(Levels):
    """The paper's additions.

    Attributes:
        links: The paper's L. Zero gives a plain ConvLSTM in the same structure.
        warp: Which of the two convolutions the samples replace.
        routing: Whether to keep one copy of the network for each trend in echo cover.
    """

    links: Links = 9
    warp: Literal["input", "state"] = "input"
    offset_kernel: Kernel = 5
    routing: bool = False


def first_offsets(links: int) -> list[tuple[int, int]]:
    """(south, east) in pixels: the 3 x 3 grid, then its outer points doubled, and so on."""
    square = [(south, east) for south, east in product((-1, 0, 1), repeat=2)]
    if links < len(square):
        return sorted(square, key=lambda point: math.hypot(*point))[:links]
    ring = [point for point in square if any(point)]
    outer = [(south * scale, east * scale) for scale in range(2, links) for south, east in ring]
    return (square + outer)[:links]


class AdaptiveLayer(Layer):
    """A ConvLSTM layer that chooses its sampling points from its input and its state.

    Attributes:
        recorded: Set this to a list to collect each step's offsets.
    """

    memories = 2

    def __init__(self, inputs: int, hidden: int, config: Config) -> None:
        super().__init__()
        self.hidden, self.warps_input = hidden, config.warp == "input"
        links, kernel = config.links, config.offset_kernel
        self.offsets_from_input = OverTime(conv(inputs, 2 * links, kernel, bias=False))
        self.offsets_from_state = conv(hidden, 2 * links, kernel)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        south, east = zip(*first_offsets(links), strict=True)
        self.offsets_from_state.bias = nn.Parameter(torch.tensor(east + south).float())
        if self.warps_input:
            self.from_input: nn.Module = Warped(inputs, links, 4 * hidden, bias=False)
            self.from_state = conv(hidden, 4 * hidden)
        else:
            self.from_input = OverTime(conv(inputs, 4 * hidden, bias=False))
            self.from_state = Warped(hidden, links, 4 * hidden)
        self.gates = Gates(hidden, peepholes=True)
        self.recorded: list[Tensor] | None = None

    def project_inputs(self, inputs: Maps) -> list[tuple[Tensor, ...]]:
        maps = inputs if self.warps_input else self.from_input(inputs)
        return list(zip(maps, self.offsets_from_input(inputs), strict=True))

    def step(self, state: State, *projected: Tensor) -> State:
        (output, memory), (given, offsets) = state, projected
        offsets = offsets + self.offsets_from_state(output)
        if self.recorded is not None:
            self.recorded.append(offsets)
        if self.warps_input:
            sums = self.from_state(output) + self.from_input(given, offsets)
        else:
            sums = given + self.from_state(output, offsets)
        return self.gates(sums, memory)


def adaptive_convlstm(config: Config) -> Network:
    """Adaptive layers at three scales. The layer that has no input stays a plain ConvLSTM."""

    def layer(inputs: int, hidden: int) -> Layer:
        adapts = inputs and config.links
        return AdaptiveLayer(inputs, hidden, config) if adapts else ConvLSTMLayer(inputs, hidden)

    make = partial(ThreeLevels, config, layer)
    return Routed(make) if config.routing else make()


_SMALL = Config(hidden=(20, 20, 24), stem=20, patch=4, coordinates=False, offset_kernel=3)
PRESETS = {
    "paper": Config(),
    "paper-17": Config(links=17),
    "small": _SMALL,
    "small-17": replace(_SMALL, links=17),
    "wide": replace(_SMALL, hidden=(56, 48, 48), stem=48),
}
_PAPER = replace(PAPER_RECIPE, steps=80_000)
RECIPES = {"paper": _PAPER, "paper-17": _PAPER, "small": LAPTOP, "small-17": LAPTOP, "wide": GPU}
