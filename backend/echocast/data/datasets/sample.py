"""The real radar that ships with EchoCast: rainy hours of DWD's RADKLIM, May 2018."""

from datetime import UTC, datetime
from pathlib import Path

from echocast.data.datasets.packed import PackedSource
from echocast.quantity import BRIGHTNESS
from echocast.sequence import RadarSequence

BUNDLED = Path(__file__).parents[1] / "bundled"
STORM = "radklim-20180513"
STORM_ISSUE_TIME = datetime(2018, 5, 13, 16, 0, tzinfo=UTC)
"""An hour's forecast from here spans the storm's peak at 16:45."""
INPUT_STEPS = 3
"""There are this many steps between the four frames that EchoNet needs."""


class SampleSource(PackedSource):
    """One event a day, in dBZ. A day has the same id here as in a packed archive."""

    name = "sample"
    about = "Rainy hours of May 2018 over Germany, from the Deutscher Wetterdienst."
    credit = "Deutscher Wetterdienst (RADKLIM-YW)"
    split_rule = "By day: 13 May 2018 is the test, 19 and 20 May validate, other days train."

    def __init__(self) -> None:
        super().__init__(BUNDLED / "sample")
        self.name = SampleSource.name
        self.title = "Bundled DWD radar, May 2018"


def default_issue(radar: RadarSequence) -> int:
    """The index of the last input frame that a case first shows.

    It leaves up to 12 frames to check against and, where the sequence allows, has no gap in the
    four frames before it or the frames after it. A long sequence opens where it is wettest.
    """
    count = len(radar)
    if radar.times and STORM_ISSUE_TIME in radar.times[3:-12]:
        return radar.times.index(STORM_ISSUE_TIME)
    if radar.quantity == BRIGHTNESS:
        return max(0, min(9, count - 2))
    first = max(0, min(4 if count >= 15 else 3, count - 2))
    if count <= 25:
        return nearest_ready_issue(radar, max(first, count - 13))
    gaps = set(radar.gaps)
    whole = [i for i in range(first, count - 12) if gaps.isdisjoint(range(i - 2, i + 13))]
    candidates = [i for i in whole if i >= 12] or whole
    candidates = candidates or [i for i in ready_issues(radar) if first <= i < count - 12]
    candidates = candidates or [nearest_ready_issue(radar, first)]
    stride = max(1, max(radar.shape[1:]) // 64)
    wet = radar.values[:, ::stride, ::stride] >= radar.thresholds[len(radar.thresholds) // 2]
    return max(candidates, key=wet.sum(axis=(1, 2)).__getitem__)


def ready_issues(radar: RadarSequence) -> list[int]:
    """The frames that end `INPUT_STEPS` unbroken steps. `nowcast` bridges a single absent frame."""
    absent = {index: radar.absent_before(index) for index in radar.gaps}
    ready, steps = [], 0
    for index in range(1, len(radar)):
        if index not in absent:
            steps += 1
        else:
            steps = steps + 2 if absent[index] == 1 else 0
        if steps >= INPUT_STEPS:
            ready.append(index)
    return ready


def nearest_ready_issue(radar: RadarSequence, wanted: int) -> int:
    """`wanted` or, if a gap leaves it too few input frames, the nearest frame that has them."""
    if not radar.gaps:
        return wanted
    return min(ready_issues(radar), key=lambda index: abs(index - wanted), default=wanted)
