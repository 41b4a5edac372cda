"""Gates as plain data, so that one list can be simulated and exported."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Amplitudes = NDArray[np.complex128]


@dataclass(frozen=True)
class Gate:
    """One gate of OpenQASM's standard library.

    Attributes:
        name: "h", "swap", "p", "rx", "ry" or "rz".
        angle: In radians; None for "h" and "swap".
        controls: (qubit, value) pairs: the gate acts only where each qubit has its value.
    """

    name: str
    qubits: tuple[int, ...]
    angle: float | None = None
    controls: tuple[tuple[int, int], ...] = ()


def inverse(gates: list[Gate]) -> list[Gate]:
    """The circuit that undoes `gates`."""
    return [replace(gate, angle=gate.angle and -gate.angle) for gate in reversed(gates)]


def inverse_qft(qubits: int) -> list[Gate]:
    """The inverse Fourier transform on qubits 0 to `qubits` - 1, swaps included."""
    gates = [Gate("swap", (low, qubits - 1 - low)) for low in range(qubits // 2)]
    for high in range(qubits):
        for low in range(high):
            gates.append(Gate("p", (high,), -math.pi / 2 ** (high - low), ((low, 1),)))
        gates.append(Gate("h", (high,)))
    return gates


def matching(index: int, qubits: range) -> tuple[tuple[int, int], ...]:
    """The controls that select basis state `index` of a register."""
    return tuple((qubit, index >> bit & 1) for bit, qubit in enumerate(qubits))


def to_basis_states(columns: Amplitudes, qubits: range) -> list[Gate]:
    """Gates that turn orthonormal columns into basis states, up to a phase each.

    Column j goes to |j>. Each Givens rotation mixes two neighbours in Gray-code order, which
    differ in one qubit, so it is a controlled RZ and RY. One column alone goes to |0>.
    """
    work = np.array(columns, complex)
    gray = [index ^ index >> 1 for index in range(len(work))]
    gates = []
    for done, column in enumerate(gray[: work.shape[1]]):
        for position in range(len(work) - 1, done, -1):
            keep, clear = gray[position - 1], gray[position]
            if abs(work[clear, column]) < 1e-14:
                continue
            low, high = sorted((keep, clear))
            a, b = work[low, column], work[high, column]
            twist = float(np.angle(a) - np.angle(b)) if abs(a * b) > 1e-14 else 0.0
            tilt = -2 * math.atan2(abs(b), abs(a)) + math.pi * (keep == high)
            cos, sin = math.cos(tilt / 2), math.sin(tilt / 2)
            mixing = np.array([[cos, -sin], [sin, cos]]) * np.exp([-0.5j * twist, 0.5j * twist])
            work[[low, high]] = mixing @ work[[low, high]]
            moved = qubits[(high - low).bit_length() - 1]
            controls = tuple(pair for pair in matching(low, qubits) if pair[0] != moved)
            turns = (("rz", twist), ("ry", tilt))
            gates += [Gate(name, (moved,), angle, controls) for name, angle in turns if angle]
    return gates
