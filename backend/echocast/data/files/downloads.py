"""Downloads, which are retried, verified by checksum and kept only when complete."""

import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from echocast.errors import InputError, reporting_os_errors
from echocast.progress import Progress, silent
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
    """Call `attempt` until the transfer succeeds, at most `ATTEMPTS` times."""
    import requests

    for failures in range(ATTEMPTS):
        time.sleep(PAUSE_SECONDS * failures)
        try:
            return attempt()
        except (TransferError, requests.RequestException) as error:
            last = error
    raise InputError(
        f"Cannot download {url} after {ATTEMPTS} tries: {_cause(last)}. "
        "Check the connection and try again."
    ) from last


def fetch(url: str, sha256: str | None, name: str, progress: Progress = silent) -> Path:
    """Download `url` to `name` in the downloads folder, unless a good copy is there.

    `sha256` is None only for a file with no published checksum; the caller then checks it.
    """
    import pooch
    import requests

    path = downloads_folder() / name
    pooch.get_logger().setLevel("WARNING")

    def download(url: str, temporary: str, _: object) -> None:
        Path(temporary).unlink()  # pooch makes it private; a new file follows the user's umask.
        reply = requests.get(url, stream=True, timeout=STALL_SECONDS)
        with reply, Path(temporary).open("xb") as file:
            reply.raise_for_status()
            total = int(reply.headers.get("Content-Length", 0))
            for block in reply.iter_content(2**18):
                file.write(block)
                if total:
                    progress(min(file.tell(), total), total)

    def attempt() -> None:
        try:
            pooch.retrieve(url, sha256, path.name, path.parent, downloader=download)
        except ValueError as error:
            raise TransferError("the bytes that arrived do not match the checksum") from error

    with reporting_os_errors(f"Cannot write {path}"):
        retrying(attempt, url)
    return path


class RemoteFile(io.RawIOBase):
    """A file on a web server, read by range request in the caller's own thread.

    pooch fetches only whole files, and fsspec reads in a service thread, which h5py's manual warns
    can deadlock with h5py's lock.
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


def _cause(error: BaseException) -> str:
    """A network library's chain of errors in a few plain words."""
    if isinstance(error, TransferError):
        return str(error)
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
