"""The quantum CNN's circuits, simulated, with gradients by autograd or by parameter shift."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from echocast.quantum.cnn.layouts import QUBITS, ROUND_PARAMETERS, STEPS, Layout
from echocast.quantum.statevector import apply, pauli, probabilities, rotation, z_values

_SLOTS = 16
"""Blocks are padded with identity gates to a power of two, to be multiplied pairwise."""


def encode(windows: Tensor) -> Tensor:
    """Load (sample, day, input) values as (sample, 32) states: RX(pi x), RY(pi x) for each day."""
    half = np.zeros((windows.shape[1], QUBITS, len(windows)), windows.numpy().dtype)
    half[:, : windows.shape[2]] = windows.numpy().transpose(1, 2, 0) * (math.pi / 2)
    cos, sin = np.cos(half), np.sin(half)
    # RY RX is [[keep, -flip*], [flip, keep*]]. Data need no gradient, and NumPy is faster here.
    keeps, flips = cos**2 + 1j * sin**2, (1 - 1j) * cos * sin
    zero, one = keeps[0], flips[0]
    for keep, flip in zip(keeps[1:], flips[1:], strict=True):
        zero, one = keep * zero - flip.conj() * one, flip * zero + keep.conj() * one
    state, *higher = np.stack([zero, one], axis=1)
    for qubit in higher:
        state = (qubit[:, None] * state).reshape(-1, len(windows))
    return torch.from_numpy(state.T)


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
                if word == "CNOT":  # Added to the slot's rotation by 0, the identity.
                    self._fixed[row, slot] = pauli("II")[[0, 1, 3, 2]] - pauli("II")
                else:
                    self._generators[row, slot] = pauli(word)
                    self._sharing[number * ROUND_PARAMETERS + parameter, row, slot] = sign

    def __call__(self, angles: Tensor, state: Tensor) -> Tensor:
        """<Z> as (..., 5, batch), for angles (..., parameters) and states (..., 32, batch)."""
        lead = angles.shape[:-1]
        gate_angles = (angles @ self._sharing.flatten(1)).view(lead.numel(), -1, _SLOTS)
        state = state.expand(*lead, -1, -1).reshape(-1, *state.shape[-2:]).contiguous()
        if self.parameter_shift:
            return _ParameterShift.apply(gate_angles, state, self).view(*lead, QUBITS, -1)
        return self.run(gate_angles, state).view(*lead, QUBITS, -1)

    def run(self, gate_angles: Tensor, state: Tensor) -> Tensor:
        """Like a call, but from the angle of every gate: (circuit, kind of block, slot)."""
        return self._read(apply(state, self._steps(gate_angles)))

    def shifted_gradient(self, gate_angles: Tensor, state: Tensor, upstream: Tensor) -> Tensor:
        """The gradient for `run`, from two more circuits for every gate.

        Gates share parameters, and the rule holds only if one gate at a time is shifted.
        """
        steps, gradient = self._steps(gate_angles), torch.zeros_like(gate_angles)
        for position, kind in enumerate(self._kind_of):
            slots = self._sharing[:, kind].any(0).nonzero()[:, 0]
            nudges = torch.eye(_SLOTS, dtype=gate_angles.dtype)[slots, None] * (math.pi / 2)
            shifted = self._compose(gate_angles[:, kind] + torch.cat([nudges, -nudges]), kind)
            copies = len(shifted), 1, 1
            rest = [(matrix.repeat(copies), qubits) for matrix, qubits in steps[position + 1 :]]
            ends = apply(state.repeat(copies), [(shifted.flatten(0, 1), steps[position][1]), *rest])
            values = self._read(ends).view(2, len(slots), *upstream.shape)
            plus, minus = (values * upstream).sum((-2, -1))
            gradient[:, kind, slots] += (plus - minus).T / 2
            state = apply(state, [steps[position]])
        return gradient

    def _compose(self, gate_angles: Tensor, kind: int | slice = slice(None)) -> Tensor:
        gates = rotation(self._generators[kind], gate_angles) + self._fixed[kind]
        for _ in range(_SLOTS.bit_length() - 1):
            earlier, later = gates.view(-1, 2, 4, 4).unbind(1)
            gates = torch.bmm(later, earlier)
        return gates.view(*gate_angles.shape[:-1], 4, 4)

    def _steps(self, gate_angles: Tensor) -> list[tuple[Tensor, tuple[int, int]]]:
        matrices = self._compose(gate_angles).unbind(1)
        blocks = zip(self.layout.blocks, self._kind_of, strict=True)
        return [(matrices[kind], block.qubits) for block, kind in blocks]

    def _read(self, state: Tensor) -> Tensor:
        chances = probabilities(state)
        if self.shots:
            exact = chances.detach().mT.double().numpy()
            counts = self._random.multinomial(self.shots, exact / exact.sum(-1, keepdims=True))
            # Sampling has no gradient, so this is a straight-through estimator.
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
