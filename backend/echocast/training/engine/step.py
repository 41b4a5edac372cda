"""One optimiser step, written so that it never waits for the GPU and can be captured whole."""

from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from echocast.forecasting.devices import has_bfloat16
from echocast.networks.base import Network
from echocast.networks.blocks.cells import compile_cells
from echocast.networks.recipe import Recipe
from echocast.training.data.batches import Augmentation
from echocast.training.engine.graphs import Graphed
from echocast.training.engine.optimisers import build_optimisers, set_rates
from echocast.training.losses.objective import Objective

ADVERSARY = Recipe(lr=2e-4, betas=(0.5, 0.999))
STEPS_AHEAD = 2
"""How far the host may run ahead of the GPU; more would delay Stop and overrun a time budget."""
SPARE_BYTES = 200_000_000


class Stepper:
    """Trains an objective that is already on its device.

    Args:
        forward: The objective wrapped so that several processes share their gradients.
    """

    def __init__(
        self,
        objective: Objective,
        augmentation: Augmentation,
        *,
        mixed_precision: bool = True,
        cuda_graph: bool = True,
        forward: nn.Module | None = None,
    ) -> None:
        self.objective, self.augmentation = objective, augmentation
        self._forward = objective if forward is None else forward
        self.recipe, network = objective.recipe, objective.network
        self.device = next(network.parameters()).device
        self.bfloat16 = mixed_precision and has_bfloat16(self.device)
        self._scheduled = build_optimisers(network, self.recipe)
        self._optimisers = list(self._scheduled)
        if objective.adversary is not None:
            self._optimisers += build_optimisers(objective.adversary, ADVERSARY)
        self._average = deepcopy(network).requires_grad_(False) if self.recipe.average else None
        self._teacher_chance = torch.zeros((), device=self.device)
        self._average_rate = torch.zeros((), device=self.device)
        if self.recipe.compile and self.device.type == "cuda":
            compile_cells(network)
        self._uses_graph = cuda_graph and self.device.type == "cuda" and objective.graph_safe
        self._graph: Graphed | None = None
        self._window = (0, 0)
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
        if self.device.type == "cuda" and codes.is_cpu:
            codes = codes.pin_memory().to(self.device, non_blocking=True)
        split = self.recipe.frames_in
        assert split
        window = self.recipe.window(split, codes.shape[1] - split, done)
        resized, self._window = window != self._window, window
        if resized and self._uses_graph:  # A graph serves one shape.
            torch.cuda.synchronize()
            self._graph = Graphed(self._step)
        codes = codes[:, split - window[0] : split + window[1]].to(self.device)
        with _watching_memory() if self.device.type == "cpu" and resized else nullcontext():
            figures = (self._graph or self._step)(codes)
        self._sums = figures.clone() if self._sums is None else self._sums + figures
        self._summed += 1
        if self.device.type == "cuda":
            self._in_flight.append(torch.cuda.current_stream().record_event())
            if len(self._in_flight) > STEPS_AHEAD:
                self._in_flight.popleft().synchronize()

    def release_graph(self) -> None:
        """Free the graph's memory now: it and the stepper refer to each other."""
        self._graph, self._window = None, (0, 0)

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
        set_rates(self._scheduled, self.recipe.lr_factor(done))
        self._teacher_chance.fill_(self.recipe.teacher_chance(done))
        # Early averages are short, or they would be mostly the starting weights.
        self._average_rate.fill_(1 - min(self.recipe.average, (1 + step) / (10 + step)))

    def _step(self, codes: Tensor) -> Tensor:
        past, future = self.augmentation.split(codes, self._window[0])
        self.objective.zero_grad()
        with self.autocast():
            loss, figures = self._forward(past, future, self._teacher_chance)
        loss.backward()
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


def _watching_memory() -> AbstractContextManager[None]:
    """Raise MemoryError as memory runs out; the system would kill the process without a word."""

    def check(saved: Tensor) -> Tensor:
        if saved.nbytes > 2**20 and psutil.virtual_memory().available < SPARE_BYTES + saved.nbytes:
            raise MemoryError
        return saved.detach()

    return torch.autograd.graph.saved_tensors_hooks(check, lambda saved: saved)
