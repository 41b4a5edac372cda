"""Fetching on request: pinned by checksum, retried, and kept whole or not at all."""

import hashlib
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from echocast.errors import InputError
from echocast.progress import Progress, silent
from echocast.storage import writing
from echocast.storage.paths import home

if TYPE_CHECKING:
    import requests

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


class RemoteFile(io.RawIOBase):
    """A file on a web server, read by range request in the caller's own thread.

    fsspec reads in a service thread, which h5py's manual warns can deadlock with h5py's lock.
    """

    def __init__(self, url: str, session: "requests.Session") -> None:
        self._url, self._session, self._position = url, session, 0
        reply = session.head(url, timeout=STALL_SECONDS, allow_redirects=True)
        reply.raise_for_status()
        self._size = int(reply.headers["Content-Length"])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        span = f"{self._position}-{self._position + count - 1}"
        headers = {"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        reply = self._session.get(self._url, headers=headers, stream=True, timeout=STALL_SECONDS)
        with reply:
            reply.raise_for_status()
            if not reply.headers.get("Content-Range", "").startswith(f"bytes {span}/"):
                raise TransferError("the server does not answer range requests")
            memoryview(buffer)[:count] = reply.content
        self._position += count
        return count


def cause(error: BaseException) -> str:
    """A network library's chain of errors in a few plain words."""
    chain: list[BaseException] = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    for link in chain:
        if isinstance(link, TimeoutError):
            return f"nothing arrived for {STALL_SECONDS:g} seconds"
        response = getattr(link, "response", None)
        if status := getattr(response, "status_code", None):
            return f"the server answered with status {status}"
    return f"the connection failed ({getattr(chain[-1], 'strerror', None) or chain[-1]})"
