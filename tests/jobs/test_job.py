import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from echocast.errors import InputError
from echocast.jobs.job import Job

WORK = """
import time
from echocast.errors import InputError

def wait(folder, progress):
    with (folder / "starts").open("a") as starts:
        starts.write("x")
    while not (folder / "go").exists():
        progress(1, 4)
        time.sleep(0.02)

def refuse(folder, progress):
    raise InputError("No such radar.")

def deaf(folder, progress):
    import contextlib, subprocess, sys
    from echocast.errors import Stopped
    from echocast.jobs import job
    job.STOP_GRACE_SECONDS = 0
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    with contextlib.suppress(Stopped):  # Stop may come as soon as the progress shows.
        progress(1, 4)
    time.sleep(600)
"""


@pytest.fixture
def new_job(tmp_path, monkeypatch):
    (tmp_path / "chores.py").write_text(WORK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    jobs = []

    def make():
        jobs.append(Job(tmp_path / "雨 é" / str(len(jobs))))
        jobs[-1].folder.mkdir(parents=True)
        return jobs[-1]

    yield make
    for job in jobs:
        job.delete()


def reach(job, state, fraction=None):
    deadline = time.monotonic() + 120
    while (status := job.status()).state != state or fraction not in (None, status.fraction):
        assert time.monotonic() < deadline, (status, job.log.read_text())
        time.sleep(0.02)
    return status


def test_jobs_take_turns_and_a_waiting_one_can_be_stopped(new_job):
    first, second, third = jobs = [new_job() for _ in range(3)]
    for job in jobs:
        job.start("chores:wait")
    reach(first, "running", 0.25)
    second.stop(wait=True)

    assert [job.status().state for job in jobs] == ["running", "stopped", "queued"]
    (first.folder / "go").touch()
    reach(third, "running", 0.25)
    assert first.status().state == "finished"
    assert not (second.folder / "starts").exists()


def test_many_tabs_start_stop_and_delete_one_job_once(new_job):
    job = new_job()
    with ThreadPoolExecutor(6) as tabs:
        assert sum(tabs.map(lambda _: job.start("chores:wait"), range(6))) == 1
        reach(job, "running", 0.25)
        assert (job.folder / "starts").read_text() == "x"
        list(tabs.map(lambda action: action(), [job.stop, job.delete] * 3))

    assert list(job.folder.parent.iterdir()) == []
    with pytest.raises(InputError, match="deleted"):
        job.start("chores:wait")


def test_a_killed_job_is_interrupted_and_starts_again_at_low_priority(new_job):
    job = new_job()
    job.start("chores:wait")
    process = psutil.Process(reach(job, "running", 0.25).pid)
    assert os.name == "nt" or process.nice() >= 10
    process.kill()

    assert reach(job, "interrupted").fraction == 0.25
    (job.folder / "go").touch()
    assert job.start("chores:wait")
    reach(job, "finished")


def test_a_job_that_ignores_stop_is_ended_with_its_children(new_job):
    job = new_job()
    job.start("chores:deaf")
    process = psutil.Process(reach(job, "running", 0.25).pid)
    children = process.children(recursive=True)

    job.stop(wait=True)

    assert job.status().state == "stopped"
    _, left = psutil.wait_procs(children, timeout=2)
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in left)


def test_a_failure_keeps_its_cause(new_job):
    job = new_job()
    job.start("chores:refuse")

    assert reach(job, "failed").message == "No such radar."


def test_work_in_the_foreground_is_seen_and_not_doubled(new_job):
    job = new_job()
    with job.working() as progress:
        progress(1, 2)
        assert (job.status().state, job.status().fraction) == ("running", 0.5)
        assert not job.start("chores:wait")
        with pytest.raises(InputError, match="already running"), job.working():
            pass

    assert job.status().state == "finished"
