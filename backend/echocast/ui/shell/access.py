"""What a visitor may read. On a network, that is only the data folder and their own uploads."""

import ipaddress
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from echocast.data.datasets.layouts import shared_folders
from echocast.data.sources import SOURCE_NAMES
from echocast.data.uploads import uploads_folder
from echocast.errors import InputError
from echocast.storage.paths import data_folder

_VISITOR = "access.visitor"
_PROXY_HEADERS = ("X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "X-Real-Ip")


def served_to_network() -> bool:
    """Whether visitors may be on other computers: by the address served, or through a proxy."""
    if not _is_loopback(st.get_option("server.address")):
        return True
    headers = st.context.headers
    host = urlsplit(f"//{headers.get('Host', 'localhost')}").hostname
    return not _is_loopback(host) or any(name in headers for name in _PROXY_HEADERS)


def _is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def visitor_folder() -> Path:
    """Where this visitor's uploads go."""
    return uploads_folder() / st.session_state.setdefault(_VISITOR, secrets.token_hex(8))


def may_read(source: str | Path, *, shared: bool = False) -> bool:
    """Whether this visitor may open a data set's name or an absolute path.

    `shared` asks whether all visitors may, for work whose results they all see.
    """
    if source in SOURCE_NAMES or not served_to_network():
        return True
    path = Path(source)
    if "\0" in str(source) or ".." in path.parts:
        return False
    # Checked as written first: resolving a path such as \\host\share would contact that host.
    if not any(map(path.is_relative_to, (*shared_folders(), uploads_folder()))):
        return False
    real = _real(path)
    if real.is_relative_to(_real(uploads_folder())):
        return not shared and real.is_relative_to(_real(visitor_folder()))
    return any(real.is_relative_to(_real(folder)) for folder in shared_folders())


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def check_readable(source: str | Path, *, shared: bool = False) -> None:
    """Raise unless `may_read`. The message does not tell whether the path exists."""
    if not may_read(source, shared=shared):
        own = "" if shared else " and what you have uploaded in this tab"
        raise InputError(f"This app is open to a network, so it reads only its data folder{own}.")


def checked_path(text: str) -> Path:
    """A typed path, which may be in quotes or relative to the data folder, if it may be read."""
    typed = text.strip().strip("\"'")
    if not typed or "\0" in typed:
        raise InputError("Type the path of a file or folder.")
    path = data_folder() / typed
    if not served_to_network() and not os.path.exists(path):  # noqa: PTH110
        path = Path(os.path.expanduser(typed))  # noqa: PTH111
    path = Path(os.path.abspath(path))  # noqa: PTH100
    check_readable(path)
    return path
