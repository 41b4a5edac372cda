"""Several processes on one run: started here for `--devices N`, or by torchrun or SLURM."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from echocast.errors import InputError
from echocast.jobs import POLL_SECONDS, Stopped, describe_failure
from echocast.progress import Progress, silent
from echocast.training.runs import Run
from echocast.training.signals import stopping_on


@dataclass(frozen=True)
class Launch:
    """This process's place among the several that a launcher started.

    Attributes:
        local_rank, local_size: Its place on this machine, and how many processes are here.
        hosts, port: Where the processes meet unless MASTER_ADDR and MASTER_PORT say otherwise:
            at the first machine of a list in SLURM's notation.
    """

    rank: int
    world_size: int
    local_rank: int
    local_size: int
    node_rank: int
    nodes: int
    hosts: str = "127.0.0.1"
    port: int = 29500


def find_launch() -> Launch | None:
    """How torchrun, srun or `train_in_ranks` started this process; None if it is alone."""
    try:
        # torchrun comes first, since srun may have started it.
        launch = _torchrun() if {"LOCAL_RANK", "WORLD_SIZE"} <= os.environ.keys() else _srun()
    except (LookupError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"The launcher's environment variables are incomplete ({error}). "
            "Start the processes with torchrun or srun, or use --devices."
        ) from error
    return launch if launch and launch.world_size > 1 else None


def launched_rank() -> int | None:
    """This process's rank, if a launcher started it as one of several."""
    return launch.rank if (launch := find_launch()) else None


def _torchrun() -> Launch | None:
    if (world_size := int(os.environ["WORLD_SIZE"])) == 1:
        return None
    rank, local_rank, local_size = (
        int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    )
    node_rank = int(os.environ.get("GROUP_RANK", rank // local_size))
    nodes = int(os.environ.get("GROUP_WORLD_SIZE", world_size // local_size))
    return Launch(rank, world_size, local_rank, local_size, node_rank, nodes)


def _srun() -> Launch | None:
    """From the step's variables. SLURM_NTASKS is also set in a batch script or salloc's shell."""
    world_size = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if world_size == 1 or _started_from_sruns_shell():
        return None
    rank, local_rank, node_rank, job, step = (
        int(os.environ[f"SLURM_{name}"])
        for name in ("PROCID", "LOCALID", "NODEID", "JOB_ID", "STEP_ID")
    )
    # "2(x3),1" is two tasks on each of three machines, and one on a fourth.
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_STEP_TASKS_PER_NODE"])
    sizes = [int(size) for size, repeats in groups for _ in range(int(repeats or 1))]
    hosts = os.environ["SLURM_STEP_NODELIST"]
    port = 15000 + (16 * job + step) % 10000  # Other jobs and steps may share the machine.
    return Launch(
        rank, world_size, local_rank, sizes[node_rank], node_rank, len(sizes), hosts, port
    )


def _started_from_sruns_shell() -> bool:
    """After `srun -n 4 --pty bash`, a command that is typed there runs once, not four times."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        return task.pid != os.getpid() and task.terminal() is not None
    except psutil.Error:
        return False


def train_in_ranks(run: Run, progress: Progress) -> None:
    """Start one process for each device of this machine, and wait for them."""
    run.record("failure", {})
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
        raise InputError(run.recall("failure").get("message", killed))
    if run.recall("facts").get("outcome", "stop") == "stop":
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
        [sys.executable, "-P", "-m", "echocast.training.ranks", str(run.folder), str(os.getpid())],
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


def _be_a_rank(run: Run, parent: psutil.Process) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent, which asks to stop.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    from echocast.training.loop import train_here

    try:
        with suppress(Stopped):
            train_here(run, silent)
    except Exception as error:
        if not run.recall("failure"):  # The other ranks then fail only for lack of this one.
            run.record("failure", {"message": describe_failure(error)})
            if not isinstance(error, InputError):
                traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    _be_a_rank(Run.read(Path(sys.argv[1])), psutil.Process(int(sys.argv[2])))
