"""Pairing each forecast frame with the observation of the same place and time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta

from echocast.errors import InputError
from echocast.forecast import Forecast, checksums
from echocast.grid import Grid
from echocast.sequence import RadarSequence, as_utc, minutes
from echocast.timing import STEP_TOLERANCE, jitter, same_step

GRID_TOLERANCE_PIXELS = 0.1
USUAL_STEP = timedelta(minutes=5)
MAX_DRIFT = 0.45
"""Scans that each run a little late drift from the leads. They match up to this share of a step."""


def match_frames(forecast: RadarSequence, observed: RadarSequence) -> list[int | None]:
    """Each forecast frame's index in `observed`: by time if both have times, else in order.

    The order starts after the forecast's own input frames, where `observed` holds those too.
    """
    if not len(forecast) or not len(observed):
        empty = "observation" if len(forecast) else "forecast"
        raise InputError(f"The {empty} has no frames, so there is nothing to score.")
    if forecast.times is None or observed.times is None:
        return _in_order(forecast, observed)
    step = forecast.step or observed.step or USUAL_STEP
    issued = forecast.issued if isinstance(forecast, Forecast) else None
    start = as_utc(issued) if issued else forecast.times[0] - step
    matches = [frame_at(observed, time, step, time - start) for time in forecast.times]
    if all(index is None for index in matches):
        raise _no_match(forecast, observed.times)
    return matches


def frame_at(
    observed: RadarSequence, time: datetime, step: timedelta, lead: timedelta
) -> int | None:
    """The index of the observation that matches `time`, or None if no scan is near enough.

    Args:
        step, lead: The step and the lead of the forecast frame that is valid at that time.
    """
    times = observed.times
    assert times
    after = bisect_left(times, time)
    index = min({max(after - 1, 0), min(after, len(times) - 1)}, key=lambda i: abs(times[i] - time))
    shorter, longer = sorted((step, observed.step_at(index) or step))
    if same_step(longer, shorter * round(longer / shorter)):
        drift = abs(lead) * STEP_TOLERANCE if same_step(longer, shorter) else timedelta(0)
        tolerance = min(max(jitter(shorter), drift), shorter * MAX_DRIFT)
    else:  # Scans on another schedule get no allowance for jitter.
        tolerance = shorter * STEP_TOLERANCE
    return index if abs(times[index] - time) <= tolerance else None


def observed_span(forecast: RadarSequence, times: Sequence[datetime] | None) -> slice:
    """The frames of a long sequence that must be read to score a forecast."""
    if not forecast.times or not times:
        return slice(None)
    margin = (forecast.step or USUAL_STEP) * MAX_DRIFT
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
    if forecast.step and observed.step and not same_step(forecast.step, observed.step):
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


def check_grids(forecast: RadarSequence, observed: RadarSequence) -> None:
    """Refuse a forecast and an observation that are not on the same grid."""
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
    if not isinstance(forecast, Forecast):
        forecast = Forecast(**vars(forecast.plain()))
    return forecast.leads, "min" if forecast.step or forecast.issued else "frames"
