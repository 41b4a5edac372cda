"""Runs, comparisons and studies are stored, listed and deleted alike."""

import json
import pkgutil

import pytest

from echocast.errors import InputError
from echocast.studies.comparison.leaderboard import ComparisonRequest, create_entry
from echocast.studies.papers.reruns import StudyRequest, create_rerun
from echocast.training.runs import create_run
from echocast.training.settings import RunSettings

KINDS = {
    "run": lambda: create_run(RunSettings("convlstm", "sample")),
    "fine-tune": lambda: create_run(RunSettings("convlstm", "sample"), kind="fine-tune"),
    "comparison": lambda: create_entry(ComparisonRequest(["flow"], "sample")),
    "study": lambda: create_rerun(StudyRequest("vae", "sample")),
}


@pytest.fixture(params=KINDS)
def create(request):
    return KINDS[request.param]


def test_it_is_listed_until_it_is_deleted_and_then_stays_deleted(create):
    stored = create()
    assert stored.scan() == ([stored], {})
    assert (stored.status().state, stored.data) == ("new", "sample")

    stored.job.delete()

    for action in (stored.save, stored.start):
        with pytest.raises(InputError, match="has been deleted"):
            action()
    assert stored.scan() == ([], {})


def test_its_worker_is_a_function_that_exists(create):
    assert callable(pkgutil.resolve_name(create().worker))


def test_the_request_does_not_say_where_the_home_folder_is(create, home):
    stored = create()

    assert home.name not in (stored.folder / stored.FILE).read_text()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"format_version": 2}, "newer EchoCast"),
        ({"format_version": 1}, "damaged"),
        ([], "damaged"),
    ],
)
def test_one_that_cannot_be_read_is_listed_apart_with_the_reason(create, content, reason):
    stored = create()
    (stored.folder / stored.FILE).write_text(json.dumps(content))

    found, faults = stored.scan()

    assert found == [] and list(faults) == [stored.folder]
    assert stored.id in faults[stored.folder] and reason in faults[stored.folder]


def test_a_home_folder_that_cannot_be_written_is_named(create, home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("ECHOCAST_HOME", str(home / "file"))

    with pytest.raises(InputError, match=r"Cannot write .*file"):
        create()
