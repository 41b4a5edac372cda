"""`open_radar`: files, folders, zips, data sets and xarray objects as one kind of sequence.

Files pass through five steps: `find_files`, `read_headers`, `complete_headers`, `assemble` and
`LazySequence.load`. Only the last decodes frames.
"""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Union, Unpack

from echocast.data.datasets.folders import FolderSource
from echocast.data.datasets.source import EventSource
from echocast.data.datasets.with_options import complete_event
from echocast.data.loading.answers import complete_headers, complete_sequence
from echocast.data.loading.assembly import assemble, undated_events
from echocast.data.loading.headers import find_files, read_header, read_headers
from echocast.data.loading.lazy_sequence import LazySequence
from echocast.data.loading.rain_mask import check_array
from echocast.data.options import NO_OPTIONS, ReadKeywords, ReadOptions
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.cf import OWN_ATTRIBUTE, scan_xarray
from echocast.data.readers.base.header import MAX_VALUES, FileHeader, Question, Unanswered
from echocast.data.sources import Location, contents_of, locate, open_data_set
from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.progress import Progress, silent
from echocast.sequence import RadarSequence

if TYPE_CHECKING:
    import xarray

PathLike = str | os.PathLike[str]
Radar = Union[PathLike, Iterable[PathLike], RadarSequence, "xarray.DataArray", "xarray.Dataset"]


def open_radar(
    source: Radar,
    *,
    event: str | int | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    **keywords: Unpack[ReadKeywords],
) -> RadarSequence:
    """Read radar frames, north up and in order of time. Rain sums open as mm/h.

    A file that cannot be read is left out, where others can, and is listed in `left_out`.

    Args:
        source: A file, a folder, a zip, a list of those, an xarray object, or a data set's name.
            A `Path` is never taken for a name.
        event: Which event, where there are several: a data set's id, a subfolder, a place on an
            event axis, a day such as "2018-05-13", or an id from a comparison.
        options, keywords: What the files do not state, and which part to read; see `ReadOptions`.
    """
    options = (options or NO_OPTIONS).updated(keywords)
    return scan_radar(source, event=event, options=options).load(progress)


def scan_radar(
    source: Radar,
    *,
    event: str | int | None = None,
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = silent,
) -> LazySequence:
    """As `open_radar`, but reading headers only."""
    event = None if event is None else str(event)
    if isinstance(source, RadarSequence):
        lazy = _wrap_decoded(source, "sequence", event, options)
    elif type(source).__module__.startswith("xarray"):
        lazy = _scan_xarray(source, event, options)  # type: ignore[arg-type]
    elif len(given := _as_list(source)) == 1:
        lazy = _scan_location(locate(given[0]), event, options, progress)
    else:
        paths = [Path(locate(Path(each))) for each in given]
        lazy = _scan_files(find_files(paths), paths, event, options, progress)
    return lazy.narrowed(options)


def _wrap_decoded(
    radar: RadarSequence, kind: str, event: str | None, options: ReadOptions
) -> LazySequence:
    if event is not None:
        raise InputError(f"{radar.name or 'It'} is one event, so --event {event} cannot be used.")
    return LazySequence(complete_sequence(radar, options), kind)


def _as_list(source: object) -> list[PathLike]:
    given = [source] if isinstance(source, str | os.PathLike) else source
    paths = list(given) if isinstance(given, Iterable) and not hasattr(given, "shape") else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            f"Cannot open a {type(source).__name__} as radar. Give paths or an xarray.DataArray, "
            "or wrap (time, y, x) values in echocast.RadarSequence."
        )
    if not paths or "" in paths:
        raise InputError("No file was given.")
    return [path for path in paths if isinstance(path, str | os.PathLike)]


def _scan_xarray(data: "xarray.DataArray", event: str | None, options: ReadOptions) -> LazySequence:
    with wrap_read_errors(Path("The array")):
        unrenamed = set(data.dims) <= {"member", "time", "y", "x"}
        if OWN_ATTRIBUTE in data.attrs and hasattr(data, "dtype") and unrenamed:
            from echocast.cf import from_data_array

            lazy = _wrap_decoded(from_data_array(data), "EchoCast array", event, options)
            if not isinstance(lazy.metadata, Forecast):
                check_array(lazy.metadata, options)
            return lazy
        header = scan_xarray(data, options)
    name = str(getattr(data, "name", None) or "array")
    return _assemble_event([replace(header, path=Path("The array"))], event, options, name)


