"""One computed sentence on how good a forecast was."""

import math

from echocast.forecast import Forecast
from echocast.quantity import BRIGHTNESS
from echocast.scores.tally import Tally
from echocast.scores.verification import tally
from echocast.sequence import RadarSequence


def headline(
    forecast: Forecast,
    observed: RadarSequence,
    persistence: Forecast,
    *,
    threshold: float | None = None,
    title: str = "",
) -> str:
    """Say how the forecast did beside persistence, as plain text.

    Args:
        threshold: In the forecast's unit; the first of its defaults if not given.
        title: What to call the model, if not by its name.
    """
    if not len(observed):
        return "There are no observations yet to score this forecast against."
    level = (forecast.thresholds or (0,))[0] if threshold is None else threshold
    metrics = "csi" if forecast.quantity.thresholds else "mse_frame"
    ours, theirs = (
        tally(one, observed, thresholds=level, metrics=metrics) for one in (forecast, persistence)
    )
    baseline = None if forecast.model == persistence.model else theirs
    return describe_skill(title or forecast.model or "the forecast", ours, baseline, level)


def describe_skill(name: str, ours: Tally, persistence: Tally | None, threshold: float) -> str:
    """`headline` from tallies that hold the CSI or, for brightness, the MSE per frame."""
    if not ours.pixels:
        return "The radar observed nothing here to score this forecast against."
    opening = f"Over {ours.leads[ours.sums['pixels'].nonzero()[0][-1]]:g} {ours.lead_unit}"

    def beside(score: str, digits: int) -> str:
        text = f"{ours.value(score, threshold):.{digits}f}"
        if persistence is None:
            return text
        return f"{text} against {persistence.value(score, threshold):.{digits}f} for persistence"

    if ours.scoring.unit == BRIGHTNESS.unit:
        return f"{opening}, {name} had a squared error per frame of {beside('mse_frame', 1)}."
    level = f"{round(threshold, 2):g} {ours.scoring.unit}"
    caught = ours.value("pod", threshold)
    if math.isnan(caught):
        alarms = "agreed" if math.isnan(ours.value("csi", threshold)) else "raised false alarms"
        return f"{opening}, there were no events of {level} or more, and {name} {alarms}."
    return (
        f"{opening}, {name} caught {caught:.0%} of the area that reached {level}, "
        f"with a CSI of {beside('csi', 2)}."
    )
