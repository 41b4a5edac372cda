"""Three terms against blur. The ConvLSTM paper only names them: the details are reconstructed.

Each takes the past, the forecast and the truth as (batch, time, 1, y, x) in [0, 1]. Where the
truth is missing, both it and the forecast count as dry, so no gradient comes from there.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from echocast.forecasting.card import ModelCard
from echocast.forecasting.extrapolation.motion import estimate_motion
from echocast.networks.blocks.layers import SLOPE, conv, warp
from echocast.networks.blocks.pooling import adaptive_mean
from echocast.quantity import Quantity, quantity_named
from echocast.scores.metrics import lpips
from echocast.sequence import RadarSequence
from echocast.training.data.batches import decode
from echocast.training.data.windows import Windows
from echocast.training.losses.pixel import masked_mean, mse

AUTOENCODER_STEPS = 150


class AuxiliaryLoss(nn.Module):
    """A term that is added to the pixel loss, times `weight`."""

    graph_safe = True

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight


class Adversarial(AuxiliaryLoss):
    """Hinge losses of a patch discriminator that sees the input and future frames together."""

    def __init__(self, weight: float, frames: int) -> None:
        super().__init__(weight)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((frames, 32, 64, 128)):
            layers += [spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(SLOPE)]
        self.critic = nn.Sequential(*layers, spectral_norm(conv(128, 1)))

    def forward(self, past: Tensor, forecast: Tensor, truth: Tensor) -> Tensor:
        self.requires_grad_(False)
        try:
            return -self._mean(self._discriminate(past, _visible(forecast, truth)), truth)
        finally:
            self.requires_grad_(True)

    def own_loss(self, past: Tensor, forecast: Tensor, truth: Tensor) -> Tensor:
        """What the discriminator minimises."""
        both = torch.cat([truth.nan_to_num(0), _visible(forecast.detach(), truth)])
        real, fake = self._discriminate(torch.cat([past, past]), both).chunk(2)
        return self._mean((1 - real).relu() + (1 + fake).relu(), truth)

    def _discriminate(self, past: Tensor, future: Tensor) -> Tensor:
        frames = torch.cat([past.nan_to_num(0), future], dim=1).squeeze(2)
        frames = functional.pad(frames, (0, -frames.shape[3] % 8, 0, -frames.shape[2] % 8))
        # Spectral norm keeps its vectors in float32 and updates them in place.
        with torch.autocast(frames.device.type, enabled=False):
            return self.critic(frames)

    @staticmethod
    def _mean(patches: Tensor, truth: Tensor) -> Tensor:
        return _observed_mean(patches, (~truth.isnan()).any(dim=1))


class Perceptual(AuxiliaryLoss):
    """L1 distance between the features of a frozen network."""

    note: str

    def features(self, frames: Tensor) -> list[Tensor]:
        """Maps at three scales of (batch, 1, y, x) frames."""
        raise NotImplementedError

    def forward(self, past: Tensor, forecast: Tensor, truth: Tensor) -> Tensor:
        observed = ~truth.isnan().flatten(0, 1)
        ours = self.features(_visible(forecast, truth).flatten(0, 1))
        true = self.features(truth.nan_to_num(0).flatten(0, 1))
        pairs = zip(ours, true, strict=True)
        return torch.stack([_observed_mean((a - b).abs(), observed) for a, b in pairs]).mean()


class VggPerceptual(Perceptual):
    """VGG16's relu1_2, relu2_2 and relu3_3."""

    note = "The perceptual loss used VGG16."

    def __init__(self, weight: float) -> None:
        super().__init__(weight)
        self.vgg = lpips.load_features()

    def features(self, frames: Tensor) -> list[Tensor]:
        return self.vgg(frames, blocks=3)


class AutoencoderPerceptual(Perceptual):
    """The encoder of a small autoencoder, for users who have not fetched VGG16."""

    note = "The perceptual loss used a small autoencoder of the training frames, not VGG16."

    def __init__(self, weight: float) -> None:
        super().__init__(weight)
        stages = (conv(1, 8), conv(8, 16, stride=2), conv(16, 32, stride=2))
        self.stages = nn.ModuleList(nn.Sequential(one, nn.LeakyReLU(SLOPE)) for one in stages)
        self.requires_grad_(False)

    def features(self, frames: Tensor) -> list[Tensor]:
        maps = [frames]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def learn(self, windows: Windows) -> None:
        """Fit the encoder by reconstructing training frames."""
        decoder = nn.Sequential(conv(32, 16), nn.PixelShuffle(4))
        self.requires_grad_(True)
        optimiser = torch.optim.Adam([*self.parameters(), *decoder.parameters()], 3e-3)
        for step in range(AUTOENCODER_STEPS):
            frames = decode(torch.from_numpy(windows.batch(8, [step])[:, :1]))[:, 0]
            rebuilt = decoder(self.features(frames.nan_to_num(0))[-1])
            optimiser.zero_grad()
            mse(rebuilt[..., : frames.shape[2], : frames.shape[3]], frames).backward()
            optimiser.step()
        self.requires_grad_(False).zero_grad()


class Advection(AuxiliaryLoss):
    """How far each forecast frame is from the one before it, moved along the inputs' motion."""

    graph_safe = False  # OpenCV finds the motion, on the CPU.

    def __init__(self, weight: float, quantity: Quantity) -> None:
        super().__init__(weight)
        self.quantity = quantity

    def forward(self, past: Tensor, forecast: Tensor, truth: Tensor) -> Tensor:
        observed = ~torch.cat([past[:, -1:], truth], dim=1).isnan().squeeze(2)
        before = torch.cat([past[:, -1:].nan_to_num(0), forecast[:, :-1]], dim=1).squeeze(2)
        back = -self._motion(past)
        inflow = warp(observed[:, :-1].float(), back) < 0.999
        residual = (forecast.squeeze(2) - warp(before * observed[:, :-1], back)).abs()
        return masked_mean(residual, observed[:, 1:] & ~inflow)

    def _motion(self, past: Tensor) -> Tensor:
        """(batch, 2, y, x) pixels per step, east and south."""
        windows = self.quantity.unscale(past.squeeze(2).cpu().numpy())
        fields = [estimate_motion(RadarSequence(window, self.quantity)) for window in windows]
        return torch.from_numpy(np.stack(fields)).permute(0, 3, 1, 2).to(past.device)


def build_auxiliary_losses(
    weights: Mapping[str, float], card: ModelCard, use_vgg: bool
) -> dict[str, AuxiliaryLoss]:
    """The terms that have a weight, for a network with this card."""
    builders = {
        "adversarial": lambda weight: Adversarial(weight, card.frames_in + card.frames_out),
        "perceptual": VggPerceptual if use_vgg else AutoencoderPerceptual,
        "advection": lambda weight: Advection(weight, quantity_named(card.quantity)),
    }
    return {name: builders[name](weight) for name, weight in weights.items() if weight}


def _visible(forecast: Tensor, truth: Tensor) -> Tensor:
    return forecast.masked_fill(truth.isnan(), 0)


def _observed_mean(maps: Tensor, observed: Tensor) -> Tensor:
    """The mean of (batch, channel, y, x) maps where a finer (batch, 1, y, x) mask has any pixel."""
    keep = adaptive_mean(observed, *maps.shape[2:]) > 0
    return masked_mean(maps.float(), keep)
