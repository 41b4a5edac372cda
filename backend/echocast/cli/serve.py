"""`echocast app`: serve the pages."""

import errno
import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from echocast.cli.console import app
from echocast.errors import InputError
from echocast.storage.paths import app_root


@app.command("app")
def serve(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="Port to serve on.", show_default="first free from 8501"
        ),
    ] = None,
    address: Annotated[
        str,
        typer.Option(
            help="0.0.0.0 serves a classroom, whose visitors can open only the data folder "
            "and their own uploads."
        ),
    ] = "127.0.0.1",
    data: Annotated[
        Path | None, typer.Option(help="Folder whose cases the app lists (ECHOCAST_DATA).")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in a browser.")] = True,
) -> None:
    """Start the app."""
    _check_free(address, port or 0)
    if data is not None:
        if not data.expanduser().is_dir():
            raise InputError(f"--data {data} is not a folder.")
        os.environ["ECHOCAST_DATA"] = str(data.expanduser().absolute())
    arguments = ["run", str(app_root() / "app.py"), f"--server.address={address}"]
    if port:
        arguments.append(f"--server.port={port}")
    if not browser:
        arguments.append("--server.headless=true")

    # In this process: on Windows an exec would return to the prompt and lose Ctrl+C.
    from streamlit.web.cli import main

    main(arguments, prog_name="streamlit")


def _check_free(address: str, port: int) -> None:
    """Name the cause before Streamlit meets it as a traceback or a log line."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Choose another with --port, or leave --port out."
            ) from error
        where = f"--address {address}" + (f" --port {port}" if port else "")
        raise InputError(f"Cannot serve on {where}: {error.strerror}.") from error
