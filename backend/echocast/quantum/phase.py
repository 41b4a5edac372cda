"""What phase estimation measures, in closed form.

Phases are in turns, in [0, 1). With t counting qubits, outcome m = sum of bit_k 2^k estimates the
phase as m / 2^t.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.errors import InputError
from echocast.quantum.unitary import Spectrum

MAX_QUBITS = 20
MAX_SHOTS = 10**9
Floats = NDArray[np.float64]


def check_qubits(qubits: int) -> None:
    """Refuse a counting register that is not simulated."""
    if not 1 <= qubits <= MAX_QUBITS:
        raise InputError(f"Counting qubits must be from 1 to {MAX_QUBITS}, got {qubits}.")


def chance_at(distance: ArrayLike, qubits: int) -> Floats:
    """The probability of an outcome at a circular `distance`, in outcomes, from the phase."""
    steps = np.asarray(distance, float)
    return (np.sinc(steps) / np.sinc(steps / 2**qubits)) ** 2


def distribution(phase: float | Spectrum, qubits: int, *, readout_error: float = 0) -> Floats:
    """P(m) for every outcome.

    Args:
        phase: An eigenstate's phase, or the spectrum of a superposition.
        readout_error: The probability that each measured bit is flipped.
    """
    check_qubits(qubits)
    if not 0 <= readout_error <= 0.5:
        raise InputError(f"The read-out error must be from 0 to 0.5, got {readout_error}.")
    size = 2**qubits
    chances = np.zeros(size)
    for turns, share in phase if isinstance(phase, tuple) else ((phase, 1.0),):
        nearest = round(turns * size)
        offset = turns * size - nearest
        # sin^2(pi N delta) is the same for every outcome, so the nearest one fixes the rest.
        sines = np.sin((np.arange(-size // 2, size // 2) - offset) * (np.pi / size))
        around = np.ones(size)
        np.divide(sines[size // 2], sines, out=around, where=sines != 0)
        around *= around * (share * chance_at(offset, qubits))
        chances += np.roll(around, nearest - size // 2)
    for bit in range(qubits if readout_error else 0):
        pairs = chances.reshape(-1, 2, 2**bit)
        pairs += readout_error * (pairs[:, ::-1] - pairs)
    return chances


def circular_error(estimate: ArrayLike, phase: ArrayLike) -> Floats:
    """The distance between phases, the short way round the circle."""
    difference = np.subtract(estimate, phase)
    return np.abs(difference - np.round(difference))


def sample(chances: Floats, shots: int, *, seed: int = 0) -> NDArray[np.int64]:
    """How often each outcome comes up in `shots` measurements."""
    if not 0 <= shots <= MAX_SHOTS or seed < 0:
        raise InputError(
            f"Shots must be from 0 to {MAX_SHOTS} and the seed 0 or more, got {shots} and {seed}."
        )
    return np.random.default_rng(seed).multinomial(shots, chances / chances.sum())


def likeliest(chances: Floats, count: int) -> list[int]:
    """Up to `count` outcomes that can occur, most probable first."""
    top = np.argpartition(-chances, min(count, len(chances)) - 1)[:count]
    return sorted((int(m) for m in top if chances[m] > 1e-15), key=lambda m: (-chances[m], m))


def bits(outcome: int, qubits: int) -> str:
    """An outcome in binary, with qubit 0 on the right."""
    return f"{outcome:0{qubits}b}"
