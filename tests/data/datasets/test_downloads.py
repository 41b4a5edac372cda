import hashlib
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from echocast.data.datasets import sevir_bucket
from echocast.data.datasets.gallery import GalleryCase, gallery_cases
from echocast.data.datasets.sevir_catalogue import read_catalogue
from echocast.data.files import downloads
from echocast.data.files.downloads import downloads_folder, fetch
from echocast.data.sources import open_data_set, open_source
from echocast.errors import InputError

BODY = bytes(range(256)) * 4000
SHA256 = hashlib.sha256(BODY).hexdigest()
FAULTS = {
    "stall": "nothing arrived",
    "cut": "connection failed",
    "busy": "status 503",
    "wrong bytes": "that arrived|what arrived",
}


@pytest.fixture
def url(web):
    for name in ("a.bin", "b.bin"):
        (web.folder / name).write_bytes(BODY)
    return f"{web.url}/a.bin"


@pytest.fixture
def catalogue(bucket):
    return read_catalogue(bucket / "CATALOG.csv")


def stored_files():
    return [path.name for path in downloads_folder().rglob("*") if path.is_file()]


def test_a_download_reports_progress_and_is_fetched_once(web, url):
    reports = []
    path = fetch(url, SHA256, "é 雨/a.bin", lambda *report: reports.append(report))
    fetch(url, SHA256, "é 雨/a.bin")

    assert path.read_bytes() == BODY
    assert len(reports) > 1 and reports[-1] == (len(BODY), len(BODY))
    assert web.sent == len(BODY)


def test_a_damaged_copy_is_fetched_again(url):
    fetch(url, SHA256, "a.bin").write_bytes(b"damaged")
    assert fetch(url, SHA256, "a.bin").read_bytes() == BODY


def test_passing_faults_are_retried(web, url):
    web.faults = ["cut", "wrong bytes"]
    assert fetch(url, SHA256, "a.bin").read_bytes() == BODY


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_named_and_leaves_nothing(web, url, catalogue, fault, monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.2 if fault == "stall" else 60)
    web.faults = [fault] * 99
    with pytest.raises(InputError, match=FAULTS[fault]):
        fetch(url, SHA256, "a.bin")
    with pytest.raises(InputError, match=FAULTS[fault]):
        sevir_bucket.fetch_event(catalogue, "S2")
    assert stored_files() == []


def test_no_network_is_a_clear_message(web, catalogue, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setattr(sevir_bucket, "BUCKET", address)
        with pytest.raises(InputError, match="connection failed"):
            sevir_bucket.fetch_catalogue()
        with pytest.raises(InputError, match="connection failed"):
            sevir_bucket.fetch_event(catalogue, "S2")


def test_a_killed_download_is_not_taken_for_whole(web, url):
    web.faults = ["stall"]
    script = f"from echocast.data.files.downloads import fetch; fetch({url!r}, None, 'a.bin')"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        stalled = web.stalled.wait(120)
        process.kill()

    assert stalled and "a.bin" not in stored_files()
    assert fetch(url, None, "a.bin").read_bytes() == BODY


def test_a_home_that_cannot_be_written_is_named(url, home):
    (home / "downloads").write_text("in the way")
    with pytest.raises(InputError, match="Cannot write"):
        fetch(url, SHA256, "a.bin")


def test_a_gallery_case_appears_only_when_whole_and_resumes(web, url):
    files = {"a.bin": SHA256, "b.bin": SHA256}
    case = GalleryCase("case", "A case", "", "", 2, f"{web.url}/", files)
    web.faults = ["", "busy", "busy", "busy"]
    with pytest.raises(InputError):
        case.download()
    assert not case.folder.exists()

    assert sorted(path.name for path in case.download().iterdir()) == list(files)
    assert case.downloaded and web.sent == 2 * len(BODY)

    (case.folder / "a.bin").unlink()
    assert (case.download() / "a.bin").read_bytes() == BODY


def test_gallery_checksums_are_those_of_the_published_files(shared_data):
    published = {path.name: path for path in shared_data.rglob("*")}
    for case in gallery_cases().values():
        for name, sha256 in case.files.items():
            assert hashlib.sha256(published[name].read_bytes()).hexdigest() == sha256


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 96, 96, 49)}])
def test_one_event_comes_by_range_request_and_replaces_the_stand_in(web, write_sevir, storage):
    remote = write_sevir(next(web.folder.rglob("*.h5")), side=192, **storage)
    catalogue = read_catalogue(sevir_bucket.fetch_catalogue())
    web.faults = ["cut"]

    path = sevir_bucket.fetch_event(catalogue, "S2")
    sent = web.sent
    radar, original = open_source("sevir").load("S2"), open_data_set(remote).load("S2")

    assert sent < remote.stat().st_size / 2
    assert sevir_bucket.fetch_event(catalogue, "S2") == path and web.sent == sent
    np.testing.assert_array_equal(radar.values, original.values)
    assert (radar.times, radar.grid, radar.simulated) == (original.times, original.grid, False)


def test_an_event_that_is_not_where_the_catalogue_says_is_refused(web, catalogue):
    with pytest.raises(InputError, match="has S1 where the catalogue puts S2"):
        sevir_bucket.fetch_event(catalogue.assign(file_index=0), "S2")


def test_a_server_that_ignores_ranges_gives_no_wrong_event(web, catalogue):
    web.faults = ["no ranges"] * 99
    with pytest.raises(InputError, match="range requests"):
        sevir_bucket.fetch_event(catalogue, "S2")


def test_a_sign_in_page_is_not_kept_as_the_catalogue(web):
    (web.folder / "CATALOG.csv").write_text("<html>Please sign in</html>")
    with pytest.raises(InputError, match="not SEVIR's catalogue"):
        sevir_bucket.fetch_catalogue()
    assert stored_files() == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
def test_the_umask_decides_who_may_read_a_download(url):
    before = os.umask(0o027)
    try:
        path = fetch(url, SHA256, "a.bin")
    finally:
        os.umask(before)

    assert path.stat().st_mode & 0o777 == 0o640
