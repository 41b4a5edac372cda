"""What all commands share: the application, output and progress bars."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from echocast.errors import InputError
from echocast.progress import Progress

app = typer.Typer(
    help="Radar nowcasting: open radar, forecast, train and score.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def print_json(value: object) -> None:
    """Write strict JSON to standard output; the caller turns NaN into None."""
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: list[dict[str, str]]) -> None:
    """Rows of plain text under their keys. A file or pipe gets wide lines."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*rows[0], box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row.values())
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def check_output(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an --out that is a folder or would replace an input file."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as forecast.nc.")
    if out.exists() and any(out.samefile(path) for path in inputs if path.exists()):
        raise InputError(f"--out {out} is one of the input files. Choose another name.")


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Show a bar on standard error, if that is a terminal, while the block runs."""
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
