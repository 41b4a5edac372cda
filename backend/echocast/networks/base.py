"""What every network is to the trainer and to the forecaster."""

from dataclasses import dataclass, field, replace

from torch import Tensor, nn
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
    """All that one pass gives the trainer.

    Attributes:
        frames: (batch, steps, 1, y, x) forecast, not yet clipped to [0, 1].
        warmup: Next-frame forecasts of `past[:, 1:]`, from networks whose loss covers them.
        penalties: Named scalars that join the loss as they are.
    """

    frames: Tensor
    warmup: Tensor | None = None
    penalties: dict[str, Tensor] = field(default_factory=dict)


class Network(nn.Module):
    """Maps (batch, time, 1, y, x) in [0, 1], NaN where unobserved, to the frames that follow.

    Subclasses write `unroll`, which sees no NaN and a grid that divides by `multiple`.
    """

    multiple: int = 1

    def forward(self, past: Tensor, steps: int) -> Tensor:
        """The (batch, steps, 1, y, x) forecast in [0, 1]."""
        return self.rollout(past, steps).frames.clamp(0, 1)

    def rollout(self, past: Tensor, steps: int, teacher: Teacher | None = None) -> Rollout:
        """Run on a grid of any size: pad, `unroll`, and crop the padding away."""
        rows, columns = past.shape[-2:]
        extra_y, extra_x = -rows % self.multiple, -columns % self.multiple
        top, left = extra_y // 2, extra_x // 2

        def pad(frames: Tensor) -> Tensor:
            return functional.pad(frames.nan_to_num(0), (left, extra_x - left, top, extra_y - top))

        result = self.unroll(
            pad(past), steps, teacher and Teacher(pad(teacher.frames), teacher.use)
        )
        inside = (..., slice(top, top + rows), slice(left, left + columns))
        warmup = None if result.warmup is None else result.warmup[inside]
        return replace(result, frames=result.frames[inside], warmup=warmup)

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        """Forecast `steps` frames."""
        raise NotImplementedError

    def likelihood_loss(self, past: Tensor, future: Tensor) -> Tensor | None:
        """The loss of a network that forecasts a distribution, used in place of a pixel loss."""
        return None
