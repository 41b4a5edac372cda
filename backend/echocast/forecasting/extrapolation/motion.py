"""Fast dense motion: DIS optical flow on a reduced grid, smoothed with echo as the weight."""

from functools import reduce
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.forecasting.extrapolation.advection import resize
from echocast.quantity import BRIGHTNESS, DBZ, Field, convert
from echocast.sequence import RadarSequence

FRAMES = 4
FLOW_PIXEL_KM = 2.0
SMOOTHING_PIXELS = 4.0
ECHO_FLOOR_DBZ, ECHO_CEILING_DBZ = 8.0, 56.0
SMALLEST_SIDE = 32  # DIS needs room for a pyramid of 8-pixel patches.


def grey_levels(past: RadarSequence) -> list[Field]:
    """Each frame as echo strength from 0 to 255, whatever its unit; NaN where unobserved."""
    if past.quantity == BRIGHTNESS:
        return list(255 * BRIGHTNESS.scale(past.values))
    gain = 255 / (ECHO_CEILING_DBZ - ECHO_FLOOR_DBZ)
    frames = (convert(frame, past.quantity, DBZ, past.zr) for frame in past.values)
    return [np.clip((dbz - ECHO_FLOOR_DBZ) * gain, 0, 255) for dbz in frames]


def estimate_motion(past: RadarSequence) -> Field:
    """(y, x, 2) motion over the latest frames: pixels per step, east and south."""
    return resize(coarse_motion(past), past.shape[1:])


def coarse_motion(past: RadarSequence) -> Field:
    """`estimate_motion` before it is enlarged: the same vectors on a coarser grid."""
    recent = past[-FRAMES:]
    recent = recent[max(recent.gaps, default=0) :]
    if len(recent) < 2:
        raise InputError("Motion needs 2 input frames one step apart.")
    size = _working_size(past)
    # A pixel that comes and goes with the coverage would look like motion: blank it throughout.
    unobserved = np.asarray(np.isnan(recent.values).any(axis=0))
    images = [_reduced(grey, unobserved, size) for grey in grey_levels(recent)]
    return _mean_motion([_weighted_flow(*pair) for pair in pairwise(images)], size, past.shape[1:])


def motion_across_holes(window: RadarSequence) -> Field:
    """Like `coarse_motion`, over all of these evenly spaced frames, which may have holes.

    Each pixel is matched with the latest earlier frame that observed it, however far back.
    """
    size, greys, missing = _working_size(window), grey_levels(window), np.isnan(window.values)
    flows = [np.zeros((size[1] // 2, size[0] // 2, 3), np.float32)]
    for later in range(1, len(window)):
        unmatched = ~missing[later]
        for earlier in range(later - 1, -1, -1):
            matched = unmatched & ~missing[earlier]
            if not matched.any():
                continue
            unmatched = unmatched & ~matched
            unobserved = missing[earlier] | missing[later]
            pair = (_reduced(greys[index].copy(), unobserved, size) for index in (earlier, later))
            flow = _weighted_flow(*pair)
            flow[..., :2] /= later - earlier
            share = cv2.resize(
                matched.astype(np.float32), flow.shape[1::-1], None, 0, 0, cv2.INTER_AREA
            )
            flows.append(flow * share[..., None])
    return _mean_motion(flows, size, window.shape[1:])


def _working_size(past: RadarSequence) -> tuple[int, int]:
    """The (width, height) of the images that are matched."""
    rows, columns = past.shape[1:]
    factor = FLOW_PIXEL_KM / past.grid.pixel_km if past.grid else 2
    factor = max(min(round(factor), min(rows, columns) // 64), 1)
    return max(columns // factor, SMALLEST_SIDE), max(rows // factor, SMALLEST_SIDE)


def _reduced(grey: Field, unobserved: NDArray[np.bool_], size: tuple[int, int]) -> NDArray:
    """An image to match. It blanks the `unobserved` pixels of `grey` in place."""
    grey[unobserved] = 0
    return cv2.resize(grey.astype(np.uint8), size, interpolation=cv2.INTER_AREA)


def _weighted_flow(earlier: NDArray, later: NDArray) -> Field:
    """(y / 2, x / 2, 3) of (weight dx, weight dy, weight) from one image to the next."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0)
    matcher.setVariationalRefinementIterations(0)
    # Matching backwards puts each vector where the echo is now.
    flow = -matcher.calc(later, earlier, None)  # type: ignore[call-overload]
    weight = np.sqrt(later * np.float32(1 / 255))
    weighted = cv2.merge([flow[..., 0] * weight, flow[..., 1] * weight, weight])
    half = (later.shape[1] // 2, later.shape[0] // 2)
    return np.asarray(cv2.resize(weighted, half, interpolation=cv2.INTER_AREA), np.float32)


def _mean_motion(flows: list[Field], size: tuple[int, int], shape: tuple[int, ...]) -> Field:
    """One smooth motion from weighted flows on images of `size`, in pixels of `shape`."""
    motion = _smooth(reduce(np.add, flows), SMOOTHING_PIXELS / 2)
    return motion * np.array([shape[1] / size[0], shape[0] / size[1]], np.float32)


def _smooth(sums: Field, sigma: float) -> Field:
    """The local weighted mean, which falls back on wider averages where there is no echo."""
    small = (max(sums.shape[1] // 4, 1), max(sums.shape[0] // 4, 1))
    wide = cv2.GaussianBlur(cv2.resize(sums, small, interpolation=cv2.INTER_AREA), (0, 0), sigma)
    wide += 0.05 * cv2.GaussianBlur(wide, (0, 0), 3 * sigma) + 0.001 * sums.mean(axis=(0, 1))
    blended = cv2.GaussianBlur(sums, (0, 0), sigma) + 0.1 * resize(wide, sums.shape)
    return np.divide(blended[..., :2], np.maximum(blended[..., 2:], 1e-20), dtype=np.float32)
