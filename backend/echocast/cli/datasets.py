"""Commands that fetch data: `gallery` and `sevir`."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from echocast.cli.console import JsonFlag, app, print_json, progress_bar
from echocast.errors import InputError

Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, in UTC.")]


@app.command()
def gallery(
    name: Annotated[str | None, typer.Argument(help="The case to download.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the real, georeferenced cases on offer, or download one and print its folder."""
    from echocast.data.datasets.gallery import gallery_cases

    cases = gallery_cases()
    if name is not None:
        if name not in cases:
            raise InputError(f"The gallery has no case {name!r}. Use one of: {', '.join(cases)}.")
        with progress_bar(f"Downloading {cases[name].title}") as progress:
            _print_paths([cases[name].download(progress)], as_json)
    elif as_json:
        keys = ("name", "title", "credit", "megabytes", "downloaded")
        print_json([{key: getattr(case, key) for key in keys} for case in cases.values()])
    else:
        for case in cases.values():
            state = "downloaded" if case.downloaded else f"{case.megabytes} MB"
            typer.echo(f"{case.name:24}{state:>10}  {case.description}")


@app.command()
def sevir(
    events: Annotated[list[str] | None, typer.Argument(help="Ids to download.")] = None,
    catalogue: Annotated[
        Path | None, typer.Option(help="A CATALOG.csv; by default it is downloaded once (34 MB).")
    ] = None,
    first_day: Day = None,
    last_day: Day = None,
    storm_type: Annotated[str | None, typer.Option(help="Such as Hail or Tornado.")] = None,
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="A place.")] = None,
    within_km: Annotated[float, typer.Option(min=0, help="The distance from --near.")] = 200,
    as_json: JsonFlag = False,
) -> None:
    """Search SEVIR's catalogue, or download events (7 MB each) and print their files."""
    from echocast.data.datasets import sevir_bucket
    from echocast.data.datasets.sevir_catalogue import parse_place, read_catalogue, search

    place = parse_place(near) if near else None
    with progress_bar("Downloading from SEVIR") as progress:
        path = catalogue or sevir_bucket.local_catalogue() or sevir_bucket.fetch_catalogue(progress)
        table = read_catalogue(path)
        files = [sevir_bucket.fetch_event(table, event, progress) for event in events or ()]
    if files:
        _print_paths(files, as_json)
        return
    found = search(
        table,
        first_day=first_day.date() if first_day else None,
        last_day=last_day.date() if last_day else None,
        storm_type=storm_type,
        near=place,
        within_km=within_km,
    )
    found = found[["id", "time_utc", "event_type", "lat", "lon"]].round({"lat": 2, "lon": 2})
    if as_json:
        print_json(json.loads(found.to_json(orient="records", date_format="iso", date_unit="s")))
    else:
        typer.echo(found.to_string(index=False) if len(found) else "No event matches.")


def _print_paths(paths: list[Path], as_json: bool) -> None:
    if as_json:
        print_json([str(path) for path in paths])
    else:
        typer.echo("\n".join(map(str, paths)))
