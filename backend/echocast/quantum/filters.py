"""The quantum CNN's circuits, simulated, with gradients by autograd or by parameter shift."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from echocast.quantum.layouts import QUBITS, ROUND_PARAMETERS, STEPS, Layout
from echocast.quantum.statevector import apply, pauli, probabilities, rotation, z_values

_SLOTS = 16
"""Blocks are padded with idle gates to a power of two, so that they multiply up in pairs."""


def encode(windows: Tensor) -> Tensor:
    """Load (sample, day, input) values as (sample, 32) states: RX(pi x), RY(pi x) for each day."""
    angles = math.pi * nn.functional.pad(windows, (0, QUBITS - windows.shape[-1]))
    x, y = (pauli(axis).to(windows.dtype.to_complex()) for axis in "XY")
    qubits = torch.eye(2, 1, dtype=x.dtype)
    for day in angles.unbind(1):
        qubits = rotation(y, day) @ rotation(x, day) @ qubits
    state = qubits[:, 0, :, 0]
    for qubit in range(1, QUBITS):
        state = (qubits[:, qubit] * state[:, None]).flatten(1)
    return state


class Filters:
    """Runs a layout for many sets of angles at once.

    Each two-qubit block is multiplied into one 4 x 4 matrix before it touches the state.

    Args:
        parameter_shift: Differentiate by running shifted circuits, as hardware must.
        shots: Estimate every read-out from this many measurements; 0 reads exact values.
    """

    def __init__(
        self,
        layout: Layout,
        *,
        parameter_shift: bool = False,
        shots: int = 0,
        seed: int = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.layout, self.parameter_shift, self.shots = layout, parameter_shift, shots
        self._random = np.random.default_rng(seed)
        kinds = list(dict.fromkeys((block.kind, block.round) for block in layout.blocks))
        self._kind_of = [kinds.index((block.kind, block.round)) for block in layout.blocks]
        shape = (len(kinds), _SLOTS)
        self._generators = torch.zeros(*shape, 4, 4, dtype=dtype.to_complex())
        self._fixed = torch.zeros_like(self._generators)
        self._sharing = torch.zeros(layout.parameters, *shape, dtype=dtype)
        for row, (kind, number) in enumerate(kinds):
            for slot, (word, parameter, sign) in enumerate(STEPS[kind]):
                if word == "CNOT":  # Its slot holds a turn by 0, the identity, plus this.
                    self._fixed[row, slot] = pauli("II")[[0, 1, 3, 2]] - pauli("II")
                else:
                    self._generators[row, slot] = pauli(word)
                    self._sharing[number * ROUND_PARAMETERS + parameter, row, slot] = sign

    def __call__(self, angles: Tensor, state: Tensor) -> Tensor:
        """<Z> as (..., 5, batch), for angles (..., parameters) and states (..., 32, batch)."""
        gate_angles = (angles @ self._sharing.flatten(1)).unflatten(-1, (-1, _SLOTS))
        if self.parameter_shift:
            return _ParameterShift.apply(gate_angles, state, self)
        return self.run(gate_angles, state)

    def run(self, gate_angles: Tensor, state: Tensor) -> Tensor:
        """Like a call, but from the angle of every gate: (..., kind of block, slot)."""
        return self._finish(state, self._compose(gate_angles).unbind(-3), 0)

    def shifted_gradient(self, gate_angles: Tensor, state: Tensor, upstream: Tensor) -> Tensor:
        """The gradient for `run`, from two more circuits for every gate.

        Gates share parameters, and the rule holds only if one gate at a time is shifted.
        """
        matrices = self._compose(gate_angles).unbind(-3)
        gradient = torch.zeros_like(gate_angles)
        for position, (block, kind) in enumerate(
            zip(self.layout.blocks, self._kind_of, strict=True)
        ):
            slots = self._sharing[:, kind].any(0).nonzero()[:, 0]
            nudges = torch.eye(_SLOTS, dtype=gate_angles.dtype)[slots] * (math.pi / 2)
            nudges = torch.cat([nudges, -nudges]).view(-1, *[1] * (gate_angles.ndim - 2), _SLOTS)
            shifted = self._compose(gate_angles[..., kind, :] + nudges, kind)
            values = self._finish(apply(state, shifted, block.qubits), matrices, position + 1)
            plus, minus = (values * upstream).sum((-2, -1)).chunk(2)
            gradient[..., kind, slots] += (plus - minus).movedim(0, -1) / 2
            state = apply(state, matrices[kind], block.qubits)
        return gradient

    def _compose(self, gate_angles: Tensor, kind: int | slice = slice(None)) -> Tensor:
        gates = rotation(self._generators[kind], gate_angles) + self._fixed[kind]
        while gates.shape[-3] > 1:
            earlier, later = gates.unflatten(-3, (-1, 2)).unbind(-3)
            gates = later @ earlier
        return gates.squeeze(-3)

    def _finish(self, state: Tensor, matrices: tuple[Tensor, ...], start: int) -> Tensor:
        for block, kind in zip(self.layout.blocks[start:], self._kind_of[start:], strict=True):
            state = apply(state, matrices[kind], block.qubits)
        chances = probabilities(state)
        if self.shots:
            exact = chances.detach().mT.double().numpy()
            counts = self._random.multinomial(self.shots, exact / exact.sum(-1, keepdims=True))
            # Autograd cannot see through sampling, so it keeps the exact chances' slope.
            chances = chances + torch.from_numpy(counts / self.shots - exact).mT.to(chances.dtype)
        return z_values(chances)


class _ParameterShift(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gate_angles: Tensor, state: Tensor, filters: Filters) -> Tensor:
        context.save_for_backward(gate_angles, state)
        context.filters = filters
        return filters.run(gate_angles, state)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.filters.shifted_gradient(*context.saved_tensors, upstream), None, None
