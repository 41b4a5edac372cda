"""From a window's bytes to a network's input, on the device that trains."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, get_worker_info

from echocast.networks.recipe import Recipe
from echocast.quantity import DBZ
from echocast.training.data.artefacts import add_artefacts, raise_lowest_echo, uniform
from echocast.training.data.events import MISSING_CODE, TOP_CODE
from echocast.training.data.windows import Windows
from echocast.training.signals import start_loader_worker

_FAINT, _PIVOT = (dbz / DBZ.high for dbz in (10, 20))


class Batches(Dataset[Tensor]):
    """The batch of each step. It depends on the seed, the step and the rank alone.

    Args:
        pinned: Cut straight into memory that a GPU can read, which saves a copy.
    """

    def __init__(
        self, windows: Windows, size: int, seed: int, rank: int, pinned: bool = False
    ) -> None:
        self.windows, self.size, self.seed, self.rank = windows, size, seed, rank
        self.pinned = pinned

    def __getitem__(self, step: int) -> Tensor:
        shape = (self.size, self.windows.shape.frames, *self.windows.shape.size)
        pinned = self.pinned and get_worker_info() is None
        codes = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        self.windows.batch(self.size, (self.seed, step, self.rank), codes.numpy(), step)
        return codes

    def loader(self, first_step: int, workers: int) -> Iterable[Tensor]:
        """The batches from a step on, cut in this process if there are no `workers`."""
        return DataLoader(
            self,
            batch_size=None,
            sampler=range(first_step, 2**31 - 1),
            num_workers=workers,
            worker_init_fn=start_loader_worker,
            generator=torch.Generator(),
        )


def decode(codes: Tensor) -> Tensor:
    """(batch, time, y, x) codes as (batch, time, 1, y, x) in [0, 1], NaN where missing."""
    return (codes / TOP_CODE).masked_fill_(codes == MISSING_CODE, torch.nan).unsqueeze(2)


@dataclass(frozen=True)
class Augmentation:
    """Decodes a batch, with a random change to each window that is the same in all its frames.

    Attributes:
        size: (rows, columns) of the result. Windows are cut larger by the greatest zoom.
        turn: Flip and transpose.
        recipe: Gives the zoom, spin, intensity, contrast and artefacts.
    """

    size: tuple[int, int]
    turn: bool = False
    recipe: Recipe = field(default_factory=Recipe)

    def __call__(self, codes: Tensor) -> Tensor:
        frames, how = decode(_turned(codes) if self.turn else codes), self.recipe
        if how.zoom != (1, 1) or how.spin:
            frames = self._resampled(frames.squeeze(2)).unsqueeze(2)
        if how.intensity != (0, 0) or how.contrast != (1, 1):
            frames = self._recalibrated(frames)
        return frames

    def split(self, codes: Tensor, frames_in: int) -> tuple[Tensor, Tensor]:
        """The input and its target. With artefacts, a second input channel marks filled pixels."""
        frames, chance = self(codes), self.recipe.artefacts
        if not chance:
            return frames[:, :frames_in], frames[:, frames_in:]
        frames = raise_lowest_echo(frames, chance)
        past, filled = add_artefacts(frames[:, :frames_in, 0], chance)
        return torch.stack([past, filled], dim=2), frames[:, frames_in:]

    def _resampled(self, frames: Tensor) -> Tensor:
        """Corners that turn out of the window are missing."""
        factor = uniform(frames, *self.recipe.zoom)
        angle = uniform(frames, -self.recipe.spin, self.recipe.spin).deg2rad()
        rows, columns = (
            2 * torch.arange(side, device=frames.device) + 1 - side for side in self.size
        )
        x, y = (axis * factor[..., 0] for axis in torch.meshgrid(columns, rows, indexing="xy"))
        cos, sin = angle[..., 0].cos(), angle[..., 0].sin()
        across, down = (x * cos - y * sin) / frames.shape[3], (x * sin + y * cos) / frames.shape[2]
        grid = torch.stack([across, down], dim=-1)
        inside = torch.where(grid.abs().amax(dim=-1) <= 1, 0, torch.nan)[:, None]
        sampled = functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)
        return sampled.add_(inside)

    def _recalibrated(self, frames: Tensor) -> Tensor:
        """The change fades out over the faintest echo, so that dry stays dry and edges stay put."""
        shift = uniform(frames, *self.recipe.intensity) / (DBZ.high - DBZ.low)
        gain = uniform(frames, *self.recipe.contrast) - 1
        change = torch.addcmul(shift - gain * _PIVOT, frames, gain)
        return frames.addcmul(change, (frames / _FAINT).clamp_(max=1)).clamp_(0, 1)


def _turned(codes: Tensor) -> Tensor:
    coins = torch.rand(3, len(codes), 1, 1, 1, device=codes.device) < 0.5
    codes = torch.where(coins[0], codes.flip(2), codes)
    codes = torch.where(coins[1], codes.flip(3), codes)
    if codes.shape[2] == codes.shape[3]:
        codes = torch.where(coins[2], codes.transpose(2, 3), codes).contiguous()
    return codes
