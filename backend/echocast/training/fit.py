"""Train a run, in the foreground or as a background job."""

import signal
from collections.abc import Callable
from pathlib import Path

from echocast.errors import Stopped
from echocast.progress import Progress, silent
from echocast.training.engine.launch import launched_rank
from echocast.training.engine.ranks import train_in_ranks
from echocast.training.runs import Run
from echocast.training.signals import stopping_on


def fit(run: Run, progress: Progress = silent) -> None:
    """Train, or resume, until the budget is spent. The best weights are then in `run.weights`.

    Raises:
        Stopped: After Stop, or if `progress` raised it. The run can be resumed.
    """
    in_foreground(run, train, progress)


def in_foreground(run: Run, work: Callable[[Run, Progress], None], progress: Progress) -> None:
    """Do a run's work in this process, as its job, so that pages can watch and stop it."""
    run.check_resumable()
    if launched_rank():
        with stopping_on(signal.SIGINT, run.job):  # Launchers pass Ctrl-C on to every process.
            work(run, silent)
        return
    with run.job.working() as record:

        def report(done: int, total: int) -> None:
            record(done, total)
            progress(done, total)

        work(run, report)
        return
    raise Stopped


def train(run: Run, progress: Progress) -> None:
    """`fit`, for a caller that holds the run's job."""
    if run.settings.devices > 1 and launched_rank() is None:
        train_in_ranks(run, progress)
    else:
        from echocast.training.engine.loop import train_in_process

        train_in_process(run, progress)
    progress(1, 1)


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    train(Run.read(folder), progress)
