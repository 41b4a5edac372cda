"""Finding blanks: outages stored as dry, where rain vanishes or appears implausibly fast."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.forecasting.forecaster import pixel_km, step_minutes
from echocast.quantity import BRIGHTNESS, DBZ, Field, Mask, convert
from echocast.sequence import RadarSequence

SEARCH_PIXEL_KM = 2.0
NO_ECHO_DBZ = 0.0
"""A file of zeros is blank in mm/h and in dBZ alike."""

RAIN_DBZ, DRIZZLE_DBZ = 20.0, 10.0
SPEED_KM_PER_MINUTE = 1.5
"""The fastest plausible motion. Rain with an echo this near in the other frame may have moved."""

LOST_KM2_PER_MINUTE = 30.0
"""The area of rain in a square of `NEIGHBOURHOOD_KM` that is too large to have died away."""

LOST_ALL_KM2_PER_MINUTE = 10.0
"""The same for echo of `DRIZZLE_DBZ` anywhere, if the frame has no echo at all."""

NEIGHBOURHOOD_KM = 100.0
EXTENT_KM = 50.0
"""How far from the lost rain the dry area round it is taken to be part of the outage."""

NARROWEST_KM = 3.0
"""A blank is at least twice this wide, so that dry strips between echoes do not count."""

RETURNED_SHARE = 0.1
"""A blank lasts until echo is back on this share of the area that it lost."""

MAX_STEPS = 3
"""The furthest apart that two frames are compared."""


@dataclass(frozen=True)
class Blank:
    """The part of a frame that is implausibly dry.

    Attributes:
        where: (y, x) mask.
        whole: Whether the frame holds no echo at all.
        lost_km2: The area of the rain that vanished.
    """

    where: Mask
    whole: bool
    lost_km2: float


def count_nearby(mask: Mask, km: float) -> NDArray[np.int32]:
    """How many pixels of side `km` are set in the square of `NEIGHBOURHOOD_KM` round each."""
    side = (min(math.ceil(NEIGHBOURHOOD_KM / km), 2 * max(mask.shape)),) * 2
    border = cv2.BORDER_CONSTANT
    counts = cv2.boxFilter(mask.view(np.uint8), cv2.CV_32S, side, None, (-1, -1), False, border)
    return np.asarray(counts, np.int32)


def find_blanks(window: RadarSequence) -> dict[int, Blank]:
    """The implausibly blank parts of evenly spaced frames, by frame index."""
    if window.quantity == BRIGHTNESS:
        return {}
    search = _Search(window)
    order = list(range(len(window)))
    # Vanished rain must show in two earlier frames, since echo in one alone may be clutter.
    search.sweep(order, min_frames=min(2, len(window) - 1))
    search.sweep(order[::-1], min_frames=1)
    blanks = {}
    for index, coarse in search.found.items():
        frame = window.values[index]
        where = coarse.repeat(search.stride, 0).repeat(search.stride, 1)
        where = where[: len(frame), : frame.shape[1]] & (frame <= search.no_echo)
        blanks[index] = Blank(where, bool(coarse.all()), search.lost_km2[index])
    return blanks


class _Search:
    """Compares each frame with those on one side of it, on pixels about `SEARCH_PIXEL_KM` apart."""

    def __init__(self, window: RadarSequence) -> None:
        self.stride = max(round(SEARCH_PIXEL_KM / pixel_km(window)), 1)
        self.km = self.stride * pixel_km(window)
        self.minutes = step_minutes(window)
        levels = convert([NO_ECHO_DBZ, DRIZZLE_DBZ, RAIN_DBZ], DBZ, window.quantity, window.zr)
        self.no_echo, self.drizzle, rain = levels
        self.frames: Field = window.values[:, :: self.stride, :: self.stride].copy()
        self.dry, self.rain = self.frames <= self.no_echo, self.frames >= rain
        self.missing = np.isnan(self.frames)
        self.found: dict[int, Mask] = {}
        self.lost_km2: dict[int, float] = {}

    def sweep(self, order: list[int], min_frames: int) -> None:
        """Compare each frame in `order` with those before it, and mark its blank as missing."""
        lost, steps = None, 0
        for position, index in enumerate(order):
            others = order[:position][::-1]
            if lost is not None and self._still_absent(lost, steps + 1, index, others[0]):
                steps += 1
            else:
                lost, steps = None, 1
            if (more := self._lost_rain(index, others, min_frames)) is not None:
                lost = more if lost is None else lost | more
            if lost is not None:
                blank = self._dry_area_round(lost, index)
                self.found[index] = blank | self.found.get(index, False)
                self.lost_km2.setdefault(index, np.count_nonzero(lost) * self.km**2)
                self.missing[index] |= blank
                self.dry[index] &= ~blank

    def _lost_rain(self, index: int, others: list[int], min_frames: int) -> Mask | None:
        """The rain that a frame implausibly lacks, compared with the nearest observing frame."""
        empty = self._is_empty(index)
        km2_per_minute = LOST_ALL_KM2_PER_MINUTE if empty else LOST_KM2_PER_MINUTE
        unseen = self.dry[index]
        for steps, other in enumerate(others[:MAX_STEPS], start=1):
            least = km2_per_minute * steps * self.minutes / self.km**2
            lost = unseen & (self.frames[other] >= self.drizzle if empty else self.rain[other])
            unseen = unseen & self.missing[other]
            if np.count_nonzero(lost) < least:
                continue
            # Rain may also have left the coverage or the grid.
            lost &= ~self._near(~self.dry[index], self._reach_km(steps), beyond=True)
            if min_frames > 1 and np.count_nonzero(lost) >= least:
                lost &= self._seen_before(others[steps:])
            if np.count_nonzero(lost) < least:
                continue
            if not empty:
                lost &= count_nearby(lost, self.km) >= least
            if lost.any():
                return lost
        return None

    def _still_absent(self, lost: Mask, steps: int, index: int, previous: int) -> bool:
        """Whether the blank of frame `previous` goes on: its `lost` rain is not back nearby."""
        nearby = self._near(lost, self._reach_km(steps)) & self.found[previous]
        back = nearby & ~self.dry[index] & ~self.missing[index]
        return bool(np.count_nonzero(back) < RETURNED_SHARE * np.count_nonzero(lost))

    def _dry_area_round(self, lost: Mask, index: int) -> Mask:
        if self._is_empty(index):
            return np.ones_like(lost)
        wide = ~self._near(~self.dry[index] & ~self.missing[index], NARROWEST_KM)
        return self._near(wide, NARROWEST_KM) & self._near(lost, EXTENT_KM)

    def _is_empty(self, index: int) -> bool:
        return bool((self.dry[index] | self.missing[index]).all())

    def _reach_km(self, steps: int) -> float:
        return SPEED_KM_PER_MINUTE * steps * self.minutes

    def _seen_before(self, others: list[int]) -> Mask:
        """Where the nearest of `others` that observed each pixel had echo within reach."""
        seen, unseen = np.zeros_like(self.dry[0]), np.ones_like(self.dry[0])
        for steps, other in enumerate(others[:MAX_STEPS], start=1):
            seen |= unseen & self._near(self.frames[other] >= self.drizzle, self._reach_km(steps))
            unseen &= self.missing[other]
        return seen

    def _near(self, mask: Mask, reach_km: float, *, beyond: bool = False) -> Mask:
        """`mask` grown by `reach_km` each way; `beyond` is its value outside the grid."""
        side = 2 * min(math.ceil(reach_km / self.km), max(mask.shape)) + 1
        square = np.ones((side, side), np.uint8)
        grown = cv2.dilate(mask.view(np.uint8), square, borderValue=int(beyond))
        return np.asarray(grown).view(bool)
