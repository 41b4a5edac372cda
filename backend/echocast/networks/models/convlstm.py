"""ConvLSTM: Shi et al. (2015), "Convolutional LSTM Network", with its encoder and forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.cells import ConvLSTMLayer
from echocast.networks.blocks.layers import Maps, OverTime, Patches, conv, start_dry
from echocast.networks.options import Count, Kernel, Widths
from echocast.networks.recipe import GPU, LAPTOP, Recipe


@dataclass(frozen=True)
class Config:
    """`kernel` is state to state; `input_kernel` is the same unless it is given."""

    hidden: Widths = (128, 64, 64)
    kernel: Kernel = 5
    input_kernel: Kernel | None = None
    patch: Count = 4


class ConvLSTM(Network):
    """The forecaster starts from the encoder's last H and C, and its first layer has no input."""

    def __init__(self, config: Config, *, head_reads: int = 0) -> None:
        """The head reads the top `head_reads` layers; by default, all."""
        super().__init__()
        self.multiple, pixels = config.patch, config.patch**2
        kernels = (config.input_kernel or config.kernel, config.kernel)

        def stack(inputs: int) -> nn.ModuleList:
            widths = zip((inputs, *config.hidden), config.hidden, strict=False)
            return nn.ModuleList(ConvLSTMLayer(below, width, *kernels) for below, width in widths)

        self.patches = OverTime(Patches(config.patch))
        self.encoder, self.forecaster = stack(pixels), stack(0)
        self.read_by_head = slice(-head_reads, None)
        head = start_dry(conv(sum(config.hidden[self.read_by_head]), pixels, 1), logits=True)
        self.head = OverTime(head, nn.PixelShuffle(config.patch))

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        maps, states = self.patches(past.unbind(1)), []
        for layer in self.encoder:
            maps, state = layer(maps)
            states.append(state)
        outputs: list[Maps] = []
        for layer, state in zip(self.forecaster, states, strict=True):
            outputs.append(layer(outputs[-1] if outputs else None, state, steps)[0])
        by_step: Sequence[Maps] = list(zip(*outputs[self.read_by_head], strict=True))
        logits = self.head([torch.cat(list(layers), dim=1) for layers in by_step])
        return Rollout(torch.stack(logits, dim=1).float().sigmoid())


PRESETS = {
    "paper": Config(),
    "small": Config(hidden=(32, 32), kernel=3),
    "wide": Config(hidden=(64, 48, 48, 48), kernel=3),
}
RECIPES = {
    "paper": Recipe(optimiser="rmsprop", betas=(0.9, 0.9), loss="cross-entropy"),
    "small": LAPTOP,
    "wide": GPU,
}
