"""How a network is trained, as plain data. Importing this loads no torch."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from echocast.networks.options import Frames, between

Schedule = Literal["constant", "cosine", "one-cycle", "tenth-at-half", "staircase", "trapezoid"]
Steps = Annotated[int, between(1, 10**9)]
Share = Annotated[float, between(0.0, 1.0)]
Decay = Annotated[float, between(0.0, 0.999999)]
Factor = Annotated[float, between(0.25, 4.0)]
ShiftDbz = Annotated[float, between(-40.0, 40.0)]


@dataclass(frozen=True)
class Recipe:
    """The training settings that belong to a preset.

    Attributes:
        optimiser: "muon" is Muon for the convolutions, which alone decay, and Adam for the rest.
        betas: Adam's two decays; RMSProp uses the second.
        part_lrs: (start of a parameter's name, its rate), for parts that do not use `lr`.
        steps: Optimiser steps in a full run.
        loss: "mse", "mae", "mae+mse", "cross-entropy", or "likelihood" for the network's own.
        clip: The largest gradient norm, or None.
        sampling: The share of the run over which the chance of feeding a true future frame
            falls from 1 to 0.
        next_frame: Always feed the true frames, so that only the next frame is ever forecast.
        frames_in, frames_out: Window lengths, where the data source's should not be used.
        pixel_km: The working resolution, to which finer radar is coarsened; None keeps the data's.
        crop: The side of random training crops in working pixels; None keeps whole frames.
        zoom: The range of a random factor on the working resolution.
        spin: The largest random rotation, in degrees.
        intensity: The range of a random shift of echoes, in dBZ.
        contrast: The range of a random factor on each echo's distance from 20 dBZ.
        artefacts: The chance of each kind of simulated radar fault in a window's input.
        strides: Time subsamplings to choose from.
        average: The decay of a moving average of the weights, which is what is kept; 0 for none.
        growing: Start with short windows, which are quicker, and lengthen them over the run.
        fresh_digits: Generate new digit sequences for every step, rather than reuse a fixed set.
        slow_start: The steps over which fresh digits speed up from slow to their usual speed.
        slow_share: The share of fresh digit sequences that stay slow.
        compile: On CUDA, compile the recurrent cells first. It needs Triton, and takes a minute.
    """

    optimiser: Literal["adam", "adamw", "rmsprop", "muon"] = "adam"
    lr: Annotated[float, between(0.0, 1e6)] = 1e-3
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    part_lrs: tuple[tuple[str, float], ...] = ()
    weight_decay: Share = 0.0
    schedule: Schedule = "constant"
    batch: Annotated[int, between(1, 4096)] = 16
    steps: Steps = 125_000
    loss: str = "mse"
    clip: Annotated[float, between(1e-6, 1e6)] | None = None
    sampling: Share = 0.0
    next_frame: bool = False
    frames_in: Frames | None = None
    frames_out: Frames | None = None
    pixel_km: Annotated[float, between(0.01, 100.0)] | None = None
    crop: Annotated[int, between(8, 2048)] | None = None
    zoom: tuple[Factor, Factor] = (1.0, 1.0)
    spin: Annotated[float, between(0.0, 180.0)] = 0.0
    intensity: tuple[ShiftDbz, ShiftDbz] = (0.0, 0.0)
    contrast: tuple[Factor, Factor] = (1.0, 1.0)
    artefacts: Share = 0.0
    strides: tuple[Annotated[int, between(1, 12)], ...] = (1,)
    average: Decay = 0.0
    growing: bool = False
    fresh_digits: bool = False
    slow_start: Annotated[int, between(0, 10**9)] = 0
    slow_share: Share = 0.0
    compile: bool = False

    def unvaried(self) -> "Recipe":
        """The recipe without its random changes to the windows."""
        return replace(
            self, zoom=(1, 1), spin=0, intensity=(0, 0), contrast=(1, 1), artefacts=0, strides=(1,)
        )

    def window(self, frames_in: int, frames_out: int, done: float) -> tuple[int, int]:
        """How many of a window's input and future frames train once this share is done."""
        if not self.growing:
            return frames_in, frames_out
        return (
            min(round(3 + (frames_in - 3) * done**3), frames_in),
            min(round(2 + frames_out * done**2), frames_out),
        )

    def lr_factor(self, done: float) -> float:
        """The factor on every learning rate once this share of the run is done."""
        match self.schedule:
            case "cosine":
                return _ease(0.1, 1, done / 0.02) if done < 0.02 else _ease(1, 0.02, done)
            case "one-cycle":  # The defaults of torch's OneCycleLR.
                rising = done < 0.3
                return _ease(0.04, 1, done / 0.3) if rising else _ease(1, 4e-6, (done - 0.3) / 0.7)
            case "tenth-at-half":
                return 1.0 if done < 0.5 else 0.1
            case "staircase":  # Six equal stages, ending at 30%.
                return 0.3 ** (min(int(6 * done), 5) / 5)
            case "trapezoid":  # A short rise, flat until 40%, then a straight fall.
                return min(0.1 + done / 0.02, 1.0, 0.01 + (1 - done) / 0.6)
        return 1.0

    def teacher_chance(self, done: float) -> float:
        """The chance of feeding a true future frame once this share of the run is done."""
        if self.next_frame:
            return 1.0
        return max(0.0, 1 - done / self.sampling) if self.sampling else 0.0


def _ease(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(share, 1))) / 2


LAPTOP = Recipe(
    optimiser="muon",
    lr=4e-3,
    betas=(0.9, 0.99),
    weight_decay=0.1,
    schedule="trapezoid",
    batch=8,
    steps=2000,
    clip=1,
    pixel_km=2,
    crop=64,
    growing=True,
    fresh_digits=True,
    slow_start=400,
)
"""What the `small` presets start from."""

GPU = replace(
    LAPTOP,
    lr=3e-3,
    batch=64,
    steps=10_000,
    crop=96,
    zoom=(0.75, 1.33),
    spin=45,
    intensity=(-3, 5),
    contrast=(0.85, 1.2),
    average=0.99,
    growing=False,
    slow_share=0.2,
    compile=True,
)
"""What the `wide` presets start from."""
