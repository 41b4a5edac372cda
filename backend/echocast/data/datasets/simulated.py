"""Simulated storms: cells that move, grow and decay, for when a real data set is absent."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cache

import numpy as np

from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.quantity import Field
from echocast.sequence import RadarSequence

SIMULATED_NOTE = "Simulated storm: these are not measurements, and the place is only a backdrop."
SIMULATED_PREFIX = "simulated-"
KM2_PER_CELL = 1500
TEXTURE_DB = 3.5
TEXTURE_LIFE_MINUTES = 150


class SimulatedSource(EventSource):
    """A simulation of a benchmark set. An id such as `simulated-test-0` seeds its storm."""

    simulated = True
    credit = "Simulated by EchoCast"
    split_rule = "Every simulated storm is independent of the others."
    counts: tuple[int, int, int]
    how_to_get: str
    """Where the real set is found, in Markdown."""

    def __init__(self, options: ReadOptions = NO_OPTIONS) -> None:
        """A subclass reads its `own_options` here."""

    def ids(self, split: Split) -> list[str]:
        return [f"{SIMULATED_PREFIX}{split}-{n}" for n in range(self.counts[SPLITS.index(split)])]

    def load(self, event: str) -> RadarSequence:
        for side, split in enumerate(SPLITS):
            if event in (ids := self.ids(split)):
                random = np.random.default_rng([side, ids.index(event)])
                title = f"{self.title}, {split} storm {ids.index(event)}"
                return self._simulate(random, title).noting(SIMULATED_NOTE)
        raise self.no_such_event(event)

    @abstractmethod
    def _simulate(self, random: "np.random.Generator", title: str) -> RadarSequence:
        """One storm in the set's grid, step and coding."""


def storm_frames(
    random: "np.random.Generator", *, side_km: int, frames: int, step_minutes: float
) -> Iterator[Field]:
    """Square frames in dBZ at 1 km: a line of cells and its rain shield, on a westerly wind."""
    import cv2

    span = (frames - 1) * step_minutes
    heading = random.uniform(-0.8, 0.8)
    wind = random.uniform(0.3, 0.7) * np.array([math.cos(heading), math.sin(heading)])
    cells = _Cells(random, side_km, span, wind)
    first, second = _texture(random, side_km), _texture(random, side_km)
    for minute in np.linspace(-span / 2, span / 2, frames):
        turn = math.pi / 2 * minute / TEXTURE_LIFE_MINUTES
        shift = np.column_stack([np.eye(2), wind * minute])
        mixed = math.cos(turn) * first + math.sin(turn) * second
        texture = cv2.warpAffine(mixed, shift, (side_km, side_km), borderMode=cv2.BORDER_WRAP)
        yield 23 + 16 * np.log10(cells.rain_mm_h(minute) + 1e-3) + TEXTURE_DB * texture


class _Cells:
    """Gaussian rain cells. Positions are (x, y) km; minute 0 is the middle of the event."""

    def __init__(
        self, random: "np.random.Generator", side_km: int, span_minutes: float, wind: np.ndarray
    ) -> None:
        count = 10 + side_km**2 // KM2_PER_CELL
        tilt = random.uniform(-0.9, 0.9)
        along = random.uniform(-0.5, 0.5, (count, 1)) * [math.sin(tilt), math.cos(tilt)]
        scatter = np.where(random.random((count, 1)) < 0.3, 0.3, 0.035)
        self._middle = side_km * (0.5 + along + scatter * random.normal(size=(count, 2)))
        self._velocity = wind + random.normal(0, 0.05, (count, 2))
        self._peak_minute = random.uniform(-0.7, 0.7, count) * span_minutes
        self._life_minutes = random.uniform(20, 45, count)
        self._peak_mm_h = np.exp(random.uniform(math.log(6), math.log(90), count))
        self._radius_km = random.uniform(2, 5.5, (count, 2))
        self._axis_km = np.arange(side_km)

    def rain_mm_h(self, minute: float) -> Field:
        """Each cell's core, and a wide, weak shield that outlives it."""
        age = (minute - self._peak_minute) / self._life_minutes
        centre = self._middle + self._velocity * minute
        core = self._sum(centre, self._radius_km, self._peak_mm_h * np.exp(-(age**2)))
        shield_mm_h = 0.025 * self._peak_mm_h * np.exp(-((age - 0.7) ** 2) / 2.5)
        return core + self._sum(centre - 12 * self._velocity, 3 * self._radius_km, shield_mm_h)

    def _sum(self, centre: np.ndarray, radius_km: np.ndarray, peak: np.ndarray) -> Field:
        distance = (self._axis_km - centre[..., None]) / radius_km[..., None]
        # The floors keep products out of the subnormal range, where arithmetic is very slow.
        profile = np.exp(-np.minimum(distance**2 / 2, 20), dtype=np.float32)
        weight = np.maximum(peak, 1e-6).astype(np.float32)
        return (profile[:, 1].T * weight) @ profile[:, 0]


def _texture(random: "np.random.Generator", side: int) -> Field:
    """Periodic noise of unit variance with the power-law spectrum of rain."""
    spectrum = np.fft.rfft2(random.normal(size=(side, side))) * _power_law(side)
    field = np.fft.irfft2(spectrum, (side, side))
    return ((field - field.mean()) / field.std()).astype(np.float32)


@cache
def _power_law(side: int) -> np.ndarray:
    per_km = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    return (per_km + 1 / 40) ** -1.9
