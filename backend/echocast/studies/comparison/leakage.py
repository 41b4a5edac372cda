"""Whether a model may have trained on the events that it is scored on."""

import re
from dataclasses import dataclass, field

from echocast.data.datasets.source import EventSource
from echocast.forecasting.card import ModelCard
from echocast.sequence import RadarSequence

_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)")


@dataclass
class Scored:
    """The events and UTC days (YYYYMMDD) that a comparison has scored."""

    events: set[str] = field(default_factory=set)
    days: set[str] = field(default_factory=set)

    def add(self, event: str, truth: RadarSequence) -> None:
        """Note one case."""
        self.events.add(event)
        self.days.update(f"{time:%Y%m%d}" for time in truth.times or ())

    def leak(self, card: ModelCard | None, source: EventSource) -> str:
        """The end of a sentence that starts with the model's name; empty if there is no leak."""
        if card is None:
            return ""
        trained = set(card.trained_events)
        same_source = card.data == source.name
        if same_source and not trained:
            trained = set(source.ids("train"))
        if not same_source:  # Numbered ids, unlike dated ones, mean nothing in another source.
            trained = {event for event in trained if _DAY.search(event)}
        if seen := sorted(trained & self.events):
            return (
                f"trained on {len(seen)} of the {len(self.events)} scored events "
                f"({_some(seen)}), so its scores are optimistic."
            )
        if same_source:
            tuned = self.events.intersection(source.ids("validation"))
            return "was validated on scored events, which may raise its scores." if tuned else ""
        days = {event: _DAY.search(event) for event in trained}
        alike = sorted(
            name for name, day in days.items() if day and "".join(day.groups()) in self.days
        )
        if alike:
            return (
                f"trained on radar of a day that is scored here ({_some(alike)}). "
                "If that is the same weather, its scores are optimistic."
            )
        return ""


def describe_training(card: ModelCard | None) -> str:
    """What must be equal for two networks' architectures to be compared."""
    if card is None:
        return ""
    task = f"{card.frames_in} frames in, {card.frames_out} out"
    return f"{card.steps:,} steps on {card.data or 'unnamed data'}, {card.preset} size, {task}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
