"""Self-attention over each pixel's neighbourhood, after Ramachandran et al. (2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.errors import InputError
from echocast.networks.blocks.layers import conv

BLOCK = 4
"""Queries go in blocks of this side, which share their keys: one matrix product a block."""


class LocalAttention(nn.Module):
    """Residual attention over a square window with learned offsets, then a residual MLP.

    Attributes:
        recorded: Set this to a list to collect the (batch, head, y, x, window, window) weights.
    """

    def __init__(self, width: int, window: int = 7, heads: int = 4) -> None:
        super().__init__()
        if width % heads:
            raise InputError(f"Attention needs a width that divides by {heads}, got {width}.")
        self.window, self.heads = window, heads
        self.project = conv(width, 3 * width, 1)
        self.offsets = nn.Parameter(torch.empty(heads, width // heads, window**2).normal_(std=0.5))
        self.mlp = nn.Sequential(conv(width, 2 * width, 1), nn.SiLU(), conv(2 * width, width, 1))
        self.recorded: list[Tensor] | None = None

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps + self.attend(maps)
        return maps + self.mlp(maps)

    def attend(self, maps: Tensor) -> Tensor:
        """The mean of the values around each pixel, weighted by softmax(q (k + r) / sqrt d)."""
        batch, width, rows, columns = maps.shape
        reach, depth = self.window // 2, width // self.heads
        queries, keys, values = self.project(maps).unflatten(1, (3, self.heads, depth)).unbind(1)
        queries = _blocks(queries * depth**-0.5, 0)
        logits = queries @ _blocks(keys, reach).mT
        around = self._neighbours(maps.device)
        index = around.expand(*logits.shape[:-1], -1)
        near = logits.gather(-1, index) + queries @ self.offsets[:, None, None]
        inside = _blocks(maps.new_ones(1, rows, columns), reach)[..., 0][..., around] > 0
        weights = near.float().masked_fill(~inside, -1e9).softmax(dim=-1).to(logits.dtype)
        if self.recorded is not None:
            by_pixel = _pixels(weights)[:, :, :rows, :columns]
            self.recorded.append(by_pixel.unflatten(-1, (self.window, self.window)))
        mixed = torch.zeros_like(logits).scatter(-1, index, weights) @ _blocks(values, reach)
        return _pixels(mixed)[:, :, :rows, :columns].movedim(-1, 2).reshape(batch, width, rows, -1)

    def _neighbours(self, device: torch.device) -> Tensor:
        """(pixel of a block, place in its window): the index among the block's keys."""
        side = BLOCK + self.window - 1
        keys = torch.arange(side**2, device=device).view(side, side)
        return keys.unfold(0, self.window, 1).unfold(1, self.window, 1).reshape(BLOCK**2, -1)


def _blocks(maps: Tensor, halo: int) -> Tensor:
    """(..., depth, y, x) to (..., block row, block column, pixel, depth), each with its halo."""
    extra_y, extra_x = (-size % BLOCK for size in maps.shape[-2:])
    padded = functional.pad(maps, (halo, halo + extra_x, halo, halo + extra_y))
    side = BLOCK + 2 * halo
    return padded.unfold(-2, side, BLOCK).unfold(-2, side, BLOCK).movedim(-5, -1).flatten(-3, -2)


def _pixels(blocks: Tensor) -> Tensor:
    """(batch, head, block row, block column, pixel, n) to (batch, head, y, x, n)."""
    return blocks.unflatten(4, (BLOCK, BLOCK)).transpose(3, 4).flatten(4, 5).flatten(2, 3)
