"""One computed sentence on how good a forecast was."""

import math

from echocast.forecast import Forecast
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
    radar = bool(forecast.quantity.thresholds)
    threshold = forecast.thresholds[0] if radar and threshold is None else threshold
    ours, theirs = (
        tally(one, observed, thresholds=threshold or 0, metrics="csi" if radar else "mse_frame")
        for one in (forecast, persistence)
    )
    if not ours.pixels:
        return "The radar observed nothing here to score this forecast against."
    name = title or forecast.model or "the forecast"
    alone = forecast.model == persistence.model
    scored = ours.sums["pixels"].nonzero()[0]
    opening = f"Over {ours.leads[scored[-1]]:g} {ours.lead_unit}"
    if not radar:
        error, baseline = ours.value("mse_frame"), theirs.value("mse_frame")
        beside = "" if alone else f", against {baseline:.1f} for persistence"
        return f"{opening}, {name} had a squared error of {error:.1f} per frame{beside}."
    return f"{opening}, {_events(name, ours, None if alone else theirs)}."


def _events(name: str, ours: Tally, theirs: Tally | None) -> str:
    (threshold,) = ours.scoring.thresholds
    level = f"{threshold:g} {ours.scoring.unit}"
    caught, csi = ours.value("pod", threshold), ours.value("csi", threshold)
    if math.isnan(caught):
        alarms = "agreed" if math.isnan(csi) else "raised false alarms"
        return f"there were no events of {level} or more, and {name} {alarms}"
    text = f"{name} caught {caught:.0%} of the area that reached {level}, with a CSI of {csi:.2f}"
    return (
        f"{text} against {theirs.value('csi', threshold):.2f} for persistence" if theirs else text
    )
