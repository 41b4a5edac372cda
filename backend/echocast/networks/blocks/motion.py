"""Motion and advection in torch, so that a network can be trained through them.

Motion fields are (batch, 2, y / CELL, x / CELL): (dx, dy) in input pixels per step.
"""

import torch
from torch import Tensor
from torch.nn import functional

CELL = 8
WINDOWS_CELLS = (6.0, 2.0, 0.6)
"""The reach of the wide, middle and narrow windows over which motion is fitted."""

_REDUCTIONS = (8, 8, 4, 4, 2, 2, 1)
_SUBSTEPS = 4


def resized(maps: Tensor, like: Tensor) -> Tensor:
    """Bilinear resampling of (batch, channel, y, x) to the grid of `like`."""
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear")


def origins(shift: Tensor, like: Tensor) -> Tensor:
    """The `grid_sample` grid that moves maps on the grid of `like` by `shift`, a motion field."""
    rows, columns = like.shape[-2:]
    dx, dy = shift.unbind(1)
    shares = torch.stack([dx / dx.shape[-1], dy / dy.shape[-2]], dim=1) * (2 / CELL)
    x = (torch.arange(columns, device=like.device) * 2 + 1) / columns - 1
    y = (torch.arange(rows, device=like.device) * 2 + 1) / rows - 1
    centres = torch.stack(torch.meshgrid(x, y, indexing="xy"))
    return (centres - resized(shares, like)).permute(0, 2, 3, 1)


def moved(maps: Tensor, shift: Tensor, outside: str = "zeros") -> Tensor:
    """(batch, channel, y, x) maps, at any resolution, moved by `shift`."""
    grid = origins(shift, maps)
    return functional.grid_sample(maps.float(), grid, padding_mode=outside, align_corners=False)


def travel(motion: Tensor, leads: Tensor) -> Tensor:
    """The displacement of the rain that arrives at each cell after (batch,) `leads` steps."""
    stride = leads.view(-1, 1, 1, 1) / _SUBSTEPS
    shift, velocity = torch.zeros_like(motion), motion
    for _ in range(_SUBSTEPS):
        velocity = moved(motion, shift + velocity * stride / 2, "border")
        shift = shift + velocity * stride
    return shift


def track(frames: Tensor, observed: Tensor) -> tuple[list[Tensor], Tensor]:
    """Pyramidal Lucas-Kanade: one motion that best explains every pair of frames.

    Args:
        frames: (batch, time, y, x) echo strength in [0, 1], on a grid that divides by `CELL`.
        observed: (batch, 1, y, x), 1 where every frame is observed.

    Returns:
        The motion in each of `WINDOWS_CELLS`, and (batch, 1, y / CELL, x / CELL) confidence.
    """
    stack = torch.cat([frames * observed, observed], dim=1)
    pyramid = {side: _soften(functional.avg_pool2d(stack, side)) for side in set(_REDUCTIONS)}
    motion = torch.zeros_like(pyramid[CELL][:, :2])
    windows = [_window(motion, reach) for reach in WINDOWS_CELLS]
    for side in _REDUCTIONS:
        equations = _normal_equations(pyramid[side], motion, side)
        fits = [torch.zeros_like(motion)]
        # Each window falls back on the wider one where it holds little echo.
        for (down, across), pull in zip(windows, (1e-5, 2e-3, 1e-2), strict=True):
            fits.append(_solve(down @ equations @ across, fits[-1], pull))
        motion = fits[1 if side == 8 else 2 if side == 4 else 3]
    return fits[1:], equations[:, :1] + equations[:, 2:3]


def _soften(maps: Tensor) -> Tensor:
    """A 3 x 3 binomial blur."""
    padded = functional.pad(maps, (1, 1, 1, 1), mode="replicate")
    pairs = padded[..., 1:] + padded[..., :-1]
    pairs = pairs[..., 1:] + pairs[..., :-1]
    pairs = pairs[..., 1:, :] + pairs[..., :-1, :]
    return (pairs[..., 1:, :] + pairs[..., :-1, :]) / 16


def _window(like: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """Matrices that average down and across. Their long tails carry motion into dry areas."""

    def matrix(size: int) -> Tensor:
        cells = torch.arange(size, device=like.device)
        weights = (1 + ((cells[:, None] - cells) / reach) ** 2 / 6) ** -3.5
        return weights / (2.6 * reach)

    return matrix(like.shape[-2]), matrix(like.shape[-1])


def _normal_equations(stack: Tensor, motion: Tensor, side: int) -> Tensor:
    """Each cell's (xx, xy, yy, x, y) terms of the least-squares fit, linearised round `motion`."""
    arrived = moved(stack, motion)
    earlier, later = arrived[:, :-2], stack[:, 1:-1]
    usable = (arrived[:, -1:] * stack[:, -1:] > 0.95).float()
    both = functional.pad(earlier + later, (1, 1, 1, 1), mode="replicate") / (4 * side)
    gx = both[..., 1:-1, 2:] - both[..., 1:-1, :-2]
    gy = both[..., 2:, 1:-1] - both[..., :-2, 1:-1]
    change = earlier - later
    # Robust weights: faint edges count nearly as much as strong ones, and large residuals little.
    weight = usable / (gx * gx + gy * gy + (change * change + 0.04**2) / side**2)
    u, v = resized(motion, stack).split(1, dim=1)
    wx, wy = weight * gx, weight * gy
    target = gx * u + gy * v + change
    terms = [wx * gx, wx * gy, wy * gy, wx * target, wy * target]
    means = torch.stack([term.mean(dim=1) for term in terms], dim=1)
    return functional.avg_pool2d(means, CELL // side)


def _solve(equations: Tensor, prior: Tensor, pull: float) -> Tensor:
    xx, xy, yy, x, y = equations.unbind(1)
    xx, yy, x, y = xx + pull, yy + pull, x + pull * prior[:, 0], y + pull * prior[:, 1]
    return torch.stack([yy * x - xy * y, xx * y - xy * x], dim=1) / (xx * yy - xy * xy)[:, None]
