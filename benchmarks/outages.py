"""Skill kept in an outage: `python -m benchmarks.outages CORPUS`, on a folder from `echocast pack`.

Each event gives up to eight issue times, spread evenly over those with rain. One input frame at a
time is spoiled, and the forecast is scored inside the outage against the unspoiled observations.
A figure is that CSI as a share of the clean forecast's on the same pixels. Counts are pooled over
an event's issue times and leads; events are then averaged. The last column is the area forecast at
40 dBZ or more, over all events, as a share of the clean forecasts'.
"""

import argparse
import warnings
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast import InputError, RadarSequence, nowcast
from echocast.data.datasets.packed import PackedSource
from echocast.errors import ForecastWarning
from echocast.quantity import DBZ

THRESHOLD_DBZ, HEAVY_DBZ = 20, 40
DIAMETER_KM = 100
STEPS = 12
HISTORY = 6
Outage = tuple[str, tuple[int, ...]]
"""A fault, and how many steps before the issue time each frame that has it lies."""

OUTAGES = (
    *((fault, (age,)) for fault in ("hole", "blank disc", "blank frame") for age in range(4)),
    *(("absent file", (age,)) for age in range(1, 4)),
    ("hole", tuple(range(1, HISTORY))),
)


def issue_times(radar: RadarSequence, most: int) -> list[int]:
    """Indices with no gap nearby whose frame has 20 dBZ on 2% of the grid."""
    issues = [
        issue
        for issue in range(HISTORY - 1, len(radar) - STEPS)
        if not radar[issue - HISTORY + 1 : issue + STEPS + 1].gaps
        and (radar.values[issue] >= THRESHOLD_DBZ).mean() > 0.02
    ]
    count = min(most, len(issues))
    return [issues[int((number + 0.5) * len(issues) / count)] for number in range(count)]


def wettest_disc(past: RadarSequence) -> NDArray[np.bool_]:
    """The disc of `DIAMETER_KM` round the most rain in the last frame."""
    side = round(DIAMETER_KM / past.grid.pixel_km)
    rain = (past.values[-1] >= THRESHOLD_DBZ).astype(np.float32)
    held = cv2.blur(rain, (side, side), borderType=cv2.BORDER_CONSTANT)
    row, column = np.unravel_index(held.argmax(), held.shape)
    rows, columns = np.ogrid[: rain.shape[0], : rain.shape[1]]
    return np.hypot(rows - row, columns - column) <= side / 2


def spoiled(past: RadarSequence, outage: Outage, disc: NDArray[np.bool_]) -> RadarSequence:
    """`past` with one of `OUTAGES`."""
    fault, ages = outage
    indices, values = [len(past) - 1 - age for age in ages], past.values.copy()
    if fault == "absent file":
        times = tuple(np.delete(past.times, indices))
        return replace(past, values=np.delete(values, indices, axis=0), times=times)
    for index in indices:
        where = np.s_[:] if fault == "blank frame" else disc & ~np.isnan(values[index])
        values[index][where] = np.nan if fault == "hole" else DBZ.dry
    return replace(past, values=values)


def _counts(forecast: NDArray, truth: NDArray, inside: NDArray[np.bool_]) -> NDArray[np.int64]:
    """(3, lead): hits; hits, misses and false alarms; and pixels forecast as heavy rain."""
    warned = (forecast >= THRESHOLD_DBZ) & inside & ~np.isnan(truth)
    happened = (truth >= THRESHOLD_DBZ) & inside
    heavy = (forecast >= HEAVY_DBZ) & inside
    return np.stack([warned & happened, warned | happened, heavy]).sum(axis=(2, 3))


def _forecast(past: RadarSequence, model: str) -> NDArray:
    """The forecast's values; all NaN, which has no skill, if the model refuses the input."""
    try:
        with warnings.catch_warnings(action="ignore", category=ForecastWarning):
            return nowcast(past, model, STEPS, device="cpu").values
    except InputError:
        return np.full((STEPS, *past.shape[1:]), np.nan, np.float32)


def measure(
    radar: RadarSequence, model: str, issues: Iterable[int], outages: Iterable[Outage] = OUTAGES
) -> dict[Outage, NDArray[np.int64]]:
    """For each outage, the pooled `_counts` of the clean and of the spoiled forecasts."""
    totals = {outage: np.zeros((2, 3, STEPS), np.int64) for outage in outages}
    for issue in issues:
        past = radar[issue - HISTORY + 1 : issue + 1]
        truth = radar.values[issue + 1 : issue + 1 + STEPS]
        disc, clean = wettest_disc(past), _forecast(past, model)
        for outage, total in totals.items():
            inside = disc if outage[0] in ("hole", "blank disc") else np.ones_like(disc)
            forecasts = clean, _forecast(spoiled(past, outage, disc), model)
            total += [_counts(forecast, truth, inside) for forecast in forecasts]
    return totals


def share_kept(counts: NDArray[np.int64], leads: int = STEPS) -> float:
    """The spoiled forecasts' CSI over the clean ones', for the first `leads` leads."""
    clean, spoilt = (hits[:leads].sum() / cases[:leads].sum() for hits, cases, _ in counts)
    return float(spoilt / clean)


def _dated(radar: RadarSequence) -> RadarSequence:
    """With times, so that a file can be absent."""
    if radar.times:
        return radar
    start = datetime(2000, 1, 1, tzinfo=UTC)
    return replace(radar, times=tuple(start + radar.step * index for index in range(len(radar))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--models", default="flow,echonet")
    parser.add_argument("--cases", type=int, default=8, help="the most issue times an event")
    given = parser.parse_args()
    source = PackedSource(given.corpus)
    events = {event: _dated(source.load(event).to(DBZ)) for event in source.ids(given.split)}
    issues = {event: issue_times(radar, given.cases) for event, radar in events.items()}
    events = {event: radar for event, radar in events.items() if issues[event]}
    for model in given.models.split(","):
        results = [measure(radar, model, issues[event]) for event, radar in events.items()]
        columns = [model, "Frame", *events, "Mean", "Mean, 6 leads", "Mean, first lead", "Heavy"]
        print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        for fault, ages in OUTAGES:
            counts = [result[fault, ages] for result in results]
            means = [np.mean([share_kept(one, leads) for one in counts]) for leads in (STEPS, 6, 1)]
            clean, spoilt = np.sum(counts, axis=(0, 3))[:, 2]
            shares = (*map(share_kept, counts), *means, spoilt / clean)
            frame = "all before t" if len(ages) > 1 else f"t-{ages[0]}".removesuffix("-0")
            cells = " | ".join(f"{share:.0%}" for share in shares)
            print(f"| {fault} | {frame} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
