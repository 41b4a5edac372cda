"""Long work that outlives the page or app that started it.

A job is a folder. Whoever works on it holds the folder's lock, which the operating system frees
when that process dies, so a job that says it is running and has no holder was interrupted.
"""

import errno
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import psutil
from filelock import FileLock, Timeout

from echocast.errors import (
    OUT_OF_MEMORY,
    InputError,
    Stopped,
    is_out_of_memory,
    reporting_os_errors,
    reporting_out_of_memory,
)
from echocast.progress import Progress
from echocast.storage import write_json

JobState = Literal["new", "queued", "running", "finished", "stopped", "failed", "interrupted"]
POLL_SECONDS = 0.25
STOP_GRACE_SECONDS = 10
"""How long a background job has to save its work after Stop, before it is ended."""


@dataclass(frozen=True)
class Status:
    """A job's state and progress.

    Attributes:
        done, total: The last progress that the work reported.
        message: Why a failed job failed.
        submitted: When it was last started, in seconds since 1970; this orders the queue.
        pid, pid_created: The background process, if it has one.
    """

    state: JobState = "new"
    done: int = 0
    total: int = 0
    message: str = ""
    submitted: float = 0.0
    pid: int = 0
    pid_created: float = 0.0

    @property
    def active(self) -> bool:
        """Whether a process is working on the job or waiting to."""
        return self.state in ("queued", "running")

    @property
    def fraction(self) -> float:
        """Progress from 0 to 1."""
        return min(self.done / self.total, 1.0) if self.total else 0.0


