"""SimVP: Gao et al. (2022), and Tan et al. (2022) for gSTA, as the OpenSTL benchmark runs them."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import torch
from torch import Tensor, nn

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.layers import SLOPE, Patches, conv, start_dry
from echocast.networks.blocks.time_channels import roll_forward
from echocast.networks.options import Count, Frames, Width
from echocast.networks.recipe import LAPTOP, Recipe


@dataclass(frozen=True)
class Config:
    """The sizes.

    Attributes:
        width: Channels of the encoder and the decoder.
        halvings: How often the encoder halves the grid, with two blocks each time.
        hidden, depth: The translator's channels and blocks (IncepU: blocks each way).
    """

    translator: Literal["incepu", "gsta"] = "incepu"
    width: Width = 64
    halvings: Annotated[int, range(1, 5)] = 2
    hidden: Width = 512
    depth: Annotated[int, range(2, 17)] = 8
    patch: Count = 1
    frames_in: Frames = 10


class Inception(nn.Module):
    """A 1 x 1 bottleneck, then the sum of grouped convolutions of four sizes."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        groups = 1 if hidden % 8 or outputs % 8 else 8
        self.narrow = conv(inputs, hidden, 1)
        self.branches = nn.ModuleList(
            nn.Sequential(
                conv(hidden, outputs, kernel, groups=groups),
                nn.GroupNorm(groups, outputs),
                nn.LeakyReLU(SLOPE),
            )
            for kernel in (3, 5, 7, 11)
        )

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.narrow(maps)
        first, *others = (branch(maps) for branch in self.branches)
        return sum(others, first)


class IncepU(nn.Module):
    """Inception blocks in and out, with concatenated skips."""

    def __init__(self, channels: int, hidden: int, depth: int) -> None:
        super().__init__()
        narrow = max(hidden // 2, 1)
        inputs = [channels] + [hidden] * (depth - 1)
        self.inward = nn.ModuleList(Inception(width, narrow, hidden) for width in inputs)
        self.bottom = Inception(hidden, narrow, hidden)
        outputs = [hidden] * (depth - 2) + [channels]
        self.outward = nn.ModuleList(Inception(2 * hidden, narrow, width) for width in outputs)

    def forward(self, maps: Tensor) -> Tensor:
        skips = []
        for block in self.inward:
            maps = block(maps)
            skips.append(maps)
        maps = self.bottom(skips.pop())
        for block in self.outward:
            maps = block(torch.cat([maps, skips.pop()], dim=1))
        return maps


class GatedAttention(nn.Module):
    """One gSTA block: a gated large-kernel convolution, then an MLP, each a scaled residual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width)
        self.gather = nn.Sequential(
            conv(width, width, 1),
            nn.GELU(),
            conv(width, width, 5, groups=width),
            nn.Conv2d(width, width, 7, padding=9, dilation=3, groups=width),
            conv(width, 2 * width, 1),
            nn.GLU(dim=1),
            conv(width, width, 1),
        )
        self.mlp = nn.Sequential(
            nn.BatchNorm2d(width),
            conv(width, 8 * width, 1),
            conv(8 * width, 8 * width, groups=8 * width),
            nn.GELU(),
            conv(8 * width, width, 1),
        )
        self.scales = nn.Parameter(torch.full((2, width), 0.01))

    def forward(self, maps: Tensor) -> Tensor:
        attention_scale, mlp_scale = self.scales[..., None, None]
        normed = self.norm(maps)
        maps = maps.addcmul(attention_scale, self.gather(normed) + normed)
        return maps.addcmul(mlp_scale, self.mlp(maps))


def _gsta(channels: int, hidden: int, depth: int) -> nn.Sequential:
    inner = (GatedAttention(hidden) for _ in range(depth - 1))
    if channels == hidden:
        return nn.Sequential(GatedAttention(channels), *inner)
    first, last = conv(channels, hidden, 1), conv(hidden, channels, 1)
    return nn.Sequential(GatedAttention(channels), first, *inner, last)


def _block(inputs: int, width: int, *, stride: int = 1, enlarge: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = [conv(inputs, 4 * width if enlarge else width, stride=stride)]
    if enlarge:
        layers.append(nn.PixelShuffle(2))
    return nn.Sequential(*layers, nn.GroupNorm(2, width), nn.SiLU())


class SimVP(Network):
    """Emits as many frames as it reads; longer horizons roll forward."""

    local = False  # Group normalisation takes its statistics over the whole grid.

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, pixels, inner = config.width, config.patch**2, range(2 * config.halvings - 1)
        self.multiple, self.frames_in = config.patch * 2**config.halvings, config.frames_in
        self.stem = nn.Sequential(Patches(config.patch), _block(pixels, width))
        self.encoder = nn.Sequential(*(_block(width, width, stride=2 - i % 2) for i in inner))
        translator = IncepU if config.translator == "incepu" else _gsta
        self.translator = translator(config.frames_in * width, config.hidden, config.depth)
        self.decoder = nn.Sequential(*(_block(width, width, enlarge=i % 2 == 0) for i in inner))
        self.head = nn.Sequential(
            _block(width, width), start_dry(conv(width, pixels, 1)), nn.PixelShuffle(config.patch)
        )

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        return Rollout(roll_forward(self.translate, past, self.frames_in, steps))

    def translate(self, frames: Tensor) -> Tensor:
        """The `frames_in` frames that follow these."""
        skip = self.stem(frames.flatten(0, 1))
        latent = self.encoder(skip)
        folded = self.translator(latent.reshape(len(frames), -1, *latent.shape[2:]))
        return self.head(skip + self.decoder(folded.reshape(latent.shape))).view(frames.shape)


PRESETS = {
    "paper": Config(),
    "small": Config("gsta", width=8, halvings=1, hidden=48, depth=3, patch=2),
}
RECIPES = {"paper": Recipe(schedule="one-cycle"), "small": replace(LAPTOP, growing=False)}
