"""The gate whose phase is estimated, and the state that it acts on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.errors import InputError
from echocast.quantum.gates import Amplitudes
from echocast.quantum.phase_estimation.notation import parse_matrix

MAX_SIZE = 16
TOLERANCE = 2e-3
"""How far U†U may be from the identity: enough for entries typed to three decimals."""

PRESETS = {
    "T": "1, 0; 0, exp(i*pi/4)",
    "S": "1, 0; 0, i",
    "Z": "1, 0; 0, -1",
    "X": "0, 1; 1, 0",
    "Hadamard": "1/sqrt(2), 1/sqrt(2); 1/sqrt(2), -1/sqrt(2)",
    "CNOT": "1 0 0 0; 0 1 0 0; 0 0 0 1; 0 0 1 0",
    "Cycle of 3": "0 0 1 0; 1 0 0 0; 0 1 0 0; 0 0 0 1",
    "Shift of 4": "0 0 0 1; 1 0 0 0; 0 1 0 0; 0 0 1 0",
}

Spectrum = tuple[tuple[float, float], ...]
"""(phase in turns, probability) for each eigenphase that is present in the input state."""


@dataclass(frozen=True, eq=False)
class Unitary:
    """A gate as its eigenphases, in turns, and its orthonormal eigenstates, as columns."""

    phases: NDArray[np.float64]
    eigenstates: Amplitudes

    @classmethod
    def phase_gate(cls, phase: float) -> Self:
        """diag(1, exp(2 pi i phase)); eigenstate 1 has the phase."""
        return cls(np.array([0, phase % 1]), np.eye(2, dtype=complex))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """A preset's name, in any letter case, or a typed matrix."""
        presets = {name.lower(): matrix for name, matrix in PRESETS.items()}
        return cls.from_matrix(parse_matrix(presets.get(text.strip().lower(), text)))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        """Check and diagonalise a matrix. Eigenstates come in order of phase."""
        from scipy.linalg import polar, schur

        checked = _checked(np.asarray(matrix, complex))
        # Schur vectors stay orthonormal where eigenvalues repeat, unlike those of eig.
        triangle, vectors = schur(polar(checked)[0], output="complex")
        phases = np.round(np.angle(np.diag(triangle)) / (2 * np.pi) % 1, 14) % 1
        order = np.argsort(phases, kind="stable")
        return cls(phases[order], vectors[:, order])

    @property
    def qubits(self) -> int:
        """How many target qubits the gate acts on."""
        return len(self.phases).bit_length() - 1

    def state(self, amplitudes: ArrayLike) -> Amplitudes:
        """Check amplitudes as an input for this gate, and scale them to length 1."""
        state = np.asarray(amplitudes, complex).ravel()
        if len(state) != len(self.phases):
            raise InputError(
                f"The input state has {len(state)} amplitudes; this gate needs {len(self.phases)}."
            )
        if not (np.isfinite(state).all() and state.any()):
            raise InputError("The input state needs finite amplitudes that are not all zero.")
        state = state / np.abs(state).max()
        return state / np.linalg.norm(state)

    def spectrum(self, amplitudes: ArrayLike) -> Spectrum:
        """The eigenphases in an input state, largest share first."""
        shares = np.abs(self.eigenstates.conj().T @ self.state(amplitudes)) ** 2
        merged: dict[float, tuple[float, float]] = {}
        for phase, share in zip(self.phases.tolist(), shares.tolist(), strict=True):
            if share > 1e-14:
                key = round(phase, 12) % 1
                merged[key] = phase, merged.get(key, (0, 0))[1] + share
        return tuple(sorted(merged.values(), key=lambda pair: (-round(pair[1], 9), -pair[0])))


def _checked(matrix: Amplitudes) -> Amplitudes:
    size = len(matrix)
    if matrix.shape != (size, size):
        shape = " x ".join(map(str, matrix.shape))
        raise InputError(f"A unitary matrix is square, but this one is {shape}.")
    if size < 2 or size > MAX_SIZE or size & (size - 1):
        raise InputError(f"A gate on 1 to 4 qubits has 2, 4, 8 or 16 rows; this one has {size}.")
    with np.errstate(over="ignore", invalid="ignore"):
        overlaps = matrix.conj().T @ matrix
    for column, square in enumerate(np.diag(overlaps).real, start=1):
        if not abs(square - 1) <= TOLERANCE:
            raise InputError(
                f"The matrix is not unitary: column {column} has length {square**0.5:.4g}, not 1."
            )
    across = np.abs(np.triu(overlaps, 1))
    if across.max() > TOLERANCE:
        first, second = np.unravel_index(across.argmax(), across.shape)
        raise InputError(
            f"The matrix is not unitary: columns {first + 1} and {second + 1} are not orthogonal "
            f"(their overlap is {across.max():.4g})."
        )
    return matrix
