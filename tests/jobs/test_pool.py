import importlib
import time
from functools import partial

import pytest

from echocast.errors import InputError, Stopped
from echocast.jobs.pool import Task, WorkerPool, require_finished

CHORES = """
import os
from echocast.errors import InputError, Stopped

def sign(path, progress):
    path.write_text(str(os.getpid()))

def copy(source, path, progress):
    path.write_text(source.read_text())

def refuse(progress):
    raise InputError("The loss became NaN.")

def die(progress):
    os._exit(1)

def endless(path, progress):
    try:
        while True:
            progress(1, 2)
    except Stopped:
        path.write_text("saved")
        raise
"""


@pytest.fixture
def chores(tmp_path_factory, monkeypatch):
    """Work in a module that worker processes can import."""
    folder = tmp_path_factory.mktemp("chores")
    (folder / "queue_chores.py").write_text(CHORES)
    monkeypatch.syspath_prepend(folder)
    return importlib.import_module("queue_chores")


def test_two_workers_serve_many_tasks(chores, tmp_path):
    tasks = [Task(f"{n}", partial(chores.sign, tmp_path / f"{n}")) for n in range(8)]

    assert WorkerPool(jobs=2).run([tasks[0], *tasks]) == {}

    pids = [file.read_text() for file in tmp_path.iterdir()]
    assert (len(pids), len(set(pids))) == (8, 2)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failure_stops_only_what_depends_on_it(chores, tmp_path, jobs):
    first, second = tmp_path / "first", tmp_path / "second"
    tasks = [
        Task("second", partial(chores.copy, first, second), after="first"),
        Task("bad", chores.refuse),
        Task("orphan", partial(chores.sign, tmp_path / "orphan"), after="bad"),
        Task("first", partial(chores.sign, first), after="finished last time"),
    ]

    faults = WorkerPool(jobs).run(tasks)

    assert faults == {"bad": "The loss became NaN.", "orphan": "It needs bad."}
    assert sorted(tmp_path.iterdir()) == [first, second]
    with pytest.raises(InputError, match=r"Not finished: bad, orphan.*NaN"):
        require_finished(faults)


def test_workers_that_die_are_replaced(chores, tmp_path):
    tasks = [Task("a", chores.die), Task("b", chores.die)]

    faults = WorkerPool(jobs=2).run([*tasks, Task("c", partial(chores.sign, tmp_path / "c"))])

    assert set(faults) == {"a", "b"} and "died" in faults["a"]
    assert (tmp_path / "c").exists()


def test_nothing_begins_after_the_deadline(chores, tmp_path):
    pool = WorkerPool(deadline=time.monotonic() - 1)

    assert pool.run([Task("a", partial(chores.sign, tmp_path / "a"))]) == {"a": "Out of time."}
    assert not list(tmp_path.iterdir())


def test_stopping_lets_a_worker_save_its_work(chores, tmp_path):
    def stop(done, total):
        raise Stopped

    with pytest.raises(Stopped):
        WorkerPool(jobs=2).run([Task("a", partial(chores.endless, tmp_path / "a"))], stop)

    assert (tmp_path / "a").read_text() == "saved"
