"""Which events a run trains, validates and tests on. Importing this loads no torch."""

from echocast.data.datasets.mnist import MovingDigits
from echocast.data.datasets.source import SPLITS, EventSource, Split
from echocast.data.files.left_out import explain
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import open_source
from echocast.errors import InputError
from echocast.sequence import RadarSequence

START, END = " (start)", " (end)"


class TrainingSource(EventSource):
    """A source that has training and validation events, even if its own split has no validation.

    Args:
        leave_out: Events whose ids start with any of these are not trained or validated on.
    """

    def __init__(
        self, data: str, reading: ReadOptions = NO_OPTIONS, leave_out: tuple[str, ...] = ()
    ) -> None:
        self._whole = whole = open_source(data, reading)
        self.name, self.title, self.credit = whole.name, whole.title, whole.credit
        self.frames_in, self.frames_out = whole.frames_in, whole.frames_out
        self.split_rule, self.simulated = whole.split_rule, whole.simulated
        self.left_out = whole.left_out
        self._ids = {split: whole.ids(split) for split in SPLITS}
        for split in SPLITS[:2]:
            self._ids[split] = [one for one in self._ids[split] if not one.startswith(leave_out)]
        self._halved = ""
        self.require("train")
        if not self._ids["validation"]:
            self._hold_out(self._ids["train"])

    @property
    def generator(self) -> MovingDigits | None:
        """What makes new training sequences, if this source can."""
        return self._whole if isinstance(self._whole, MovingDigits) else None

    def ids(self, split: Split) -> list[str]:
        return self._ids[split]

    def load(self, event: str) -> RadarSequence:
        if not self._halved or event not in (self._halved + START, self._halved + END):
            return self._whole.load(event)
        radar = self._whole.load(self._halved)
        edge = len(radar) - max(
            len(radar) // 4, min(self.frames_in + self.frames_out, len(radar) // 2)
        )
        return radar[:edge] if event.endswith(START) else radar[edge:]

    def require(self, split: Split) -> None:
        """Refuse a source that has nothing in this split."""
        if not self._ids[split]:
            raise InputError(
                f"{self.title} has no {split} events: give a longer record or more days. "
                f"{self.split_rule}"
            )

    def describe(self) -> str:
        """How many events train, validate and test, by what rule, and what is left out."""
        train, validation, test = (len(self._ids[split]) for split in SPLITS)
        label = " (simulated)" if self.simulated and "simulated" not in self.title.lower() else ""
        summary = (
            f"{self.title}{label}: {train:,} training, {validation:,} validation and {test:,} test "
            f"event{'s' if test != 1 else ''}. {self.split_rule} "
            "Test events are never used for training or stopping."
        )
        return " ".join([summary, *explain(self.left_out)])

    def _hold_out(self, train: list[str]) -> None:
        if len(train) > 1:
            edge = -max(len(train) // 10, 1)
            self._ids |= {"train": train[:edge], "validation": train[edge:]}
        else:
            self._halved = train[0]
            self._ids |= {"train": [train[0] + START], "validation": [train[0] + END]}
        self.split_rule += " The end of the training data is held out for validation."
