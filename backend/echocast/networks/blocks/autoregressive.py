"""The base class of networks that forecast the next frame and are fed their own output."""

from typing import Any

import torch
from torch import Tensor

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.layers import OverTime


class Autoregressive(Network):
    """Subclasses provide a stateless `encoder` and `decoder`, and the recurrent step `advance`."""

    encoder: OverTime
    decoder: OverTime

    def advance(self, features: Tensor, state: Any) -> tuple[Tensor, Any]:
        """From one frame's features and the state (at first None), the next frame's features."""
        raise NotImplementedError

    def unroll(self, past: Tensor, steps: int, teacher: Teacher | None) -> Rollout:
        outputs, state = [], None
        for features in self.encoder(past.unbind(1)):
            output, state = self.advance(features, state)
            outputs.append(output)
        *warmup, frame = self.decoder(outputs if self.training else outputs[-1:])
        frames = [frame]
        for step in range(steps - 1):
            if teacher and self.training:
                frame = torch.where(teacher.use[:, step], teacher.frames[:, step], frame)
            output, state = self.advance(self.encoder([frame])[0], state)
            (frame,) = self.decoder([output])
            frames.append(frame)
        return Rollout(torch.stack(frames, dim=1), torch.stack(warmup, dim=1) if warmup else None)
