"""Moving MNIST: generators over the bundled digits, and the standard test file."""

import gzip
import math
import re
import zlib
from functools import cache, lru_cache
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from echocast.data.datasets.packed import read_event
from echocast.data.datasets.sample import BUNDLED
from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.errors import InputError
from echocast.quantity import BRIGHTNESS
from echocast.sequence import RadarSequence

FRAMES = 20
SIDE = 64
DIGIT_SIDE = 28
SLOW_PACE = 0.25
"""The speed of slow digits, as a share of the standard 3 to 5 pixels a frame."""
DIGITS_FILE = BUNDLED / "digits.echo"
Pixels = NDArray[np.uint8]


@lru_cache(maxsize=9)
def digits(split: Split, path: Path = DIGITS_FILE) -> Pixels:
    """(n, 28, 28) images of one split. Of every ten, eight train, one validates, one tests."""
    every = _bundled_digits() if path == DIGITS_FILE else read_idx(path)
    place = np.arange(len(every)) % 10
    return every[{"train": place < 8, "validation": place == 8, "test": place == 9}[split]]


@cache
def _bundled_digits() -> Pixels:
    return np.rint(read_event(DIGITS_FILE).values * 255).astype(np.uint8)


def read_idx(path: Path) -> Pixels:
    """(n, 28, 28) images from one of MNIST's own idx files, gzipped or not."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
            magic, count, *shape = np.frombuffer(stream.read(16), ">i4").tolist()
            if magic != 2051 or shape != [DIGIT_SIDE] * 2 or not 10 <= count <= 10**6:
                raise ValueError("it must hold 10 to a million images of 28 x 28")
            pixels = np.frombuffer(stream.read(count * DIGIT_SIDE**2), np.uint8)
            return pixels.reshape(count, *shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a whole MNIST image file ({error}).") from error


def _bouncing_path(random: "np.random.Generator", speed_px: float) -> NDArray[np.float64]:
    """(frame, 2) rows and columns of a digit's corner, reflected at the frame's edges."""
    room = SIDE - DIGIT_SIDE
    heading = random.uniform(0, 2 * math.pi)
    velocity = speed_px * math.sin(heading), speed_px * math.cos(heading)
    straight = random.uniform(0, room, 2) + np.outer(np.arange(FRAMES), velocity)
    return room - np.abs(straight % (2 * room) - room)


class MovingDigits(EventSource):
    """Two digits that bounce at 3 to 5 pixels a frame (Shi et al., 2015).

    An id such as `train-7` seeds its sequence. Numbers past the published count load too.
    """

    name = "moving-mnist"
    title = "Moving MNIST"
    about = (
        "Two handwritten digits that bounce, generated from the bundled ones. "
        "Put `mnist_test_seq.npy` in the data folder to list the standard test set too."
    )
    credit = "MNIST digits: LeCun, Cortes and Burges"
    frames_in = 10
    frames_out = 10
    split_rule = "Training, validation and test sequences are drawn from disjoint sets of digits."
    counts: tuple[int, ...] = (10_000, 2_000, 3_000)
    digits_file = DIGITS_FILE
    pace = 1.0
    notes: tuple[str, ...] = ()

    def ids(self, split: Split) -> list[str]:
        return [f"{split}-{number}" for number in range(self.counts[SPLITS.index(split)])]

    def load(self, event: str) -> RadarSequence:
        match = re.fullmatch(rf"({'|'.join(SPLITS)})-([0-9]{{1,18}})", event)
        if not match:
            raise self.no_such_event(event)
        side = SPLITS.index(match[1])
        random = np.random.default_rng([side, int(match[2])])
        images = digits(SPLITS[side], self.digits_file)
        return self._sequence(self._draw(images, random, self.pace), event)

    def generate(self, random: "np.random.Generator", pace: float) -> Pixels:
        """A new (frame, y, x) sequence of training digits, slowed to `pace` if that is slower."""
        return self._draw(digits("train", self.digits_file), random, min(pace, self.pace))

    def _sequence(self, frames: Pixels, event: str) -> RadarSequence:
        values = np.divide(frames, 255, dtype=np.float32)
        name = f"{self.title} {event}"
        return RadarSequence(values, BRIGHTNESS, name=name, notes=self.notes, simulated=True)

    def _draw(self, images: Pixels, random: "np.random.Generator", pace: float) -> Pixels:
        frames = np.zeros((FRAMES, SIDE, SIDE), np.uint8)
        for image in images[random.integers(len(images), size=2)]:
            path = _bouncing_path(random, pace * random.uniform(3, 5))
            corners = np.rint(path).astype(int).tolist()
            for frame, (row, column) in zip(frames, corners, strict=True):
                window = frame[row : row + DIGIT_SIDE, column : column + DIGIT_SIDE]
                np.maximum(window, image, out=window)
        return frames


class SlowDigits(MovingDigits):
    """The same digits at about a pixel a frame: for teaching, and easier than the published set."""

    name = "slow-mnist"
    title = "Slow Moving MNIST"
    pace = SLOW_PACE
    notes = ("An easier set for teaching: its scores are not comparable with published figures.",)
    about = f"Moving MNIST at about one pixel a frame. {notes[0]}"


class RotatingDigits(MovingDigits):
    """Three digits that move, turn and change size.

    The ranges are reconstructed after MovingMNIST++: each frame, up to 3.6 pixels, 30 degrees
    and a factor of 1.1, with the scaling reversed every five frames.
    """

    name = "rotating-mnist"
    title = "Rotating MNIST"
    about = "Three digits that move, turn and change size. The ranges are reconstructed."
    counts = (80_000, 2_000, 20_000)

    def _draw(self, images: Pixels, random: "np.random.Generator", pace: float) -> Pixels:
        import cv2

        frames = np.zeros((FRAMES, SIDE, SIDE), np.uint8)
        for image in images[random.integers(len(images), size=3)]:
            for frame, placement in zip(frames, _placements(random, pace), strict=True):
                np.maximum(frame, cv2.warpAffine(image, placement, (SIDE, SIDE)), out=frame)
        return frames


def _placements(random: "np.random.Generator", pace: float) -> NDArray[np.float64]:
    """(frame, 2, 3) affine maps from a digit's pixels to the frame's."""
    frame = np.arange(FRAMES)
    angle = math.radians(pace * random.uniform(-30, 30)) * frame
    scale = random.uniform(1 / 1.1, 1.1) ** (5 - np.abs(frame % 10 - 5))
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    middle = (DIGIT_SIDE - 1) / 2
    y, x = _bouncing_path(random, pace * random.uniform(0, 3.6)).T + middle
    rows = [[cos, sin, x - middle * (cos + sin)], [-sin, cos, y - middle * (cos - sin)]]
    return np.ascontiguousarray(np.moveaxis(np.array(rows), 2, 0))


class IdxMovingDigits(MovingDigits):
    """The two-digit generator over the images of a full MNIST file."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.digits_file = path

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether `path` is named as MNIST names its image files."""
        return path.is_file() and bool(re.search(r"images[-.]idx3-ubyte(\.gz)?$", path.name))


class StandardMovingDigits(MovingDigits):
    """`mnist_test_seq.npy` as the test split, beside generated training sequences."""

    title = "Moving MNIST (standard test set)"
    split_rule = "The file is the test split; training and validation sequences are generated."

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._frames = np.load(path, mmap_mode="r")

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether `path` is a uint8 array of (20, sequences, 64, 64)."""
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (OSError, ValueError, OverflowError, SyntaxError, TokenError):
            return False
        layout = (array.dtype, array.shape[:1], array.shape[2:])
        return layout == (np.uint8, (FRAMES,), (SIDE, SIDE))

    def ids(self, split: Split) -> list[str]:
        if split != "test":
            return super().ids(split)
        return [str(number) for number in range(self._frames.shape[1])]

    def load(self, event: str) -> RadarSequence:
        if event.startswith(("train-", "validation-")):
            return super().load(event)
        if not event.isdecimal() or int(event) >= self._frames.shape[1]:
            raise self.no_such_event(event)
        return self._sequence(np.array(self._frames[:, int(event)]), event)
