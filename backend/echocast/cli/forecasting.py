"""`echocast models` and `echocast forecast`."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echocast.cli.console import JsonFlag, app, check_output, print_json, print_table, progress_bar
from echocast.cli.reading import RadarInput, reads_radar
from echocast.errors import InputError

if TYPE_CHECKING:
    from echocast.data.loading.lazy_sequence import Excerpt, LazySequence
    from echocast.sequence import RadarSequence

IssueOption = Annotated[
    str | None,
    typer.Option(
        "--at",
        metavar="TIME",
        help="The last input frame: 2018-05-13T16:00 or 16:00 (UTC), its number, or latest.",
    ),
]


@app.command()
def models(as_json: JsonFlag = False) -> None:
    """List the models, and the data for which each has trained weights."""
    from echocast.forecasting.registry import list_models

    listed = list_models()
    if as_json:
        keys = ("name", "trainable", "weights")
        print_json([{key: getattr(info, key) for key in keys} for info in listed])
        return
    rows = []
    for info in listed:
        weights = (", ".join(info.weights) or "none") if info.trainable else "needs none"
        rows.append({"Model": info.name, "Weights": weights, "Idea": info.summary})
    print_table(rows)


@app.command()
@reads_radar
def forecast(
    radar: RadarInput,
    out: Annotated[Path, typer.Option(metavar="FILE.nc", help="The CF netCDF file to write.")],
    model: Annotated[
        str | None, typer.Option(help="A model, a run or a weights file; echonet by default.")
    ] = None,
    at: IssueOption = None,
    steps: Annotated[int, typer.Option(help="Frames to forecast.")] = 12,
    members: Annotated[int | None, typer.Option(help="The size of an ensemble to add.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same members.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
) -> None:
    """Forecast from the last frame, or from --at, and save the result."""
    from echocast.cf import write_netcdf
    from echocast.forecasting.nowcast import frames_wanted, nowcast

    if out.suffix.lower() not in ("", ".nc", ".nc4", ".cdf", ".netcdf"):
        raise InputError(
            f"--out {out} must end in .nc. `echocast export` makes pictures and tables."
        )
    lazy = scan_inputs(radar, [out])
    issue = len(lazy) - 1 if at is None else find_frame(lazy.metadata, at)
    wanted = frames_wanted(lazy.metadata[: issue + 1], model)
    past, _, issue = read_frames(lazy, at, issue, wanted)
    with progress_bar("Forecasting") as progress:
        result = nowcast(
            past, model, steps, members=members, seed=seed, device=device, progress=progress
        )
    for warning in result.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    write_netcdf(result, out)
    typer.echo(
        f"Wrote {out}: {steps} steps of {result.model} from {lazy.metadata.label(issue)}, "
        f"in {result.quantity.unit}."
    )


def scan_inputs(radar: RadarInput, outputs: list[Path]) -> "LazySequence":
    """Read the headers, and refuse an output that would replace one of the input files."""
    lazy = radar.scan()
    inputs = {frame.header.path for frame in lazy.frames or ()} | set(map(Path, radar.paths))
    for path in outputs:
        check_output(path, inputs)
    return lazy


def read_frames(
    lazy: "LazySequence", at: str | None, issue: int, before: int, after: int = 0
) -> "Excerpt":
    """Load the frames around the issue time, and print which files were left out.

    If --at names a frame that cannot be read, that is an error: no other frame takes its place.
    """
    from echocast.data.files.left_out import explain

    excerpt = lazy.load_around(issue, before, after)
    left_out = excerpt.radar.left_out
    if excerpt.issue_in_whole != issue and at is not None and not _is_latest(at):
        assert lazy.frames
        path = lazy.frames[issue].header.path
        reason = next(each.reason for each in left_out if each.path == path)
        raise InputError(f"The frame for --at {at} cannot be read. {reason}")
    for line in explain(left_out):
        typer.echo(line, err=True)
    return excerpt


def _is_latest(typed: str) -> bool:
    return typed.strip().lower() == "latest"


def find_frame(radar: "RadarSequence", typed: str) -> int:
    """The index of the frame that --at names: a scan in that minute, or else just before it."""
    from echocast.sequence import as_utc

    if _is_latest(typed):
        return len(radar) - 1
    text = typed.strip().upper().removesuffix("UTC").removesuffix("Z").strip().replace("/", "-")
    span = f"The frames run from {radar.label(0)} to {radar.label(-1)}."
    if text.isdecimal() and 1 <= int(text) <= len(radar):
        return int(text) - 1
    if radar.times is None:
        raise InputError(f"--at takes a number from 1 to {len(radar)}: these frames have no times.")
    if re.fullmatch(r"\d{1,6}", text):
        raise InputError(f"--at {typed} is no frame from 1 to {len(radar)}. Type a time as 16:00.")
    if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text):
        hour, minute = map(int, clock.groups())
        late = [
            ((time.hour - hour) * 3600 + (time.minute - minute) * 60 + time.second + 60) % 86400
            - 60.0
            for time in radar.times
        ]
    else:
        try:
            wanted = as_utc(datetime.fromisoformat(re.sub(r"^(\d{8})(\d{4,6})$", r"\1T\2", text)))
        except ValueError:
            raise InputError(f"--at takes a time like 2018-05-13T16:00, got {typed!r}.") from None
        late = [(time - wanted).total_seconds() for time in radar.times]
    found = [index for index, seconds in enumerate(late) if 0 <= seconds < 60]
    found = found or [index for index, seconds in enumerate(late) if -60 < seconds < 0]
    if not found:
        raise InputError(f"--at {typed} matches no frame. {span}")
    if len(found) > 1:
        raise InputError(f"--at {typed} matches {len(found)} frames: give the date too. {span}")
    return found[0]
