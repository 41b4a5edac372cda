"""Runs that a launcher starts, and the signals with which a scheduler ends them."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
import torch
from torch.utils.data import DataLoader

from echocast.errors import InputError
from echocast.training.engine.checkpointer import read_checkpoint
from echocast.training.engine.cluster import LaunchedEnvironment, process_group_backend
from echocast.training.engine.launch import find_launch, launched_rank
from echocast.training.fit import fit
from echocast.training.signals import start_loader_worker

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")

WITH_A_LOADER_WORKER = """
from echocast.cli import main
from echocast.training.data.batches import Batches

loader = Batches.loader
Batches.loader = lambda own, first_step, workers: loader(own, first_step, 1)
main()
"""
UNENDING = {"steps": 10**6, "patience": 0}


def srun_task(rank, tasks=2, **others):
    """What `srun -n TASKS` sets. Without --ntasks-per-node there is no SLURM_NTASKS_PER_NODE."""
    values = {"JOB_ID": 81234, "JOB_NAME": "echocast", "STEP_ID": 0, "NODEID": 0}
    values |= {"PROCID": rank, "LOCALID": rank, "NODELIST": "127.0.0.1"}
    values |= {"NTASKS": tasks, "NNODES": 1, "STEP_NODELIST": "127.0.0.1"}
    values |= {"STEP_NUM_TASKS": tasks, "STEP_NUM_NODES": 1, "STEP_TASKS_PER_NODE": tasks}
    return {f"SLURM_{name}": str(value) for name, value in (values | others).items()}


@pytest.fixture
def resume():
    """Start `echocast train --resume` once for each environment, each in a new process group."""
    started = []

    def start(run, *environments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = {"MASTER_PORT": str(probe.getsockname()[1])}
        command = [sys.executable, "-c", WITH_A_LOADER_WORKER, "train", "--resume", run.id]
        started.extend(
            subprocess.Popen(
                command, env=os.environ | port | one, stderr=subprocess.PIPE, process_group=0
            )
            for one in environments or [{}]
        )
        return started

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def ends(processes):
    """The exit statuses, after checking that no traceback was printed."""
    for process in processes:
        errors = process.communicate(timeout=120)[1].decode()
        assert "Traceback" not in errors, errors
    return [process.returncode for process in processes]


@posix
@pytest.mark.parametrize(
    ("sent", "devices", "environments"),
    [
        (signal.SIGTERM, 1, []),
        (signal.SIGINT, 1, []),
        (signal.SIGTERM, 2, []),
        (signal.SIGTERM, 1, [srun_task(0), srun_task(1)]),
        (signal.SIGINT, 1, [srun_task(rank, JOB_NAME="interactive") for rank in (0, 1)]),
    ],
    ids=["SIGTERM", "Ctrl-C", "two devices", "srun -n 2", "salloc, srun and Ctrl-C"],
)
def test_a_signal_to_every_process_ends_the_run_with_a_checkpoint(
    tiny_run, resume, wait_until, sent, devices, environments
):
    run = tiny_run(devices=devices, **UNENDING)
    processes = resume(run, *environments)
    wait_until(lambda: run.history("train") or any(one.poll() for one in processes))

    for process in processes:
        os.killpg(process.pid, sent)

    assert ends(processes) == [130] * len(processes)
    assert run.status().state == "stopped"
    assert read_checkpoint(run)["position"]["step"] == run.history("train")[-1]["step"]
    assert run.card().device == ("2 x CPU" if devices == 2 or environments else "CPU")


@pytest.mark.skipif(sys.platform != "linux", reason="needs sigwaitinfo")
def loader_worker_after_sigterm():
    loader = DataLoader(range(99), None, num_workers=1, worker_init_fn=start_loader_worker)
    batches = iter(loader)
    assert next(batches) == 0
    (worker,) = batches._workers
    worker.terminate()
    return batches, worker


def test_a_loader_worker_outlives_sigterm_until_its_loader_ends():
    batches, worker = loader_worker_after_sigterm()

    assert list(batches) == list(range(1, 99))
    worker.join(60)
    assert worker.exitcode == 0


def test_a_loader_worker_that_is_left_behind_ends_by_itself(monkeypatch):
    monkeypatch.setattr("echocast.training.signals.WORKER_GRACE_SECONDS", 0.1)
    _batches, worker = loader_worker_after_sigterm()

    worker.join(30)
    assert worker.exitcode == 0


@pytest.fixture
def launch_in(monkeypatch):
    def find(environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return find_launch()

    return find


def test_a_step_is_read_from_its_own_variables_and_not_the_allocations(launch_in):
    step = {"STEP_TASKS_PER_NODE": "3(x2),1", "STEP_NODELIST": "gpu[07-08,11]", "NODEID": 2}
    allocation = {"NTASKS": 32, "NNODES": 8, "NODELIST": "gpu[04-11]"}

    launch = launch_in(srun_task(6, 7, LOCALID=0, **step, **allocation))

    told = LaunchedEnvironment(launch)
    assert (launch.local_size, launch.nodes, launched_rank()) == (1, 3, 6)
    assert (told.global_rank(), told.local_rank(), told.world_size()) == (6, 0, 7)
    assert told.main_address == "gpu07"


@pytest.mark.parametrize(
    "environment",
    [
        {"SLURM_NTASKS": "8", "SLURM_PROCID": "0", "SLURM_NNODES": "2"},
        srun_task(0, 1, NTASKS=8, STEP_ID=4294967290, JOB_NAME="interactive"),
        srun_task(1) | {"LOCAL_RANK": "0", "RANK": "0", "WORLD_SIZE": "1"},
    ],
    ids=["a batch script", "salloc's shell", "one process of torchrun"],
)
def test_a_process_that_is_alone_in_an_allocation_waits_for_no_other(
    launch_in, tiny_run, environment
):
    run = tiny_run()

    assert launch_in(environment) is None
    fit(run)

    assert (run.card().steps, run.card().device) == (4, "CPU")


@posix
@pytest.mark.parametrize("terminal", ["/dev/pts/3", None])
def test_only_a_command_typed_into_sruns_own_shell_runs_alone(launch_in, monkeypatch, terminal):
    monkeypatch.setattr("psutil.Process.terminal", lambda _: terminal)

    launch = launch_in(srun_task(0, 4, PTY_PORT=39933, TASK_PID=os.getppid()))

    assert (launch is None) == (terminal is not None)


def test_torchrun_decides_where_srun_started_it(launch_in):
    place = {"RANK": "5", "LOCAL_RANK": "1", "WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "4"}

    launch = launch_in(srun_task(1) | place)

    assert (launch.rank, launch.world_size, launch.node_rank, launch.nodes) == (5, 8, 1, 2)


def test_an_incomplete_environment_is_named(launch_in):
    with pytest.raises(InputError, match="LOCAL_WORLD_SIZE"):
        launch_in({"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"})


def test_tasks_that_each_see_one_gpu_are_told_what_to_ask_for(launch_in, tiny_run, monkeypatch):
    run = tiny_run(device="cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    launch_in(srun_task(0))

    with pytest.raises(InputError, match="--gpus-per-node"):
        fit(run)


@pytest.mark.parametrize(
    ("device", "has_nccl", "backend"),
    [("cuda", True, "nccl"), ("cuda", False, "gloo"), ("cpu", True, "gloo")],
)
def test_gpus_use_gloo_where_torch_has_no_nccl(monkeypatch, device, has_nccl, backend):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)

    assert process_group_backend(torch.device(device)) == backend
