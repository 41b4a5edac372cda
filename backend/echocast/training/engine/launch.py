"""This process's place among those that torchrun, SLURM or `--devices N` started."""

import os
import re
from dataclasses import dataclass

import psutil

from echocast.errors import InputError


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
