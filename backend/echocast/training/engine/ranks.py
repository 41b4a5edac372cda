"""Starting one training process for each device, for `--devices N`."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

from echocast.errors import InputError, Stopped
from echocast.jobs.job import POLL_SECONDS, describe_failure
from echocast.progress import Progress, silent
from echocast.training.runs import Run
from echocast.training.signals import stopping_on


def train_in_ranks(run: Run, progress: Progress) -> None:
    """Start one process for each device of this machine, and wait for them."""
    run.write_json("failure", {})
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with stopping_on(signal.SIGTERM, run.job):
        ranks = [_start_rank(run, rank, port) for rank in range(run.settings.devices)]
        codes = _wait_for(ranks, run, progress)
    if -signal.SIGTERM in codes:  # It came while they were reading the data, with nothing to save.
        raise Stopped
    if any(codes):
        killed = "A training process was killed, perhaps for lack of memory."
        raise InputError(run.read_json("failure").get("message", killed))
    if run.read_json("facts").get("outcome", "stop") == "stop":
        raise Stopped


def _wait_for(
    ranks: list[subprocess.Popen[bytes]], run: Run, progress: Progress
) -> list[int | None]:
    """The exit statuses once all have ended or one has failed. None is left running."""
    try:
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(POLL_SECONDS)
            rows = run.history("train")
            try:
                progress(int(1000 * rows[-1]["done"]) if rows else 0, 1000)
            except Stopped:
                run.job.stop()
        return codes
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()


def _start_rank(run: Run, rank: int, port: int) -> subprocess.Popen[bytes]:
    count = run.settings.devices
    threads = max(1, (os.cpu_count() or 1) // count)
    defaults = {"OMP_NUM_THREADS": str(threads), "TORCH_CPP_LOG_LEVEL": "ERROR"}
    place = {"LOCAL_RANK": rank, "RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(run.folder), str(os.getpid())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=defaults | inherited | {name: str(value) for name, value in (place | meeting).items()},
    )


def _exit_with(parent: psutil.Process) -> None:
    """Polled: on Windows, a blocking read of a pipe would stall every library that loads."""
    with suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(1)


def _run_rank(run: Run, parent: psutil.Process) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent, which asks to stop.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    from echocast.training.engine.loop import train_in_process

    try:
        with suppress(Stopped):
            train_in_process(run, silent)
    except Exception as error:
        if not run.read_json("failure"):  # The other ranks then fail only for lack of this one.
            run.write_json("failure", {"message": describe_failure(error)})
            if not isinstance(error, InputError):
                traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    _run_rank(Run.read(Path(sys.argv[1])), psutil.Process(int(sys.argv[2])))
