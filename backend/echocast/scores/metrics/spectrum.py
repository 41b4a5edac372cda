"""The radially averaged power spectrum, which shows blur."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from echocast.quantity import Field
from echocast.scores.metrics.pair import Pair, Sums

FINE_WAVELENGTH_PIXELS = 8


def radial_spectrum(field: Field) -> NDArray[np.float64]:
    """Mean power in rings k = 1 .. N/2 - 1 of the central N x N square; wavelength is N / k."""
    from scipy.fft import rfft2

    side = min(field.shape)
    top, left = ((size - side) // 2 for size in field.shape)
    square = field[top : top + side, left : left + side]
    transform = rfft2(square - square.mean())
    rings, copies = _rings(side)
    power = (transform.real**2 + transform.imag**2).ravel() * copies / side**2
    return (np.bincount(rings, power) / np.bincount(rings, copies).clip(1))[1 : side // 2]


@lru_cache(maxsize=4)
def _rings(side: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each cell's ring in the half transform, and how many cells of the whole it stands for."""
    ky, kx = np.meshgrid(np.fft.fftfreq(side), np.fft.rfftfreq(side), indexing="ij")
    return (side * np.hypot(kx, ky)).round().astype(np.intp).ravel(), 1.0 + (kx > 0).ravel()


def sum_spectra(pair: Pair) -> Sums:
    """(ring, 3) forecast power, observed power and frames. Gaps count as dry in both."""
    forecast, observed = (radial_spectrum(field) for field in pair.clipped)
    return np.stack([forecast, observed, np.full_like(forecast, pair.pixels > 0)], axis=-1)


def sum_fine_power(pair: Pair) -> Sums:
    """(2,) forecast and observed power at the shortest wavelengths; adds across grid sizes."""
    spectra = sum_spectra(pair)
    fine = min(pair.valid.shape) / np.arange(1, len(spectra) + 1) <= FINE_WAVELENGTH_PIXELS
    return spectra[fine, :2].sum(axis=0)
