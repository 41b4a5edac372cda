"""EchoNet: advection supplies the motion, and two small U-Nets learn what advection misses.

1. Lucas-Kanade fits the motion of the last four frames in three window sizes.
2. The encoder sees those frames aligned along the motion. It corrects the motion, trained through
   the warp, and outputs Lagrangian features, which move with the rain, and Eulerian ones, which
   stay. It also corrects the last frame, so that false echo is not carried along.
3. For any lead, the decoder turns the advected features into log-odds of exceeding each threshold.

Leads count in steps, not minutes: how fast the input frames change tells the network how fast
predictability is lost, which is what lets one set of weights serve other steps and pixel sizes.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from echocast.networks.base import Network, Rollout, Teacher
from echocast.networks.blocks.layers import lowered
from echocast.networks.blocks.motion import CELL, WINDOWS_CELLS, moved, resized, track, travel
from echocast.networks.blocks.unet import UNet
from echocast.networks.options import Count, Percent, Width, Widths
from echocast.networks.recipe import Recipe
from echocast.quantity import DBZ

FRAMES = 4
LEVELS_DBZ = tuple(range(5, 55, 5))
LONGEST_LEAD = 24
PATCH = 2
_ECHO_FLOOR = 5 / DBZ.high
_STAYING = 4
_LOGIT_GAIN = 4
_SCORED_ROWS = 3
_WEAK_LEVELS_DBZ = (10, 15)
_CONTEXT_MAPS = 2 + len(_WEAK_LEVELS_DBZ)


@dataclass(frozen=True)
class Config:
    """Sizes.

    Attributes:
        reader, writer: The widths of the encoder's and the decoder's U-Net.
        carried: How many feature maps are advected with the rain.
        leads: How many leads of each window a training step scores.
        dropout: Channel dropout on the U-Nets' coarser maps, in percent.
        context: Whether the encoder also sees which pixels were filled and how much weak echo the
            radar reports, and corrects the last frame.
    """

    reader: Widths = (32, 48, 64, 96, 96)
    writer: Widths = (32, 48, 64, 64)
    carried: Width = 10
    leads: Count = 3
    dropout: Percent = 5
    context: bool = False


@dataclass(frozen=True)
class LatentState:
    """The encoder's output. The first axis of every tensor is the batch.

    Attributes:
        last: The last frame at full resolution.
        carried, staying: Maps at 1 / `PATCH` resolution that move with the rain, and that do not.
        near, far: The motion for short and for long leads.
    """

    last: Tensor
    observed: Tensor
    carried: Tensor
    staying: Tensor
    near: Tensor
    far: Tensor

    def repeat(self, times: int) -> "LatentState":
        """Each window `times` times in a row, to run that many leads in one batch."""
        return LatentState(*(maps.repeat_interleave(times, dim=0) for maps in vars(self).values()))

    def shift(self, leads: Tensor) -> Tensor:
        """The displacement of the rain after (batch,) `leads` steps, as a motion field."""
        return travel(self.far.lerp(self.near, (-leads / 8).exp().view(-1, 1, 1, 1)), leads)


class EchoNet(Network):
    """Forecasts a distribution for each pixel; as plain frames, it gives the median."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        seen = (FRAMES + 2) * PATCH**2 + 2 * len(WINDOWS_CELLS) + 2
        seen += _CONTEXT_MAPS if config.context else 0
        corrected, steering = PATCH**2 if config.context else 0, 2 * (len(WINDOWS_CELLS) + 2)
        self._encoded_channels = [config.carried, _STAYING, corrected, steering]
        self.reader = UNet(seen, config.reader, sum(self._encoded_channels), config.dropout / 100)
        given = PATCH**2 + 1 + config.carried + _STAYING + 5
        self.writer = UNet(given, config.writer, len(LEVELS_DBZ) * PATCH**2, config.dropout / 100)
        self.multiple = max(PATCH * self.reader.multiple, PATCH * self.writer.multiple, CELL)
        if not self.reader.head.weight.is_meta:  # See `layers.draw_normal`.
            self._start_from_advection()

    @torch.no_grad()
    def _start_from_advection(self) -> None:
        """Initialise with no corrections, and with each threshold rarer than the one below."""
        self.reader.head.weight[-sum(self._encoded_channels[2:]) :] = 0
        assert self.writer.head.bias is not None
        rarity = torch.linspace(-1, -8, len(LEVELS_DBZ)).repeat_interleave(PATCH**2)
        self.writer.head.bias.copy_(rarity / _LOGIT_GAIN)
        self.writer.head.weight *= 0.2

    def encode(self, past: Tensor) -> LatentState:
        """Encode (batch, time, channel, y, x) frames. The resulting maps are padded.

        The first channel is NaN where unobserved. A second, if there is one, is 1 where a hole
        in the frame has been filled.
        """
        frames = past[:, -FRAMES:, 0]
        frames = torch.cat([frames[:, :1].expand(-1, FRAMES - frames.shape[1], -1, -1), frames], 1)
        observed = self.pad((~frames.isnan()).float())
        echo = (self.pad(frames) - _ECHO_FLOOR).clamp(min=0) * 2
        with torch.no_grad(), torch.autocast(past.device.type, enabled=False):
            always = observed.amin(dim=1, keepdim=True)
            fits, confidence = track(echo, always)
            aligned = [moved(echo[:, -1 - age, None], fits[-1] * age) for age in (1, 2, 3)]
        last = echo[:, -1:]
        changes = [2 * (last - frame) for frame in aligned]
        fine = [last, *changes, echo.amin(dim=1, keepdim=True), always]
        fine_maps = functional.pixel_unshuffle(torch.cat(fine, dim=1), PATCH)
        wide, middle, narrow = fits
        speed = middle.norm(dim=1, keepdim=True)
        coarse = torch.cat([wide / 3, middle - wide, narrow - middle, speed / 3, 2 * confidence], 1)
        seen = [fine_maps, resized(coarse, fine_maps)]
        if self.config.context:
            seen.append(self._context(past, last))
        maps = self.reader(torch.cat([lowered(one) for one in seen], dim=1)).float()
        carried, staying, correction, steering = maps.split(self._encoded_channels, dim=1)
        if self.config.context:
            last = last + functional.pixel_shuffle(correction, PATCH)
        steering = functional.avg_pool2d(steering, CELL // PATCH)
        near, far = (_steer(fits, half) for half in steering.chunk(2, dim=1))
        coverage = functional.avg_pool2d(observed[:, -1:], PATCH)
        return LatentState(last, coverage, carried, staying, near, far)

    def _context(self, past: Tensor, last: Tensor) -> Tensor:
        """Where the last frame and all frames were filled, and the shares of weak echo."""
        marks = self.pad(past[:, -FRAMES:, 1]) if past.shape[2] > 1 else torch.zeros_like(last)
        marks = functional.avg_pool2d(marks, PATCH)
        weak = _weak_echo_shares(last).expand(-1, -1, *marks.shape[2:])
        return torch.cat([marks[:, -1:], marks.mean(dim=1, keepdim=True), weak], dim=1)

    def decode(self, state: LatentState, leads: Tensor, shift: Tensor) -> Tensor:
        """(batch, level, y, x) log-odds of reaching each level after (batch,) `leads` steps."""
        last = functional.pixel_unshuffle(moved(state.last, shift), PATCH)
        age = leads.clamp(max=LONGEST_LEAD).view(-1, 1, 1, 1).expand_as(shift[:, :1])
        distance = (shift.detach().norm(dim=1, keepdim=True) / 8).log1p()
        timing = torch.cat(
            [age / 12, age.sqrt() / 3, (-age / 2).exp(), (-age / 6).exp(), distance], 1
        )
        given = [
            last,
            moved(state.observed, shift.detach()),
            moved(state.carried, shift, "border"),
            state.staying,
            resized(timing, last),
        ]
        raw = self.writer(torch.cat([lowered(maps) for maps in given], dim=1)).mul_(_LOGIT_GAIN)
        return functional.pixel_shuffle(raw.contiguous(), PATCH)

    def rollout(self, past: Tensor, steps: int, teacher: Teacher | None = None) -> Rollout:
        state, frames = self.encode(past), []
        for lead in range(1, steps + 1):
            leads = past.new_full((len(past),), lead)
            logits = self.crop(self.decode(state, leads, state.shift(leads)), past)
            frames.append((2 * logits).sigmoid().sum(dim=1, keepdim=True) * _ECHO_FLOOR)
        return Rollout(torch.stack(frames, dim=1))

    def likelihood_loss(self, past: Tensor, future: Tensor) -> Tensor:
        """Cross-entropy of reaching each level, at a few leads of each window."""
        leads = self._scored_leads(future)
        state = self.encode(past).repeat(leads.shape[1])
        truth = future.take_along_dim(leads[..., None, None, None] - 1, dim=1).flatten(0, 1)
        leads = leads.flatten().float()
        logits = self.crop(self.decode(state, leads, state.shift(leads)), past)
        # Rows are subsampled: neighbours are redundant, and the loss costs as much as the network.
        logits, truth = (maps[..., ::_SCORED_ROWS, :] for maps in (logits, truth))
        rank = torch.arange(len(LEVELS_DBZ), device=past.device).view(-1, 1, 1)
        reached = (truth >= (rank + 1) * _ECHO_FLOOR - 1e-6).float()
        # The high levels are rare: unweighted, they would hardly count.
        importance = 1.45 ** rank.clamp(max=7) / 4
        valid = (~truth.isnan()).float()
        errors = functional.binary_cross_entropy_with_logits(logits, reached, reduction="none")
        return ((errors * importance).mean(dim=1, keepdim=True) * valid).sum() / (valid.sum() + 1)

    def _scored_leads(self, future: Tensor) -> Tensor:
        """(batch, leads) from 1, spread over the frames that exist and favouring early ones."""
        batch, count = len(future), self.config.leads
        present = (~future.isnan()).flatten(2).any(dim=2)
        numbers = torch.arange(1, future.shape[1] + 1, device=future.device)
        longest = (present * numbers).amax(dim=1, keepdim=True)
        jitter = torch.rand_like(future[:, :1, 0, 0, 0]) if self.training else 0.5
        shares = (torch.arange(count, device=future.device).expand(batch, -1) + jitter) / count
        return (shares**1.5 * longest).long() + 1


def _weak_echo_shares(echo: Tensor) -> Tensor:
    """(batch, level, 1, 1): near 0 where a radar reports nothing under that level, else near 1."""
    edges = [0, *(2 * (dbz / DBZ.high - _ECHO_FLOOR) for dbz in _WEAK_LEVELS_DBZ)]
    above = torch.cat([(echo > edge).sum(dim=(2, 3), keepdim=True) for edge in edges], dim=1)
    shares = (above[:, :-1] - above[:, 1:]) / (above[:, :1] + 1)
    return shares / (shares + 0.05)


def _steer(fits: list[Tensor], steering: Tensor) -> Tensor:
    """A learned blend of the fitted motions, plus a learned correction."""
    shares = steering[:, 2:].softmax(dim=1)
    return steering[:, :2] + (torch.stack(fits, dim=1) * shares[:, :, None]).sum(dim=1)


_CONFIG = Config(reader=(40, 64, 80, 112, 128), context=True)
PRESETS = {"small": _CONFIG, "paper": _CONFIG, "wide": _CONFIG}
_LAPTOP = Recipe(
    optimiser="muon",
    lr=2e-3,
    betas=(0.9, 0.99),
    weight_decay=0.1,
    schedule="trapezoid",
    batch=6,
    steps=11_000,
    loss="likelihood",
    clip=1,
    frames_in=FRAMES,
    frames_out=LONGEST_LEAD,
    pixel_km=2,
    crop=96,
    zoom=(0.7, 1.4),
    spin=45,
    intensity=(-3, 5),
    contrast=(0.85, 1.3),
    artefacts=0.1,
    strides=(1, 1, 1, 2),
    average=0.998,
)
_GPU = replace(_LAPTOP, batch=32, crop=128)
RECIPES = {"small": _LAPTOP, "paper": _GPU, "wide": _GPU}
