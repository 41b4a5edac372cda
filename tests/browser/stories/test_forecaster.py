"""A forecaster reviews a night of real KNMI radar, from the folder to the handover."""

import re
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from echocast.plots.colours import FALSE_ALARM, HIT, MISS, outcome_scale

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def knmi(shared_data):
    return shared_data / "knmi" / "20100826"


@pytest.fixture
def runs(add_run):
    """Two networks that were made for other data."""
    for architecture, name in (("convlstm", "Coarse network"), ("echonet", "Ensemble network")):
        add_run(architecture, name, step_minutes=15, pixel_km=8)


def open_folder(page, folder):
    page.get_by_role("link", name="Data").first.click()
    page.get_by_placeholder("Path").fill(str(folder))
    page.get_by_placeholder("Path").press("Enter")
    expect(page.get_by_role("heading", name=folder.name)).to_be_visible()


def add_model(page, title):
    page.get_by_role("combobox", name="Models").click()
    page.get_by_role("combobox", name="Models").fill(title)
    page.get_by_role("option", name=title, exact=True).click()
    page.keyboard.press("Escape")
    expect(page.locator(".panel .title").last).to_contain_text(title)


def rain_rate(folder, time):
    """mm/h straight from the file's five-minute sums, in hundredths of a mm."""
    with h5py.File(folder / f"RAD_NL25_RAP_5min_20100826{time}.h5") as file:
        return file["image1/image_data"][:] * 0.01 * 12


def test_three_models_on_knmi_read_correctly_under_the_cursor(open_page, viewer_on, knmi):
    page = open_page("?models=flow")
    viewer = viewer_on(page)
    open_folder(page, knmi)
    page.get_by_role("button", name="Forecast").click()
    expect(page.locator(".about")).to_contain_text("Issued 2010-08-26 04:20 UTC")
    for title in ("Persistence", "ROVER 1"):
        add_model(page, title)
    expect(viewer.titles).to_have_text(["Observed", "Optical flow", "Persistence", "ROVER 1"])
    viewer.pause_at(6)

    pixel = viewer.hover(0.3, 0.4)
    readings = [re.findall(r"[\d.]+", text) for text in viewer.values.all_inner_texts()]

    assert all(len(reading) == 2 for reading in readings)
    for panel, time in ((0, "0450"), (2, "0420")):
        rate = rain_rate(knmi, time)[pixel]
        dbz, mm_h = map(float, readings[panel])
        assert rate > 0.5
        assert dbz == pytest.approx(10 * np.log10(200 * rate**1.6), abs=0.25)
        assert mm_h == pytest.approx(rate, rel=0.05)


def test_the_forecasters_story(open_page, viewer_on, settle, knmi, runs, tmp_path):
    night = tmp_path / "night shift"
    night.mkdir()
    files = sorted(knmi.iterdir())[40:60]
    for file in files[:2] + files[3:]:
        shutil.copy(file, night)
    page = open_page("?models=persistence")
    viewer = viewer_on(page)

    # 1. The folder's times, unit, pixel size and gap.
    open_folder(page, night)
    facts = page.get_by_test_id("stTable").first
    for fact in ("2010-08-26 03:20", "mm/h", "1 km", "03:25", "03:35"):
        expect(facts).to_contain_text(fact)
    page.get_by_role("button", name="Forecast").click()
    expect(page.locator(".about")).to_contain_text("night shift")
    viewer.pause_at(0)
    viewer.hover(0.02, 0.02)
    expect(viewer.values.first).to_have_text("no coverage")
    viewer.hover(0.5, 0.8)
    expect(viewer.values.first).to_have_text("no echo")
    opacity = viewer.pixels()[..., 3]
    assert opacity[5, 5] > 0 and opacity[len(opacity) * 4 // 5, opacity.shape[1] // 2] == 0

    # 2. The issue time, and which frames are input.
    expect(page.locator(".about")).to_contain_text("Issued 2010-08-26 03:55")
    page.get_by_role("slider", name="Issue time").press("ArrowRight")
    expect(page.locator(".about")).to_contain_text("Issued 2010-08-26 04:00")
    expect(viewer.captions).to_have_text(["04:00 UTC", "04:00 UTC · input"])
    expect(page.locator(".cell.input")).to_have_count(1)

    # 3. Extrapolation and a learned model, which warns that it was made for other data.
    add_model(page, "Optical flow")
    add_model(page, "Coarse network")
    expect(page.get_by_role("alert").filter(has_text="was trained on")).to_be_visible()
    expect(page.locator(".cell.input")).to_have_count(4)

    # 4. One clock and one scale; play, pause and step.
    viewer.button("Play").click()
    expect(page.locator(".clock .detail")).to_contain_text("+")
    viewer.button("Pause").click()
    viewer.pause_at(7)
    viewer.button("Step back").click()
    expect(viewer.captions).to_have_text(["04:30 UTC"] + ["04:30 UTC · +30 min"] * 3)
    expect(page.locator(".legend")).to_have_count(1)

    # 5. A warning threshold: outcomes on the map, and the chance of reaching it.
    page.get_by_label("Warning threshold (dBZ)", exact=True).fill("25")
    page.keyboard.press("Enter")
    viewer.button("Hits and misses").click()
    expect(page.locator(".legend").last).to_contain_text("At 25 dBZ or more")
    for colour in outcome_scale().table[[HIT, MISS, FALSE_ALARM]]:
        assert (viewer.pixels(2) == colour).all(axis=2).any()
    page.get_by_role("radio", name="Chance").click()
    add_model(page, "Ensemble network")
    expect(page.get_by_text("Chance of 25 dBZ or more")).to_be_visible()
    viewer.hover(0.5, 0.4, panel=5)
    expect(viewer.values.last).to_contain_text("%")

    # 6. How long each stayed useful, and no score where there were no events.
    page.get_by_role("link", name="Scores by lead time").click()
    for heading in ("CSI at 25 dBZ", "FSS", "Bias at 25 dBZ", "Stayed useful for"):
        expect(page.get_by_text(heading).first).to_be_visible()
    page.get_by_label("Warning threshold (dBZ)", exact=True).fill("65")
    page.keyboard.press("Enter")
    expect(page.get_by_text("no events").first).to_be_visible()

    # 7. A loop and the scores, naming the case, the models and the unit.
    page.get_by_role("link", name="Forecast").first.click()
    expect(viewer.captions.first).to_have_text("04:30 UTC")
    page.get_by_role("tab", name="Export").click()
    expect(page.get_by_text("Each file names what it shows")).to_be_visible()
    settle(page)
    saved = {}
    for kind in ("GIF loop", "CSV scores"):
        with page.expect_download() as download:
            page.get_by_role("button", name=kind).click()
        saved[kind] = download.value.path()
    with Image.open(saved["GIF loop"]) as loop:
        assert loop.n_frames > 11
        assert all(word in loop.info["comment"] for word in (b"night shift", b"flow", b"dBZ"))
    scores = pd.read_csv(saved["CSV scores"])
    assert scores["case"].str.contains("night shift").all()
    assert {"Persistence", "Optical flow", "Coarse network"} <= set(scores["model"])
    assert set(scores["threshold_unit"]) == {"dBZ"}
