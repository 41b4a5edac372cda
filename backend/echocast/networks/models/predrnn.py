"""PredRNN: Wang et al. (2017), in the form that the OpenSTL benchmark runs."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from echocast.networks.blocks.autoregressive import Autoregressive
from echocast.networks.blocks.cells import State
from echocast.networks.blocks.layers import OverTime, Patches, conv, parts, zeros
from echocast.networks.options import Count, Kernel, Width
from echocast.networks.recipe import LAPTOP, Recipe


@dataclass(frozen=True)
class Config:
    """All layers have one width, as they share the zigzag memory."""

    hidden: Width = 128
    layers: Count = 4
    kernel: Kernel = 5
    patch: Count = 4


def update_memory(sums: Tensor, memory: Tensor) -> Tensor:
    """f * memory + i * tanh(g) from sums ordered i, f, g, with +1 inside the forget gate."""
    input_gate, forget, candidate = parts(sums, 3)
    return torch.addcmul((forget + 1).sigmoid() * memory, input_gate.sigmoid(), candidate.tanh())


class SpatiotemporalCell(nn.Module):
    """Updates its own memory C and the zigzag memory M side by side."""

    def __init__(self, inputs: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.from_input = conv(inputs, 7 * hidden, kernel, bias=False)
        self.from_state = conv(hidden, 4 * hidden, kernel, bias=False)
        self.from_zigzag = conv(hidden, 3 * hidden, kernel, bias=False)
        self.to_gate = conv(2 * hidden, hidden, kernel, bias=False)
        self.to_output = conv(2 * hidden, hidden, 1, bias=False)

    def forward(self, below: Tensor, state: State, zigzag: Tensor) -> tuple[State, Tensor]:
        output, memory = state
        hidden = output.shape[1]
        own, shared = self.from_input(below).split([4 * hidden, 3 * hidden], dim=1)
        sums, gate = (own + self.from_state(output)).split([3 * hidden, hidden], dim=1)
        memory = update_memory(sums, memory)
        zigzag = update_memory(shared + self.from_zigzag(zigzag), zigzag)
        both = torch.cat([memory, zigzag], dim=1)
        return ((gate + self.to_gate(both)).sigmoid() * self.to_output(both).tanh(), memory), zigzag


class PredRNN(Autoregressive):
    """One M climbs the layers within a step, then drops from the top to the next step's bottom."""

    cell: type[nn.Module] = SpatiotemporalCell

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.multiple, self.hidden, pixels = config.patch, config.hidden, config.patch**2
        self.encoder = OverTime(Patches(config.patch))
        inputs = [pixels] + [config.hidden] * (config.layers - 1)
        self.cells = nn.ModuleList(self.cell(n, config.hidden, config.kernel) for n in inputs)
        head = conv(config.hidden, pixels, 1, bias=False)
        self.decoder = OverTime(head, nn.PixelShuffle(config.patch))

    def advance(
        self, features: Tensor, state: tuple[list[State], Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[list[State], Tensor, Tensor]]:
        if state is None:
            zero = zeros(features, self.hidden)
            state = [(zero, zero)] * len(self.cells), zero, zero
        layers, zigzag, highway = state
        for index, cell in enumerate(self.cells):
            layers[index], zigzag = cell(features, layers[index], zigzag)
            features = layers[index][0]
            if index == 0:
                features = highway = self.above_first_layer(features, highway)
        return features, (layers, zigzag, highway)

    def above_first_layer(self, output: Tensor, before: Tensor) -> Tensor:
        """The second layer's input, given the first's output and that input a step before."""
        return output


PRESETS = {"paper": Config(), "small": Config(hidden=28, layers=2, kernel=3)}
RECIPES = {
    "paper": Recipe(lr=5e-4, schedule="one-cycle", sampling=0.4),
    "small": replace(LAPTOP, sampling=0.2),
}
