import zipfile
from urllib.parse import quote

import numpy as np
import pytest

from echocast import open_radar
from echocast.jobs.job import Job
from echocast.model_info import shipped_weights
from echocast.training.export import import_run

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def runs(server):
    """The server's folder of runs. Whatever a test leaves there is stopped and deleted."""
    yield server.home / "runs"
    for folder in server.home.glob("runs/[!.]*"):
        Job(folder).delete()


def button(page, name):
    return page.get_by_role("button", name=name)


def start_convlstm(page, steps, name):
    page.get_by_role("combobox", name="Unit").click()
    page.get_by_role("option", name="steps").click()
    expect(page.locator(".st-key-train-minutes")).to_have_count(0)
    page.get_by_text("More settings").click()
    for label, text in (("Name", name), ("Train for", str(steps)), ("hidden", "8")):
        page.get_by_label(label, exact=True).fill(text)
        page.get_by_label(label, exact=True).press("Enter")
    expect(page.get_by_test_id("stCode").first).to_contain_text(f"hidden=8 --steps {steps}")
    button(page, "Start").click()


def test_convlstm_trains_from_the_page_and_then_forecasts(open_page, runs):
    page = open_page("train")
    expect(page.get_by_text("5 training, 2 validation and 1 test event.")).to_be_visible()

    start_convlstm(page, 12, "雨 <b>one</b>")

    expect(page.get_by_text("Finished after 12 steps")).to_be_visible()
    expect(page.get_by_text("persistence's")).to_be_visible()
    expect(page.locator(".st-key-train-loss .scatterlayer .trace")).to_have_count(2)
    expect(page.locator(".st-key-train-sample .imagelayer image").first).to_be_visible()
    with page.expect_download() as download:
        button(page, "Export").click()
    assert "weights.safetensors" in zipfile.ZipFile(download.value.path()).namelist()
    button(page, "Forecast with it").click()
    expect(page.get_by_role("heading", name="Forecast", level=1)).to_be_visible()
    expect(page.get_by_test_id("stMain").get_by_text("雨 <b>one</b>").first).to_be_visible()
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_a_run_outlives_its_tab_and_two_tabs_agree_on_it(open_page, runs):
    opener = open_page("train")
    start_convlstm(opener, 1_000_000, "Overnight")
    expect(button(opener, "Stop")).to_be_visible()
    opener.close()

    first, second = open_page("train"), open_page("train")
    expect(first.get_by_text("left.")).to_be_visible()
    button(first, "Stop").click()
    expect(second.get_by_text("It can be resumed")).to_be_visible()
    expect(button(first, "Resume")).to_be_visible()

    button(second, "Delete").first.click()
    button(second, "Delete for good").click()
    expect(second.get_by_text("No runs yet")).to_be_visible()
    button(first, "Resume").click()
    expect(first.get_by_text("has been deleted")).to_be_visible()
    assert list(runs.iterdir()) == []


def test_renaming_an_older_run_keeps_it_chosen(open_page, server, monkeypatch):
    monkeypatch.setenv("ECHOCAST_HOME", str(server.home))
    runs = [import_run(shipped_weights("convlstm", "radar"), name) for name in ("Older", "Newer")]
    try:
        page = open_page("train")
        page.get_by_role("combobox", name="Run", exact=True).click()
        page.get_by_role("option", name="Older").click()
        page.get_by_role("button", name="Rename").click()
        expect(page.get_by_label("New name")).to_have_value("Older")
        page.get_by_label("New name").fill("Renamed")
        page.get_by_label("New name").press("Enter")
        expect(page.get_by_role("cell", name="Renamed")).to_be_visible()
        page.keyboard.press("Escape")

        page.get_by_role("button", name="Forecast with it").click()

        expect(page.locator(".panel .title")).to_have_text(["Observed", "Renamed"])
    finally:
        for run in runs:
            run.job.delete()


def test_training_starts_on_the_open_radar_and_its_run_forecasts_that(open_page, runs, tmp_path):
    path = tmp_path / "mine.npy"
    np.save(path, open_radar("sample").values[:, 40:104, 60:124])
    answers = "read.unit=dBZ&read.step_minutes=5&read.axes=tyx&read.first_row=north"
    page = open_page(f"?case={quote(str(path))}&{answers}")
    expect(page.locator(".viewer .case")).to_contain_text("mine.npy")
    page.get_by_role("link", name="Train").click()
    expect(page.get_by_role("combobox", name="Data")).to_have_value("mine.npy")
    start_convlstm(page, 2, "Mine")
    expect(page.get_by_text("Finished after 2 steps")).to_be_visible()

    later = open_page("train")
    button(later, "Forecast with it").click()

    expect(later.locator(".panel .title")).to_have_text(["Observed", "Mine"])
    expect(later.locator(".viewer .case")).to_contain_text("mine.npy")
