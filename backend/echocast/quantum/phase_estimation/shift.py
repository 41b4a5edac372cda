"""Estimating an echo's displacement by phase estimation, through the Fourier shift theorem.

Fourier modes are the eigenstates of a shift. Moving an N-pixel image by d adds k d / N turns to the
phase of mode k, which is what phase kickback leaves on a counting register for the phase d / N.
"""

from dataclasses import dataclass

import numpy as np

from echocast.quantum.phase import Floats


@dataclass(frozen=True, eq=False)
class ShiftReading:
    """The outcome of two counting registers, one for each axis, for a pair of frames.

    Attributes:
        turns: (y, x) phase gained by each wave, in [0, 1), with wave 0 in the middle.
        chances: (y, x) probability of each displacement, with no displacement in the middle.
    """

    turns: Floats
    chances: Floats

    @property
    def offsets(self) -> np.ndarray:
        """The wave number, or the displacement in pixels, along either axis."""
        return np.arange(len(self.turns)) - len(self.turns) // 2

    @property
    def displacement(self) -> tuple[int, int]:
        """The most probable outcome, in pixels (east, south)."""
        row, column = np.unravel_index(self.chances.argmax(), self.chances.shape)
        return int(self.offsets[column]), int(self.offsets[row])


def shifted(frame: Floats, east: int, south: int) -> Floats:
    """The shift operator, which wraps round at the edges."""
    return np.roll(frame, (south, east), axis=(0, 1))


def read_shift(earlier: Floats, later: Floats, *, longest_waves: int | None = None) -> ShiftReading:
    """Estimate the shift between two square frames.

    Args:
        longest_waves: Use only wave numbers up to this. Real echoes grow and decay, which
            scrambles the short waves first.
    """
    gained = np.angle(np.fft.fft2(earlier) * np.fft.fft2(later).conj())
    register = np.exp(1j * gained)
    if longest_waves is not None:
        waves = np.fft.fftfreq(len(earlier), 1 / len(earlier))
        register *= np.hypot(waves, waves[:, None]) <= longest_waves
    # The inverse QFT has the sign of NumPy's forward transform.
    chances = np.abs(np.fft.fft2(register)) ** 2
    turns = np.round(gained / (2 * np.pi), 6) % 1
    return ShiftReading(np.fft.fftshift(turns), np.fft.fftshift(chances / chances.sum()))
