"""Scores of yes-or-no events: the contingency table, its pooled form and the FSS."""

import numpy as np

from echocast.quantity import Mask
from echocast.scores.metrics.pair import Pair, Sums, parts, ratio
from echocast.sequence import block_peaks


def count_events(pair: Pair) -> Sums:
    """(threshold, 4) hits, false alarms, misses and correct negatives."""
    return _tables(pair.events, pair.pixels)


def count_pooled_events(pair: Pair, size: int) -> Sums:
    """`count_events` on the maxima of `size` x `size` blocks that hold a valid pixel."""
    events = [(block_peaks(f, size), block_peaks(o, size)) for f, o in pair.events]
    return _tables(events, int(np.count_nonzero(block_peaks(pair.valid, size))))


def _tables(events: list[tuple[Mask, Mask]], cells: int) -> Sums:
    tables = np.zeros((len(events), 4), np.int64)
    for table, (forecast, observed) in zip(tables, events, strict=True):
        warned, happened = np.count_nonzero(forecast), np.count_nonzero(observed)
        hits = np.count_nonzero(forecast & observed) if warned and happened else 0
        table[:] = hits, warned - hits, happened - hits, cells - warned - happened + hits
    return tables


def sum_fractions(pair: Pair, size: int) -> Sums:
    """(threshold, 2) numerator and denominator of the FSS in `size` x `size` windows.

    Both stay in squared pixel counts, since the window's area cancels.
    """
    import cv2

    sums = np.zeros((len(pair.thresholds), 2))
    depth = cv2.CV_16U if size < 256 else cv2.CV_32F
    for row, events in zip(sums, pair.events, strict=True):
        left, top, width, height = cv2.boundingRect((events[0] | events[1]).view(np.uint8))
        if not width:
            continue
        reach = size // 2  # Windows further than this from every event add nothing.
        near = np.s_[
            max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach
        ]
        forecast, observed = (
            cv2.boxFilter(
                event[near].view(np.uint8),
                depth,
                (size, size),
                normalize=False,
                borderType=cv2.BORDER_CONSTANT,
            )
            for event in events
        )
        if pair.pixels < pair.valid.size:
            forecast *= pair.valid[near]
            observed *= pair.valid[near]
        row[0] = cv2.norm(forecast, observed, cv2.NORM_L2SQR)
        row[1] = cv2.norm(forecast, cv2.NORM_L2SQR) + cv2.norm(observed, cv2.NORM_L2SQR)
    return sums.round()


def fss(sums: Sums) -> Sums:
    """Fractions skill score (Roberts and Lean, 2008)."""
    return 1 - ratio(sums[..., 0], sums[..., 1])


def useful_fss(counts: Sums) -> Sums:
    """The FSS above which a forecast is usually called useful."""
    hits, _, misses, _ = parts(counts)
    return 0.5 + ratio(hits + misses, counts.sum(-1)) / 2


def csi(counts: Sums) -> Sums:
    """Critical success index."""
    hits, false_alarms, misses, _ = parts(counts)
    return ratio(hits, hits + false_alarms + misses)


def mean_csi(counts: Sums) -> Sums:
    """The CSI averaged over the thresholds at which it is defined."""
    return ratio(np.nansum(csi(counts), -1), defined_thresholds(counts))


def defined_thresholds(counts: Sums) -> Sums:
    """How many thresholds `mean_csi` averages."""
    return np.isfinite(csi(counts)).sum(-1)


def defined_at_every_lead(counts: Sums) -> Mask:
    """Which thresholds of (lead, threshold, 4) counts have a CSI at each lead that has any."""
    defined = np.isfinite(csi(counts))
    return np.asarray(defined[defined.any(axis=1)].all(axis=0) & defined.any(axis=0))


def pod(counts: Sums) -> Sums:
    """Probability of detection."""
    hits, _, misses, _ = parts(counts)
    return ratio(hits, hits + misses)


def far(counts: Sums) -> Sums:
    """False alarm ratio."""
    hits, false_alarms, _, _ = parts(counts)
    return ratio(false_alarms, hits + false_alarms)


def bias(counts: Sums) -> Sums:
    """Frequency bias."""
    hits, false_alarms, misses, _ = parts(counts)
    return ratio(hits + false_alarms, hits + misses)


def hss(counts: Sums) -> Sums:
    """Heidke skill score."""
    a, b, c, d = parts(counts)
    return ratio(2 * (a * d - b * c), (a + c) * (c + d) + (a + b) * (b + d))


def ets(counts: Sums) -> Sums:
    """Equitable threat score."""
    a, b, c, d = parts(counts)
    by_chance = ratio((a + b) * (a + c), a + b + c + d)
    return ratio(a - by_chance, a + b + c - by_chance)
