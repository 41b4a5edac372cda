"""The LSTM and GRU arithmetic that the recurrent networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.networks.blocks.layers import SLOPE, Joint, Maps, OverTime, conv, parts, zeros

MAX_COMPILED_SHAPES = 64

State = tuple[Tensor, ...]
"""A cell's memory, with its output H first."""


class Gates(nn.Module):
    """Turns the summed convolutions of an LSTM, ordered i, f, g, o, into its next (H, C).

    Attributes:
        recorded: Set this to a list to collect each step's input, forget and output gates.
    """

    def __init__(self, hidden: int, *, peepholes: bool) -> None:
        super().__init__()
        self.peepholes = nn.Parameter(torch.zeros(3, hidden)) if peepholes else None
        self.recorded: list[Tensor] | None = None

    def forward(self, sums: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        input_gate, forget_gate, candidate, output_gate = parts(sums, 4)
        if self.peepholes is not None:
            peepholes = self.peepholes.to(sums.dtype)[..., None, None].unbind()
            input_gate = input_gate + peepholes[0] * memory
            forget_gate = forget_gate + peepholes[1] * memory
        input_gate, forget_gate = input_gate.sigmoid(), forget_gate.sigmoid()
        memory = torch.addcmul(forget_gate * memory, input_gate, candidate.tanh())
        if self.peepholes is not None:
            output_gate = output_gate + peepholes[2] * memory
        output_gate = output_gate.sigmoid()
        if self.recorded is not None:
            self.recorded.append(torch.stack([input_gate, forget_gate, output_gate], dim=1))
        return output_gate * memory.tanh(), memory


class Layer(nn.Module):
    """A recurrent layer that is given its whole input sequence, or no input at all."""

    hidden: int
    memories: int

    def forward(
        self, inputs: Maps | None, state: State | None = None, steps: int = 0
    ) -> tuple[Maps, State]:
        """Return H at each step and the last state. Without inputs, run for `steps`."""
        projections = [()] * steps if inputs is None else self.project_inputs(inputs)
        state = state or (zeros(projections[0][0], self.hidden),) * self.memories
        outputs = []
        for projected in projections:
            state = self.step(state, *projected)
            outputs.append(state[0])
        return outputs, state

    def project_inputs(self, inputs: Maps) -> list[tuple[Tensor, ...]]:
        """What each step needs from its input, worked out for all steps at once."""
        raise NotImplementedError

    def step(self, state: State, *projected: Tensor) -> State:
        """The next state."""
        raise NotImplementedError


class ConvLSTMLayer(Layer):
    """The ConvLSTM of Shi et al. (2015), with peepholes and one bias a gate."""

    memories = 2

    def __init__(self, inputs: int, hidden: int, input_kernel: int = 3, kernel: int = 3) -> None:
        super().__init__()
        self.hidden = hidden
        if inputs:
            self.from_input = OverTime(conv(inputs, 4 * hidden, input_kernel, bias=False))
        self.from_state = conv(hidden, 4 * hidden, kernel)
        self.gates = Gates(hidden, peepholes=True)

    def project_inputs(self, inputs: Maps) -> list[tuple[Tensor, ...]]:
        return list(zip(self.from_input(inputs)))

    def step(self, state: State, *projected: Tensor) -> State:
        output, memory = state
        return self.gates(sum(projected, self.from_state(output)), memory)


class ConvLSTMCell(nn.Module):
    """A ConvLSTM without peepholes, for networks that must go one step at a time."""

    def __init__(
        self, inputs: Sequence[int], hidden: int, kernel: int = 3, *, state_features: int = 0
    ) -> None:
        super().__init__()
        self.hidden = hidden
        self.sums = Joint((*inputs, state_features or hidden), 4 * hidden, kernel)
        self.gates = Gates(hidden, peepholes=False)

    def forward(self, state: State | None, *inputs: Tensor) -> State:
        output, memory = state or (zeros(inputs[0], self.hidden),) * 2
        return self.gates(self.sums(*self.features(*inputs, output)), memory)

    def features(self, *maps: Tensor) -> Maps:
        """What the gates' convolution reads, given the inputs and then H."""
        return maps


def compile_cells(network: nn.Module) -> None:
    """Fuse the arithmetic of each recurrent step, whose many small kernels bound a GPU's speed."""
    torch.compiler.config.recompile_limit = MAX_COMPILED_SHAPES
    for module in network.modules():
        if isinstance(module, Layer):
            vars(module)["step"] = torch.compile(module.step, dynamic=False)
        elif isinstance(module, ConvLSTMCell):
            module.compile(dynamic=False)


def gru(output: Tensor, from_state: Tensor, from_input: Tensor | None = None) -> State:
    """The GRU of Shi et al. (2017): reset after the state convolution, and a leaky ReLU."""
    hidden = output.shape[1]
    gates, candidate = from_state.split([2 * hidden, hidden], dim=1)
    if from_input is None:
        update, reset = gates.sigmoid().chunk(2, dim=1)
        candidate = reset * candidate
    else:
        input_gates, input_candidate = from_input.split([2 * hidden, hidden], dim=1)
        update, reset = (gates + input_gates).sigmoid().chunk(2, dim=1)
        candidate = input_candidate.addcmul(reset, candidate)
    return (functional.leaky_relu(candidate, SLOPE).lerp(output, update),)
