"""The one way in which commands take radar paths and read options, and `echocast inspect`."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echocast.cli.console import JsonFlag, app, print_json, progress_bar
from echocast.data.options import ReadOptions, flag

if TYPE_CHECKING:
    from echocast.data.loading.lazy_sequence import LazySequence

PANEL = "Reading radar"
PATHS = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Radar files, a folder, a zip or a data set's name."),
]


@dataclass(frozen=True)
class RadarInput:
    """The radar that a command was pointed at, not yet read."""

    paths: list[str]
    event: str | None
    options: ReadOptions

    def scan(self) -> "LazySequence":
        """Read headers only; slice the sequence and `load` it to decode just those frames."""
        from echocast.data.opening import scan_radar

        with progress_bar("Reading headers") as progress:
            return scan_radar(self.paths, event=self.event, options=self.options, progress=progress)


def reads_radar(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the read options. Goes below `@app.command()`.

    A parameter annotated `RadarInput` becomes PATH..., --event and the read options. One
    annotated `ReadOptions` becomes the read options alone.
    """
    own = signature(command, eval_str=True).parameters
    target = next(each for each in own.values() if each.annotation in (RadarInput, ReadOptions))
    takes_paths = target.annotation is RadarInput
    parameters = [
        (each.replace(annotation=PATHS) if each is target else each).replace(
            kind=Parameter.KEYWORD_ONLY
        )
        for each in own.values()
        if takes_paths or each is not target
    ]
    if takes_paths:
        parameters.append(_option("event", "NAME", "The event to read, where there are several."))
    parameters += [
        _option(each.name, each.metadata["form"], each.metadata["help"])
        for each in fields(ReadOptions)
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        options = ReadOptions(
            **{each.name: given.pop(f"read_{each.name}") for each in fields(ReadOptions)}
        )
        if takes_paths:
            given[target.name] = RadarInput(given[target.name], given.pop("read_event"), options)
        else:
            given[target.name] = options
        command(**given)

    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _option(name: str, form: str, meaning: str) -> Parameter:
    option = typer.Option(flag(name), metavar=form, help=meaning, rich_help_panel=PANEL)
    return Parameter(
        f"read_{name}",
        Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[str | None, option],
    )


@app.command()
@reads_radar
def inspect(radar: RadarInput, json: JsonFlag = False) -> None:
    """Say what radar files hold: frames, times, gaps, grid, unit and coverage."""
    from echocast.data.files.left_out import explain, other_notes
    from echocast.data.loading.summary import as_json, describe, frame_statistics

    lazy = radar.scan()
    if json:
        print_json(as_json(lazy))
        return
    statistics = frame_statistics(lazy)
    notes = [*other_notes(lazy.metadata), *explain(statistics.left_out)]
    for heading, text in [*describe(lazy, statistics).items(), *(("Note", one) for one in notes)]:
        typer.echo(f"{heading:<10}{text}")
