"""The quantum CNN and the classical networks that it is compared with.

Each network holds one independent copy for every seed along its first axis, so all seeds train in
one pass. It maps what `prepare` makes of the windows, as (seed, batch, ...), to (seed, batch).
"""

import math

import torch
from torch import Generator, Tensor, nn

from echocast.quantum.cnn.filters import Filters, encode

ENCODING_RANGE = 0.5
"""Inputs are scaled to [0, this], since 0 and 1 would encode the same state."""


def _uniform(seeds: list[Generator], shape: tuple[int, ...], bound: float) -> nn.Parameter:
    draws = torch.stack([torch.rand(shape, generator=seed) for seed in seeds])
    return nn.Parameter((2 * draws - 1) * bound)


class Dense(nn.Module):
    """A linear layer for each seed, on (seed, batch, features)."""

    def __init__(self, seeds: list[Generator], inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = _uniform(seeds, (inputs, outputs), inputs**-0.5)
        self.bias = _uniform(seeds, (1, outputs), inputs**-0.5)

    def forward(self, features: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, features, self.weight)


class Regressor(nn.Module):
    """What the training loop needs of a network."""

    learning_rate = 1e-3

    def prepare(self, windows: Tensor) -> Tensor:
        """Preprocess (sample, day, input) windows once, before training."""
        return windows


class QuantumCNN(Regressor):
    """Quantum filters on the encoded window, then a small classical head."""

    learning_rate = 0.01

    def __init__(self, seeds: list[Generator], filters: Filters) -> None:
        super().__init__()
        layout = filters.layout
        self.filters = filters
        self.angles = _uniform(seeds, (layout.filters, layout.parameters), math.pi)
        read = layout.filters * len(layout.read)
        self.head: nn.Module = Dense(seeds, 1, 1)
        if read > 1:
            self.head = nn.Sequential(Dense(seeds, read, 8), nn.Tanh(), Dense(seeds, 8, 1))

    def prepare(self, windows: Tensor) -> Tensor:
        return encode(windows.clamp(0, 1) * ENCODING_RANGE)

    def forward(self, states: Tensor) -> Tensor:
        values = self.filters(self.angles, states.mT[:, None])
        read = self.filters.layout.read
        return self.head(values[:, :, read[0] : read[-1] + 1].flatten(1, 2).mT).squeeze(-1)


class ANN(Regressor):
    """Dense layers of 32 and 16 units on the flattened window."""

    def __init__(self, seeds: list[Generator], days: int, inputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(Dense(seeds, days * inputs, 32), nn.ReLU()),
            *(Dense(seeds, 32, 16), nn.ReLU()),
            Dense(seeds, 16, 1),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(windows.flatten(2)).squeeze(-1)


class CNN(Regressor):
    """Convolutions of 32 and 64 channels along the days, then 50 dense units."""

    def __init__(self, seeds: list[Generator], days: int, inputs: int) -> None:
        super().__init__()
        self.kernel = 2 if days > 2 else 1
        self.convolutions = nn.ModuleList(
            [Dense(seeds, self.kernel * inputs, 32), Dense(seeds, self.kernel * 32, 64)]
        )
        left = days - 2 * (self.kernel - 1)
        self.head = nn.Sequential(
            Dense(seeds, left * 64, 50), nn.LeakyReLU(0.1), Dense(seeds, 50, 1)
        )

    def forward(self, windows: Tensor) -> Tensor:
        for convolution in self.convolutions:
            patches = windows.unfold(2, self.kernel, 1).flatten(3)
            features = convolution(patches.flatten(1, 2)).unflatten(1, patches.shape[1:3])
            windows = nn.functional.leaky_relu(features, 0.1)
        return self.head(windows.flatten(2)).squeeze(-1)
