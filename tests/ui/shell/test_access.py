from types import SimpleNamespace

import pytest

from echocast import InputError
from echocast.data.cases import Case
from echocast.data.uploads import uploads_folder
from echocast.training.runs import create_run, list_runs
from echocast.training.settings import RunSettings
from echocast.ui.shell import access
from echocast.ui.shell.job_cards import visible
from echocast.ui.state.cases import fitting_factor, load_case


@pytest.fixture
def visit(monkeypatch):
    """Become a new visitor of a server with this address, sending these headers."""

    def start(address, **headers):
        app = SimpleNamespace(
            get_option={"server.address": address}.get,
            context=SimpleNamespace(headers=headers),
            session_state={},
        )
        monkeypatch.setattr(access, "st", app)

    return start


@pytest.mark.parametrize(
    ("address", "headers", "open_to_others"),
    [
        ("127.0.0.1", {"Host": "localhost:8501"}, False),
        ("::1", {"Host": "[::1]:8501"}, False),
        ("0.0.0.0", {"Host": "localhost:8501"}, True),
        (None, {}, True),
        ("127.0.0.1", {"Host": "radar.example"}, True),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.1"}, True),
    ],
)
def test_host_paths_open_only_for_the_computers_own_user(
    visit, tmp_path, address, headers, open_to_others
):
    visit(address, **headers)

    assert access.may_read(tmp_path) != open_to_others


def test_no_spelling_of_a_path_leaves_the_data_folder(visit, home, tmp_path):
    (home / "data").mkdir()
    (home / "data" / "link").symlink_to(tmp_path)
    visit("0.0.0.0")

    assert access.checked_path(" 'knmi/a.h5' ") == home / "data" / "knmi" / "a.h5"
    for text in ("..", "../runs", "link", "link/a.h5", str(tmp_path), f"{home}/data2"):
        with pytest.raises(InputError, match="reads only its data folder"):
            access.checked_path(text)
    for source in (".", "~", "data", f"{home}/data/../runs", f"{home}/data/\0"):
        with pytest.raises(InputError, match="reads only its data folder"):
            load_case(Case(source))


def test_uploads_are_private_even_where_the_data_folder_contains_them(visit, home, monkeypatch):
    monkeypatch.setenv("ECHOCAST_DATA", str(home))
    visit("0.0.0.0")
    upload = access.visitor_folder() / "a.h5"
    assert access.may_read(upload)
    assert not access.may_read(upload, shared=True)

    visit("0.0.0.0")

    assert not access.may_read(upload)
    assert not access.may_read(uploads_folder())


def test_a_classroom_sees_no_run_on_the_hosts_other_files(visit, home, tmp_path):
    for name, data in (("Bundled", "sample"), ("Shared", home / "data"), ("Private", tmp_path)):
        create_run(RunSettings("convlstm", str(data)), name)

    visit("127.0.0.1")
    assert {run.name for run in visible(list_runs())} == {"Bundled", "Shared", "Private"}
    visit("0.0.0.0")
    assert {run.name for run in visible(list_runs())} == {"Bundled", "Shared"}


def test_only_continental_grids_start_coarse():
    assert [fitting_factor(*shape) for shape in [(1226, 760), (2200, 1900), (3500, 7000)]] == [
        1,
        2,
        4,
    ]
