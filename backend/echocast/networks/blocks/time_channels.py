"""Helpers for networks that fold time into channels, and so have fixed frame counts."""

from collections.abc import Callable

import torch
from torch import Tensor


def last_frames(past: Tensor, count: int) -> Tensor:
    """The last `count` frames, repeating the oldest where there are too few."""
    missing = max(count - past.shape[1], 0)
    return torch.cat([past[:, :1]] * missing + [past[:, -count:]], dim=1)


def roll_forward(
    block: Callable[[Tensor], Tensor], past: Tensor, frames_in: int, steps: int
) -> Tensor:
    """Call `block` on the latest frames, its own forecasts included, until there are `steps`."""
    frames, seen = past, past.shape[1]
    while frames.shape[1] < seen + steps:
        frames = torch.cat([frames, block(last_frames(frames, frames_in))], dim=1)
    return frames[:, seen : seen + steps]
