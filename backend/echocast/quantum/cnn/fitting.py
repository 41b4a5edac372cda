"""Training the biogas models: mean squared error, Adam, and early stopping on validation days."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Generator, Tensor

from echocast.quantum.cnn.filters import Filters
from echocast.quantum.cnn.layouts import LAYOUTS
from echocast.quantum.cnn.regressors import ANN, CNN, QuantumCNN, Regressor
from echocast.quantum.cnn.samples import Samples
from echocast.quantum.settings import Settings

BATCH = 32
PATIENCE = 10

Losses = NDArray[np.float64]
"""(epoch, training or validation, seed) on the standardised target; NaN once a seed has stopped."""


def one_thread() -> AbstractContextManager[object]:
    """Limit torch to one thread. Small tensors gain little from more, and a busy core stalls all.

    Unlike `torch.set_num_threads`, this does not affect the app's other sessions.
    """
    torch.get_num_threads()  # A thread's first call into torch would undo the limit.
    return threadpool_limits(1, user_api="openmp")


def build(model: str, settings: Settings, inputs: int, seeds: list[Generator]) -> Regressor:
    """The network "qcnn", "qcnn_single", "ann" or "cnn"."""
    if model in ("ann", "cnn"):
        return (ANN if model == "ann" else CNN)(seeds, settings.days, inputs)
    layout = LAYOUTS["multi" if model == "qcnn" else "single"]
    filters = Filters(layout, parameter_shift=settings.parameter_shift, shots=settings.shots)
    return QuantumCNN(seeds, filters)


def step(network: Regressor, optimiser: torch.optim.Optimizer, x: Tensor, y: Tensor) -> Tensor:
    """One update on a (seed, batch, ...) batch. Returns each seed's loss."""
    optimiser.zero_grad()
    losses = (network(x) - y).square().mean(1)
    losses.sum().backward()
    optimiser.step()
    return losses.detach()


def fit(
    model: str, samples: Samples, settings: Settings, on_epoch: Callable[[Losses], None]
) -> tuple[NDArray[np.float64], Losses]:
    """Train every seed. Returns (seed, sample) outputs from each one's best epoch, and losses."""
    seeds = [Generator().manual_seed(seed) for seed in range(settings.seeds)]
    network = build(model, settings, len(samples.inputs), seeds)
    optimiser = torch.optim.Adam(network.parameters(), network.learning_rate, fused=True)
    x, y = network.prepare(torch.from_numpy(samples.windows)), torch.from_numpy(samples.targets)
    train, validation = (
        torch.from_numpy(np.flatnonzero(samples.within(split))) for split in ("train", "validation")
    )

    @torch.no_grad()
    def predict(rows: Tensor) -> Tensor:
        return network(x[rows.expand(len(seeds), -1)])

    best = [parameter.detach().clone() for parameter in network.parameters()]
    lowest, waited = torch.full((len(seeds),), torch.inf), torch.zeros(len(seeds))
    history: list[Tensor] = []
    while len(history) < settings.epochs and (active := waited < PATIENCE).any():
        order = torch.stack([train[torch.randperm(len(train), generator=seed)] for seed in seeds])
        total = torch.zeros(len(seeds))
        for rows in order.split(BATCH, dim=1):
            total += step(network, optimiser, x[rows], y[rows]) * rows.shape[1]
        checked = (predict(validation) - y[validation]).square().mean(1)
        better = active & (checked < lowest)
        lowest, waited = torch.where(better, checked, lowest), torch.where(better, 0, waited + 1)
        for kept, parameter in zip(best, network.parameters(), strict=True):
            kept[better] = parameter.detach()[better]
        history.append(torch.stack([total / len(train), checked]).masked_fill(~active, torch.nan))
        on_epoch(torch.stack(history).double().numpy())
    for kept, parameter in zip(best, network.parameters(), strict=True):
        parameter.data = kept
    learned = predict(torch.arange(len(y))).numpy()
    return samples.restore(learned), torch.stack(history).double().numpy()
