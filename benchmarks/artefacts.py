"""False echo in the input: `python -m benchmarks.artefacts CORPUS`, on packed events.

Each artefact is added to real storms, where they are driest, at the issue times of the skill
benchmark. False area is the pixels that reach 20 dBZ after 12 steps, within 100 km of the artefact,
where the forecast from clean input stays under 10 dBZ. It is given as a share of the artefact's own
area. CSI is the mean at 20, 30 and 40 dBZ of the whole grid, as a share of that from clean input.
"""

import argparse
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

from benchmarks.skill import cases, scored
from echocast import RadarSequence, nowcast
from echocast.data.datasets.packed import PackedSource

STEPS, RAIN_DBZ, DRY_DBZ, REACH_KM = 12, 20, 10, 100
Artefact = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
"""From each pixel's distance south and east in km and a frame count, (time, y, x) false dBZ."""


def _in_last_frame(dbz: np.ndarray, frames: int) -> np.ndarray:
    return np.stack([np.zeros_like(dbz)] * (frames - 1) + [dbz])


def spike(south: np.ndarray, east: np.ndarray, frames: int) -> np.ndarray:
    """A ray of 40 dBZ, 100 km long and one degree wide, in the last frame."""
    along, across = 0.6 * south + 0.8 * east + 50, np.abs(0.8 * south - 0.6 * east)
    inside = (along > 0) & (along < 100) & (across <= np.maximum(0.0087 * along, 0.5))
    return _in_last_frame(40.0 * inside, frames)


def hot_pixel(south: np.ndarray, east: np.ndarray, frames: int) -> np.ndarray:
    """One pixel of 55 dBZ in the last frame."""
    return _in_last_frame(55.0 * ((south == 0) & (east == 0)), frames)


def fixed_clutter(south: np.ndarray, east: np.ndarray, frames: int) -> np.ndarray:
    """A tenth of the pixels within 15 km, at 30 to 50 dBZ that flickers by 1 dB."""
    random = np.random.default_rng(0)
    inside = (np.hypot(south, east) < 15) & (random.random(south.shape) < 0.1)
    return inside * (
        random.uniform(30, 50, south.shape) + random.normal(size=(frames, *south.shape))
    )


def _offsets_km(past: RadarSequence) -> tuple[np.ndarray, np.ndarray]:
    """Distances from the covered pixel that is furthest from rain and from the coverage's edge."""
    dry = np.pad((past.values < DRY_DBZ).all(axis=0), 1).astype(np.uint8)
    room = cv2.distanceTransform(dry, cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    rows, columns = np.indices(room.shape)
    return (rows - row) * past.grid.pixel_km, (columns - column) * past.grid.pixel_km


def measure(model: str, radar: RadarSequence, artefacts: list[Artefact]) -> list[list[float]]:
    """For each artefact: the false area, its own area, and the share of CSI that is kept."""
    areas, tallies = np.zeros((len(artefacts), 2)), []
    for past, truth in cases(radar, STEPS)[::2]:
        south, east = _offsets_km(past)
        forecasts = [nowcast(past, model, STEPS)]
        dry = (forecasts[0].values[-1] < DRY_DBZ) & (np.hypot(south, east) < REACH_KM)
        for area, artefact in zip(areas, artefacts, strict=True):
            false = artefact(south, east, len(past))
            values = np.where(false > 0, np.maximum(past.values, false), past.values)
            forecasts.append(nowcast(replace(past, values=values), model, STEPS))
            area += (dry & (forecasts[-1].values[-1] >= RAIN_DBZ)).sum(), (false[-1] > 0).sum()
        tallies.append([scored(forecast, truth, "csi") for forecast in forecasts])
    if not tallies:
        return []
    clean, *spoiled = (
        reduce(operator.add, column).value("mean_csi") for column in zip(*tallies, strict=True)
    )
    return [[*area, csi / clean] for area, csi in zip(areas, spoiled, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--model", default="echonet")
    given = parser.parse_args()
    source, artefacts = PackedSource(given.corpus), [spike, hot_pixel, fixed_clutter]
    found = (measure(given.model, source.load(one), artefacts) for one in source.ids(given.split))
    by_artefact = np.array([event for event in found if event]).swapaxes(0, 1)
    print("| Artefact | False area | CSI kept | In the worst event |\n|---|--:|--:|--:|")
    for artefact, (false, own, kept) in zip(artefacts, by_artefact.swapaxes(1, 2), strict=True):
        shares = f"{false.sum() / own.sum():.0%} | {kept.mean():.1%} | {kept.min():.1%}"
        print(f"| {artefact.__name__.replace('_', ' ')} | {shares} |")


if __name__ == "__main__":
    main()
