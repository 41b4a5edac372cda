"""U-LSTM: five ConvLSTM cells in a U. It is UI-LSTM without the Inception modules.

The whole U runs at every step and is fed its own output; that and the links are reconstructed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.networks.blocks.autoregressive import Autoregressive
from echocast.networks.blocks.cells import ConvLSTMCell, State
from echocast.networks.blocks.layers import OverTime, Patches, conv, leaky, start_dry
from echocast.networks.options import Count, Kernel, Width
from echocast.networks.recipe import LAPTOP, Recipe


@dataclass(frozen=True)
class Shape:
    """`hidden` holds the widths from the top of the U to its bottom."""

    hidden: tuple[Width, Width, Width] = (16, 32, 64)
    patch: Count = 1


@dataclass(frozen=True)
class Config(Shape):
    """`kernel` is that of both the input and the state."""

    kernel: Kernel = 5


class RecurrentU(Autoregressive):
    """Pools twice on the way down; on the way up each cell also reads the cell across from it."""

    def __init__(self, config: Shape, cell: Callable[[int], ConvLSTMCell]) -> None:
        super().__init__()
        (top, middle, bottom), pixels = config.hidden, config.patch**2
        self.multiple = 4 * config.patch
        self.encoder = OverTime(Patches(config.patch), *leaky(conv(pixels, top)))
        links = [(top, middle), (middle, bottom), (bottom + middle, middle), (middle + top, top)]
        self.links = nn.ModuleList(leaky(conv(inputs, outputs)) for inputs, outputs in links)
        self.cells = nn.ModuleList(cell(width) for width in (top, middle, bottom, middle, top))
        self.decoder = OverTime(start_dry(conv(top, pixels, 1)), nn.PixelShuffle(config.patch))

    def advance(self, features: Tensor, state: list[State] | None) -> tuple[Tensor, list[State]]:
        states = [self.cells[0](state and state[0], features)]
        for index, link in enumerate(self.links, start=1):
            maps = states[-1][0]
            if index <= 2:
                maps = functional.max_pool2d(maps, 2)
            else:
                enlarged = functional.interpolate(maps, scale_factor=2.0)
                maps = torch.cat([enlarged, states[4 - index][0]], dim=1)
            states.append(self.cells[index](state and state[index], link(maps)))
        return states[-1][0], states


class ULSTM(RecurrentU):
    """The U with plain ConvLSTM cells."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, lambda width: ConvLSTMCell((width,), width, config.kernel))


PRESETS = {"paper": Config(), "small": Config(hidden=(24, 24, 32), patch=4, kernel=3)}
RECIPES = {
    "paper": Recipe(lr=1e-4, batch=8, steps=80_000, loss="mae+mse"),
    "small": replace(LAPTOP, sampling=0.2),
}
