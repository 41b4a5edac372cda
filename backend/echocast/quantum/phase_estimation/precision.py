"""The success probability of phase estimation, and the qubits that a given precision takes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from echocast.errors import InputError
from echocast.quantum.phase import Floats, chance_at, circular_error

BEST_BOUND = 4 / math.pi**2
"""The lower bound on the nearest outcome's probability. The nearest two have twice this."""


@dataclass(frozen=True)
class QubitPlan:
    """A number of counting qubits, and the worst-case probability of meeting the precision."""

    qubits: int
    worst_chance: float


def best_error(phase: ArrayLike, qubits: ArrayLike) -> Floats:
    """How far the nearest outcome lies from the phase, in turns."""
    size = np.exp2(qubits)
    return circular_error(np.multiply(phase, size), 0) / size


def best_chance(phase: ArrayLike, qubits: int) -> Floats:
    """The probability of the nearest outcome."""
    return chance_at(best_error(phase, qubits) * 2**qubits, qubits)


def pair_chance(phase: float, qubits: int) -> float:
    """The probability of one of the two outcomes on either side of the phase."""
    below = phase * 2**qubits % 1
    return min(1.0, float(chance_at([below, 1 - below], qubits).sum()))


def majority_chance(chance: float, shots: int) -> float:
    """The probability that more than half of the shots succeed, if each does with `chance`."""
    return sum(
        math.comb(shots, wins) * chance**wins * (1 - chance) ** (shots - wins)
        for wins in range(shots // 2 + 1, shots + 1)
    )


def amplified_chance(chance: float, rounds: ArrayLike) -> Floats:
    """The probability of a marked outcome after rounds of amplitude amplification."""
    angle = math.asin(math.sqrt(min(chance, 1)))
    return np.sin((2 * np.asarray(rounds) + 1) * angle) ** 2


def plan_by_resolution(precision: float) -> QubitPlan:
    """t = ceil(log2(1 / precision)) + 1, which offers no choice of confidence."""
    return _plan(_bits(precision) + 1, precision)


def plan_by_confidence(precision: float, confidence: float) -> QubitPlan:
    """t = n + ceil(log2(2 + 1 / (2 failure))) for n bits of precision: the textbook rule."""
    if not 0 < confidence <= 0.9999:
        raise InputError(f"The confidence must be above 0 and at most 0.9999, got {confidence}.")
    spare = math.ceil(math.log2(2 + 1 / (2 * (1 - confidence))) - 1e-9)
    return _plan(_bits(precision) + spare, precision)


def _bits(precision: float) -> int:
    if not 1e-12 <= precision < 0.5:
        raise InputError(f"The precision must be from 1e-12 to below 0.5 turns, got {precision}.")
    return math.ceil(-math.log2(precision))


def _plan(qubits: int, precision: float) -> QubitPlan:
    reach = precision * 2**qubits
    # The probability drops as an outcome leaves the window, so look just past those phases too.
    edges = np.array([reach + 1e-9, -reach - 1e-9]) % 1
    offsets = np.concatenate([np.linspace(0, 0.5, 33), edges])
    distances = np.arange(-math.ceil(reach), math.ceil(reach) + 2) - offsets[:, None]
    inside = chance_at(distances, qubits) * (np.abs(distances) <= reach)
    return QubitPlan(qubits, min(1.0, float(inside.sum(axis=1).min())))
