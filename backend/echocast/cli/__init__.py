"""The `echocast` command. Each module adds its commands and imports heavy code only when run."""

import io
import sys
import warnings

# The help lists the commands in the order of these imports.
from echocast.cli import (  # noqa: F401  # isort: skip
    serve,
    inspecting,
    forecasting,
    exporting,
    scoring,
    training,
    runs,
    studies,
    datasets,
    quantum,
)
from echocast.cli.console import app
from echocast.errors import ForecastWarning, InputError


def main() -> None:
    """Run the command line; a user error is one line on standard error and exit status 2."""
    warnings.simplefilter("ignore", ForecastWarning)  # Commands print these in their own words.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a pipe or file the legacy code page, which cannot spell every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        sys.stderr.write(f"echocast: {' '.join(str(error).split())}\n")
        sys.exit(2)
