"""A tally in words: how good the forecast was, and for how long it stayed useful."""

import math

import numpy as np

from echocast.quantity import BRIGHTNESS
from echocast.scores.tally import Tally


def describe_skill(name: str, model: Tally, persistence: Tally | None, threshold: float) -> str:
    """One sentence from tallies that hold the CSI or, for brightness, the MSE per frame."""
    if not model.pixels:
        return "The radar observed nothing here to score this forecast against."
    opening = f"Over {model.leads[model.sums['pixels'].nonzero()[0][-1]]:g} {model.lead_unit}"

    def compared(score: str, digits: int) -> str:
        text = f"{model.value(score, threshold):.{digits}f}"
        if persistence is None:
            return text
        return f"{text} against {persistence.value(score, threshold):.{digits}f} for persistence"

    if model.scoring.unit == BRIGHTNESS.unit:
        return f"{opening}, {name} had a squared error per frame of {compared('mse_frame', 1)}."
    level = f"{round(threshold, 2):g} {model.scoring.unit}"
    pod = model.value("pod", threshold)
    if math.isnan(pod):
        verb = "raised false alarms" if model.value("false_alarms", threshold) else "forecast none"
        return f"{opening}, there were no events of {level} or more, and {name} {verb}."
    return (
        f"{opening}, {name} detected {pod:.0%} of the area that reached {level}, "
        f"with a CSI of {compared('csi', 2)}."
    )


def useful_until(one: Tally, score: str, threshold: float) -> str:
    """The last lead up to which an FSS stays at its useful level."""
    if not one.value("hits", threshold) + one.value("misses", threshold):
        return "no events"
    values, useful = one.by_lead(score, threshold), one.by_lead("useful_fss", threshold)
    failed, defined = np.flatnonzero(values < useful), np.flatnonzero(np.isfinite(values))
    if not len(failed):
        return f"{one.leads[defined[-1]]:g} {one.lead_unit} or more"
    held = defined[defined < failed[0]]
    return f"{one.leads[held[-1]]:g} {one.lead_unit}" if len(held) else "never"
