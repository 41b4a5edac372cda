"""One optimiser step, written so that it never waits for the GPU and can be captured whole."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn, optim

from echocast.forecasting.devices import has_bfloat16
from echocast.networks.base import Network
from echocast.networks.recipe import Recipe
from echocast.training.batches import Augmentation
from echocast.training.graphs import Graphed
from echocast.training.objective import Objective

ADVERSARY = Recipe(lr=2e-4, betas=(0.5, 0.999))
STEPS_AHEAD = 2
"""How far the host may run ahead of the GPU; more would delay Stop and overrun a time budget."""
SPARE_BYTES = 200_000_000


class Stepper:
    """Trains an objective that is already on its device.

    Args:
        backward: Stands in for `Tensor.backward` where gradients are shared between processes.
    """

    def __init__(
        self,
        objective: Objective,
        augmentation: Augmentation,
        *,
        mixed_precision: bool = True,
        cuda_graph: bool = True,
        backward: Callable[[Tensor], None] = Tensor.backward,
    ) -> None:
        self.objective, self.augmentation, self._backward = objective, augmentation, backward
        self.recipe, network = objective.recipe, objective.network
        self.device = next(network.parameters()).device
        self.bfloat16 = mixed_precision and has_bfloat16(self.device)
        self._optimisers = [_optimiser(network, self.recipe, self.device)]
        if objective.adversary is not None:
            self._optimisers.append(_optimiser(objective.adversary, ADVERSARY, self.device))
        self._average = deepcopy(network).requires_grad_(False) if self.recipe.average else None
        self._teacher_chance = torch.zeros((), device=self.device)
        self._average_rate = torch.zeros((), device=self.device)
        graphed = cuda_graph and self.device.type == "cuda" and objective.graph_safe
        self._graph = Graphed(self._step) if graphed else None
        self._in_flight: deque[torch.cuda.Event] = deque()
        self._names: list[str] = []
        self._sums: Tensor | None = None
        self._summed = 0

    @property
    def captured(self) -> bool:
        """Whether steps are replayed from a CUDA graph."""
        return self._graph is not None and self._graph.captured

    def __call__(self, codes: Tensor, step: int, done: float) -> None:
        """Take step number `step` on a batch, with a share `done` of the budget spent."""
        self._set_schedules(step, done)
        if self.device.type == "cuda":
            codes = codes.pin_memory().to(self.device, non_blocking=True)
        with _watching_memory(self.device.type == "cpu" and not self._names):
            figures = (self._graph or self._step)(codes.to(self.device))
        self._sums = figures.clone() if self._sums is None else self._sums + figures
        self._summed += 1
        if self.device.type == "cuda":
            self._in_flight.append(torch.cuda.current_stream().record_event())
            if len(self._in_flight) > STEPS_AHEAD:
                self._in_flight.popleft().synchronize()

    def take_figures(self) -> dict[str, float]:
        """The mean of the loss and its terms since the last call. This waits for the GPU."""
        if self._sums is None:
            return {}
        means = (self._sums / self._summed).tolist()
        self._sums, self._summed = None, 0
        return dict(zip(self._names, means, strict=True))

    def kept_network(self) -> Network:
        """The network to validate and save: the moving average, if the recipe has one."""
        if self._average is None:
            return self.objective.network
        for kept, live in zip(
            self._average.buffers(), self.objective.network.buffers(), strict=True
        ):
            kept.copy_(live)
        return self._average

    def autocast(self) -> torch.autocast:
        """The precision in which networks run."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def state_dict(self) -> dict[str, Any]:
        """The optimisers' moments and the averaged weights."""
        return {
            "optimisers": [optimiser.state_dict()["state"] for optimiser in self._optimisers],
            "average": None if self._average is None else self._average.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undo `state_dict`, which may come from another kind of device."""
        for optimiser, moments in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        if self._average is not None:
            self._average.load_state_dict(state["average"])

    def _set_schedules(self, step: int, done: float) -> None:
        for group in self._optimisers[0].param_groups:
            rate = group["peak_lr"] * self.recipe.lr_factor(done)
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate
        self._teacher_chance.fill_(self.recipe.teacher_chance(done))
        # Early averages are short, or they would be mostly the starting weights.
        self._average_rate.fill_(1 - min(self.recipe.average, (1 + step) / (10 + step)))

    def _step(self, codes: Tensor) -> Tensor:
        frames = self.augmentation(codes)
        past, future = frames[:, : self.recipe.frames_in], frames[:, self.recipe.frames_in :]
        self.objective.zero_grad()
        with self.autocast():
            loss, figures = self.objective(past, future, self._teacher_chance)
        self._backward(loss)
        if self.recipe.clip:
            nn.utils.clip_grad_norm_(self.objective.network.parameters(), self.recipe.clip)
        for optimiser in self._optimisers:
            optimiser.step()
        self._update_average()
        self._names = list(figures)
        return torch.stack([figure.detach().float() for figure in figures.values()])

    @torch.no_grad()
    def _update_average(self) -> None:
        if self._average is not None:
            kept: list[Tensor] = list(self._average.parameters())
            live: list[Tensor] = list(self.objective.network.parameters())
            changes = torch._foreach_sub(live, kept)
            torch._foreach_mul_(changes, self._average_rate)
            torch._foreach_add_(kept, changes)


def reseed(device: torch.device, numbers: Iterable[int]) -> None:
    """Make torch's next random numbers, a CUDA graph's too, depend on these alone."""
    seed = int(np.random.SeedSequence(list(numbers)).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def _optimiser(module: nn.Module, recipe: Recipe, device: torch.device) -> optim.Optimizer:
    """On CUDA each learning rate is a tensor, so that a graph reads its current value."""
    by_rate: dict[float, list[nn.Parameter]] = {}
    for name, parameter in module.named_parameters():
        rates = (rate for part, rate in recipe.part_lrs if name.startswith(part))
        by_rate.setdefault(next(rates, recipe.lr), []).append(parameter)
    cuda = device.type == "cuda"
    groups = [
        {
            "params": params,
            "peak_lr": rate,
            "lr": torch.tensor(rate, device=device) if cuda else rate,
        }
        for rate, params in by_rate.items()
    ]
    optimiser: optim.Optimizer
    decay = recipe.weight_decay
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


@contextmanager
def _watching_memory(watch: bool) -> Iterator[None]:
    """Raise MemoryError as memory runs out; the system would kill the process without a word."""
    if not watch:
        yield
        return

    def check(saved: Tensor) -> Tensor:
        if saved.nbytes > 2**20 and psutil.virtual_memory().available < SPARE_BYTES + saved.nbytes:
            raise MemoryError
        return saved.detach()

    with torch.autograd.graph.saved_tensors_hooks(check, lambda saved: saved):
        yield
