"""Fields for the browser: downsampled to a size that it can hold, encoded and compressed."""

import math
import weakref
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.forecast import Forecast
from echocast.plots.colours import (
    MISSING,
    Codes,
    ColourScale,
    accumulation_scale,
    outcome_codes,
    probability_scale,
)
from echocast.plots.exhibit import Exhibit
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, Field, Quantity, convert
from echocast.sequence import RadarSequence, block_peaks

MAX_PIXELS_A_PICTURE = 1_200_000
MAX_PIXELS_AN_ANIMATION = 100_000_000

PictureCache = Callable[[Hashable, Callable[[], bytes]], bytes]
"""Returns the bytes cached under a key, or else computes them."""


def no_cache(key: Hashable, compute: Callable[[], bytes]) -> bytes:
    """The `PictureCache` that keeps nothing."""
    return compute()


def display_factor(shape: tuple[int, ...], pictures: int) -> int:
    """By how much each side is reduced to keep an animation of this many pictures playable."""
    allowed = min(MAX_PIXELS_A_PICTURE, MAX_PIXELS_AN_ANIMATION / pictures)
    return math.ceil(math.sqrt(math.prod(shape) / allowed))


def second_quantity(exhibit: Exhibit) -> Quantity | None:
    """What the cursor reads out beside the maps' own quantity."""
    shown, own = exhibit.quantity, exhibit.radar.quantity
    if shown == BRIGHTNESS:
        return None
    if shown != own:
        return own
    return RAIN_RATE if shown == DBZ else DBZ


@dataclass(frozen=True)
class PictureEncoder:
    """Encodes an exhibit's pictures. Cache keys are weak references, so they keep nothing alive."""

    exhibit: Exhibit
    factor: int
    cache: PictureCache = no_cache

    def field(self, frames: RadarSequence, index: int, member: int | None = None) -> bytes:
        """A frame, or one member's frame, in the maps' unit."""
        shown, second = self.exhibit.quantity, second_quantity(self.exhibit) or BRIGHTNESS

        def compute() -> bytes:
            members = frames.members if isinstance(frames, Forecast) else None
            stack = frames.values if member is None or members is None else members[member]
            values = convert(self._reduced(stack[index]), frames.quantity, shown, frames.zr)
            codes, means = _code(values, self.exhibit.scale)
            return _pack(codes, means, convert(means, shown, second, frames.zr))

        return self._cached(frames, ("field", index, member, shown), compute)

    def outcome(self, forecast: Forecast, index: int, observed: int, threshold: float) -> bytes:
        """Hits, misses and false alarms against frame `observed`, from the exact values."""
        radar = self.exhibit.radar

        def compute() -> bytes:
            ours, theirs = map(self._reduced, (forecast.values[index], radar.values[observed]))
            return _pack(outcome_codes(ours, np.where(np.isnan(ours), ours, theirs), threshold))

        key = ("outcome", index, weakref.ref(radar), observed, threshold)
        return self._cached(forecast, key, compute)

    def unknown(self, forecast: Forecast, index: int) -> bytes | None:
        """A mask of the covered pixels whose rain would come from outside coverage."""
        if (inflow := forecast.inflow) is None or forecast.quantity == BRIGHTNESS:
            return None

        def compute() -> bytes:
            covered = ~np.isnan(forecast.values[index])
            return _pack(self._reduced(inflow[index] & covered).view(np.uint8))

        return self._cached(forecast, ("unknown", index), compute)

    def chance(self, forecast: Forecast, index: int, threshold: float) -> bytes:
        """The chance of reaching the threshold; it reads out in percent."""

        def compute() -> bytes:
            chances = self._reduced(forecast[index].chance(threshold)[0])
            codes, means = _code(chances, probability_scale())
            return _pack(codes, means * 100)

        return self._cached(forecast, ("chance", index, threshold), compute)

    def total(self, frames: RadarSequence, indices: tuple[int, ...], step_hours: float) -> bytes:
        """The rain in mm over these frames; missing wherever one of them is."""

        def compute() -> bytes:
            rates = (
                convert(frames.values[i], frames.quantity, RAIN_RATE, frames.zr) for i in indices
            )
            total = np.asarray(sum(rates) * step_hours, np.float32)
            return _pack(*_code(self._reduced(total), accumulation_scale()))

        return self._cached(frames, ("total", indices), compute)

    def _reduced(self, field: NDArray[Any]) -> NDArray[Any]:
        return block_peaks(field, self.factor)

    def _cached(self, frames: RadarSequence, what: Hashable, compute: Callable[[], bytes]) -> bytes:
        return self.cache((weakref.ref(frames), what, self.factor), compute)


def _code(values: Field, scale: ColourScale) -> tuple[Codes, Field]:
    """The codes, and the mean of the values that took each code above 0.

    The cursor reads those means, which are exact where the data come in steps as radar files do.
    """
    codes = scale.encode(values)
    raised = (codes > 0) & (codes != MISSING)
    taken = codes[raised].astype(np.intp)
    sums = np.bincount(taken, values[raised], minlength=256)
    return codes, (sums / np.maximum(np.bincount(taken, minlength=256), 1)).astype(np.float32)


def _pack(codes: Codes, *readings: Field) -> bytes:
    """One zlib stream: up to two tables of 256 float32 readings, then a byte for each pixel."""
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    parts = [*(table.astype("<f4") for table in readings), np.ascontiguousarray(codes)]
    return b"".join(packer.compress(part.data) for part in parts) + packer.flush()