@dataclass(frozen=True)
class Job:
    """The job in `folder`. The work keeps its own inputs and results there too."""

    folder: Path

    @property
    def log(self) -> Path:
        """What the background process printed."""
        return self.folder / "job.log"

    @property
    def stop_requested(self) -> bool:
        """Whether the work should save what it has and raise `Stopped`."""
        return (self.folder / "stop").exists()

    def status(self) -> Status:
        """The job's true state, even if its process was killed."""
        status = self._read()
        if not status.active or _process_lives(status):
            return status
        try:
            with self._guard():
                return self._checked()
        except InputError:  # Just deleted, or on a read-only disk where nothing can be working.
            return replace(status, state="interrupted")

    def start(self, target: str) -> bool:
        """Call `target(folder, progress)` in a detached process of low priority.

        It waits for the jobs in sibling folders that were started earlier.

        Args:
            target: "module:function". Its `progress` raises `Stopped` after `stop`.

        Returns:
            False, with nothing done, if the job is already active.
        """
        command = [sys.executable, "-P", "-m", "echocast.jobs.job", str(self.folder.absolute())]
        with self._guard():
            before = self._checked()
            if before.active:
                return False
            self._submit(before, "queued")
            process = _detach([*command, target], self.log)
            self._update(pid=process.pid, pid_created=process.create_time())
        threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie.
        return True

    @contextmanager
    def working(self) -> Iterator[Progress]:
        """Do the job in this process, recording how it ends. `Stopped` ends the block quietly."""
        with self._guard():
            before = self._checked()
            if before.active:
                raise InputError(f"{self.folder.name} is already {before.state}. Stop it first.")
            self._submit(before, "running")
            lock = FileLock(self.folder / "job.lock").acquire()
        with lock, self._recording() as progress:
            yield progress

    def stop(self, *, wait: bool = False) -> None:
        """Ask an active job to stop; do nothing to any other."""
        if self.status().active:
            with reporting_os_errors(f"Cannot write {self.folder}"):
                self.request_stop()
        deadline = time.monotonic() + 3 * STOP_GRACE_SECONDS
        while wait and time.monotonic() < deadline:
            # Windows cannot move the folder until the process has let go of its log.
            if not ((status := self.status()).active or _process_lives(status)):
                return
            time.sleep(POLL_SECONDS / 2)

    def request_stop(self) -> None:
        """Make `stop_requested` true. It takes no lock, so a signal handler may call it."""
        with suppress(FileNotFoundError):
            (self.folder / "stop").touch()

    def delete(self) -> None:
        """Stop the job and remove its folder. Deleting twice is harmless."""
        self.stop(wait=True)
        if self.status().active:
            raise InputError(f"{self.folder.name} has not stopped yet. Try again in a moment.")
        # Renamed first, so that no reader ever finds half a job.
        renamed = self.folder.with_name(f".{uuid.uuid4().hex}.deleted")
        with reporting_os_errors(f"Cannot delete {self.folder}"), suppress(FileNotFoundError):
            self.folder.rename(renamed)
        shutil.rmtree(renamed, ignore_errors=True)

    def _read(self) -> Status:
        for pause_seconds in (0.05, 0):
            try:
                return Status(**json.loads((self.folder / "job.json").read_bytes()))
            except PermissionError:  # Windows refuses to open a file while it is being replaced.
                time.sleep(pause_seconds)
            except (OSError, ValueError, TypeError):
                break
        return Status()

    def _write(self, status: Status) -> None:
        if self.folder.is_dir():
            write_json(self.folder / "job.json", asdict(status))

    def _update(self, **changes: object) -> None:
        self._write(replace(self._read(), **changes))  # type: ignore[arg-type]

    def _submit(self, before: Status, state: JobState) -> None:
        (self.folder / "stop").unlink(missing_ok=True)
        self._write(Status(state, before.done, before.total, submitted=time.time()))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Let one tab or process at a time test the lock and act on what it finds."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder.name} has been deleted.")
        with (
            reporting_os_errors(f"Cannot write {self.folder}"),
            FileLock(self.folder / "guard.lock", timeout=60),
        ):
            yield

    def _checked(self) -> Status:
        """The status, for a caller who holds the guard."""
        try:
            with FileLock(self.folder / "job.lock", blocking=False):
                status = self._read()
        except Timeout:
            status = self._read()
            return status if status.active else replace(status, state="running")
        if status.active and not _process_lives(status):
            return replace(status, state="stopped" if self.stop_requested else "interrupted")
        return status

    @contextmanager
    def _recording(self) -> Iterator[Progress]:
        last_written = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal last_written
            if done >= total or time.monotonic() - last_written > POLL_SECONDS:
                last_written = time.monotonic()
                with suppress(InputError):  # A lost progress figure is no reason to fail.
                    self._update(done=done, total=total)
                if self.stop_requested and done < total:
                    raise Stopped

        try:
            yield progress
        except Stopped:
            self._update(state="stopped")
        except KeyboardInterrupt:
            self._update(state="stopped")
            raise
        except Exception as error:
            self._fail(describe_failure(error))
            raise
        else:
            self._update(state="finished")

    def _fail(self, message: str) -> None:
        try:
            self._update(state="failed", message=message)
        except InputError:  # The disk is full: write over the old record, which needs no room.
            status = replace(self._read(), state="failed", message=message)
            with suppress(OSError), (self.folder / "job.json").open("r+", encoding="utf-8") as file:
                json.dump(asdict(status), file)
                file.truncate()

    def _serve(self, target: str) -> None:
        """Do the job as the background process, after waiting for its turn."""
        with self._guard():
            lock = FileLock(self.folder / "job.lock").acquire()
        threading.Thread(target=self._enforce_stop, daemon=True).start()
        with lock, self._recording() as progress:
            while self._is_behind_another() and not self.stop_requested:
                time.sleep(POLL_SECONDS)
            if self.stop_requested:
                raise Stopped
            self._update(state="running")
            pkgutil.resolve_name(target)(self.folder, progress)

    def _is_behind_another(self) -> bool:
        mine = self._read().submitted
        siblings = (Job(folder).status() for folder in self.folder.parent.glob("[!.]*"))
        return any(other.active and other.submitted < mine for other in siblings)

    def _enforce_stop(self) -> None:
        while not self.stop_requested and self.folder.is_dir():
            time.sleep(POLL_SECONDS)
        time.sleep(STOP_GRACE_SECONDS if self.folder.is_dir() else 0)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        os._exit(1)


def describe_failure(error: BaseException) -> str:
    """One line for the user on why work failed."""
    if isinstance(error, InputError):
        return str(error)
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The disk is full."
    return f"{type(error).__name__}: {error}"


def _process_lives(status: Status) -> bool:
    """Whether the background process exists. For a moment it does so without its lock."""
    if not status.pid:
        return False
    try:
        process = psutil.Process(status.pid)
        same = abs(process.create_time() - status.pid_created) < 1
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _detach(command: list[str], log: Path) -> psutil.Popen:
    """Start a process that survives this one and runs at a lower priority than the app."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        priority = psutil.BELOW_NORMAL_PRIORITY_CLASS
        flags |= priority  # From the start: in a virtual environment, its child does the work.
    else:
        flags, priority = 0, min(psutil.Process().nice() + 10, 19)
    with log.open("ab") as output:
        process = psutil.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            # Its own process group, not session: Linux shares the CPU equally between sessions,
            # which would undo the low priority.
            process_group=None if sys.platform == "win32" else 0,
            creationflags=flags,
        )
    with suppress(psutil.Error):
        process.nice(priority)
    return process


if __name__ == "__main__":
    try:
        with reporting_out_of_memory():
            Job(Path(sys.argv[1]))._serve(sys.argv[2])
    except InputError as error:  # The log keeps a traceback only for a fault of the program.
        sys.exit(str(error))
