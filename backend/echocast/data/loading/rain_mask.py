"""Detecting frames that store dry pixels as missing: their mask follows the rain.

Read as they stand, such frames lose every forecast pixel that was dry, and their scores count no
false alarm. The frames cannot show where coverage really ends, so the user is asked.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.loading.answers import confirms_mask
from echocast.data.options import ReadOptions, as_text
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.coding import decode
from echocast.data.readers.base.header import FrameLocation, Question, Unanswered
from echocast.quantity import Field, Mask, Quantity
from echocast.sequence import RadarSequence

FRAMES_EXAMINED = 12
MIN_SIDE, MIN_PIXELS = 16, 30
"""A smaller frame, or one with fewer measured pixels, is too small to judge."""
NO_DRY, MOSTLY_DRY = 0.02, 0.5
"""These are shares of the measured pixels. In between, zeros may be rounded weak echo."""
FADING = 0.65
"""The probability that an inner pixel exceeds one at the mask's edge; 0.5 for coverage."""
MANY_PATCHES = 10
"""Coverage comes in a few pieces, and showers in many."""

Whole = Callable[[int], tuple[NDArray[Any], Field]]
"""Gives a frame's (y, x) stored numbers and values, before any crop or coarsening."""


def check_frames(values: Field, frames: Sequence[FrameLocation]) -> None:
    """Ask about the (time, y, x) values of these frames, unless the user has answered."""

    def whole(index: int) -> tuple[NDArray[Any], Field]:
        with wrap_read_errors(frames[index].header.path):
            stored = frames[index].read()
        frame = np.empty(stored.shape, np.float32)
        decode(stored, frames[index].coding, frame)
        return stored, frame

    coding = frames[0].coding
    if not coding.mask_confirmed and (
        found := dry_stored_as_missing(values, coding.quantity, whole)
    ):
        index, question = found
        raise Unanswered(frames[index].header.path.name, (question,), np.array(whole(index)[0]))


def check_array(radar: RadarSequence, options: ReadOptions) -> None:
    """As `check_frames`, for an array that is decoded already."""
    if not confirms_mask(options) and (
        found := dry_stored_as_missing(radar.values, radar.quantity)
    ):
        index, question = found
        raise Unanswered("It", (question,), radar.values[index])


def dry_stored_as_missing(
    values: Field, quantity: Quantity, whole: Whole | None = None
) -> tuple[int, Question] | None:
    """A frame of (time, y, x) values whose mask follows the rain, and the question to ask.

    A crop may lie wholly in rain, so `whole` is asked to confirm what it suggests.
    """
    sparse = values[:, :: max(values.shape[1] // 64, 1), :: max(values.shape[2] // 64, 1)]
    suspects = [
        index
        for index, frame in enumerate(sparse)
        if np.isnan(frame).any() and _dry_share(frame, quantity) < MOSTLY_DRY
    ]
    if len(suspects) > FRAMES_EXAMINED:  # The frames with most echo are the best evidence.
        measured = np.count_nonzero(~np.isnan(sparse[suspects]), axis=(1, 2))
        suspects = [suspects[at] for at in np.argsort(-measured)[:FRAMES_EXAMINED]]
    for index in suspects:
        around = values[max(index - 1, 0) : index + 2]
        if not _follows_rain(values[index], around, quantity):
            continue
        stored, frame = whole(index) if whole else (values[index], values[index])
        if _dry_share(frame, quantity) < (MOSTLY_DRY if len(around) > 2 else NO_DRY):
            return index, _question(stored, frame)
    return None


def _follows_rain(frame: Field, around: Field, quantity: Quantity) -> bool:
    """Judge a frame by itself and by `around`, which is it and its neighbours in time."""
    measured = ~np.isnan(frame)
    if min(frame.shape) < MIN_SIDE or np.count_nonzero(measured) < MIN_PIXELS:
        return False
    edge = _beside(~measured)
    dry = _dry_share(frame, quantity)
    moved = _edge_moves([each for each in around if _dry_share(each, quantity) < dry + 0.1])
    if not edge.any() or (moved and not any(moved)):
        return False
    always_moves = bool(moved) and all(moved)
    if dry >= NO_DRY:
        return always_moves and len(moved) > 1 and _fades(frame, edge)
    if _fades(frame, edge):
        return True
    from scipy.ndimage import label

    return bool(measured.mean() < 0.7 and (always_moves or label(measured)[1] >= MANY_PATCHES))


def _dry_share(frame: Field, quantity: Quantity) -> float:
    """The share of measured pixels at the frame's least value, if that is too low to be echo."""
    least = np.fmin.reduce(frame, axis=None)
    if not least <= quantity.low:
        return 0.0
    return np.count_nonzero(frame == least) / np.count_nonzero(~np.isnan(frame))


def _beside(mask: Mask) -> Mask:
    """The pixels outside a mask that share a side with it."""
    near = np.zeros_like(mask)
    near[1:] |= mask[:-1]
    near[:-1] |= mask[1:]
    near[:, 1:] |= mask[:, :-1]
    near[:, :-1] |= mask[:, 1:]
    return near & ~mask


def _fades(frame: Field, edge: Mask) -> bool:
    """Whether echo weakens towards the mask, as rain does. The edge of coverage cuts through it."""
    inside = frame[~np.isnan(frame) & ~edge]
    inside = np.sort(inside[:: max(inside.size // 10_000, 1)])
    if not inside.size:
        return False
    weaker, no_stronger = (np.searchsorted(inside, frame[edge], side) for side in ("left", "right"))
    exceeded = 1 - (weaker + no_stronger).mean() / (2 * inside.size)
    noise = 4 / np.sqrt(12 * weaker.size)  # Four standard errors of a mean of random ranks.
    return bool(exceeded > max(FADING, 0.5 + noise))


def _edge_moves(frames: list[Field]) -> list[bool]:
    """For each pair of differing frames, whether the mask both grows and shrinks.

    Coverage does not move, and an outage makes the mask only grow or only shrink.
    """
    moves = []
    for earlier, later in pairwise(frames):
        before, after = np.isnan(earlier), np.isnan(later)
        if before.all() or after.all() or np.array_equal(earlier, later, equal_nan=True):
            continue
        changed = min(np.count_nonzero(before & ~after), np.count_nonzero(after & ~before))
        moves.append(bool(changed > np.count_nonzero(_beside(before)) / 50))
    return moves


def _question(stored: NDArray[Any], frame: Field) -> Question:
    """Suggest the code that lies next to the echo: a file may have another for no coverage."""
    codes, counts = np.unique(stored[_beside(~np.isnan(frame))], return_counts=True)
    number = float(str(codes[counts.argmax()])) if codes.size else np.nan
    code = as_text(number) if abs(number) < 1e10 else "nan"
    text = (
        f"Its missing pixels ({np.isnan(frame).mean():.0%} of the grid) follow the rain, so dry "
        f"pixels seem to be stored as {code}. Does {code} mean no echo?"
    )
    return Question("no_echo", text, (code, "none"), code)
