"""A data set's events, read as the user's options say."""

from echocast.data.datasets.source import EventSource, Split
from echocast.data.loading.answers import complete_sequence
from echocast.data.loading.lazy_sequence import LazySequence
from echocast.data.options import ReadOptions
from echocast.errors import InputError
from echocast.sequence import RadarSequence


def complete_event(source: EventSource, event: str, options: ReadOptions) -> LazySequence:
    """A whole event. Each option that does not select is applied to it or refused."""
    radar, unused = source.load(event), options.updated(dict.fromkeys(source.own_options))
    try:
        return LazySequence(complete_sequence(radar, unused), source.title)
    except InputError as error:
        raise InputError(f"{source.title}: {error}") from error


class SourceWithOptions(EventSource):
    """A data set whose events are completed, cropped and coarsened when they are loaded."""

    def __init__(self, whole: EventSource, options: ReadOptions) -> None:
        self._whole, self._options = whole, options
        for name in EventSource.__annotations__:
            setattr(self, name, getattr(whole, name))

    def ids(self, split: Split) -> list[str]:
        return self._whole.ids(split)

    def load(self, event: str) -> RadarSequence:
        return complete_event(self._whole, event, self._options).narrowed(self._options).load()
