"""Pairing each forecast frame with the observation of the same place and time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta

from echocast.errors import InputError
from echocast.forecast import Forecast, checksums
from echocast.grid import Grid
from echocast.sequence import STEP_TOLERANCE, RadarSequence, as_utc, minutes

GRID_TOLERANCE_PIXELS = 0.1
USUAL_STEP = timedelta(minutes=5)
MOST_DRIFT = 0.45
"""Scans that each run a little late fall behind lead by lead, up to this share of a step."""


def match_frames(forecast: RadarSequence, observed: RadarSequence) -> list[int | None]:
    """Each forecast frame's index in `observed`: by time if both have times, else in order.

    The order starts after the forecast's own input frames, where `observed` holds those too.
    """
    if not len(forecast) or not len(observed):
        empty = "observation" if len(forecast) else "forecast"
        raise InputError(f"The {empty} has no frames, so there is nothing to score.")
    if forecast.times is None or observed.times is None:
        return _in_order(forecast, observed)
    step = min(filter(None, (forecast.step, observed.step)), default=USUAL_STEP)
    drifts = not _steps_differ(forecast, observed)
    matches: list[int | None] = []
    for count, time in enumerate(forecast.times, start=1):
        tolerance = step * min(STEP_TOLERANCE * (count if drifts else 1), MOST_DRIFT)
        index = bisect_left(observed.times, time - tolerance)
        found = index < len(observed) and observed.times[index] <= time + tolerance
        matches.append(index if found else None)
    if all(index is None for index in matches):
        raise _no_match(forecast, observed.times)
    return matches


def observed_span(forecast: RadarSequence, times: Sequence[datetime] | None) -> slice:
    """The frames of a long record that are worth reading to score a forecast."""
    if not forecast.times or not times:
        return slice(None)
    margin = (forecast.step or USUAL_STEP) * MOST_DRIFT
    start = bisect_left(times, forecast.times[0] - margin)
    stop = bisect_right(times, forecast.times[-1] + margin)
    if start == stop:
        raise _no_match(forecast, times)
    return slice(start, stop)


def _no_match(forecast: RadarSequence, times: Sequence[datetime]) -> InputError:
    return InputError(
        f"No observation has the time of a forecast frame: the forecast runs from "
        f"{forecast.label(0)} to {forecast.label(-1)}, the observations from "
        f"{times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC."
    )


def _in_order(forecast: RadarSequence, observed: RadarSequence) -> list[int | None]:
    start = _after_inputs(forecast, observed)
    if start == len(observed):
        raise InputError("The observation ends with the forecast's input: no frame follows it.")
    if start is None and len(forecast) != len(observed):
        raise InputError(
            f"The forecast has {len(forecast)} frames and the observation {len(observed)}, with no "
            "times to match them by. Select the observed frames that follow the forecast's input, "
            "with a slice or --frames START:STOP."
        )
    if observed.gaps:
        gap = observed.describe_gap(observed.gaps[0])
        raise InputError(f"The observation has {gap}, and the forecast has no times to match by.")
    if forecast.step and observed.step and _steps_differ(forecast, observed):
        raise InputError(
            f"The forecast's step is {minutes(forecast.step):g} min "
            f"but the observation's is {minutes(observed.step):g} min."
        )
    indices = range(start or 0, (start or 0) + len(forecast))
    return [index if index < len(observed) else None for index in indices]


def _after_inputs(forecast: RadarSequence, observed: RadarSequence) -> int | None:
    """The index that follows the forecast's last input frames, if `observed` holds them once."""
    inputs = forecast.follows if isinstance(forecast, Forecast) else ()
    if not inputs or (len(set(inputs)) == 1 and len(forecast) == len(observed)):
        return None  # A dry or repeated frame may well come again among the frames that follow.
    seen = checksums(observed.values)
    ends = [
        end for end in range(len(inputs), len(seen) + 1) if seen[end - len(inputs) : end] == inputs
    ]
    return ends[0] if len(ends) == 1 else None


def _steps_differ(forecast: RadarSequence, observed: RadarSequence) -> bool:
    if not forecast.step or not observed.step:
        return False
    return abs(forecast.step / observed.step - 1) > STEP_TOLERANCE


def check_grids(forecast: RadarSequence, observed: RadarSequence) -> None:
    """Refuse fields whose pixels are not the same places."""
    ours, theirs = forecast.grid, observed.grid
    if forecast.shape[1:] != observed.shape[1:]:
        difference = "the forecast is {} x {} pixels and the observation {} x {}".format(
            *forecast.shape[1:], *observed.shape[1:]
        )
    elif not ours or not theirs:
        return
    elif not math.isclose(ours.pixel_km, theirs.pixel_km, rel_tol=0.01):
        difference = (
            f"the forecast has {ours.pixel_km:.3g} km pixels "
            f"and the observation {theirs.pixel_km:.3g} km"
        )
    elif ours.crs and theirs.crs and _shift_pixels(ours, theirs) > GRID_TOLERANCE_PIXELS:
        difference = f"they lie {_shift_pixels(ours, theirs):.1f} pixels apart"
    else:
        return
    raise InputError(
        f"The grids differ: {difference}. Use the same radar, crop and coarsening for both."
    )


def _shift_pixels(ours: Grid, theirs: Grid) -> float:
    if ours.crs == theirs.crs:
        return math.hypot((ours.left - theirs.left) / ours.dx, (ours.top - theirs.top) / ours.dy)
    centre = ours.shape[0] / 2, ours.shape[1] / 2
    row, column = theirs.row_column(*ours.lon_lat(*centre))
    return math.hypot(row - centre[0], column - centre[1])


def lead_times(forecast: RadarSequence) -> tuple[tuple[float, ...], str]:
    """Each frame's lead, and its unit: "min" where the step is known, else "frames"."""
    if isinstance(forecast, Forecast) and forecast.issued and forecast.times:
        return tuple(minutes(time - as_utc(forecast.issued)) for time in forecast.times), "min"
    counts = range(1, len(forecast) + 1)
    if forecast.step:
        return tuple(minutes(forecast.step * count) for count in counts), "min"
    return tuple(counts), "frames"
