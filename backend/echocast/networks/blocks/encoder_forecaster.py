"""The encoder and forecaster of Shi et al. (2017), for any recurrent layer."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.cells import Layer
from echocast.networks.blocks.layers import Maps, OverTime, Patches, conv, leaky, start_dry
from echocast.networks.options import Count, Width
from echocast.networks.recipe import Recipe

PAPER_RECIPE = Recipe(lr=1e-4, betas=(0.5, 0.999), batch=4, steps=200_000, clip=10)


@dataclass(frozen=True)
class Levels:
    """The sizes of the encoder and the forecaster.

    Attributes:
        hidden: The recurrent layers' widths, from fine to coarse.
        stem: The width of the first and last convolutions.
        coordinates: Whether coordinate channels join the input. They tie a network to one grid.
    """

    hidden: tuple[Width, Width, Width] = (64, 96, 96)
    stem: Width = 16
    patch: Count = 1
    coordinates: bool = True


class ThreeLevels(Network):
    """Encodes from fine to coarse, then forecasts from coarse to fine."""

    def __init__(self, config: Levels, layer: Callable[[int, int], Layer]) -> None:
        """`layer(inputs, hidden)` makes one layer; the coarsest forecaster has 0 inputs."""
        super().__init__()
        (fine, middle, coarse), stem, pixels = config.hidden, config.stem, config.patch**2
        self.multiple, self.local = 4 * config.patch, not config.coordinates
        self.patches = OverTime(Patches(config.patch))
        self.down = nn.ModuleList(
            [
                OverTime(*leaky(conv(pixels + 3 * config.coordinates, stem))),
                OverTime(*leaky(conv(fine, middle, stride=2))),
                OverTime(*leaky(conv(middle, coarse, stride=2))),
            ]
        )
        self.encoder = nn.ModuleList(
            [layer(stem, fine), layer(middle, middle), layer(coarse, coarse)]
        )
        self.forecaster = nn.ModuleList(
            [layer(0, coarse), layer(coarse, middle), layer(middle, fine)]
        )
        head = OverTime(
            *leaky(nn.ConvTranspose2d(fine, stem, 3, padding=1, bias=False)),
            *leaky(conv(stem, stem)),
            start_dry(conv(stem, pixels, 1)),
            nn.PixelShuffle(config.patch),
        )
        self.up = nn.ModuleList([_double(coarse), _double(middle), head])

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        maps, states = self.patches(past.unbind(1)), []
        if not self.local:
            maps = _with_coordinates(maps)
        for down, layer in zip(self.down, self.encoder, strict=True):
            maps, state = layer(down(maps))
            states.append(state)
        maps = None
        for layer, up in zip(self.forecaster, self.up, strict=True):
            maps = up(layer(maps, states.pop(), steps)[0])
        return Rollout(torch.stack(maps, dim=1))


def _double(width: int) -> OverTime:
    return OverTime(*leaky(nn.ConvTranspose2d(width, width, 4, stride=2, padding=1, bias=False)))


def _with_coordinates(maps: Maps) -> Maps:
    batch, _, rows, columns = maps[0].shape
    y, x = (torch.linspace(-1, 1, size, device=maps[0].device) for size in (rows, columns))
    grids = torch.stack([*torch.meshgrid(x, y, indexing="xy"), x.new_ones(rows, columns)])
    return [torch.cat([frame, grids.expand(batch, -1, -1, -1)], dim=1) for frame in maps]
