"""The optimisers of a recipe, written so that a CUDA graph can capture their steps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn, optim

from echocast.forecasting.devices import has_bfloat16
from echocast.networks.recipe import Recipe

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5
ADAM_UPDATE_RMS = 0.2
"""Muon's updates are scaled to about the size of Adam's, so that one learning rate serves both."""

Named = Iterable[tuple[str, nn.Parameter]]


class Muon(optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised (Jordan et al., 2024), with weight decay.

    Each convolution's weights count as one matrix; `torch.optim.Muon` takes only 2-D parameters.
    """

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Matrices of one shape are orthogonalised together."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            shrinkage = 1 - group["lr"] * group["weight_decay"]
            for weights in by_shape.values():
                directions = torch.stack([self._direction(one) for one in weights]).flatten(2)
                scale = group["lr"] * ADAM_UPDATE_RMS * max(directions.shape[1:]) ** 0.5
                updates = orthogonalise(directions).float() * scale
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(shrinkage).sub_(update.reshape(weight.shape))

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)


def orthogonalise(matrices: Tensor) -> Tensor:
    """(batch, rows, columns) with the same singular vectors, and singular values near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    result = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    if has_bfloat16(matrices.device):
        result = result.bfloat16()
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.mT
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        result = result.baddbmm(polynomial, result, beta=linear)
    return result


def build_optimisers(module: nn.Module, recipe: Recipe) -> list[optim.Optimizer]:
    """One optimiser or, for "muon", Muon for the convolutions and Adam for all else."""
    named = list(module.named_parameters())
    if recipe.optimiser != "muon":
        return [_elementwise(_groups(named, recipe), recipe)]
    matrices = _groups((pair for pair in named if _mixes_channels(pair[1])), recipe)
    others = _groups((pair for pair in named if not _mixes_channels(pair[1])), recipe)
    adam = [_elementwise(others, replace(recipe, weight_decay=0))] if others else []
    return [*adam, Muon(matrices, recipe.weight_decay)] if matrices else adam


def _elementwise(groups: list[dict[str, Any]], recipe: Recipe) -> optim.Optimizer:
    cuda, decay = groups[0]["params"][0].is_cuda, recipe.weight_decay
    optimiser: optim.Optimizer
    if recipe.optimiser == "rmsprop":
        optimiser = optim.RMSprop(
            groups, alpha=recipe.betas[1], weight_decay=decay, capturable=cuda
        )
    else:
        kind = optim.AdamW if recipe.optimiser == "adamw" else optim.Adam
        optimiser = kind(
            groups, betas=recipe.betas, weight_decay=decay, fused=True, capturable=cuda
        )
    optimiser._warned_capturable_if_run_uncaptured = True  # Warm-up steps are meant to be.
    return optimiser


def set_rates(optimisers: Iterable[optim.Optimizer], factor: float) -> None:
    """Make every learning rate this share of its peak."""
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(group["peak_lr"] * factor)
            else:
                group["lr"] = group["peak_lr"] * factor


def _mixes_channels(weight: Tensor) -> bool:
    return weight.ndim == 4 and min(weight.shape[:2]) > 1


def _groups(named: Named, recipe: Recipe) -> list[dict[str, Any]]:
    """On CUDA each learning rate is a tensor, so that a graph reads its current value."""
    by_rate: dict[float, list[nn.Parameter]] = {}
    for name, parameter in named:
        rates = (rate for part, rate in recipe.part_lrs if name.startswith(part))
        by_rate.setdefault(next(rates, recipe.lr), []).append(parameter)
    return [
        {
            "params": params,
            "peak_lr": rate,
            "lr": torch.tensor(rate, device=params[0].device) if params[0].is_cuda else rate,
        }
        for rate, params in by_rate.items()
    ]
