"""Running a network over a large grid in overlapping tiles, blended so that no seam shows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from echocast.progress import Progress, silent
from echocast.quantity import Field

BATCH_PIXELS = 256 * 256
"""Small tiles run together, up to this area."""


@dataclass(frozen=True)
class Tiling:
    """Tiles of `shape` that overlap by at least `overlap` and start at multiples of `multiple`."""

    shape: tuple[int, int]
    overlap: tuple[int, int]
    multiple: int = 1

    def spans(self, axis: int, size: int) -> list[tuple[slice, Field]]:
        """Each tile's extent along an axis, with weights that add up to one over the tiles."""
        side = -(-self.shape[axis] // self.multiple) * self.multiple
        if size <= side:
            return [(slice(0, size), np.ones(size, np.float32))]
        stride = max((side - self.overlap[axis]) // self.multiple, 1) * self.multiple
        extents = [slice(at, at + side) for at in (*range(0, size - side, stride), size - side)]
        # Near its edge a tile lacks the rain that moves in, so its weight there is small.
        inward = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
        weight = np.minimum(inward / max(self.overlap[axis], 1), 1) ** 2
        total = np.zeros(size)
        for extent in extents:
            total[extent] += weight
        return [(extent, (weight / total[extent]).astype(np.float32)) for extent in extents]


def in_tiles(
    forecast: Callable[[Field], Field],
    frames: Field,
    steps: int,
    tiling: Tiling,
    progress: Progress = silent,
) -> Field:
    """Blend `forecast`, which maps (tile, time, y, x) to (tile, steps, y, x), over (time, y, x).

    A tile with no echo in any input frame is not run, and stays dry.
    """
    spans = product(*(tiling.spans(axis, size) for axis, size in enumerate(frames.shape[1:])))
    tiles = [
        ((slice(None), rows, columns), down, across)
        for (rows, down), (columns, across) in spans
        if (frames[:, rows, columns] > 0).any()
    ]
    blended = np.zeros((steps, *frames.shape[1:]), np.float32)
    together = max(BATCH_PIXELS // (tiling.shape[0] * tiling.shape[1]), 1)
    for first in range(0, len(tiles), together):
        batch = tiles[first : first + together]
        results = forecast(np.stack([frames[window] for window, _, _ in batch]))
        for (window, down, across), result in zip(batch, results, strict=True):
            blended[window] += result * np.outer(down, across)
        progress(first + len(batch), len(tiles))
    return blended
