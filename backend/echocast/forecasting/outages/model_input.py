"""A model's input from radar as it arrives: with holes, blank frames and absent files.

Only the model's input is filled. The caller's frames, and so all scores, stay as they are.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce

import numpy as np

from echocast.errors import InputError
from echocast.forecasting.forecaster import Forecaster, pixel_km
from echocast.forecasting.outages.blanks import Blank, count_nearby, find_blanks
from echocast.forecasting.outages.filling import estimates
from echocast.quantity import Mask
from echocast.sequence import RadarSequence
from echocast.timing import steps_in

COVERAGE_FRAMES = 4
"""A pixel is covered if any of this many latest frames observed it."""

MIN_HOLE_KM2 = 100.0
"""The least area that is filled, within a square of `NEIGHBOURHOOD_KM`. Less is edge noise."""

MIN_HOLE_SHARE = 0.02
"""The same as a share of the covered area, which is the lower limit for a short-range radar."""


@dataclass(frozen=True)
class ModelInput:
    """The frames that a model receives, and what was done to them.

    Attributes:
        frames: Evenly spaced, with outages filled.
        uncovered: (y, x), true where no recent frame was observed.
        warnings: What was filled or left out.
        lag: The steps by which `frames` end before the issue time: 1 if its frame is wholly lost.
        filled: (time, y, x), true where `frames` were filled; None if they were nowhere.
    """

    frames: RadarSequence
    uncovered: Mask
    warnings: tuple[str, ...]
    lag: int
    filled: Mask | None


@dataclass(frozen=True)
class _Slot:
    """One step of the input: a frame of `past` or, without an index, a file that is absent."""

    index: int | None
    time: datetime | None
    label: str
    observed: bool


def frames_examined(past: RadarSequence, forecaster: Forecaster) -> int:
    """How many of the latest frames matter. The oldest only helps to fill the others."""
    return max(forecaster.frames_used(past.step), COVERAGE_FRAMES) + 1


def model_input(past: RadarSequence, forecaster: Forecaster, name: str) -> ModelInput:
    """The latest frames that the model `name` uses, or an error if it cannot have enough."""
    oldest = max(len(past) - frames_examined(past, forecaster), 0)
    missing = {index: np.isnan(past.values[index]) for index in range(oldest, len(past))}
    slots, interruption = _uninterrupted(past, missing, frames_examined(past, forecaster))
    cautions = _check_count(past, slots, interruption, forecaster, name)
    window = _slot_frames(past, slots)
    blanks = find_blanks(window)
    wholly_blank = {slots[at].index for at in blanks if blanks[at].whole}
    uncovered = _uncovered(missing, wholly_blank)

    # If the last frame is lost, forecasting from the one before is better than filling it in.
    last_is_lost = not slots[-1].observed or slots[-1].index in wholly_blank
    lag = int(last_is_lost and len(slots) > forecaster.min_frames)
    stop = len(slots) - lag
    first = max(stop - forecaster.frames_used(past.step), 0)
    holes, faults = {}, {}
    for position, slot in enumerate(slots[first:], start=first):
        lost = ~uncovered if slot.index is None else missing[slot.index] & ~uncovered
        blank = blanks.get(position)
        faults[position] = _fault(slot, lost, blank, uncovered, pixel_km(past))
        if faults[position] and position < stop:
            holes[position] = (lost | blank.where) & ~uncovered if blank else lost
    window, filled = window[:stop], None
    if holes:
        filled = np.stack([holes.get(at, np.zeros_like(uncovered)) for at in range(first, stop)])
        window = _filled(window, holes, blanks, uncovered)
        action = f"{name} fills in from the other frames, moved along with the rain."
        cautions += (" ".join([*(faults[position] for position in holes), action]),)
    if lag:
        cautions += (
            f"{faults[stop]} {name} starts from the frame before and runs a step further.",
        )
    return ModelInput(window[first:], uncovered, cautions, lag, filled)


def _uninterrupted(
    past: RadarSequence, missing: dict[int, Mask], count: int
) -> tuple[list[_Slot], str]:
    """The last `count` steps or, after an interruption, the steps since then and its cause.

    A single frame that is absent or wholly missing is no interruption, as it can be estimated.
    """
    oldest = min(missing, default=0)
    gaps = {oldest + index for index in past[oldest:].gaps}
    slots: list[_Slot] = []
    interruption = ""
    for index, unobserved in missing.items():
        observed = not unobserved.all()
        steps = _steps_before(past, index) if index > oldest else 1
        if steps == 2 and observed and slots and slots[-1].observed:
            slots.append(_absent_before(past, index))
        elif steps != 1 or index in gaps:
            slots, interruption = [], past.describe_gap(index)
        if observed or (slots[-1].observed if slots else not interruption):
            time = past.times[index] if past.times else None
            slots.append(_Slot(index, time, past.label(index), observed))
        else:
            slots, interruption = [], f"a wholly missing frame at {past.label(index)}"
    lost = [at for at, slot in enumerate(slots) if not slot.observed]
    if lost and len(slots) - len(lost) < 2:  # One frame shows no motion to fill in by.
        return slots[lost[-1] + 1 :], f"a wholly missing frame at {slots[lost[-1]].label}"
    return slots[-count:], interruption


def _steps_before(past: RadarSequence, index: int) -> int | None:
    """The time steps between frame `index` and the one before; None if not a whole number."""
    if past.times is None or past.step is None:
        return 1
    return steps_in(past.times[index] - past.times[index - 1], past.step)


def _absent_before(past: RadarSequence, index: int) -> _Slot:
    """The step halfway between frame `index` and the one before."""
    assert past.times
    time = past.times[index] - (past.times[index] - past.times[index - 1]) / 2
    return _Slot(None, time, replace(past[index].plain(), times=(time,)).label(0), observed=False)


def _check_count(
    past: RadarSequence, slots: list[_Slot], interruption: str, forecaster: Forecaster, name: str
) -> tuple[str, ...]:
    """Refuse too few frames, and warn if an interruption leaves fewer than the model can use."""
    needed = f"{name} needs {forecaster.min_frames} evenly spaced input frame"
    needed += "s" if forecaster.min_frames > 1 else ""
    if len(slots) < forecaster.min_frames and not interruption:
        raise InputError(f"{needed}, got {len(past)}. Pick a later issue time or add frames.")
    if len(slots) < forecaster.min_frames:
        raise InputError(
            f"{needed}, but has {len(slots)} after {interruption}. Pick another issue time."
        )
    if interruption and len(slots) < forecaster.frames_used(past.step):
        return (f"{name} used only the {len(slots)} frames after {interruption}.",)
    return ()


def _slot_frames(past: RadarSequence, slots: list[_Slot]) -> RadarSequence:
    """A frame for each slot; that of an absent file is wholly missing."""
    if all(slot.index is not None for slot in slots):
        return past[-len(slots) :]
    absent = np.full(past.shape[1:], np.nan, np.float32)
    frames = [absent if slot.index is None else past.values[slot.index] for slot in slots]
    times = tuple(slot.time for slot in slots if slot.time)
    return replace(past.plain(), values=np.stack(frames), times=times)


def _uncovered(missing: dict[int, Mask], wholly_blank: set[int | None]) -> Mask:
    """Where none of the latest frames was observed."""
    latest = list(missing)[-COVERAGE_FRAMES:]
    # A file of zeros is dry even beyond the radars' range, so it says nothing of the coverage.
    informative = [
        index for index in latest if index not in wholly_blank and not missing[index].all()
    ]
    return reduce(np.logical_and, (missing[index] for index in informative or latest))


def _fault(slot: _Slot, lost: Mask, blank: Blank | None, uncovered: Mask, km: float) -> str:
    """A sentence on what the frame lacks; empty if that is too little to fill."""
    if slot.index is None:
        return f"There is no frame for {slot.label}."
    if not slot.observed:
        return f"Every pixel is missing at {slot.label}."
    if blank and blank.whole:
        return f"There is no echo at {slot.label}, in the midst of rain, so it counts as missing."
    found = []
    if blank:
        found.append(
            f"At least {blank.lost_km2:,.0f} km² of rain is implausibly absent at {slot.label}."
        )
    if _is_hole(lost, uncovered, km):
        area_km2 = np.count_nonzero(lost) * km**2
        found.append(f"{area_km2:,.0f} km² of the covered area is missing at {slot.label}.")
    return " ".join(found)


def _is_hole(lost: Mask, uncovered: Mask, km: float) -> bool:
    if not (pixels := np.count_nonzero(lost)):
        return False
    if pixels >= MIN_HOLE_SHARE * (uncovered.size - np.count_nonzero(uncovered)):
        return True
    least = MIN_HOLE_KM2 / km**2
    return bool(pixels >= least and count_nearby(lost, km).max() >= least)


def _filled(
    window: RadarSequence, holes: dict[int, Mask], blanks: dict[int, Blank], uncovered: Mask
) -> RadarSequence:
    """A copy with estimates in the holes. Where no other frame gives one, it is unchanged."""
    trusted, values = window.values.copy(), window.values.copy()
    for position in blanks.keys() & range(len(window)):
        trusted[position][blanks[position].where] = np.nan
        values[position][uncovered] = np.nan
    for position, box, estimate in estimates(replace(window.plain(), values=trusted), holes):
        np.copyto(values[position][box], estimate, where=~np.isnan(estimate))
    return replace(window.plain(), values=values)
