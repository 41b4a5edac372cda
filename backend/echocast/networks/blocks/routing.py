"""Four copies of a network, each for one trend in how much of the grid holds echo."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from echocast.networks.base import Network, Rollout, Teacher

BRANCHES = ("high to high", "low to high", "high to low", "low to low")
HIGH_PIXELS, OF_PIXELS = 50_000, 501**2
SMALLEST_SHARE = 0.05
"""A branch that trained on less than this share of the sequences is replaced by the fallback."""


def route(past: Tensor) -> Tensor:
    """Each sequence's index in `BRANCHES`, from unpadded (batch, time, 1, y, x) frames.

    The paper compares frames 11 and 31 of 31. Missing pixels are not echo, and a tie is low.
    """
    early = max(1, round(11 * past.shape[1] / 31)) - 1
    frames = torch.stack([past[:, early], past[:, -1]]).flatten(2)
    was_low, is_low = (frames > 0).sum(dim=2) * OF_PIXELS <= HIGH_PIXELS * frames.shape[2]
    return was_low.long() + 2 * is_low.long()


class Routed(Network):
    """Sends each sequence to its branch. A fifth copy learns from all of them, as the fallback.

    Attributes:
        sent: How many training sequences each branch has had.
    """

    graph_safe = False  # Each branch's batch has another size at every step.
    local = False
    sent: Tensor

    def __init__(self, make: Callable[[], Network]) -> None:
        super().__init__()
        self.fallback = make()
        self.branches = nn.ModuleList(make() for _ in BRANCHES)
        self.register_buffer("sent", torch.zeros(len(BRANCHES), dtype=torch.int64))

    def rollout(self, past: Tensor, steps: int, teacher: Teacher | None = None) -> Rollout:
        chosen = route(past)
        if not self.training:
            too_small = self.sent < (SMALLEST_SHARE * self.sent.sum()).clamp(min=1)
            return Rollout(self._dispatch(past, steps, chosen.masked_fill(too_small[chosen], -1)))
        self.sent += chosen.bincount(minlength=len(BRANCHES))
        # Distributed training needs a gradient for every parameter, idle branches' included.
        idle = torch.stack([parameter.sum() for parameter in self.branches.parameters()]).sum()
        return Rollout(
            self._dispatch(past, steps, chosen) + 0 * idle,
            others=(self.fallback.rollout(past, steps).frames,),
            measures={f"sent {name}": self.sent[i].float() for i, name in enumerate(BRANCHES)},
        )

    def _dispatch(self, past: Tensor, steps: int, chosen: Tensor) -> Tensor:
        frames = past.new_zeros(len(past), steps, *past.shape[2:], dtype=torch.float32)
        copies = [*self.branches, self.fallback]
        for index in chosen.unique().tolist():
            frames[chosen == index] = copies[index].rollout(past[chosen == index], steps).frames
        return frames
