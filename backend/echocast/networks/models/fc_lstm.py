"""FC-LSTM: the fully connected baseline of Shi et al. (2015).

It is ConvLSTM with one patch as large as the frame, which makes every convolution a matrix.
"""

from dataclasses import dataclass, replace
from typing import Annotated

from torch import Tensor
from torch.nn import functional

from echocast.networks.base import Rollout, Teacher
from echocast.networks.blocks.pooling import adaptive_mean
from echocast.networks.models import convlstm
from echocast.networks.options import Widths
from echocast.networks.recipe import GPU, LAPTOP


@dataclass(frozen=True)
class Config:
    """Every grid is resized to `side` x `side`, and the forecast is resized back."""

    hidden: Widths = (2048, 2048)
    side: Annotated[int, range(1, 257)] = 64


class FCLSTM(convlstm.ConvLSTM):
    """An encoder and a forecaster of LSTMs on the flattened frame."""

    local = False

    def __init__(self, config: Config) -> None:
        super().__init__(convlstm.Config(config.hidden, kernel=1, patch=config.side), head_reads=1)
        self.side, self.multiple = config.side, 1

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        resized = adaptive_mean(past.squeeze(2), self.side, self.side)
        frames = super().unroll(resized.unsqueeze(2), steps, teacher).frames
        restored = functional.interpolate(frames.squeeze(2), past.shape[-2:], mode="bilinear")
        return Rollout(restored.unsqueeze(2))


_SMALL = Config(hidden=(224,), side=16)
PRESETS = {"paper": Config(), "small": _SMALL, "wide": _SMALL}
RECIPES = {
    "paper": convlstm.RECIPES["paper"],
    "small": replace(LAPTOP, lr=3e-3, batch=16),
    "wide": replace(GPU, crop=64, compile=False),
}
