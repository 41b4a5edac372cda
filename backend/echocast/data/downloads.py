"""Fetching on request: pinned by checksum, retried, and kept whole or not at all."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from echocast.errors import InputError
from echocast.progress import Progress, silent
from echocast.storage import home, writing

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
STALL_SECONDS = 15.0
Result = TypeVar("Result")


class TransferError(Exception):
    """One attempt at a download failed; another may succeed."""


def downloads_folder() -> Path:
    """Where downloads are kept. The app lists its cases beside those of the data folder."""
    return home() / "downloads"


def retrying(attempt: Callable[[], Result], url: str) -> Result:
    """Call `attempt` until it raises no TransferError, at most `ATTEMPTS` times."""
    for failures in range(ATTEMPTS):
        time.sleep(PAUSE_SECONDS * failures)
        try:
            return attempt()
        except TransferError as error:
            last = error
    raise InputError(
        f"Cannot download {url} after {ATTEMPTS} tries: {last}. Check the connection and try again."
    ) from last


def fetch(url: str, sha256: str | None, name: str, progress: Progress = silent) -> Path:
    """Download `url` to `name` in the downloads folder, unless a good copy is there.

    `sha256` is None only for a file with no published checksum; the caller then checks it.
    """
    path = downloads_folder() / name
    if path.is_file() and _matches(path, sha256):
        return path

    def attempt() -> None:
        with writing(path) as partial:
            _transfer(url, partial, progress)
            if not _matches(partial, sha256):
                raise TransferError("the bytes that arrived do not match the checksum")

    retrying(attempt, url)
    return path


def _matches(path: Path, sha256: str | None) -> bool:
    with path.open("rb") as stream:
        return sha256 is None or hashlib.file_digest(stream, "sha256").hexdigest() == sha256


def _transfer(url: str, path: Path, progress: Progress) -> None:
    import requests

    try:
        with requests.get(url, stream=True, timeout=STALL_SECONDS) as reply, path.open("wb") as out:
            reply.raise_for_status()
            total = int(reply.headers.get("Content-Length", 0))
            for piece in reply.iter_content(2**18):
                out.write(piece)
                progress(out.tell(), max(total, out.tell()))
    except requests.RequestException as error:
        raise TransferError(cause(error)) from error


def cause(error: BaseException) -> str:
    """A network library's chain of errors in a few plain words."""
    chain: list[BaseException] = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    for link in chain:
        if isinstance(link, TimeoutError):
            return f"nothing arrived for {STALL_SECONDS:g} seconds"
        response = getattr(link, "response", None)
        if status := getattr(response, "status_code", None) or getattr(link, "status", None):
            return f"the server answered with status {status}"
    return f"the connection failed ({getattr(chain[-1], 'strerror', None) or chain[-1]})"
