"""The base class through which every network is trained and run."""

from dataclasses import dataclass, field, replace
from typing import Any

from torch import Generator, Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Teacher:
    """True future frames for scheduled sampling; given only while training.

    Attributes:
        frames: (batch, steps, 1, y, x).
        use: (batch, steps, 1, 1, 1) bool: feed this true frame instead of the forecast of it.
    """

    frames: Tensor
    use: Tensor


@dataclass(frozen=True)
class Rollout:
    """The outputs of one forward pass.

    Attributes:
        frames: (batch, steps, 1, y, x) forecast, not yet clipped to [0, 1].
        warmup: Next-frame forecasts of `past[:, 1:]`, from networks whose loss covers them.
        penalties: Named regularisation terms, which are added to the loss unweighted.
        others: Further forecasts of the same frames, which the pixel loss covers too.
        measures: Named scalars that are only logged.
    """

    frames: Tensor
    warmup: Tensor | None = None
    penalties: dict[str, Tensor] = field(default_factory=dict)
    others: tuple[Tensor, ...] = ()
    measures: dict[str, Tensor] = field(default_factory=dict)


class Network(nn.Module):
    """Maps (batch, time, 1, y, x) in [0, 1], NaN where unobserved, to the frames that follow.

    Subclasses write `unroll`, which sees no NaN and a grid that divides by `multiple`.

    Attributes:
        config: The checked `Config` that `build_network` built it from.
        graph_safe: Whether a training step can be captured in a CUDA graph.
        local: Whether a pixel's forecast depends on its surroundings alone, and not on the grid's
            size, so that the network can run on larger tiles than it was trained on.
        stochastic: Whether `sample` gives ensemble members.
    """

    config: Any = None
    multiple: int = 1
    graph_safe: bool = True
    local: bool = True
    stochastic: bool = False

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, past: Tensor, steps: int) -> Tensor:
        """The (batch, steps, 1, y, x) forecast in [0, 1]."""
        return self.rollout(past, steps).frames.clamp(0, 1)

    def rollout(self, past: Tensor, steps: int, teacher: Teacher | None = None) -> Rollout:
        """Run on a grid of any size: pad, `unroll`, and crop the padding away."""
        teacher = teacher and Teacher(self.pad(teacher.frames), teacher.use)
        result = self.unroll(self.pad(past), steps, teacher)
        warmup = None if result.warmup is None else self.crop(result.warmup, past)
        return replace(result, frames=self.crop(result.frames, past), warmup=warmup)

    def pad(self, frames: Tensor) -> Tensor:
        """Centre (..., y, x) frames on a grid that divides by `multiple`, with zero for NaN."""
        extra_y, extra_x = (-size % self.multiple for size in frames.shape[-2:])
        top, left = extra_y // 2, extra_x // 2
        return functional.pad(frames.nan_to_num(0), (left, extra_x - left, top, extra_y - top))

    def crop(self, padded: Tensor, original: Tensor) -> Tensor:
        """Undo `pad(original)`, in float32 whatever precision the network ran in."""
        rows, columns = original.shape[-2:]
        top, left = -rows % self.multiple // 2, -columns % self.multiple // 2
        return padded[..., top : top + rows, left : left + columns].float()

    def sample(self, past: Tensor, steps: int, noise: Generator) -> Tensor:
        """One ensemble member, shaped like the forecast, from a generator on the CPU."""
        raise NotImplementedError

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        """Forecast `steps` frames."""
        raise NotImplementedError

    def likelihood_loss(self, past: Tensor, future: Tensor) -> Tensor:
        """The loss of a network that forecasts a distribution, used in place of a pixel loss."""
        raise NotImplementedError
