"""The state-vector simulator behind phase estimation and the quantum CNN.

A state is (circuit, 2^n, batch), and qubit k is bit k of an amplitude's index. In a gate's matrix
the first qubit named is the most significant, as in a Kronecker product.
"""

from collections.abc import Iterable, Sequence
from functools import cache, reduce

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
    """|0...0> for one circuit and a batch of one."""
    return torch.eye(2**qubits, 1, dtype=torch.complex128)[None]


def apply(state: Tensor, steps: Iterable[tuple[Tensor, Sequence[int]]]) -> Tensor:
    """Apply matrices in turn, each to its k qubits.

    Args:
        state: (circuit, 2^n, batch).
        steps: Matrices (circuit, 2^k, 2^k), with the qubits that each acts on.
    """
    circuits, size, batch = state.shape
    natural = list(reversed(range(size.bit_length() - 1)))
    split, order = (circuits, *[2] * len(natural), batch), natural

    def arranged(wanted: list[int]) -> Tensor:
        return state.view(split).permute(0, *(1 + order.index(qubit) for qubit in wanted), -1)

    # Qubits stay where the last matrix needed them, which saves a copy for every step.
    for matrix, qubits in steps:
        wanted = [*qubits, *(qubit for qubit in order if qubit not in qubits)]
        state = torch.bmm(matrix, arranged(wanted).reshape(circuits, matrix.shape[-1], -1))
        order = wanted
    return arranged(natural).reshape(circuits, size, batch)


def run(gates: Iterable[Gate], state: Tensor) -> Tensor:
    """Apply gates one by one to a single circuit's state."""
    return apply(state, map(_step, gates))


def _step(gate: Gate) -> tuple[Tensor, list[int]]:
    matrix = _matrix(gate)
    for _, value in reversed(gate.controls):
        idle = torch.eye(len(matrix), dtype=matrix.dtype)
        matrix = torch.block_diag(*((idle, matrix) if value else (matrix, idle)))
    return matrix[None], [*(qubit for qubit, _ in gate.controls), *gate.qubits]


def probabilities(state: Tensor) -> Tensor:
    """The probability of each basis state, in the shape of `state`."""
    return (state * state.conj()).real


def z_values(chances: Tensor) -> Tensor:
    """<Z> of each qubit, (..., n, batch), from (..., 2^n, batch) basis-state probabilities."""
    return _z_signs(chances.shape[-2], chances.dtype) @ chances


@cache
def _z_signs(size: int, dtype: torch.dtype) -> Tensor:
    bits = torch.arange(size) >> torch.arange(size.bit_length() - 1)[:, None] & 1
    return (1 - 2 * bits).to(dtype)


def _matrix(gate: Gate) -> Tensor:
    if gate.name == "h":
        return (pauli("X") + pauli("Z")) / 2**0.5
    if gate.name == "swap":
        return pauli("II")[[0, 2, 1, 3]]
    angle = torch.tensor(gate.angle, dtype=torch.float64)
    if gate.name == "p":
        return rotation(pauli("Z"), angle) * torch.exp(0.5j * angle)
    return rotation(pauli(gate.name[1].upper()), angle)