def _scan_location(
    location: Location, event: str | None, options: ReadOptions, progress: Progress
) -> LazySequence:
    """One name or path: an event of a data set, a saved forecast or radar files."""
    path, header = Path(location), _dated_header(location, options)
    contents = location if header else contents_of(location)
    if not header and (source := open_data_set(contents, options)):
        return complete_event(source, event or _default_event(source, location), options)
    if lazy := _scan_split_event(path, event, options):
        return lazy
    if header and header.own_forecast:
        return _wrap_decoded(_saved_forecast(header), "EchoCast forecast", event, options)
    if header:
        return _assemble_event([header], event, options, path.name)
    files = find_files([Path(contents)])
    if inside := [file for file in files if event and file.parent == Path(contents, event)]:
        return _scan_files(inside, [Path(contents, str(event))], None, options, progress)
    return _scan_files(files, [path], event, options, progress)


def _dated_header(location: Location, options: ReadOptions) -> FileHeader | None:
    """The header of one file that states its times, as no data set's file does."""
    with suppress(InputError):  # It may yet be a data set's; if not, the error comes again.
        if isinstance(location, Path) and os.path.isfile(location):  # noqa: PTH113
            header = read_header(location, options)
            return header if header and (header.times or header.own_forecast) else None
    return None


def _default_event(source: EventSource, location: Location) -> str:
    """A name opens on its first test event. For a path with several events, the user is asked."""
    events = source.all_ids()
    return next(events) if isinstance(location, str) else _pick(list(events), None, source.title)


def _scan_split_event(path: Path, event: str | None, options: ReadOptions) -> LazySequence | None:
    """The frames that training and comparisons know by this id; None if it is no such id."""
    if event and event.startswith(path.stem):
        with suppress(InputError):  # If the files are at fault, the error comes again.
            return FolderSource(path, options).scan(event)
    return None


def _saved_forecast(header: FileHeader) -> Forecast:
    from echocast.cf import read_forecast

    if math.prod(header.array.shape) > MAX_VALUES:
        name = header.path.name
        raise InputError(f"{name} is past the limit of {MAX_VALUES:,} values in memory.")
    return read_forecast(header.path)


def _scan_files(
    files: list[Path],
    given: list[Path],
    event: str | None,
    options: ReadOptions,
    progress: Progress,
) -> LazySequence:
    headers, left_out = read_headers(files, given, options, progress)
    name = given[0].name if len(given) == 1 else given[0].parent.name
    return _assemble_event(headers, event, options, name).leaving_out(left_out)


def _assemble_event(
    headers: list[FileHeader], event: str | None, options: ReadOptions, name: str
) -> LazySequence:
    """Undated files are divided into events before they are assembled, and dated ones by day."""
    if not any(each.times for each in headers):
        events = undated_events(headers)
        chosen = _pick(list(events), None if (len(events), event) == (1, "0") else event, name)
        headers, event = events[chosen], None
        name = f"{name} {chosen}" if len(events) > 1 else name
    lazy = assemble(complete_headers(headers, options), options, name)
    if event is None:
        return lazy
    days = [f"{time:%Y-%m-%d}" for time in lazy.metadata.times or ()]
    day = _pick(list(dict.fromkeys(days)), event, name)
    lazy = lazy[days.index(day) : days.index(day) + days.count(day)]
    return replace(lazy, metadata=replace(lazy.metadata, name=f"{name} {day}"))


def _pick(events: list[str], event: str | None, name: str) -> str:
    if event in events or (event is None and len(events) == 1):
        return event or events[0]
    if not events:
        raise InputError(f"{name} holds no events.")
    asked = "Which of" if event is None else f"There is no event {event!r}: which of"
    question = Question("event", f"{asked} its {len(events):,} events?", tuple(events))
    raise Unanswered(name, (question,))
