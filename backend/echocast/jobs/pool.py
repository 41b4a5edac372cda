"""Work through a list of tasks, here or in several long-lived processes."""

import math
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from typing import Any

from echocast.errors import InputError, Stopped, reporting_out_of_memory
from echocast.jobs.job import describe_failure
from echocast.progress import Progress, silent

PARTS_PER_TASK = 100
MAX_JOBS = 64
OUT_OF_TIME = "Out of time."


@dataclass(frozen=True)
class Task:
    """One piece of work. It keeps its own result, so that a rerun can leave it out.

    Attributes:
        name: Tasks that share a name are done only once.
        work: Must survive pickling, as a `functools.partial` of a module's function does.
        after: The name of a task that must succeed first, if that is in the list.
    """

    name: str
    work: Callable[[Progress], object]
    after: str = ""


@dataclass(frozen=True)
class WorkerPool:
    """How tasks are run.

    Attributes:
        jobs: Worker processes, which share the cores; 1 works in this process.
        deadline: The `time.monotonic()` after which no task is begun.
        report: Is given one line as each task ends.
        stop_at: The `time.monotonic()` at which tasks save their work and end.
    """

    jobs: int = 1
    deadline: float = math.inf
    report: Callable[[str], None] = lambda line: None
    stop_at: float = math.inf

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MAX_JOBS:
            raise InputError(f"--jobs must lie between 1 and {MAX_JOBS}, got {self.jobs}.")

    def run(self, tasks: Sequence[Task], progress: Progress = silent) -> dict[str, str]:
        """Begin the tasks in order. Return the reason for each that is left unfinished."""
        queue = _TaskQueue(self, list({task.name: task for task in tasks}.values()), progress)
        if self.jobs == 1:
            while task := queue.take():
                queue.end(task, _attempt(task, queue.progress_of(task), self.stop_at))
        else:
            _run_in_workers(queue, self.jobs)
        for task in queue.waiting:
            blocked = task.after in queue.faults
            queue.faults[task.name] = f"It needs {task.after}." if blocked else OUT_OF_TIME
        return queue.faults


def require_finished(faults: dict[str, str]) -> None:
    """Turn what `WorkerPool.run` left unfinished into one message."""
    if faults:
        name, fault = next(iter(faults.items()))
        raise InputError(
            f"Not finished: {', '.join(faults)}. Run the same command to resume. {name}: {fault}"
        )


@dataclass
class _TaskQueue:
    pool: WorkerPool
    waiting: list[Task]
    progress: Progress
    shares: dict[str, float] = field(default_factory=dict)
    began: dict[str, float] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    def take(self) -> Task | None:
        """The first task that may begin now."""
        unfinished = {task.name for task in self.waiting} | self.began.keys() | self.faults.keys()
        task = next((task for task in self.waiting if task.after not in unfinished), None)
        if task is None or time.monotonic() > min(self.pool.deadline, self.pool.stop_at):
            return None
        self.waiting.remove(task)
        self.began[task.name], self.shares[task.name] = time.monotonic(), 0
        return task

    def progress_of(self, task: Task) -> Progress:
        def note(done: int, total: int) -> None:
            self.shares[task.name] = done / total
            parts = PARTS_PER_TASK * (len(self.shares) + len(self.waiting))
            self.progress(int(PARTS_PER_TASK * sum(self.shares.values())), parts)

        return note

    def end(self, task: Task, fault: str) -> None:
        seconds = time.monotonic() - self.began.pop(task.name)
        if fault:
            self.faults[task.name] = fault
        self.pool.report(
            f"{task.name}: {'failed' if fault else 'done'} in {seconds:.0f} s. {fault}"
        )
        self.progress_of(task)(1, 1)


def _attempt(task: Task, progress: Progress, stop_at: float) -> str:
    """Do a task; return why it failed, if it did."""

    def until_the_stop(done: int, total: int) -> None:
        progress(done, total)
        if done < total and time.monotonic() > stop_at:
            raise Stopped

    try:
        with reporting_out_of_memory():
            task.work(until_the_stop)
    except Stopped:
        if time.monotonic() > stop_at:
            return OUT_OF_TIME
        raise
    except Exception as error:  # One task's failure must not stop the others.
        if not isinstance(error, InputError):
            traceback.print_exc()
        return describe_failure(error)
    return ""


def _run_in_workers(queue: _TaskQueue, jobs: int) -> None:
    """A worker that fails is replaced, since a fault can leave its GPU context unusable."""
    context = multiprocessing.get_context("spawn")
    processes = []
    idle: list[Any] = []
    busy: dict[Any, Task] = {}
    try:
        while True:
            while len(busy) < jobs and (task := queue.take()):
                if not idle:
                    ours, theirs = context.Pipe()
                    given = (theirs, jobs, queue.pool.stop_at)
                    processes.append(context.Process(target=_serve, args=given))
                    processes[-1].start()
                    theirs.close()
                    idle.append(ours)
                pipe = idle.pop()
                busy[pipe] = task
                pipe.send(task)
            if not busy:
                return
            for ready in wait(list(busy)):
                _receive(ready, busy, idle, queue)
    finally:
        for pipe in (*busy, *idle):
            pipe.close()
        for process in processes:
            process.join()


def _receive(pipe: Any, busy: dict[Any, Task], idle: list[Any], queue: _TaskQueue) -> None:
    """Act on a worker's next message: (done, total), or the fault with which its task ended."""
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        message = "Its process died, perhaps for lack of memory."
    if isinstance(message, tuple):
        queue.progress_of(busy[pipe])(*message)
        return
    if message:
        pipe.close()
    else:
        idle.append(pipe)
    queue.end(busy.pop(pipe), message)


def _serve(pipe: Connection, jobs: int, stop_at: float) -> None:
    """Do tasks as a worker process, which saves its work and ends when the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    multiprocessing.set_start_method(None, force=True)  # Data loaders may fork again.
    for variable in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):  # Read when a task imports.
        os.environ.setdefault(variable, str(max((os.cpu_count() or 1) // jobs, 1)))
    told = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > 0.25:
            try:
                pipe.send((done, total))
            except OSError:
                raise Stopped from None
            told = time.monotonic()

    with suppress(EOFError, OSError, Stopped):
        while True:
            pipe.send(_attempt(pipe.recv(), progress, stop_at))
