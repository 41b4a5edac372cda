"""PredNet: Lotter et al. (2017), "Deep Predictive Coding Networks".

The paper's loss, the mean of E_0, is half the MAE of next-frame forecasts. The small preset
uses the paper's multi-step mode, in which the network's forecasts are its input.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from echocast.errors import InputError
from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.cells import ConvLSTMCell, State
from echocast.networks.blocks.layers import Patches, conv, start_dry, zeros
from echocast.networks.options import Count, Widths
from echocast.networks.recipe import LAPTOP, Recipe


@dataclass(frozen=True)
class Config:
    """`hidden` holds the widths above the frame's own layer; each halves the grid."""

    hidden: Widths = (48, 96, 192)
    patch: Count = 1

    def __post_init__(self) -> None:
        if len(self.hidden) > 6:
            raise InputError(f"hidden may have up to 6 layers, got {len(self.hidden)}.")


class PredNet(Network):
    """Each step updates the states R from the top down, then the errors E from the bottom up."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.widths = widths = (config.patch**2, *config.hidden)
        self.multiple = config.patch * 2 ** len(config.hidden)
        self.patches, self.pixels = Patches(config.patch), nn.PixelShuffle(config.patch)
        self.cells = nn.ModuleList(
            ConvLSTMCell((2 * width, *widths[level + 1 : level + 2]), width)
            for level, width in enumerate(widths)
        )
        self.predict = nn.ModuleList(start_dry(conv(width, width)) for width in widths)
        self.ascend = nn.ModuleList(conv(2 * below, above) for below, above in pairwise(widths))

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        seen, first = past.shape[1], self.patches(past[:, 0])
        errors = [zeros(first, 2 * width, 2**level) for level, width in enumerate(self.widths)]
        states, frames = None, []
        for time in range(seen + steps):
            states = self.top_down(errors, states)
            expected = self.predict[0](states[0][0]).clamp(0, 1)
            frames.append(self.pixels(expected))
            if time == seen + steps - 1:
                break
            actual = self.patches(past[:, time]) if time < seen else expected
            if time >= seen and teacher and self.training:
                true = self.patches(teacher.frames[:, time - seen])
                actual = torch.where(teacher.use[:, time - seen], true, expected)
            errors = self.bottom_up(actual, expected, states)
        warmup = torch.stack(frames[1:seen], dim=1) if self.training and seen > 1 else None
        return Rollout(torch.stack(frames[seen:], dim=1), warmup)

    def top_down(self, errors: list[Tensor], before: list[State] | None) -> list[State]:
        """Each layer's new state, from its last error and the new state above it."""
        states: list[State] = []
        for level in reversed(range(len(self.cells))):
            above = [functional.interpolate(states[0][0], scale_factor=2.0)] if states else []
            states.insert(0, self.cells[level](before and before[level], errors[level], *above))
        return states

    def bottom_up(self, actual: Tensor, expected: Tensor, states: list[State]) -> list[Tensor]:
        """Each layer's error, whose convolution is what the layer above must predict."""
        errors = [_error(actual, expected)]
        for level, ascend in enumerate(self.ascend, start=1):
            actual = functional.max_pool2d(ascend(errors[-1]), 2).relu()
            errors.append(_error(actual, self.predict[level](states[level][0]).relu()))
        return errors


def _error(actual: Tensor, expected: Tensor) -> Tensor:
    difference = actual.to(expected.dtype) - expected
    return torch.cat([difference, -difference], dim=1).relu()


PRESETS = {"paper": Config(), "small": Config(hidden=(24, 32), patch=4)}
RECIPES = {
    "paper": Recipe(schedule="tenth-at-half", batch=4, steps=18_750, loss="mae", next_frame=True),
    "small": replace(LAPTOP, lr=3e-3),
}
