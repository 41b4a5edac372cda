"""PhyDNet: Le Guen and Thome (2020), as in their code, which corrects while forecasting too."""

from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from echocast.networks.base import Rollout, Teacher
from echocast.networks.blocks.autoregressive import Autoregressive
from echocast.networks.blocks.cells import ConvLSTMCell, State
from echocast.networks.blocks.layers import SLOPE, Joint, OverTime, conv, start_dry, zeros
from echocast.networks.options import Count, Kernel, Width, Widths
from echocast.networks.recipe import LAPTOP, Recipe


@dataclass(frozen=True)
class Config:
    """The sizes.

    Attributes:
        width: Channels of the latent map, of PhyCell and of the last ConvLSTM.
        hidden: The ConvLSTM layers before that last one.
        groups: Of each block's group normalisation.
        order: PhyCell has order x order filters of that size, one for each derivative.
    """

    width: Width = 64
    hidden: Widths = (128, 128)
    groups: Count = 16
    order: Kernel = 7


def moments(filters: Tensor) -> Tensor:
    """m[a, b] = sum of u^a v^b w[u, v] / (a! b!) for (..., k, k) filters, u and v centred."""
    # Powers up to 3^6 cancel one another, so use the widest type; Apple GPUs have no float64.
    dtype = torch.float32 if filters.is_mps else torch.float64
    orders = torch.arange(filters.shape[-1], dtype=dtype, device=filters.device)
    factorials = orders.clamp(min=1).cumprod(dim=0)
    basis = (orders - len(orders) // 2) ** orders[:, None] / factorials[:, None]
    with torch.autocast(filters.device.type, enabled=False):
        return basis @ filters.to(dtype) @ basis.T


class PhyCell(nn.Module):
    """Steps a learned differential equation, then corrects the result towards its input."""

    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.derivatives = conv(width, order**2, order)
        self.combine = nn.Sequential(nn.GroupNorm(order, order**2), conv(order**2, width, 1))
        self.gain = Joint((width, width), width, 3)

    def forward(self, seen: Tensor, state: Tensor) -> Tensor:
        predicted = state + self.combine(self.derivatives(state))
        return predicted.addcmul(self.gain(seen, state).sigmoid(), seen - predicted)

    def moment_loss(self) -> Tensor:
        """How far filter k a + b is from the derivative of order (a, b), summed over channels."""
        found = moments(self.derivatives.weight).flatten(2)
        wanted = torch.eye(len(found), dtype=found.dtype, device=found.device)[:, None]
        return (found - wanted).square().mean(dim=(0, 2)).sum().float()


def _transposed(inputs: int, outputs: int, stride: int = 1) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 3, stride, padding=1, output_padding=stride - 1)


def _blocks(groups: int, *layers: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(
        *(
            nn.Sequential(layer, nn.GroupNorm(groups, layer.out_channels), nn.LeakyReLU(SLOPE))
            for layer in layers
        )
    )


class SideBySide(nn.ModuleList):
    """Gives one map to the physical and the residual branch, and concatenates their outputs."""

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


class Added(nn.ModuleList):
    """Gives each branch its half of the channels, and adds their outputs."""

    def forward(self, maps: Tensor) -> Tensor:
        physical, residual = maps.chunk(2, dim=1)
        return self[0](physical) + self[1](residual)


class PhyDNet(Autoregressive):
    """A physical and a residual branch between one encoder and one decoder."""

    multiple = 4
    local = False  # Group normalisation takes its statistics over the whole grid.

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, half, groups = config.width, max(config.width // 2, 1), config.groups
        self.encoder = OverTime(
            _blocks(groups, conv(1, half, stride=2), conv(half, half), conv(half, width, stride=2)),
            SideBySide(_blocks(groups, conv(width, width), conv(width, width)) for _ in range(2)),
        )
        self.physics = PhyCell(width, config.order)
        widths = pairwise((width, *config.hidden, width))
        self.cells = nn.ModuleList(ConvLSTMCell((below,), above) for below, above in widths)
        self.decoder = OverTime(
            Added(
                _blocks(groups, _transposed(width, width), _transposed(width, width))
                for _ in range(2)
            ),
            _blocks(groups, _transposed(width, half, 2), _transposed(half, half)),
            start_dry(_transposed(half, 1, 2), logits=True),
            nn.Sigmoid(),
        )

    def advance(
        self, features: Tensor, state: tuple[Tensor, list[State | None]] | None
    ) -> tuple[Tensor, tuple[Tensor, list[State | None]]]:
        seen, residual = features.chunk(2, dim=1)
        physical, layers = state or (zeros(seen, seen.shape[1]), [None] * len(self.cells))
        physical = self.physics(seen, physical)
        for index, cell in enumerate(self.cells):
            layers[index] = residual, _ = cell(layers[index], residual)
        return torch.cat([physical, residual], dim=1), (physical, layers)

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        result = super().unroll(past, steps, teacher)
        if not self.training:
            return result
        return replace(result, penalties={"moments": self.physics.moment_loss()})


PRESETS = {"paper": Config(), "small": Config(width=24, hidden=(32,), groups=2, order=3)}
RECIPES = {
    # The authors' 2,000 epochs of 625 batches, with no teacher forcing after epoch 333.
    "paper": Recipe(steps=1_250_000, sampling=1 / 6),
    "small": replace(LAPTOP, sampling=0.2),
}
