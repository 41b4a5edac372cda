"""Ending a run with a checkpoint when a signal reaches all of its processes at once.

SLURM sends SIGTERM to every process of a job, and a terminal does the same with Ctrl-C.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from echocast.jobs.job import Job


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
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "sigwaitinfo"):
        # SIGTERM cannot simply be ignored: the parent sends it too, and then waits for the worker.
        signal.signal(signal.SIGTERM, lambda number, frame: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        threading.Thread(target=_exit_on_parents_sigterm, daemon=True).start()
    import cv2  # Only now, so that any thread which it starts has SIGTERM blocked too.

    cv2.setNumThreads(0)


def _exit_on_parents_sigterm() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    while signal.sigwaitinfo({signal.SIGTERM}).si_pid != parent.pid:
        pass
    os._exit(0)
