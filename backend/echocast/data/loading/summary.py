"""A summary of a sequence, from its headers and a few of its frames."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.files.left_out import first_few
from echocast.data.loading.lazy_sequence import LazySequence
from echocast.quantity import DBZ, RAIN_RATE, Quantity
from echocast.sequence import LeftOut, RadarSequence, minutes
from echocast.storage.paths import sanitise_text

SAMPLED_FRAMES = 8
SAMPLED_VALUES = 20_000_000


@dataclass(frozen=True)
class FrameStatistics:
    """Statistics of frames spread evenly through a sequence.

    Attributes:
        coverage: The share of pixels that were measured.
        echo: The share of measured pixels above the bottom of the quantity's range.
        counts: Pixels with echo between successive `edges`; the end bins take what lies beyond.
        left_out: The sequence's list, with the files whose sampled pixels were damaged.
    """

    frames: int
    coverage: float
    echo: float
    peak: float | None
    edges: NDArray[np.float64]
    counts: NDArray[np.int64]
    left_out: tuple[LeftOut, ...] = ()


def frame_statistics(lazy: LazySequence) -> FrameStatistics:
    """Decode a few frames, one at a time."""
    quantity, count = lazy.metadata.quantity, len(lazy)
    stored_shape = lazy.frames[0].header.shape if lazy.frames else lazy.metadata.shape[1:]
    affordable = SAMPLED_VALUES // math.prod(stored_shape)
    taken = max(min(SAMPLED_FRAMES, count, affordable), 1)
    edges = _edges(quantity)
    counts, measured, peak = np.zeros(len(edges) - 1, np.int64), 0, -np.inf
    for index in ((2 * part + 1) * count // (2 * taken) for part in range(taken)):
        one = lazy.load_near(index)
        lazy, frame = lazy.leaving_out(one.left_out), one.values
        measured += frame.size - int(np.count_nonzero(np.isnan(frame)))
        peak = np.fmax(peak, np.fmax.reduce(frame, axis=None))
        counts += np.histogram(frame[frame > quantity.low].clip(edges[0], edges[-1]), edges)[0]
    return FrameStatistics(
        taken,
        coverage=measured / (taken * frame.size),
        echo=counts.sum() / max(measured, 1),
        peak=float(peak) if measured else None,
        edges=edges,
        counts=counts,
        left_out=lazy.metadata.left_out,
    )


def _edges(quantity: Quantity) -> NDArray[np.float64]:
    if quantity == RAIN_RATE:
        return np.exp2(np.arange(-4, 10, dtype=np.float64))
    return np.linspace(quantity.low, quantity.high, 33 if quantity == DBZ else 18)


def describe(lazy: LazySequence, statistics: FrameStatistics) -> dict[str, str]:
    """The facts in words, by heading."""
    radar = lazy.metadata
    frames, rows, columns = radar.shape
    gaps = gaps_in(radar)
    gaps += [frame.break_before for frame in (lazy.frames or ())[1:] if frame.break_before]
    basis = "" if statistics.frames == frames else f" (from a sample of {statistics.frames} frames)"
    peak = "none" if statistics.peak is None else f"{statistics.peak:.4g} {radar.quantity.unit}"
    facts = {
        "Format": lazy.format
        + (" (simulated)" if radar.simulated and "simul" not in lazy.format else ""),
        "Frames": f"{frames:,}",
        "Times": _span(radar),
        "Step": _steps(radar),
        "Gaps": first_few(gaps, "; ") or "none",
        "Grid": f"{rows} rows x {columns} columns",
        "Pixel": _pixel(radar),
        "Position": _position(radar),
        "Unit": f"{radar.quantity.unit} ({radar.quantity.name})",
        "Coverage": f"{statistics.coverage:.1%} measured, echo on {statistics.echo:.1%} of that",
        "Peak": peak + basis,
    }
    return facts | ({"Z-R": str(radar.zr)} if radar.quantity in (DBZ, RAIN_RATE) else {})


def gaps_in(radar: RadarSequence) -> list[str]:
    """Each gap in words. A change of step is not a gap."""
    return [radar.describe_gap(index) for index in radar.gaps if radar.absent_before(index) != 0]


def _steps(radar: RadarSequence) -> str:
    steps = [
        f"{round(minutes(step), 2):g} min" + (f" from {radar.label(start)}" if start else "")
        for start, step in radar.cadences
    ]
    return first_few(steps, ", then ") or "not stated"


def _span(radar: RadarSequence) -> str:
    if radar.times is None:
        return "not stated"
    if len(radar) == 1:
        return radar.label(0)
    last = radar.label(-1)
    same_day = radar.times[0].date() == radar.times[-1].date()
    return (
        f"{radar.label(0).removesuffix(' UTC')} to {last.partition(' ')[2] if same_day else last}"
    )


def _pixel(radar: RadarSequence) -> str:
    if radar.grid is None:
        return "not stated"
    height, width = (f"{km:.3g}" for km in radar.grid.spacing_km)
    size = f"{height} km" if height == width else f"{height} x {width} km"
    return f"{radar.grid.dy:.3g}° ({size} at the centre)" if radar.grid.in_degrees else size


def _position(radar: RadarSequence) -> str:
    if radar.grid is None or radar.grid.crs is None:
        return "none, so there is no map"
    lon, lat = radar.grid.lon_lat(*((size - 1) / 2 for size in radar.grid.shape))
    return f"centred on {abs(lat):.1f}°{'NS'[int(lat < 0)]} {abs(lon):.1f}°{'EW'[int(lon < 0)]}"


def as_json(lazy: LazySequence) -> dict[str, Any]:
    """The metadata; `missing`, `max` and its position are the first readable frame's."""
    first = lazy.load_near(0)
    lazy, frame = lazy.leaving_out(first.left_out), first.values[0]
    radar = lazy.metadata
    missing = int(np.count_nonzero(np.isnan(frame)))
    peak = place = lon_lat = None
    if missing < frame.size:
        highest = np.fmax.reduce(frame, axis=None)
        peak, place = float(str(highest)), divmod(int((frame == highest).argmax()), frame.shape[1])
        if radar.grid and radar.grid.crs:
            degrees = np.round(radar.grid.lon_lat(*place), 6)
            lon_lat = degrees.tolist() if np.isfinite(degrees).all() else None
    times = radar.times and [f"{time:%Y-%m-%dT%H:%M:%S}Z" for time in radar.times]
    return {
        "frames": len(radar),
        "shape": radar.shape[1:],
        "times": times,
        "unit": radar.quantity.unit,
        "missing": missing,
        "max": peak,
        "max_lon_lat": lon_lat,
        "max_row_col": place,
        "format": lazy.format,
        "step_minutes": radar.step and minutes(radar.step),
        "pixel_km": radar.grid and radar.grid.pixel_km,
        "gaps": gaps_in(radar),
        "simulated": radar.simulated,
        "notes": lazy.notes,
        "left_out": [
            {"file": sanitise_text(each.path.name), "reason": each.reason, "stray": each.stray}
            for each in radar.left_out
        ],
    }
