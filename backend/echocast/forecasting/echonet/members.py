"""Ensemble members drawn through a Gaussian copula.

Noise with the rain's power spectrum is advected with the rain and picks each pixel's quantile, so
every pixel of a member follows the forecast distribution.
"""

import numpy as np
from scipy import fft

from echocast.forecasting.echonet.probability_matching import crossing
from echocast.quantity import Field

LIFETIME_MINUTES = 15.0
"""The autocorrelation time of noise at a scale of 10 km. Larger scales last longer."""

_RAREST_LOGIT = 8.0  # Rarer draws would reach levels that the thresholds rule out.
_SPARE_DRAWS = 1 << 18


class MemberSampler:
    """Draws the members lead by lead, from noise that is AR(1) in time at each scale."""

    def __init__(
        self, last_dbz: Field, members: int, seed: int, pixel_km: float, step_minutes: float
    ) -> None:
        rows, columns = (fft.next_fast_len(max(size, 16), real=True) for size in last_dbz.shape)
        self.shape = (rows, columns)
        cycles = np.hypot(fft.fftfreq(rows)[:, None], fft.rfftfreq(columns))
        cycles[0, 0] = 1 / max(self.shape)
        lifetime = LIFETIME_MINUTES * (pixel_km / cycles / 10) ** 0.8
        self.memory = np.exp(-step_minutes / lifetime).astype(np.float32)
        power = _ring_power(last_dbz, self.shape, cycles)
        self.renewal = np.sqrt(power / power.max() * (1 - self.memory**2)).astype(np.float32)
        self.variance = np.zeros_like(self.renewal)
        self.spectra = np.zeros((members, *cycles.shape), np.complex64)
        self.random = np.random.default_rng(seed)
        # Slices of one pool at random offsets are as good as fresh draws, at a tenth of the cost.
        draws = self.random.standard_normal(2 * (cycles.size + _SPARE_DRAWS), np.float32)
        self.pool = draws.view(np.complex64)

    def draw(self, logits: Field, origin: Field) -> list[Field]:
        """The next lead of each member in dBZ, 0 where dry.

        Args:
            logits: (level, y, x) log-odds on the members' grid, decreasing with the level.
            origin: (y, x, 2) departure point of each pixel.
        """
        self.variance = self.variance * self.memory**2 + self.renewal**2
        # Each term has a real and an imaginary part, and all but the edge columns a mirror image;
        # the inverse transform keeps half of those columns' power.
        total = 4 * self.variance.sum() - 3 * self.variance[:, 0].sum()
        rows, columns = np.rint(origin[..., 1]), np.rint(origin[..., 0])
        index = rows.astype(np.int32) % self.shape[0] * self.shape[1]
        index = (index + columns.astype(np.int32) % self.shape[1]).astype(np.intp)
        fields = []
        for spectrum in self.spectra:
            start = self.random.integers(_SPARE_DRAWS)
            spectrum *= self.memory
            spectrum += (
                self.pool[start : start + spectrum.size].reshape(spectrum.shape) * self.renewal
            )
            normal = fft.irfft2(spectrum, self.shape, norm="forward", workers=-1).take(index)
            normal *= np.float32(total**-0.5)
            fields.append(crossing(logits, _as_logistic(normal)))
        return fields


def _as_logistic(normal: Field) -> Field:
    """Standard normal values as the logistic ones of the same rank (Page's approximation)."""
    result = normal * normal
    result *= 0.070566
    result += 1.5976
    result *= normal
    return np.clip(result, -_RAREST_LOGIT, _RAREST_LOGIT, out=result)


def _ring_power(frame: Field, shape: tuple[int, int], cycles: np.ndarray) -> np.ndarray:
    """The frame's power spectrum, averaged over directions and half-octaves."""
    power = np.abs(fft.rfft2(frame - frame.mean(), shape)) ** 2
    position = 2 * np.log2(cycles / cycles.min())
    rings = np.rint(position).astype(int).ravel()
    counts = np.bincount(rings)
    used = np.flatnonzero(counts)
    means = np.bincount(rings, power.ravel())[used] / counts[used]
    return np.exp(np.interp(position, used, np.log(means + 1e-6)))
