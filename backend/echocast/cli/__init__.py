"""The `echocast` command. Each module adds its commands and imports heavy code only when run."""

import io
import sys
import warnings
from typing import Any

import typer

# The help lists the commands in the order of these imports.
from echocast.cli import (  # noqa: F401  # isort: skip
    serve,
    reading,
    forecasting,
    exporting,
    scoring,
    training,
    runs,
    studies,
    datasets,
    quantum,
    maintenance,
)
from echocast.cli.console import app
from echocast.errors import ForecastWarning, InputError, Stopped, reporting_out_of_memory

_USAGE_ERROR: Any = typer.BadParameter.__base__
"""Typer does not export it."""


def main() -> None:
    """Run the command line; a user error is one line on standard error and exit status 2."""
    warnings.simplefilter("ignore", ForecastWarning)  # Commands print these in their own words.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a pipe or file the legacy code page, which cannot encode every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with reporting_out_of_memory():
            # Given no list, Typer reads the arguments itself, and expands wildcards on Windows.
            sys.exit(app(None if sys.argv[1:] else ["--help"], standalone_mode=False))
    except Stopped:  # One of a launcher's further processes; the first one tells the user.
        sys.exit(130)
    except _USAGE_ERROR as error:
        message = f"{error.format_message()} See --help."
    except InputError as error:
        message = str(error)
    sys.stderr.write(f"echocast: {' '.join(message.split())}\n")
    sys.exit(2)
