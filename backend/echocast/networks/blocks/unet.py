"""A light U-Net that runs on any grid size in bounded memory."""

from collections.abc import Sequence
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.networks.blocks.layers import conv, draw_normal, lowered

TILE = 512


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layer = conv(inputs, outputs, stride=stride)
    draw_normal(layer.weight, (2 / (9 * inputs)) ** 0.5)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Maps (batch, inputs, y, x) to (batch, outputs, y, x); y and x divide by `multiple`.

    Skips are added, not concatenated, and the finest level, which costs most, has two layers.
    In training, channel dropout applies to the coarser maps.
    """

    def __init__(
        self, inputs: int, widths: Sequence[int], outputs: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout2d(dropout)
        self.multiple = 2 ** (len(widths) - 1)
        self.stem = _layer(inputs, widths[0])
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, 2), _layer(coarse, coarse)) for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(_layer(fine, fine) for fine, _ in steps)
        self.head = conv(widths[0], outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """Tiles overlap by more than the receptive field, so they join exactly."""
        rows, columns = maps.shape[-2:]
        halo = 8 * self.multiple
        if max(rows, columns) <= TILE + 2 * halo:
            return self._whole(maps)
        result = lowered(maps[:0]).new_empty(len(maps), self.head.out_channels, rows, columns)
        for top, left in product(range(0, rows, TILE), range(0, columns, TILE)):
            above, before = min(top, halo), min(left, halo)
            tile = maps[..., top - above : top + TILE + halo, left - before : left + TILE + halo]
            inner = self._whole(tile)[..., above : above + TILE, before : before + TILE]
            result[..., top : top + TILE, left : left + TILE] = inner
        return result

    def _whole(self, maps: Tensor) -> Tensor:
        skips = [self.stem(maps.contiguous(memory_format=torch.channels_last))]
        for down in self.down:
            skips.append(self.dropout(down(skips[-1])))
        maps = skips.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            coarse = narrow(maps)
            # CUDA's autocast would enlarge in float32, at twice the memory traffic.
            with torch.autocast(coarse.device.type, enabled=False):
                enlarged = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
            maps = up(skips.pop() + enlarged)
        return self.head(maps)
