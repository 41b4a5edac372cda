"""Small layers that several networks share.

Inside a network a sequence is a list of (batch, channel, y, x) maps, laid out channels-last.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

SLOPE = 0.2
Maps = Sequence[Tensor]


def conv(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    *,
    stride: int = 1,
    groups: int = 1,
    bias: bool = True,
) -> nn.Conv2d:
    """A same-padded convolution."""
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias)


def draw_normal(weight: Tensor, std: float) -> None:
    """Initialise weights, except on the meta device, where torch would take seconds over it."""
    if not weight.is_meta:
        nn.init.normal_(weight, std=std)


def leaky(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    """The layer and a leaky ReLU, initialised to preserve the variance of its input."""
    spread = layer.stride[0] ** 2 if layer.transposed else 1
    fan_in = layer.in_channels // layer.groups * layer.kernel_size[0] ** 2 / spread
    draw_normal(layer.weight, (2 / (1 + SLOPE**2) / fan_in) ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, nn.LeakyReLU(SLOPE))


def start_dry(layer: nn.Conv2d | nn.ConvTranspose2d, *, logits: bool = False) -> nn.Module:
    """An output layer initialised to forecast faint echo, as most scenes are mostly dry."""
    assert layer.bias is not None
    nn.init.constant_(layer.bias, -2.5 if logits else 0.05)
    return layer


def lowered(maps: Tensor) -> Tensor:
    """The maps in the autocast precision, so that they do not promote other maps to float32."""
    device = maps.device.type
    return maps.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else maps


def zeros(like: Tensor, channels: int, shrink: int = 1) -> Tensor:
    """A zero initial state with the batch, grid and memory layout of `like`."""
    batch, _, rows, columns = like.shape
    shape = (batch, channels, rows // shrink, columns // shrink)
    layout = torch.channels_last if like.stride(1) == 1 else torch.contiguous_format
    state = torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)
    return lowered(state.zero_())


def parts(maps: Tensor, count: int) -> Maps:
    """Equal groups of channels, such as a cell's gates.

    A CPU gets each as a block of its own. Slices of channels-last maps are runs of a few dozen
    numbers, too short for vector instructions: a sigmoid takes five times as long on them.
    """
    if not (maps.is_cpu and maps.stride(1) == 1):
        return maps.chunk(count, dim=1)
    return [part.contiguous(memory_format=torch.channels_last) for part in maps.chunk(count, dim=1)]


class OverTime(nn.Sequential):
    """Applies its layers to every map of a sequence in one batched call."""

    def forward(self, maps: Maps) -> Maps:
        if len(maps) == 1:
            return [super().forward(maps[0])]
        return super().forward(torch.cat(list(maps))).split(len(maps[0]))


class Joint(nn.Conv2d):
    """The sum of one convolution of each input, done as one convolution of them all."""

    def __init__(
        self, inputs: Sequence[int], outputs: int, kernel: int, *, bias: bool = True
    ) -> None:
        super().__init__(sum(inputs), outputs, kernel, padding=kernel // 2, bias=bias)
        self.inputs = tuple(inputs)

    def forward(self, *maps: Tensor) -> Tensor:
        return super().forward(torch.cat([lowered(part) for part in maps], dim=1))


class Patches(nn.PixelUnshuffle):
    """Pixel-unshuffles one-channel frames straight into channels-last."""

    def forward(self, frames: Tensor) -> Tensor:
        side = self.downscale_factor
        batch, _, rows, columns = frames.shape
        blocks = frames.reshape(batch, rows // side, side, columns // side, side).transpose(2, 3)
        return blocks.flatten(3).contiguous().permute(0, 3, 1, 2)


class Warped(nn.Conv2d):
    """A 1 x 1 convolution of `warp(maps, offsets)`."""

    def __init__(self, inputs: int, links: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__(inputs * links, outputs, 1, bias=bias)

    def forward(self, maps: Tensor, offsets: Tensor) -> Tensor:  # type: ignore[override]
        # The samples come channels-first. A matrix product spares reordering them, the largest
        # array of the step.
        samples = warp(maps, offsets).flatten(2)
        weights = lowered(self.weight.flatten(1)).expand(len(maps), -1, -1)
        mixed = torch.bmm(weights, samples).unflatten(2, maps.shape[2:])
        return mixed if self.bias is None else mixed + lowered(self.bias)[:, None, None]


def lay_out(network: nn.Module) -> None:
    """Make weights channels-last, except `Warped`'s: a weight must have its gradient's layout."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for module in network.modules():
        if isinstance(module, Warped):
            module.weight.data = module.weight.data.clone(memory_format=torch.contiguous_format)


def warp(maps: Tensor, offsets: Tensor) -> Tensor:
    """Sample bilinearly at L offsets from each pixel, with zero outside the grid.

    Args:
        maps: (batch, C, y, x).
        offsets: (batch, 2 L, y, x) in pixels: L eastward, then L southward.

    Returns:
        (batch, C L, y, x), with the samples of one channel side by side.
    """
    batch, _, rows, columns = maps.shape
    # In bfloat16 a position on a 256-pixel grid would be wrong by up to a pixel.
    east, south = offsets.float().chunk(2, dim=1)
    x = torch.arange(0.5, columns, device=maps.device)
    y = torch.arange(0.5, rows, device=maps.device)[:, None]
    grid = torch.stack([(x + east) * (2 / columns) - 1, (y + south) * (2 / rows) - 1], dim=-1)
    samples = functional.grid_sample(maps.float(), grid.flatten(1, 2), align_corners=False)
    return samples.reshape(batch, -1, rows, columns)
