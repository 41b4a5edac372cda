"""What training runs, comparisons and studies share: a request that is kept beside its job."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from echocast.errors import InputError, reporting_os_errors
from echocast.jobs.job import Job, Status
from echocast.storage import write_json
from echocast.storage.paths import home
from echocast.storage.typed_json import read_versioned, with_version


@dataclass(frozen=True)
class StoredJob(ABC):
    """A folder that holds a request, the job that works on it, and the results.

    The fields that a subclass adds are the request, as it was when it was read. They are kept in
    `FILE`, in a folder that matches `PATTERN` inside the home folder.
    """

    folder: Path

    PATTERN: ClassVar[str]
    FILE: ClassVar[str] = "request.json"
    FORMAT_VERSION: ClassVar[int] = 1

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The request in a folder."""
        return read_versioned(folder / cls.FILE, cls, cls.FORMAT_VERSION, given={"folder": folder})

    @classmethod
    def scan(cls) -> tuple[list[Self], dict[Path, str]]:
        """Those in the home folder that can be read, and why each other folder cannot."""
        found, faults = [], {}
        for file in sorted(home().glob(f"{cls.PATTERN}/{cls.FILE}")):
            try:
                found.append(cls.read(file.parent))
            except InputError as error:
                faults[file.parent] = str(error)
        return found, faults

    @property
    def id(self) -> str:
        """The folder's name, which never changes."""
        return self.folder.name

    @property
    def job(self) -> Job:
        """Stops and deletes it."""
        return Job(self.folder)

    @property
    @abstractmethod
    def worker(self) -> str:
        """The "module:function" that does the work in the background."""

    @property
    @abstractmethod
    def data(self) -> str:
        """The name or path of the data that its results reveal; empty if there are none."""

    @abstractmethod
    def describe(self) -> str:
        """A few words that tell it from the others of its kind."""

    def status(self) -> Status:
        """The state and progress of its job."""
        return self.job.status()

    def start(self) -> bool:
        """Start or resume it in the background, after earlier ones. False if it is active."""
        return self.job.start(self.worker)

    def create(self) -> Self:
        """Make the folder if it is absent, and store the request."""
        with reporting_os_errors(f"Cannot write {self.folder.parent}"):
            self.folder.mkdir(parents=True, exist_ok=True)
        try:
            return self.save()
        except InputError:
            with suppress(OSError):
                self.folder.rmdir()
            raise

    def save(self) -> Self:
        """Store the request again."""
        stored = with_version(self, self.FORMAT_VERSION)
        del stored["folder"]
        self.write_json(self.FILE.removesuffix(".json"), stored)
        return self

    def write_json(self, topic: str, content: dict[str, Any]) -> None:
        """Write TOPIC.json in the folder, unless that has been deleted."""
        if not self.folder.is_dir():
            raise InputError(f"{self.describe()} has been deleted.")
        write_json(self.folder / f"{topic}.json", content)
