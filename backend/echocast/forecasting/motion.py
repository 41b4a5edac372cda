"""Fast dense motion: DIS optical flow on a reduced grid, smoothed with echo as the weight."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.forecasting.advection import resize
from echocast.quantity import BRIGHTNESS, DBZ, Field, convert
from echocast.sequence import RadarSequence

FRAMES = 4
WORKING_KM = 2.0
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
    rows, columns = past.shape[1:]
    factor = WORKING_KM / past.grid.pixel_km if past.grid else 2
    factor = max(min(round(factor), min(rows, columns) // 64), 1)
    size = (max(columns // factor, SMALLEST_SIDE), max(rows // factor, SMALLEST_SIDE))
    # A pixel that comes and goes with the coverage would look like motion: blank it throughout.
    unobserved = np.isnan(recent.values).any(axis=0)
    images = []
    for grey in grey_levels(recent):
        grey[unobserved] = 0
        images.append(cv2.resize(grey.astype(np.uint8), size, interpolation=cv2.INTER_AREA))
    motion = _smooth(_weighted_flow(images), SMOOTHING_PIXELS / 2)
    return motion * np.array([columns / size[0], rows / size[1]], np.float32)


def _weighted_flow(images: list[NDArray]) -> Field:
    """(y / 2, x / 2, 3) sums of (weight dx, weight dy, weight) over the frame pairs."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0)
    matcher.setVariationalRefinementIterations(0)
    half = (images[0].shape[1] // 2, images[0].shape[0] // 2)
    sums = np.zeros((half[1], half[0], 3), np.float32)
    for earlier, later in pairwise(images):
        # Matching backwards puts each vector where the echo is now.
        flow = -matcher.calc(later, earlier, None)  # type: ignore[call-overload]
        weight = np.sqrt(later * np.float32(1 / 255))
        weighted = cv2.merge([flow[..., 0] * weight, flow[..., 1] * weight, weight])
        sums += cv2.resize(weighted, half, interpolation=cv2.INTER_AREA)
    return sums


def _smooth(sums: Field, sigma: float) -> Field:
    """The weighted mean nearby; where there is no echo, that of ever wider surroundings."""
    small = (max(sums.shape[1] // 4, 1), max(sums.shape[0] // 4, 1))
    wide = cv2.GaussianBlur(cv2.resize(sums, small, interpolation=cv2.INTER_AREA), (0, 0), sigma)
    wide += 0.05 * cv2.GaussianBlur(wide, (0, 0), 3 * sigma) + 0.001 * sums.mean(axis=(0, 1))
    blended = cv2.GaussianBlur(sums, (0, 0), sigma) + 0.1 * resize(wide, sums.shape)
    return np.divide(blended[..., :2], np.maximum(blended[..., 2:], 1e-20), dtype=np.float32)
