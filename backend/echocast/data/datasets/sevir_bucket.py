"""Single SEVIR events from the public bucket: 7 MB by range request, out of files of gigabytes."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from echocast.data.datasets.sevir import CATALOGUE_NAME, MAX_EVENT_PIXELS
from echocast.data.datasets.sevir_catalogue import COLUMNS, read_catalogue, stored_forms
from echocast.data.files import downloads
from echocast.data.files.downloads import RemoteFile, TransferError, downloads_folder
from echocast.errors import InputError
from echocast.progress import Progress, silent
from echocast.storage import writing
from echocast.storage.paths import data_folder

BUCKET = "https://sevir.s3.us-west-2.amazonaws.com"
PIECE_BYTES = 2**20
READ_AHEAD_BYTES = 2**16


def downloaded_catalogue() -> Path:
    """Where `fetch_catalogue` keeps the catalogue."""
    return downloads_folder() / "sevir" / CATALOGUE_NAME


def local_catalogue() -> Path | None:
    """The downloaded catalogue or, failing that, one in the data folder."""
    folders = [downloaded_catalogue().parent, data_folder(), *sorted(data_folder().glob("[!.]*/"))]
    return next((path for folder in folders if (path := folder / CATALOGUE_NAME).is_file()), None)


def fetch_catalogue(progress: Progress = silent) -> Path:
    """Download the 34 MB catalogue. With no published checksum, it is kept only if it reads."""
    url = f"{BUCKET}/{CATALOGUE_NAME}"
    unchecked = downloads.fetch(url, None, f"sevir/.{CATALOGUE_NAME}", progress)
    try:
        read_catalogue(unchecked)
    except InputError as error:
        unchecked.unlink(missing_ok=True)
        raise InputError(f"What arrived from {url} is not SEVIR's catalogue.") from error
    return unchecked.replace(downloaded_catalogue())


def fetch_event(catalogue: pd.DataFrame, event: str, progress: Progress = silent) -> Path:
    """Download one event, unless it is cached, as a native file beside its catalogue row."""
    import h5py

    rows = catalogue[catalogue["id"] == event]
    if rows.empty:
        raise InputError(f"The catalogue has no VIL event {event!r}. Ids look like S834603.")
    path = downloads_folder() / "sevir" / event / f"{event}.h5"
    if path.is_file():
        return path
    name, index = rows["file_name"].iloc[0], int(rows["file_index"].iloc[0])
    if not re.fullmatch(r"([\w-]+/)*[\w-]+\.h5", name):
        raise InputError(f"The catalogue puts {event} in {name!r}, which is not a SEVIR file name.")
    url = f"{BUCKET}/data/{name}"
    codes = downloads.retrying(lambda: _read_remote(url, index, event, progress), url)
    with writing(path.with_name(CATALOGUE_NAME)) as partial:
        rows[COLUMNS].to_csv(partial, index=False)
    with writing(path) as partial, h5py.File(partial, "w") as file:
        file["id"] = np.array([event.encode()])
        file.create_dataset("vil", data=codes[None], chunks=(1, *codes.shape), compression="lzf")
    return path


@contextmanager
def _remote_file(url: str) -> Iterator[IO[bytes]]:
    import requests

    try:
        with requests.Session() as session:
            yield io.BufferedReader(RemoteFile(url, session), READ_AHEAD_BYTES)
    except requests.RequestException:  # It is an OSError too, but the connection is at fault.
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise TransferError(f"what arrived is not part of a SEVIR file ({error})") from error


def _read_remote(url: str, index: int, event: str, progress: Progress) -> np.ndarray:
    """(y, x, time) codes, after checking that the file has `event` where the catalogue says."""
    import h5py

    with _remote_file(url) as stream, h5py.File(stream, "r") as file:
        if (found := file["id"][index].decode()) not in stored_forms(event):
            raise TransferError(f"the file has {found} where the catalogue puts {event}")
        vil = file["vil"]
        size, start = math.prod(vil.shape[1:]), vil.id.get_offset()
        if vil.ndim != 4 or vil.dtype != np.uint8 or size > MAX_EVENT_PIXELS:
            raise ValueError(f"its array is {vil.dtype} {vil.shape}")
        if start is None:  # Stored in chunks, which only h5py can find.
            return vil[index]
        stream.seek(start + index * size)
        body = bytearray()
        for done in range(0, size, PIECE_BYTES):
            body += stream.read(min(PIECE_BYTES, size - done))
            progress(len(body), size)
        return np.frombuffer(body, np.uint8).reshape(vil.shape[1:])
