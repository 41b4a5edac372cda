"""Filling holes in a frame by advecting earlier and later frames into them."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from echocast.forecasting.extrapolation.advection import departures, pixel_positions, sample
from echocast.forecasting.extrapolation.motion import motion_across_holes
from echocast.forecasting.forecaster import pixel_km
from echocast.quantity import Field, Mask, convert
from echocast.sequence import RadarSequence

Box = tuple[slice, slice]

SURROUNDINGS_KM = 100.0
"""How much of the map round a hole is used, for its motion and for the rain that moves in."""

DISTORTION_KM, DISTORTION_SCALE_KM = 1.0, 3.0
"""The size of the random displacement in one step, and its correlation length."""


def estimates(window: RadarSequence, holes: dict[int, Mask]) -> Iterator[tuple[int, Box, Field]]:
    """(frame index, box, values in the box) that cover the (y, x) `holes` of each frame.

    The frames are evenly spaced. A value is NaN outside the holes, and where no frame observed
    the pixel or its rain.
    """
    linear = window.quantity.linear
    for box, own in _regions(np.logical_or.reduce(list(holes.values())), pixel_km(window)):
        part = window.crop(*box)
        motion, part = motion_across_holes(part), part.to(linear)
        for index, hole in holes.items():
            if (wanted := hole[box] & own).any():
                estimate = np.where(wanted, _estimate(part, index, wanted, motion), np.nan)
                yield index, box, convert(estimate, linear, window.quantity, window.zr)


def _regions(holes: Mask, km: float) -> Iterator[tuple[Box, Mask]]:
    """Groups of holes with their surroundings, so that a large grid costs little.

    Each is a box and the mask of its own part of that box, since the boxes may overlap.
    """
    side = min(math.ceil(SURROUNDINGS_KM / km), max(holes.shape))
    blocks = holes
    for axis in (1, 0):
        blocks = np.logical_or.reduceat(blocks, range(0, holes.shape[axis], side), axis)
    grown = cv2.dilate(blocks.astype(np.uint8), np.ones((3, 3), np.uint8))
    _, labels, extents, _ = cv2.connectedComponentsWithStats(grown)
    rows, columns = (np.arange(size) // side for size in holes.shape)
    for label, (x, y, width, height) in enumerate((extents[1:, :4] * side).tolist(), start=1):
        box = slice(y, y + height), slice(x, x + width)
        yield box, (labels == label)[rows[box[0]]][:, columns[box[1]]]


def _estimate(part: RadarSequence, index: int, hole: Mask, motion: Field) -> Field:
    """Frame `index` with its hole interpolated in time along the motion."""
    before, since = _nearest(part.values[:index][::-1], hole, motion)
    after, until = _nearest(part.values[index + 1 :], hole, -motion)
    with np.errstate(invalid="ignore"):
        estimate = np.divide(
            before / since + after / until, 1 / since + 1 / until, dtype=np.float32
        )
    # Rain that comes from beyond the coverage is taken to have stood still.
    for other in sorted(range(len(part)), key=lambda other: abs(other - index)):
        np.copyto(estimate, part.values[other], where=np.isnan(estimate))
    one_sided = np.isinf(since) != np.isinf(until)
    if index < len(part) - 1 and one_sided.any():
        steps = np.where(one_sided, np.minimum(since, until), 0)
        estimate = _distorted(estimate, steps, pixel_km(part), seed=len(part) - index)
    return estimate


def _nearest(frames: Field, hole: Mask, motion: Field) -> tuple[Field, Field]:
    """Each hole pixel's rain in the first of `frames` to observe it, and that frame's number.

    Where none does, they are zero and infinity.
    """
    values, steps = np.zeros(hole.shape, np.float32), np.full(hole.shape, np.inf, np.float32)
    wanted = hole.copy()
    origins = departures(motion, hole.shape, len(frames))
    for step, (frame, origin) in enumerate(zip(frames, origins, strict=True), start=1):
        moved = _sample_observed(frame, origin)
        found = wanted & ~np.isnan(moved)
        np.copyto(values, moved, where=found)
        steps[found] = step
        wanted &= ~found
        if not wanted.any():
            break
    return values, steps


def _sample_observed(frame: Field, positions: Field) -> Field:
    """`sample`, but beside a missing pixel the nearest value, so that holes do not grow."""
    smooth = sample(frame, positions)
    nearest = cv2.remap(frame, positions, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    return np.where(np.isnan(smooth), nearest, smooth)


def _distorted(frame: Field, steps: Field, km: float, seed: int) -> Field:
    """`frame` with its small features displaced at random, as they are after (y, x) `steps`.

    An exact copy of another frame would tell a network that this rain never changes, and it
    would then keep heavy cores for far too long.
    """
    white = np.random.default_rng(seed).standard_normal((*frame.shape, 2), np.float32)
    sigma = min(DISTORTION_SCALE_KM / km, max(frame.shape))
    noise = np.asarray(cv2.GaussianBlur(white, (0, 0), sigma), np.float32)
    noise *= np.sqrt(steps / np.mean(noise**2))[..., None] * (DISTORTION_KM / km)
    distorted = _sample_observed(frame, pixel_positions(frame.shape) + noise)
    return np.where(np.isnan(distorted), frame, distorted)
