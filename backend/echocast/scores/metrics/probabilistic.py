"""Scores of ensembles and of probability forecasts."""

import numpy as np
from numpy.typing import NDArray

from echocast.forecast import Forecast
from echocast.quantity import Mask
from echocast.scores.metrics.pair import Pair, Sums, parts, ratio

CALIBRATED_BINS = 10


def sum_crps(pair: Pair) -> Sums:
    """(2, 2) totals and counts of the CRPS and of its fair form, which needs two members."""
    members = pair.members.clip(pair.quantity.low, pair.quantity.high)
    observed = pair.clipped[1][pair.valid]
    size = len(members)
    error = sum(np.abs(member - observed).sum(dtype=np.float64) for member in members) / size
    unequal = members[:, (members != members[0]).any(axis=0)]
    ordered = np.sort(unequal, axis=0).sum(axis=1, dtype=np.float64)
    spread = float(ordered @ (2 * np.arange(1, size + 1) - size - 1))
    fair = (error - spread / (size * (size - 1)), pair.pixels) if size > 1 else (0, 0)
    return np.array([(error - spread / size**2, pair.pixels), fair], np.float64)


def sum_chances(pair: Pair) -> Sums:
    """(threshold, bin, 4) pixels, chances, events and squared errors, by the chance forecast.

    Calibrated chances fall in ten equal bins; shares of M members get one bin each, M + 1 in all.
    """
    sums = []
    for threshold, (_, observed) in zip(pair.thresholds, pair.events, strict=True):
        happened = observed[pair.valid]
        if isinstance(pair.source, Forecast) and pair.source.exceedance is not None:
            chance = pair.source[pair.lead].chance(threshold)[0][pair.valid]
            sums.append(_bin_chances(chance.astype(np.float64), happened))
        else:
            votes = pair.reaches(pair.members, threshold).sum(axis=0, dtype=np.uint16)
            sums.append(_bin_votes(votes, len(pair.members), happened))
    return np.array(sums, np.float64) if sums else np.zeros((0, 1, 4))


def _bin_chances(chance: NDArray[np.float64], happened: Mask) -> Sums:
    """Nearly all pixels fall in the first bin, where sums are far quicker than a histogram."""
    raised = np.flatnonzero(chance * CALIBRATED_BINS >= 1)
    bins = np.minimum(chance[raised] * CALIBRATED_BINS, CALIBRATED_BINS - 1).astype(np.intp)
    sums = np.zeros((CALIBRATED_BINS, 4))
    sums[:, 0] = np.bincount(bins, minlength=CALIBRATED_BINS)
    sums[0, 0] = len(chance) - len(raised)
    for column, each in enumerate((chance, happened, np.square(chance - happened)), start=1):
        sums[:, column] = np.bincount(bins, each[raised], CALIBRATED_BINS)
        sums[0, column] = each.sum() - sums[:, column].sum()
    return sums


def _bin_votes(votes: NDArray[np.uint16], members: int, happened: Mask) -> Sums:
    pixels = np.bincount(votes[votes > 0], minlength=members + 1)
    pixels[0] = len(votes) - pixels.sum()
    events = np.bincount(votes[happened], minlength=members + 1)
    chance = np.arange(members + 1) / members
    squared = events * (1 - chance) ** 2 + (pixels - events) * chance**2
    return np.stack([pixels, pixels * chance, events, squared], axis=-1)


def brier(sums: Sums) -> Sums:
    """The mean squared error of the chances."""
    pixels, _, _, squared = parts(sums.sum(-2))
    return ratio(squared, pixels)


def uncertainty(sums: Sums) -> Sums:
    """The Brier score of always forecasting the observed frequency."""
    pixels, _, events, _ = parts(sums.sum(-2))
    frequency = ratio(events, pixels)
    return frequency * (1 - frequency)


def brier_skill(sums: Sums) -> Sums:
    """The share of `uncertainty` that the forecast removes."""
    return 1 - ratio(brier(sums), uncertainty(sums))


def reliability(sums: Sums) -> Sums:
    """The part of the Brier score due to chances that differ from observed frequencies."""
    pixels, chances, events, _ = parts(sums)
    return ratio(np.nansum(ratio((chances - events) ** 2, pixels), -1), pixels.sum(-1))


def resolution(sums: Sums) -> Sums:
    """How far the bins' observed frequencies are from the overall one."""
    pixels, _, events, _ = parts(sums)
    expected = pixels * ratio(events.sum(-1), pixels.sum(-1))[..., None]
    return ratio(np.nansum(ratio((events - expected) ** 2, pixels), -1), pixels.sum(-1))


def count_ranks(pair: Pair) -> Sums:
    """(members + 1,) pixels by how many members lie below the observation.

    Ties are shared evenly among their ranks. Pixels where all is dry are left out.
    """
    members = pair.members.clip(pair.quantity.low, pair.quantity.high)
    observed = pair.clipped[1][pair.valid]
    wet = np.maximum(members.max(axis=0), observed) > pair.quantity.low
    members, observed = members[:, wet], observed[wet]
    ranks = len(members) + 1
    lowest, highest = (members < observed).sum(axis=0), (members <= observed).sum(axis=0)
    spans = np.bincount(lowest * ranks + highest, minlength=ranks**2).reshape(ranks, ranks)
    histogram = np.zeros(ranks)
    for first, last in zip(*spans.nonzero(), strict=True):
        histogram[first : last + 1] += spans[first, last] / (last - first + 1)
    return histogram
