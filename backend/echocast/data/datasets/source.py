"""The interface through which training and scoring read a data set."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal

from echocast.errors import InputError
from echocast.sequence import LeftOut, RadarSequence

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


class EventSource(ABC):
    """A collection of events, each in one split, read only when asked for.

    Attributes:
        name: What `open_source` takes to open it again.
        title: What users see.
        about: A description in Markdown, for a set that opens by name.
        frames_in, frames_out: The set's usual task.
        split_rule: One sentence on how events are divided.
        simulated: Whether the events are simulated because the real set is absent.
        credit: Who made the data; it goes on the card of a model trained on it.
        left_out: The files whose headers gave no frames.
        own_options: The read options that the set applies itself.
    """

    name: str
    title: str
    about: str = ""
    frames_in: int = 4
    frames_out: int = 12
    split_rule: str
    simulated: bool = False
    credit: str = ""
    left_out: Sequence[LeftOut] = ()
    own_options: tuple[str, ...] = ()

    @abstractmethod
    def ids(self, split: Split) -> list[str]:
        """The events of one split, always in the same order."""

    @abstractmethod
    def load(self, event: str) -> RadarSequence:
        """One event. It may hold gaps and wholly missing frames."""

    def all_ids(self) -> Iterator[str]:
        """The events of all splits, with the test events first."""
        return (event for split in reversed(SPLITS) for event in self.ids(split))

    def no_such_event(self, event: str) -> InputError:
        """The error for `load` to raise, which shows what ids look like."""
        known = [first for split in SPLITS for first in self.ids(split)[:2]]
        return InputError(f"{self.title} has no event {event!r}. It has {', '.join(known)}, ...")
