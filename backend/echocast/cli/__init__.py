"""The `echocast` command. Each module adds its commands and imports heavy code only when run."""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec

from echocast.cli.console import app
from echocast.errors import ForecastWarning, InputError

for _module in (
    "serve",
    "inspecting",
    "datasets",
    "forecasting",
    "scoring",
    "training",
    "studies",
    "exporting",
    "quantum",
):
    if find_spec(f"echocast.cli.{_module}"):
        import_module(f"echocast.cli.{_module}")


def main() -> None:
    """Run the command line; a user error is one line on standard error and exit status 2."""
    warnings.simplefilter("ignore", ForecastWarning)  # Commands print these in their own words.
    try:
        app()
    except InputError as error:
        sys.stderr.write(f"echocast: {' '.join(str(error).split())}\n")
        sys.exit(2)
