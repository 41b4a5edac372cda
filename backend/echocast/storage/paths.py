"""Where EchoCast keeps things."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def home() -> Path:
    """The folder for runs, cases and downloads. It is made when something is first written."""
    if chosen := os.environ.get("ECHOCAST_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("echocast", appauthor=False)


def data_folder() -> Path:
    """The folder whose cases the app lists."""
    return Path(os.environ.get("ECHOCAST_DATA") or home() / "data").expanduser().absolute()


def runs_folder() -> Path:
    """The folder that holds one folder for each training run."""
    return home() / "runs"


def app_root() -> Path:
    """The folder that holds app.py: inside the package in a wheel, else the checkout."""
    installed = PACKAGE / "_app"
    return installed if installed.is_dir() else PACKAGE.parents[1]


def sanitise_text(name: str) -> str:
    """Text that can be written anywhere, from a file name or argument in an unknown encoding."""
    return name.encode(errors="surrogateescape").decode(errors="replace")
