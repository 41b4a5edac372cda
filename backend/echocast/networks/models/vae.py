"""A VAE with inverted residuals, local self-attention and vector quantisation, each a switch.

The paper calls its output a reconstruction. Here the encoder sees only the past and the target
is the future. All widths, the window, the codebook's size and the loss weights are reconstructed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Generator, Tensor, nn

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.attention import LocalAttention
from echocast.networks.blocks.codebook import Codebook
from echocast.networks.blocks.layers import conv, leaky, start_dry
from echocast.networks.blocks.time_channels import roll_forward
from echocast.networks.options import Count, Frames, Kernel, Width
from echocast.networks.recipe import GPU, LAPTOP, Recipe

KL_WEIGHT = 1e-4
FIRST_LOG_VARIANCE = -6.0
"""Noise of unit variance would swamp the signal of an untrained encoder."""


@dataclass(frozen=True)
class Config:
    """The three switches, then the sizes.

    Attributes:
        hidden: Widths at full, half and quarter resolution; the latent map is at the last.
        expansion: How much wider an inverted residual is inside.
        blocks: How many blocks each lower resolution has, in the encoder and in the decoder.
        window: The side of the attention's neighbourhood.
    """

    inverted_residuals: bool = True
    attention: bool = True
    quantise: bool = True
    hidden: tuple[Width, Width, Width] = (64, 128, 128)
    latent: Width = 64
    expansion: Count = 4
    blocks: Count = 2
    window: Kernel = 7
    codes: Width = 512
    frames_in: Frames = 5
    frames_out: Frames = 5


class InvertedResidual(nn.Sequential):
    """Expands, convolves depthwise and then pointwise, and projects back down linearly."""

    def __init__(self, width: int, expansion: int) -> None:
        wide = width * expansion
        super().__init__(
            conv(width, wide, 1),
            nn.ReLU6(),
            conv(wide, wide, groups=wide),
            conv(wide, wide, 1),
            nn.ReLU6(),
            conv(wide, width, 1),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


def _normed(layer: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [layer, nn.GroupNorm(8, layer.out_channels), nn.SiLU()]


def _blocks(width: int, config: Config) -> list[nn.Module]:
    if config.inverted_residuals:
        return [InvertedResidual(width, config.expansion) for _ in range(config.blocks)]
    return [
        nn.Sequential(*_normed(conv(width, width)), *_normed(conv(width, width)))
        for _ in range(config.blocks)
    ]


def _attention(config: Config) -> list[nn.Module]:
    return [LocalAttention(config.hidden[-1], config.window)] if config.attention else []


class VAE(Network):
    """Forecasts from the latent mean; sampling the latent gives an uncalibrated ensemble."""

    multiple = 4
    stochastic = True

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.frames_in, self.local = config.frames_in, config.inverted_residuals
        fine, _, coarse = config.hidden
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        for upper, lower in pairwise(config.hidden):
            down += [*leaky(conv(upper, lower, stride=2)), *_blocks(lower, config)]
            enlarge = nn.ConvTranspose2d(lower, upper, 4, stride=2, padding=1)
            up = [*_blocks(lower, config), *leaky(enlarge), *up]
        self.encoder = nn.Sequential(
            *leaky(conv(config.frames_in, fine)),
            *down,
            *_attention(config),
            conv(coarse, 2 * config.latent, 1),
        )
        self.codebook = Codebook(config.codes, config.latent) if config.quantise else None
        self.decoder = nn.Sequential(
            conv(config.latent, coarse, 1),
            *_attention(config),
            *up,
            start_dry(conv(fine, config.frames_out)),
        )

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        if self.training and self.codebook:
            self.codebook.reseed()
        return self._roll(past, steps, torch.randn_like if self.training else None)

    def sample(self, past: Tensor, steps: int, noise: Generator) -> Tensor:
        def draw(like: Tensor) -> Tensor:
            return torch.randn(like.shape, generator=noise).to(like.device)

        return self.crop(self._roll(self.pad(past), steps, draw).frames, past).clamp(0, 1)

    def encode(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The latent map's mean and log variance, from `frames_in` padded frames."""
        mean, log_variance = self.encoder(frames.squeeze(2)).float().chunk(2, dim=1)
        return mean, (log_variance + FIRST_LOG_VARIANCE).clamp(-20, 10)

    def _roll(self, past: Tensor, steps: int, draw: Callable[[Tensor], Tensor] | None) -> Rollout:
        terms: dict[str, list[Tensor]] = {}
        measures = {}

        def block(frames: Tensor) -> Tensor:
            mean, log_variance = self.encode(frames)
            divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
            terms.setdefault("kl", []).append(KL_WEIGHT * divergence)
            latent = mean.addcmul((log_variance / 2).exp(), draw(mean)) if draw else mean
            if self.codebook:
                latent, loss, chosen = self.codebook(latent)
                terms.setdefault("codebook", []).append(loss)
                measures["perplexity"] = self.codebook.perplexity(chosen)
            return self.decoder(latent).unsqueeze(2)

        frames = roll_forward(block, past, self.frames_in, steps)
        penalties = {name: torch.stack(values).mean() for name, values in terms.items()}
        return Rollout(frames, penalties=penalties, measures=measures)


PRESETS = {
    "paper": Config(),
    "small": Config(hidden=(16, 32, 56), latent=16, expansion=2),
    "wide": Config(hidden=(32, 48, 96), latent=16, expansion=2, blocks=5, codes=2048),
}
RECIPES = {
    # 300 epochs of about 10,000 events.
    "paper": Recipe(part_lrs=(("encoder.", 1e-4),), schedule="staircase", steps=187_500),
    "small": replace(LAPTOP, lr=3e-3, growing=False),
    "wide": GPU,
}
