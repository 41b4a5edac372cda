"""Semi-Lagrangian advection: carry a frame along a motion field that is held fixed."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.quantity import Field


def resize(field: NDArray, shape: tuple[int, ...], into: Field | None = None) -> Field:
    """Bilinear resampling of (y, x[, channel]) to `shape`, outer edges aligned."""
    return np.asarray(cv2.resize(field, (shape[1], shape[0]), into), np.float32)


def pixel_positions(shape: tuple[int, ...]) -> Field:
    """(y, x, 2) array that holds each pixel's own (x, y)."""
    positions = np.empty((*shape[:2], 2), np.float32)
    positions[..., 0] = np.arange(shape[1])
    positions[..., 1] = np.arange(shape[0])[:, None]
    return positions


def sample(field: NDArray, positions: Field, *, outside: float | None = None) -> Field:
    """Bilinear values at (y, x, 2) `positions`; beyond the grid, `outside` or the nearest edge."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    values = cv2.remap(field, positions, None, cv2.INTER_LINEAR, None, border, outside or 0)
    return np.asarray(values, np.float32)


def departures(motion: Field, shape: tuple[int, ...], steps: int) -> Iterator[Field]:
    """For each lead, the (y, x, 2) departure point of each pixel's backward trajectory.

    The array is reused, so each lead overwrites the one before.

    Args:
        motion: (dx, dy) in pixels of `shape` per step. It may lie on a coarser grid over the
            same area: motion is smooth, so tracing there and enlarging the result is as good.
    """
    shrink = np.array([motion.shape[1] / shape[1], motion.shape[0] / shape[0]], np.float32)
    coarse, fine = pixel_positions(motion.shape), pixel_positions(shape)
    travelled, origin = np.zeros_like(motion), np.empty_like(fine)
    for _ in range(steps):
        travelled += sample(motion, coarse - travelled * shrink)
        yield np.subtract(fine, resize(travelled, shape, origin), out=origin)


def comes_from_outside(observed: NDArray[np.bool_], origin: Field) -> NDArray[np.bool_]:
    """Where `origin`, one of `departures`, lies off the grid or on an unobserved pixel."""
    return cv2.remap(observed.view(np.uint8), origin, None, cv2.INTER_NEAREST) == 0
