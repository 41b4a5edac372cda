"""`echocast runs`: list, stop, rename, export, import and delete training runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echocast.cli.console import JsonFlag, app, print_json

if TYPE_CHECKING:
    from echocast.training.runs import Run

runs_app = typer.Typer(invoke_without_command=True)
app.add_typer(runs_app, name="runs")
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id or name.")]


@runs_app.callback()
def show(context: typer.Context, json: JsonFlag = False) -> None:
    """List training runs, or manage one."""
    from rich.console import Console
    from rich.table import Column, Table

    from echocast.training.runs import list_runs
    from echocast.training.summary import overview

    if context.invoked_subcommand:
        return
    rows = [overview(run) for run in list_runs()]
    if json:
        print_json(rows)
        return
    table = Table(Column("Id", no_wrap=True), "Name", "State", "MSE", "Persistence", box=None)
    for row in rows:
        errors = (row["scores"].get(f"validation_{name}") for name in ("mse", "persistence_mse"))
        state = row["state"] + (f" {row['done']:.0%}" if row["state"] != "finished" else "")
        shown = (f"{error:.3g}" if isinstance(error, float) else "" for error in errors)
        table.add_row(row["id"], row["name"], state, *shown)
    Console(markup=False, emoji=False).print(table if rows else "No runs yet: see echocast train.")


@runs_app.command()
def stop(run: RunName) -> None:
    """Stop a run so that it can be resumed."""
    _find(run).job.stop(wait=True)


@runs_app.command()
def rename(run: RunName, name: str) -> None:
    """Give a run another name."""
    _find(run).rename(name)


@runs_app.command()
def delete(run: RunName) -> None:
    """Stop a run and delete it, weights included."""
    _find(run).job.delete()


@runs_app.command()
def export(
    run: RunName,
    out: Annotated[Path, typer.Option(help="A .zip, or .safetensors for the weights alone.")],
) -> None:
    """Write a run's weights, settings, seed and log to one file."""
    from echocast.training.export import export_run

    export_run(_find(run), out)


@runs_app.command("import")
def import_(file: Path, name: str = "") -> None:
    """Add an exported run or a weights file, and print its id."""
    from echocast.training.export import import_run

    typer.echo(import_run(file, name).id)


def _find(wanted: str) -> "Run":
    from echocast.training.runs import find_run

    return find_run(wanted)
