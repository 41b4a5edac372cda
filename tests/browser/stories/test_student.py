"""A student opens an array, trains on it, compares the runs and takes the evidence away."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from echocast.jobs.job import Job

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def own_array(server, tmp_path):
    """Thirty events of a drifting cell, with nothing to say what the axes or values are."""
    speed = np.random.default_rng(0).uniform(0.5, 2.5, (30, 1, 1, 1))
    time, y, x = np.ogrid[:7, :32, :32]
    np.save(
        tmp_path / "cells.npy", 55 * np.exp(-((y - 16) ** 2 + (x - 8 - speed * time) ** 2) / 40)
    )
    yield tmp_path / "cells.npy"
    for kind in ("runs", "comparisons"):
        for folder in server.home.glob(f"{kind}/[!.]*"):
            Job(folder).delete()


def button(page, name):
    return page.get_by_role("button", name=name)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    if label == "Models":  # The list is longer than its box.
        page.get_by_role("combobox", name=label).fill(option)
    page.get_by_role("option", name=option).first.click()


def enter(page, values):
    for label, text in values.items():
        page.get_by_label(label, exact=True).fill(str(text))
        page.get_by_label(label, exact=True).press("Enter")


def go(page, title):
    page.get_by_role("link", name=title).first.click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()


def saved(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()


def open_the_array(page, path, settle):
    page.get_by_placeholder("Path").fill(str(path))
    page.get_by_placeholder("Path").press("Enter")
    expect(page.get_by_text("leaves this open")).to_be_visible()
    for label, answer, question in (
        ("Axes", "etyx", "What are the axes"),
        ("Unit", "dBZ", "What are the values"),
        ("First row", "north", "Where does the first row"),
    ):
        choose(page, label, answer)
        expect(page.get_by_text(question)).to_have_count(0)
        settle(page)
    enter(page, {re.compile("^Step"): 5})
    choose(page, "Event", "0")
    expect(page.get_by_text("Grey was not measured")).to_be_visible()


def start_run(page, name, steps):
    enter(page, {"Name": name, "Train for": steps})
    expect(page.get_by_test_id("stCode").first).to_contain_text(re.compile(f"--steps {steps}\\b"))
    button(page, "Start").click()


def compare(page):
    """Press Compare and wait for the new result to replace whatever was shown."""
    chosen = page.get_by_role("combobox", name=re.compile("Result$"))
    before = chosen.input_value() if chosen.count() else "nothing"
    button(page, "Compare").click()
    expect(chosen).to_be_visible()
    expect(chosen).not_to_have_value(before)


def test_a_student_compares_models(open_page, own_array, settle):
    page = open_page("data")
    open_the_array(page, own_array, settle)

    go(page, "Train")
    choose(page, "Data", "cells.npy")
    expect(page.get_by_text("21 training, 3 validation and 6 test events")).to_be_visible()
    choose(page, "Unit", "steps")
    expect(page.locator(".st-key-train-minutes")).to_have_count(0)
    page.get_by_text("More settings").click()
    enter(page, {"Frames in": 4, "Frames out": 3, "hidden": 4, "Seed": 7})
    start_run(page, "Short", 3)
    expect(page.get_by_text("Finished after 3 steps")).to_be_visible()
    expect(page.locator(".st-key-train-sample .imagelayer image").first).to_be_visible()
    start_run(page, "Long", 1_000_000)
    expect(page.get_by_text(re.compile(r"on .+; about .+ left"))).to_be_visible()
    expect(page.locator(".st-key-train-loss .scatterlayer .trace").first).to_be_attached()
    page.close()

    page = open_page("train")
    expect(page.get_by_text(re.compile("about .+ left"))).to_be_visible()
    button(page, "Stop").click()
    button(page, "Resume").click()
    expect(page.get_by_text(re.compile("about .+ left"))).to_be_visible()
    button(page, "Stop").click()
    expect(button(page, "Resume")).to_be_visible()
    with zipfile.ZipFile(saved(page, "Export")) as exported:
        assert "weights.safetensors" in exported.namelist()
        assert json.loads(exported.read("run.json"))["settings"]["seed"] == 7

    go(page, "Leaderboard")
    choose(page, "Data", "Another folder")
    enter(page, {"Path": own_array})
    expect(button(page, "Compare")).to_be_visible()
    settle(page)
    for run in ("Short", "Long"):
        choose(page, "Models", run)
        page.keyboard.press("Escape")
    page.get_by_text("More settings").click()
    enter(page, {"Frames ahead": 3, "Thresholds (dBZ)": "20, 35"})
    compare(page)
    expect(page.get_by_text("6 cases from 6 events")).to_be_visible()
    expect(page.get_by_text("paired bootstrap of 6 events")).to_be_visible()
    expect(page.get_by_text("summed over pixels, leads and cases")).to_be_visible()
    expect(page.get_by_text("The training differs")).to_be_visible()
    table = pd.read_csv(saved(page, "Download table"))
    assert {"Short", "Long", "Persistence", "Optical flow"} <= set(table.model)
    assert set(table.threshold.dropna()) == {20, 35}
    report = json.loads(saved(page, "Download protocol").read_text())

    compare(page)
    settle(page)
    pd.testing.assert_frame_equal(pd.read_csv(saved(page, "Download table")), table)

    last = report["models"][-1]
    button(page, "Worst:").last.click()
    expect(page.get_by_role("heading", name="Forecast", level=1)).to_be_visible()
    expect(page.locator("canvas").first).to_be_visible()
    expect(page).to_have_url(re.compile(f"models={last['name']}"))
    expect(page.get_by_role("combobox", name="Case")).to_have_value(
        re.compile(re.escape(last["worst_case"]["event"]))
    )
