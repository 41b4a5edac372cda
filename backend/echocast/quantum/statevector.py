"""The state-vector simulator behind phase estimation and the quantum CNN.

A state is (..., 2^n, batch), and qubit k is bit k of an amplitude's index. In a gate's matrix the
first qubit named is the most significant, as in a Kronecker product.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import torch
from torch import Tensor

from echocast.quantum.gates import Gate

_PAULIS: dict[str, list[list[complex]]] = {
    "I": [[1, 0], [0, 1]],
    "X": [[0, 1], [1, 0]],
    "Y": [[0, -1j], [1j, 0]],
    "Z": [[1, 0], [0, -1]],
}


def pauli(word: str) -> Tensor:
    """The matrix of a Pauli word such as "X" or "ZZ"."""
    factors = (torch.tensor(_PAULIS[letter], dtype=torch.complex128) for letter in word)
    return reduce(torch.kron, factors)


def rotation(generator: Tensor, angle: Tensor) -> Tensor:
    """exp(-i angle generator / 2) for Pauli generators (..., d, d) and angles (...) in radians."""
    half = angle[..., None, None] / 2
    identity = torch.eye(generator.shape[-1], dtype=half.dtype)
    return half.cos() * identity + half.sin() * (-1j * generator)


def zero_state(qubits: int) -> Tensor:
    """|0...0> as a batch of one."""
    return torch.eye(2**qubits, 1, dtype=torch.complex128)


def apply(state: Tensor, matrix: Tensor, qubits: Sequence[int]) -> Tensor:
    """Apply matrices (..., 2^k, 2^k) to k qubits. Leading axes broadcast."""
    size, batch = state.shape[-2:]
    bits = (2,) * (size.bit_length() - 1)
    axes = [-2 - qubit for qubit in qubits]
    front = [index - len(bits) - 1 for index in range(len(qubits))]
    gathered = state.unflatten(-2, bits).movedim(axes, front)
    turned = matrix @ gathered.reshape(*state.shape[:-2], matrix.shape[-1], -1)
    lead = turned.shape[:-2]
    return turned.view(*lead, *bits, batch).movedim(front, axes).reshape(*lead, size, batch)


def run(gates: Iterable[Gate], state: Tensor) -> Tensor:
    """Apply gates one by one."""
    for gate in gates:
        matrix = _matrix(gate)
        for _, value in reversed(gate.controls):
            idle = torch.eye(len(matrix), dtype=matrix.dtype)
            matrix = torch.block_diag(*((idle, matrix) if value else (matrix, idle)))
        state = apply(state, matrix, [qubit for qubit, _ in gate.controls] + [*gate.qubits])
    return state


def probabilities(state: Tensor) -> Tensor:
    """The chance of each basis state, in the shape of `state`."""
    return (state * state.conj()).real


def z_values(chances: Tensor) -> Tensor:
    """<Z> of each qubit, (..., n, batch), from the chances (..., 2^n, batch) of basis states."""
    size = chances.shape[-2]
    bits = torch.arange(size) >> torch.arange(size.bit_length() - 1)[:, None] & 1
    return (1 - 2 * bits).to(chances.dtype) @ chances


def _matrix(gate: Gate) -> Tensor:
    if gate.name == "h":
        return (pauli("X") + pauli("Z")) / 2**0.5
    if gate.name == "swap":
        return pauli("II")[[0, 2, 1, 3]]
    angle = torch.tensor(gate.angle, dtype=torch.float64)
    if gate.name == "p":
        return rotation(pauli("Z"), angle) * torch.exp(0.5j * angle)
    return rotation(pauli(gate.name[1].upper()), angle)
