"""Providers' forecasts, which come in the same formats and folders as their observations."""

from collections.abc import Sequence
from dataclasses import replace

from echocast.data.files.left_out import first_few
from echocast.data.readers.base.header import FileHeader
from echocast.forecast import Forecast
from echocast.sequence import RadarSequence


def observations_among(found: list[FileHeader]) -> list[FileHeader]:
    """Without the forecasts, which a note names; all of them if there is no observation."""
    observed = [each for each in found if each.issued is None]
    if len(observed) in (0, len(found)):
        return found
    names = first_few([each.path.name for each in found if each.issued])
    note = f"Passed over, as forecasts rather than observations: {names}."
    return [replace(each, notes=(*each.notes, note)) for each in observed]


def marking_forecast(metadata: RadarSequence, files: Sequence[FileHeader]) -> RadarSequence:
    """The frames as a `Forecast`, if that is what their files hold."""
    if not (issues := {each.issued for each in files if each.issued}):
        return metadata
    issued = min(issues) if len(issues) == 1 else None
    when = f"at {issued:%Y-%m-%d %H:%M} UTC" if issued else "at different times"
    metadata = metadata.noting(f"These frames are not observations: they were forecast {when}.")
    return Forecast(**vars(metadata.plain()), model=metadata.name, issued=issued)
