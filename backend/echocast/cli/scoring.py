"""The `verify`, `compare` and `download-vgg` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echocast.cli.console import JsonFlag, app, print_json, print_table, progress_bar
from echocast.cli.reading import RadarInput, reads_radar
from echocast.data.options import ReadOptions
from echocast.errors import InputError
from echocast.storage import write_bytes

if TYPE_CHECKING:
    from echocast.scores.tally import Tally

Thresholds = Annotated[
    str | None,
    typer.Option(metavar="A,B,...", help="In --score-unit: 20,30,40 dBZ for radar by default."),
]
Metrics = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Scores, such as csi,fss,ssim, or all.")
]
ScoreUnit = Annotated[
    str | None,
    typer.Option(metavar="UNIT", help="Of thresholds and errors: dBZ (default), mm/h or VIL."),
]


def _check_csv(path: Path | None) -> Path | None:
    """Check the name before the work starts, so that a typing error cannot replace a radar file."""
    if path and (path.suffix.lower() != ".csv" or path.is_dir()):
        raise InputError(f"--csv takes a file name that ends in .csv, got {path}.")
    return path


CsvFile = Annotated[
    Path | None, typer.Option("--csv", callback=_check_csv, help="Also save the scores by lead.")
]


@app.command()
@reads_radar
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE.nc", help="From `echocast forecast`.")],
    radar: RadarInput,
    thresholds: Thresholds = None,
    metrics: Metrics = None,
    score_unit: ScoreUnit = None,
    strict: Annotated[bool, typer.Option("--strict", help="Events are > and not >=.")] = False,
    csv: CsvFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a saved forecast against observations."""
    from echocast.cf import read_forecast
    from echocast.scores.formatting import parse_thresholds, records, scores_csv
    from echocast.scores.matching import observed_span
    from echocast.scores.verification import tally
    from echocast.studies.forecast_case import usual_quantity

    levels = parse_thresholds(thresholds, "--thresholds")
    forecast = read_forecast(file)
    lazy = radar.scan()
    with progress_bar("Reading frames") as progress:
        observed = lazy[observed_span(forecast, lazy.metadata.times)].load(progress)
    with progress_bar("Scoring") as progress:
        try:
            result = tally(
                forecast,
                observed,
                thresholds=levels,
                metrics=metrics,
                unit=score_unit or usual_quantity(observed.quantity),
                strict=strict,
                progress=progress,
            )
        except InputError as error:
            raise InputError(f"Cannot score {file}. {error}") from error
    table = result.table()
    issued = f", issued {forecast.issued:%Y-%m-%d %H:%M} UTC" if forecast.issued else ""
    case = f"{forecast.name}{issued}"
    if csv:
        write_bytes(csv, scores_csv(case, {forecast.model: table}))
    if as_json:
        rows = records(table.to_dict("records"))
        print_json({"case": case, "model": forecast.model, **table.attrs, "scores": rows})
    else:
        _print_tally(f"{forecast.model} on {case}", result)


@app.command()
@reads_radar
def compare(
    models: Annotated[str, typer.Option(metavar="A,B,...", help="Names, runs or weights files.")],
    data: Annotated[str, typer.Option(metavar="SOURCE", help="A data set's name, or a path.")],
    options: ReadOptions,
    split: Annotated[str, typer.Option(help="test, validation, train or all.")] = "test",
    steps: Annotated[int | None, typer.Option(help="Frames to forecast.")] = None,
    every: Annotated[int | None, typer.Option(help="Frames between issue times.")] = None,
    cases: Annotated[int | None, typer.Option(help="At most this many; all by default.")] = None,
    members: Annotated[int | None, typer.Option(help="For models that draw ensembles.")] = None,
    thresholds: Thresholds = None,
    metrics: Metrics = None,
    score_unit: ScoreUnit = None,
    seed: int = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    csv: CsvFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Rank models and the baselines on the same cases, and keep the result on the leaderboard."""
    from echocast.forecasting.registry import split_models
    from echocast.scores.formatting import parse_thresholds
    from echocast.studies.comparison import tables
    from echocast.studies.comparison.leaderboard import ComparisonRequest, create_entry

    request = ComparisonRequest(
        split_models(models),
        data,
        options.to_dict(),
        split=split,
        steps=steps,
        every=every,
        cases=cases,
        thresholds=parse_thresholds(thresholds, "--thresholds"),
        metrics=metrics.split(",") if metrics else None,
        unit=score_unit,
        members=members,
        seed=seed,
        device=device,
    )
    with progress_bar("Comparing") as progress:
        result = request.run(progress)
    if as_json:
        print_json(tables.report(result))
    else:
        typer.echo(tables.describe_protocol(result))
        print_table(tables.ranking_rows(result))
        method = [result.describe_intervals(), result.entrants[0].tally.describe()]
        typer.echo(
            "\n".join([tables.conclusion(result), *method, *result.cautions(), *result.notes])
        )
    if csv:
        write_bytes(csv, tables.comparison_csv(result))
    try:
        create_entry(request).keep(result)
    except InputError as error:
        typer.echo(f"echocast: The result was not kept on the leaderboard. {error}", err=True)


@app.command("download-vgg")
def download_vgg() -> None:
    """Download VGG16 (553 MB) for the LPIPS score and the perceptual loss."""
    from echocast.scores.metrics import vgg

    typer.echo(f"VGG16 is ready in {vgg.download()}")


def _print_tally(heading: str, result: "Tally") -> None:
    from echocast.scores.formatting import score_label, score_text

    unit, columns = result.scoring.unit, result.scoring.columns()
    places = sorted({round(share * (len(result.leads) - 1)) for share in (0, 0.2, 0.45, 0.72, 1)})
    headings = ["All leads", *(f"+{result.leads[place]:g} {result.lead_unit}" for place in places)]
    rows = []
    for name, threshold in columns:
        values = [result.value(name, threshold), *result.by_lead(name, threshold)[places]]
        cells = zip(headings, (score_text(name, value) for value in values), strict=True)
        rows.append({"Score": score_label(name, threshold, unit), **dict(cells)})
    if not rows:
        raise InputError("These scores need --thresholds.")
    typer.echo(heading)
    print_table(rows)
    typer.echo("\n".join([result.describe(), *result.conventions()["notes"]]))
