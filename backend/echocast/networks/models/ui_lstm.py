"""UI-LSTM: U-LSTM with Inception modules in place of its input and state convolutions.

The kernel sizes, the groups and the 1 x 1 that mixes the branches are reconstructed.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.networks.blocks.cells import ConvLSTMCell
from echocast.networks.blocks.layers import SLOPE, Maps, conv
from echocast.networks.models import u_lstm
from echocast.networks.options import Count, Kernel
from echocast.networks.recipe import GPU


@dataclass(frozen=True)
class Config(u_lstm.Shape):
    """Each Inception module has one grouped convolution for each of `kernels`."""

    kernels: tuple[Kernel, ...] = (1, 3, 5, 7)
    groups: Count = 4


class ConcatInception(nn.ModuleList):
    """Concatenates grouped convolutions of several sizes."""

    def __init__(self, width: int, config: Config) -> None:
        groups = config.groups
        super().__init__(conv(width, width, k, groups=groups, bias=False) for k in config.kernels)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.leaky_relu(torch.cat([branch(maps) for branch in self], dim=1), SLOPE)


class InceptionCell(ConvLSTMCell):
    """Its gates' convolution is the 1 x 1 that lets every gate see every kernel size."""

    def __init__(self, width: int, config: Config) -> None:
        wide = width * len(config.kernels)
        super().__init__((wide,), width, kernel=1, state_features=wide)
        self.of_input, self.of_state = (ConcatInception(width, config) for _ in range(2))

    def features(self, *maps: Tensor) -> Maps:
        return self.of_input(maps[0]), self.of_state(maps[1])


class UILSTM(u_lstm.RecurrentU):
    """The U with Inception cells."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, lambda width: InceptionCell(width, config))


PRESETS = {
    "paper": Config(),
    "small": Config(hidden=(24, 24, 32), patch=4),
    "wide": Config(hidden=(64, 64, 64), patch=4, groups=8),
}
RECIPES = u_lstm.RECIPES | {"wide": replace(GPU, sampling=0.2)}
