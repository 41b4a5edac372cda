"""PredRNN++: Wang et al. (2018), in the form that the OpenSTL benchmark runs."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from echocast.networks.blocks.cells import State
from echocast.networks.blocks.layers import Joint, conv
from echocast.networks.models import predrnn
from echocast.networks.models.predrnn import Config, PredRNN, update_memory


class CausalCell(nn.Module):
    """Updates C first, then M from the new C. Its output gate is a tanh."""

    def __init__(self, inputs: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.from_input = conv(inputs, 7 * hidden, kernel, bias=False)
        self.from_state = conv(hidden, 4 * hidden, kernel, bias=False)
        self.from_memory = conv(hidden, 3 * hidden, kernel, bias=False)
        self.from_new_memory = conv(hidden, 4 * hidden, kernel, bias=False)
        self.from_zigzag = conv(hidden, 3 * hidden, kernel, bias=False)
        self.from_new_zigzag = conv(hidden, hidden, kernel, bias=False)
        self.to_output = conv(2 * hidden, hidden, 1, bias=False)

    def forward(self, below: Tensor, state: State, zigzag: Tensor) -> tuple[State, Tensor]:
        output, memory = state
        hidden = output.shape[1]
        own, shared = self.from_input(below).split([4 * hidden, 3 * hidden], dim=1)
        sums, gate = (own + self.from_state(output)).split([3 * hidden, hidden], dim=1)
        memory = update_memory(sums + self.from_memory(memory), memory)

        sums, gate_memory = self.from_new_memory(memory).split([3 * hidden, hidden], dim=1)
        input_gate, forget, candidate = (shared + sums).chunk(3, dim=1)
        input_zigzag, forget_zigzag, carried = self.from_zigzag(zigzag).chunk(3, dim=1)
        sums = torch.cat([input_gate + input_zigzag, forget + forget_zigzag, candidate], dim=1)
        zigzag = update_memory(sums, carried.tanh())

        gate = (gate + gate_memory + self.from_new_zigzag(zigzag)).tanh()
        return (gate * self.to_output(torch.cat([memory, zigzag], dim=1)).tanh(), memory), zigzag


class PredRNNPlusPlus(PredRNN):
    """Causal cells, with a gradient highway between the first two."""

    cell = CausalCell

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.highway = Joint((config.hidden,) * 2, 2 * config.hidden, config.kernel, bias=False)

    def above_first_layer(self, output: Tensor, before: Tensor) -> Tensor:
        switch, candidate = self.highway(output, before).chunk(2, dim=1)
        return before.lerp(candidate.tanh(), switch.sigmoid())


PRESETS = {"paper": Config(), "small": Config(hidden=24, layers=2, kernel=3)}
RECIPES = {"paper": replace(predrnn.RECIPES["paper"], lr=1e-4), "small": predrnn.RECIPES["small"]}
