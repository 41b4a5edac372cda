"""`open_radar`: files, folders, zips, data sets and xarray objects as one kind of sequence."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Union, Unpack

from echocast.data.datasets.folders import FolderSource
from echocast.data.datasets.source import SPLITS, EventSource
from echocast.data.files.unpacking import is_archive, only_folder, unpacked
from echocast.data.loading.answers import answered_sequence
from echocast.data.loading.assembly import assemble, undated_events
from echocast.data.loading.headers import files_in, nothing_found, read_header, scan_files
from echocast.data.loading.lazy_sequence import LazySequence
from echocast.data.loading.rain_mask import check_array
from echocast.data.options import NO_OPTIONS, ReadKeywords, ReadOptions
from echocast.data.readers import wrap_read_errors
from echocast.data.readers.base.cf import OWN_ATTRIBUTE, scan_xarray
from echocast.data.readers.base.header import MAX_VALUES, FileHeader, Question, Unanswered
from echocast.data.sources import answered_event, example, named_source, recognise, source_name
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
    else:
        lazy = _scan_paths(_as_list(source), event, options, progress)
    return lazy.narrowed(options)


def _wrap_decoded(
    radar: RadarSequence, kind: str, event: str | None, options: ReadOptions
) -> LazySequence:
    if event is not None:
        raise InputError(f"{radar.name or 'It'} is one event, so --event {event} cannot be used.")
    return LazySequence(answered_sequence(radar, options), kind)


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
    return _lazy_event([replace(header, path=Path("The array"))], event, options, name)


def _scan_paths(
    given: list[PathLike], event: str | None, options: ReadOptions, progress: Progress
) -> LazySequence:
    if len(given) == 1 and (name := source_name(given[0])):
        if event is None:
            source, event = example(name, options)
        else:
            source = named_source(name, options)
        return LazySequence(answered_event(source, event, options), source.title)
    paths = [Path(os.path.abspath(os.path.expanduser(path))) for path in given]  # noqa: PTH100, PTH111
    if len(paths) > 1:
        return _scan_files(paths, files_in(paths), event, options, progress)
    (path,) = paths
    if lazy := _scan_folder_event(path, event, options) or _scan_dated_file(path, event, options):
        return lazy
    path = only_folder(unpacked(path)) if is_archive(path) else path
    if os.path.exists(path) and (source_there := recognise(path, options)):  # noqa: PTH110
        radar = answered_event(source_there, event or _only_event(source_there), options)
        return LazySequence(radar, source_there.title)
    files = files_in([path])
    if inside := [file for file in files if event and file.parent == path / event]:
        return _scan_files([path / str(event)], inside, None, options, progress)
    return _scan_files(paths, files, event, options, progress)


def _scan_folder_event(path: Path, event: str | None, options: ReadOptions) -> LazySequence | None:
    """The frames that training and comparisons know by this id; None if it is no such id."""
    if event is None or not event.startswith(path.stem) or not os.path.exists(path):  # noqa: PTH110
        return None
    with suppress(InputError):  # If the fault is the files', it comes again.
        return None if recognise(path, options) else FolderSource(path, options).scan(event)
    return None


def _scan_dated_file(path: Path, event: str | None, options: ReadOptions) -> LazySequence | None:
    """One file that states its times, as no data set's file does; None for anything else."""
    header = None
    with suppress(InputError):  # It may yet be a data set's; if not, the error comes again.
        header = read_header(path, options) if os.path.isfile(path) else None  # noqa: PTH113
    if header and header.own_forecast:
        from echocast.cf import read_forecast

        if math.prod(header.array.shape) > MAX_VALUES:
            raise InputError(f"{path.name} is past the limit of {MAX_VALUES:,} values in memory.")
        return _wrap_decoded(read_forecast(path), "EchoCast forecast", event, options)
    if header and header.times:
        return _lazy_event([header], event, options, path.name)
    return None


def _scan_files(
    paths: list[Path],
    files: list[Path],
    event: str | None,
    options: ReadOptions,
    progress: Progress,
) -> LazySequence:
    found, left_out = scan_files(files, options, progress)
    if not found:
        raise InputError(nothing_found(paths, left_out))
    name = paths[0].name if len(paths) == 1 else paths[0].parent.name
    return _lazy_event(found, event, options, name).leaving_out(left_out)


def _only_event(source: EventSource) -> str:
    events = [event for split in reversed(SPLITS) for event in source.ids(split)]
    return _pick(events, None, source.title)


def _pick(events: list[str], event: str | None, name: str) -> str:
    if event in events or (event is None and len(events) == 1):
        return event or events[0]
    if not events:
        raise InputError(f"{name} holds no events.")
    asked = "Which of" if event is None else f"There is no event {event!r}: which of"
    question = Question("event", f"{asked} its {len(events):,} events?", tuple(events))
    raise Unanswered(name, (question,))


def _lazy_event(
    found: list[FileHeader], event: str | None, options: ReadOptions, name: str
) -> LazySequence:
    if any(each.times is None for each in found) and not any(each.times for each in found):
        events = undated_events(found)
        chosen = _pick(list(events), None if (len(events), event) == (1, "0") else event, name)
        return assemble(events[chosen], options, f"{name} {chosen}" if len(events) > 1 else name)
    lazy = assemble(found, options, name)
    if event is None:
        return lazy
    days = [f"{time:%Y-%m-%d}" for time in lazy.metadata.times or ()]
    day = _pick(list(dict.fromkeys(days)), event, name)
    lazy = lazy[days.index(day) : days.index(day) + days.count(day)]
    return replace(lazy, metadata=replace(lazy.metadata, name=f"{name} {day}"))
