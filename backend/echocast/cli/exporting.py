"""`echocast export`."""

from bisect import bisect_right
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echocast.cli.console import app, progress_bar
from echocast.cli.forecasting import IssueOption, find_frame, read_frames, scan_inputs
from echocast.cli.reading import RadarInput, reads_radar
from echocast.errors import InputError

if TYPE_CHECKING:
    from echocast.forecast import Forecast
    from echocast.sequence import RadarSequence

_KINDS = "The suffix sets the format: .html .gif .mp4 .png .pdf .csv .nc or .zip. Repeatable."


@app.command()
@reads_radar
def export(
    radar: RadarInput,
    out: Annotated[list[Path], typer.Option(metavar="FILE", help=_KINDS)],
    models: Annotated[
        str, typer.Option("--models", "--model", metavar="A,B,...", help="echonet by default.")
    ] = "",
    at: IssueOption = None,
    steps: Annotated[int, typer.Option(min=1, help="Frames to forecast.")] = 12,
    lead: Annotated[int | None, typer.Option(min=1, help="The step to map; default: last.")] = None,
    strip: Annotated[bool, typer.Option("--strip", help="A film strip in place of a map.")] = False,
    show: Annotated[str, typer.Option(metavar="UNIT", help="dBZ (default), mm/h or VIL.")] = "",
    threshold: Annotated[float | None, typer.Option(help="An extra threshold to score.")] = None,
    palette: Annotated[str, typer.Option(help="ChaseSpectral or NWSRef.")] = "ChaseSpectral",
    borders: Annotated[bool, typer.Option(help="Draw national and state borders.")] = True,
    arrows: Annotated[bool, typer.Option("--arrows", help="Draw the motion.")] = False,
    notes: Annotated[str, typer.Option(help="Your remarks, for the report.")] = "",
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
) -> None:
    """Forecast and save maps, loops, scores or a report.

    Without --at, it is issued --steps frames before the newest, to compare with what followed.
    """
    from echocast.forecasting.registry import split_models
    from echocast.plots import exports
    from echocast.plots.colours import PALETTES
    from echocast.plots.exhibit import Exhibit
    from echocast.quantity import convert, quantity_named
    from echocast.studies.forecast_case import quantity_to_score, usual_quantity

    names = split_models(models)
    for path in out:
        exports.check_format(path.suffix.lower(), len(names))
    if lead and lead > steps:
        raise InputError(f"--lead {lead} is past the forecast's {steps} steps.")
    palette = next((one for one in PALETTES if one.lower() == palette.strip().lower()), palette)
    case, issue = _load(radar, out, names, at, steps)
    forecasts = _forecast(case[: issue + 1], names, steps, device)
    shown = quantity_named(show or usual_quantity(case.quantity))
    if threshold is not None:
        scored = quantity_to_score(case, shown)
        threshold = float(convert(threshold, scored, case.quantity, case.zr))
    exhibit = Exhibit(case, issue, forecasts, shown.unit, palette, threshold, remarks=notes)
    exhibit = replace(exhibit, lead=lead, strip=strip, borders=borders, arrows=arrows)
    for path in out:
        exports.export(exhibit, path)
        typer.echo(f"Wrote {path}")


def _load(
    radar: RadarInput, out: list[Path], models: list[str], at: str | None, steps: int
) -> tuple["RadarSequence", int]:
    """Read only the frames that are needed, and return them with the issue's index."""
    from echocast.data.datasets.sample import nearest_ready_issue
    from echocast.forecasting.nowcast import frames_wanted

    lazy = scan_inputs(radar, out)
    metadata = lazy.metadata
    if at is None:
        issue = nearest_ready_issue(metadata, max(len(lazy) - 1 - steps, min(3, len(lazy) - 1)))
    else:
        issue = find_frame(metadata, at)
    before = max(frames_wanted(metadata[: issue + 1], model) for model in models or [""])
    if metadata.times and (step := metadata.step_at(issue)):
        after = (
            bisect_right(metadata.times, metadata.times[issue] + (steps + 0.5) * step) - issue - 1
        )
    else:  # Frames with no times are named by their number, which a slice would change.
        before, after = issue + 1, steps
    excerpt = read_frames(lazy, at, issue, before, after)
    typer.echo(_issue_line(metadata, excerpt.issue_in_whole, chosen=at is not None))
    return excerpt.radar, excerpt.issue


def _issue_line(radar: "RadarSequence", issue: int, *, chosen: bool) -> str:
    """Say when the forecast is issued and, if the user left that open, why it is not the latest."""
    from echocast.sequence import minutes

    if chosen or issue == len(radar) - 1:
        return f"Issued at {radar.label(issue)}."
    span = f"{minutes(radar.times[-1] - radar.times[issue]):.0f} min " if radar.times else ""
    return (
        f"Issued at {radar.label(issue)}, {span}before the newest frame ({radar.label(-1)}), "
        "so that there are observations to compare with. Give --at latest to start from that."
    )


def _forecast(
    past: "RadarSequence", names: list[str], steps: int, device: str
) -> dict[str, "Forecast"]:
    from echocast.forecasting.nowcast import nowcast
    from echocast.forecasting.registry import default_model, ready_models

    titles = {info.name: info.title for info in ready_models(past.quantity)}
    forecasts: dict[str, Forecast] = {}
    for name in names or [default_model(past.quantity)]:
        title = titles.get(name.lower(), Path(name).name)
        with progress_bar("Forecasting") as progress:
            forecast = nowcast(past, name, steps, device=device, progress=progress)
        forecasts[name if title in forecasts else title] = forecast
        for warning in forecast.warnings:
            typer.echo(f"Warning: {warning}", err=True)
    return forecasts
