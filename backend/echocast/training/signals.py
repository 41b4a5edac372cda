"""Ending a run with a checkpoint when a signal reaches all of its processes at once.

SLURM sends SIGTERM to every process of a job, and a terminal does the same with Ctrl-C.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from echocast.jobs.job import Job

WORKER_GRACE_SECONDS = 60
"""How long a loader worker outlives SIGTERM, unless the training process ends it first."""


@contextmanager
def stopping_on(number: signal.Signals, job: Job) -> Iterator[None]:
    """While the block runs, the signal asks the job to stop, as the Stop button does."""
    before = signal.getsignal(number)

    def stop(received: int, frame: FrameType | None) -> None:
        job.request_stop()
        if callable(before) and before is not signal.default_int_handler:
            before(received, frame)

    if threading.current_thread() is not threading.main_thread() or before is None:
        yield  # Python sets handlers only in the main thread, and cannot restore a C handler.
        return
    signal.signal(number, stop)
    try:
        yield
    finally:
        signal.signal(number, before)


def start_loader_worker(worker: int) -> None:
    """Give a DataLoader worker one thread, and leave its end to the process that trains.

    torch fails the run as soon as a worker dies, which would be before the checkpoint is saved.
    """
    import cv2

    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _exit_later)


def _exit_later(number: int, frame: FrameType | None) -> None:
    """SIGTERM cannot be ignored: as Python exits, it sends one to each worker and waits."""
    timer = threading.Timer(WORKER_GRACE_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()
