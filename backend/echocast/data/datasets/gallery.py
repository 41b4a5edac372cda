"""A few real, georeferenced cases that download on request."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from echocast.data.datasets.sample import BUNDLED
from echocast.data.files.downloads import downloads_folder, fetch
from echocast.errors import reporting_os_errors
from echocast.progress import Progress, silent


@dataclass(frozen=True)
class GalleryCase:
    """One folder of radar files.

    Attributes:
        url: The folder's address, to which a file's name is appended.
        files: Each file's SHA-256, by name.
    """

    name: str
    title: str
    description: str
    credit: str
    megabytes: float
    url: str
    files: dict[str, str]

    @property
    def folder(self) -> Path:
        """Where the case lies once it is whole."""
        return downloads_folder() / self.name

    @property
    def downloaded(self) -> bool:
        """Whether every file is there."""
        return all((self.folder / name).is_file() for name in self.files)

    def download(self, progress: Progress = silent) -> Path:
        """Gather the files in a hidden folder, so that no partial case is listed."""
        from filelock import FileLock

        hidden = downloads_folder() / f".{self.name}"
        if self.downloaded:
            return self.folder
        with reporting_os_errors(f"Cannot write {self.folder}"):
            hidden.mkdir(parents=True, exist_ok=True)
            with FileLock(downloads_folder() / f".{self.name}.lock"):
                if not self.downloaded:
                    self._gather(hidden, progress)
        return self.folder

    def _gather(self, hidden: Path, progress: Progress) -> None:
        for done, (name, sha256) in enumerate(self.files.items(), start=1):
            fetch(self.url + name, sha256, f"{hidden.name}/{name}")
            progress(done, len(self.files))
        for abandoned in set(hidden.iterdir()) - {hidden / name for name in self.files}:
            abandoned.unlink()
        if not self.folder.exists():
            hidden.rename(self.folder)
            return
        for name in self.files:
            (hidden / name).replace(self.folder / name)


@cache
def gallery_cases() -> dict[str, GalleryCase]:
    """The cases, by name."""
    entries = json.loads((BUNDLED / "gallery.json").read_text(encoding="utf-8"))
    return {entry["name"]: GalleryCase(**entry) for entry in entries}
