"""What all commands share: the application, JSON output and progress bars."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from echocast.progress import Progress

app = typer.Typer(
    help="Radar nowcasting: open radar, forecast, train and score.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def print_json(value: object) -> None:
    """Write strict JSON to standard output; the caller turns NaN into None."""
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Show a bar on standard error, if that is a terminal, while the block runs."""
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
