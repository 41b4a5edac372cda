"""Simulated faults of real radar, added to a network's input while its target stays clean.

Frames are (batch, time, y, x) reflectivity in [0, 1], NaN where missing. Nothing here reads a
value back from the device, so a CUDA graph can capture it.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from echocast.networks.blocks.motion import CELL, moved, track
from echocast.quantity import DBZ

DB = 1 / (DBZ.high - DBZ.low)
MOTION_FRAMES = 4


def raise_lowest_echo(frames: Tensor, chance: float) -> Tensor:
    """Make some windows dry below 8 to 17 dBZ, as many radars are. Their targets must be so too."""
    floor = _coin(frames, chance) * uniform(frames, 8 * DB, 17 * DB)
    return frames.masked_fill(frames < floor, 0)


def add_artefacts(frames: Tensor, chance: float) -> tuple[Tensor, Tensor]:
    """Give each window each kind of fault with this chance.

    Returns:
        The frames, and a mask of the pixels that were lost and then filled from another frame.
    """
    frames, filled = _with_outage(frames, _coin(frames, chance))
    frames = frames - _coin(frames, chance / 2) * _blockage(frames)
    for false_echo in (_spike, _speckle, _fixed_clutter):
        frames = torch.maximum(frames, _coin(frames, chance) * false_echo(frames))
    width = uniform(frames, 2 * DB, 6 * DB)
    classes = (frames / width).round() * width
    return torch.where(_coin(frames, chance), classes, frames).clamp(0, 1), filled


def _with_outage(frames: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """A disc is lost from some frames. Mostly it is filled along the motion, as `nowcast` does."""
    lost = chosen & _some_frames(frames, 0.15) & _disc(frames, 0.05, 1.2)
    rows, columns = frames.shape[2:]
    padded = functional.pad(frames.nan_to_num(0), (0, -columns % CELL, 0, -rows % CELL))
    recent = padded[:, -MOTION_FRAMES:]
    motion = track(2 * recent, torch.ones_like(recent[:, :1]))[0][1]
    earlier = moved(padded, motion, "border")[..., :rows, :columns].roll(1, dims=1)
    lost[:, 0] = False
    filled = lost & ~frames.isnan() & ~frames.isnan().roll(1, dims=1) & _coin(frames, 0.8)
    return torch.where(filled, earlier, frames.masked_fill(lost, torch.nan)), filled


def _blockage(frames: Tensor) -> Tensor:
    """The loss behind a hill or a building: a sector of 2 to 12 degrees."""
    along, across = _beam(frames)
    inside = across < along * uniform(frames, math.radians(1), math.radians(6))
    return inside * uniform(frames, 5 * DB, 40 * DB)


def _spike(frames: Tensor) -> Tensor:
    """Interference: one ray, whose echo grows with range."""
    along, across = _beam(frames)
    half_width = uniform(frames, 0.4, 1) + along * uniform(frames, 0, math.radians(1))
    inside = (along > 0) & (across < half_width) & (along < uniform(frames, 30, 250))
    dbz = uniform(frames, 12, 52) + uniform(frames, 0, 20) * (along / 60).clamp(0.2, 2).log10()
    flicker = torch.randn_like(frames) * uniform(frames, 0, 4)
    return (inside & _some_frames(frames, 0.3)) * (dbz + flicker) * DB


def _speckle(frames: Tensor) -> Tensor:
    """Single hot pixels, from a few to a dense patch, in other places in each frame."""
    density = 10 ** uniform(frames, -3.7, -1)
    hot = (torch.rand_like(frames) < density) & _disc(frames, 0.1, 1) & _some_frames(frames, 0.5)
    return hot * (uniform(frames, 20, 60) + 15 * (torch.rand_like(frames) - 0.5)) * DB


def _fixed_clutter(frames: Tensor) -> Tensor:
    """Ground echo: pixels and small patches that stay in place and hardly change."""
    pixels = torch.randn_like(frames[:, :1])
    patches = 3 * functional.avg_pool2d(pixels, 3, stride=1, padding=1)
    texture = torch.where(_coin(frames, 0.5), pixels, patches)
    inside = (texture > uniform(frames, 0.8, 3.3)) & _disc(frames, 0.03, 0.5)
    inside = inside | (_coin(frames, 0.3) & _disc(frames, 0.01, 0.05))
    dbz = uniform(frames, 20, 55) + torch.randn_like(pixels) * uniform(frames, 0, 8)
    return inside * (dbz + torch.randn_like(frames) * uniform(frames, 0, 2)) * DB


def _beam(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Distances in pixels along and across a ray that crosses the window from a random radar."""
    south, east = _offsets(frames)
    bearing = uniform(frames, 0, 2 * math.pi)
    along = east * bearing.cos() + south * bearing.sin() + uniform(frames, 0, 80)
    return along, (south * bearing.cos() - east * bearing.sin()).abs()


def _disc(frames: Tensor, least: float, most: float) -> Tensor:
    """A disc whose radius lies between these shares of the window's side."""
    return torch.hypot(*_offsets(frames)) < uniform(frames, least, most) * max(frames.shape[2:])


def _offsets(frames: Tensor) -> tuple[Tensor, Tensor]:
    """How far each row lies south, and each column east, of a random point."""
    rows, columns = (torch.arange(side, device=frames.device) for side in frames.shape[2:])
    south = rows[:, None] - uniform(frames, 0, len(rows))
    return south, columns - uniform(frames, 0, len(columns))


def _some_frames(frames: Tensor, chance: float) -> Tensor:
    """(batch, time, 1, 1): each frame with this chance, and the last one more often."""
    draws = torch.rand_like(frames[:, :, :1, :1])
    draws[:, -1] -= 0.4
    return (draws < chance) | _coin(frames, chance / 2)


def _coin(frames: Tensor, chance: float) -> Tensor:
    return uniform(frames, 0, 1) < chance


def uniform(frames: Tensor, low: float, high: float) -> Tensor:
    """One random number for each window."""
    return frames.new_empty(len(frames), *[1] * (frames.ndim - 1)).uniform_(*sorted((low, high)))
