"""The first screen, the viewer's controls and the review tabs, on the bundled storm."""

import re
from urllib.parse import quote

import numpy as np
import pytest

from echocast.data.cases import DEFAULT_CASE
from echocast.forecasting.registry import list_models
from echocast.plots.colours import colour_scale

expect = pytest.importorskip("playwright.sync_api").expect

ISSUE = 24


@pytest.fixture(scope="module")
def storm():
    return DEFAULT_CASE.load()


def test_the_first_screen_plays_a_real_storm_with_no_click(open_page, viewer_on):
    page = open_page(dark=True)
    viewer = viewer_on(page)

    first, tick = viewer.pixels(), viewer.root.get_attribute("data-tick")
    expect(viewer.root).not_to_have_attribute("data-tick", tick)
    viewer.pause_at(7)

    assert (viewer.pixels() != first).any()
    assert (viewer.pixels(0) != viewer.pixels(1)).any()
    expect(viewer.captions).to_have_text(["16:35 UTC", "16:35 UTC · +35 min"])
    expect(page.get_by_text("Real radar")).to_be_in_viewport()
    expect(page.locator(".legend")).to_contain_text("Reflectivity (dBZ)")
    expect(
        page.get_by_text(re.compile(r"detected \d+% .* CSI of 0\.\d\d against"))
    ).to_be_in_viewport()


def test_widgets_keep_the_playback_and_the_url_keeps_the_scene(open_page, viewer_on, storm):
    page = open_page("?models=flow&steps=6")
    viewer = viewer_on(page)
    viewer.pause_at(3)
    viewer.hover(0.6, 0.2)
    page.mouse.wheel(0, -200)
    page.mouse.wheel(0, -200)
    expect(viewer.root).to_have_class(re.compile("zoomed"))
    row, column = viewer.hover(0.5, 0.5)
    assert viewer.hover(0.5, 0.5, panel=1) == (row, column)
    assert row < 95 - 10 and column > 114

    page.get_by_role("combobox", name="Models").click()
    page.get_by_role("option", name="Persistence").click()
    page.keyboard.press("Escape")
    expect(viewer.titles).to_have_text(["Observed", "Optical flow", "Persistence"])

    expect(viewer.captions.first).to_have_text("16:15 UTC")
    expect(viewer.button("Play")).to_be_visible()
    row_now, column_now = viewer.hover(0.5, 0.5)
    assert abs(row_now - row) <= 1 and abs(column_now - column) <= 1
    observed = storm.values[ISSUE + 3, row_now, column_now]
    assert float(viewer.values.first.inner_text().split()[0]) == pytest.approx(observed, abs=0.3)
    scale = colour_scale(storm.quantity)
    height, width, _ = viewer.pixels().shape
    around = viewer.pixels()[height // 2 - 2 : height // 2 + 2, width // 2 - 2 : width // 2 + 2]
    assert (around == scale.table[scale.encode([observed])]).all(axis=2).any()

    expect(page).to_have_url(re.compile("models=flow%2Cpersistence"))
    page.reload()
    expect(viewer.titles).to_have_count(3)
    viewer.pause_at(1)
    page.get_by_role("button", name="Reset").click()
    expect(viewer.titles).to_have_count(2)
    expect(viewer.button("Pause")).to_be_visible()
    expect(page).to_have_url(re.compile("steps=12"))


def test_a_click_gives_the_arrival_time_and_a_box_its_own_score(open_page, viewer_on, storm):
    page = open_page(f"?models=persistence&issue={ISSUE}&threshold=30")
    viewer = viewer_on(page)
    heavy = storm.values[ISSUE : ISSUE + 13] >= 30
    row, column = viewer.hover(0.5, 0.42)
    arrival = heavy[:, row, column].argmax()
    assert arrival > 0

    page.mouse.down()
    page.mouse.up()
    place = page.locator(".st-key-place")
    expect(place).to_contain_text(f"row {row}, column {column}")
    expect(place.get_by_role("row", name="Observed")).to_contain_text(f"+{5 * arrival} min")
    expect(place.get_by_role("row", name="Persistence")).to_contain_text("missed")

    viewer.button("Draw a box").click()
    top, left = viewer.hover(0.45, 0.3)
    page.mouse.down()
    bottom, right = viewer.hover(0.7, 0.6)
    page.mouse.up()
    box = np.s_[:, top : bottom + 1, left : right + 1]
    warned = heavy[:1][box] & ~np.isnan(storm.values[ISSUE + 1 : ISSUE + 13][box])
    csi = (warned & heavy[1:][box]).sum() / (warned | heavy[1:][box]).sum()
    expect(page.get_by_text("Inside the box:")).to_contain_text(f"CSI of {csi:.2f}")


def test_totals_and_successive_issue_times(open_page, viewer_on, storm):
    page = open_page(f"?models=persistence&issue={ISSUE}&view=total")
    viewer = viewer_on(page)
    row, column = viewer.hover(0.6, 0.3)
    rates = (10 ** (storm.values[ISSUE + 1 : ISSUE + 13, row, column] / 10) / 200) ** (1 / 1.6)
    assert float(viewer.values.first.inner_text().split()[0]) == pytest.approx(
        rates.mean(), rel=0.05
    )

    page.get_by_role("radio", name="Issue times").click()
    expect(page.locator(".clock")).to_contain_text("for 17:00 UTC")
    viewer.pause_at(10)
    expect(page.locator(".clock")).to_contain_text("Issued 16:50 UTC")
    expect(viewer.captions).to_have_text(["17:00 UTC", "17:00 UTC · +10 min"])


def test_blind_review_hides_the_names_until_the_pick(open_page, viewer_on, settle):
    page = open_page("?models=flow,persistence&steps=4&blind=1")
    viewer = viewer_on(page)
    expect(viewer.titles).to_have_text(["Observed", "Model A", "Model B"])
    expect(page.get_by_text("The scores are hidden until you pick")).to_be_visible()
    settle(page)
    expect(page.get_by_test_id("stMain")).not_to_contain_text(re.compile("flow|ersistence"))

    page.get_by_role("link", name="Scores", exact=True).click()
    expect(page.get_by_text("A blind review is under way")).to_be_visible()
    settle(page)
    expect(page.get_by_role("table")).to_have_count(0)
    page.get_by_role("link", name="Pick a forecast").click()
    expect(viewer.titles).to_have_text(["Observed", "Model A", "Model B"])

    viewer.pause_at(0)
    now = viewer.pixels(0)
    viewer.pause_at(4)
    still = "A" if (viewer.pixels(1) == now).all() else "B"
    page.get_by_role("button", name=f"Model {still}").click()

    expect(page.get_by_text("You picked")).to_contain_text(f"Model {still}: Persistence")
    page.get_by_role("link", name="Scores", exact=True).click()
    expect(page.get_by_role("cell", name="Optical flow").first).to_be_visible()


def test_a_name_stays_text_and_back_returns_to_the_page_before(open_page, viewer_on, server):
    name = "**a** <b>é雨 :red[x] $y$ :smile: :material_home: www.x.org a@b.org -> [l](u)"
    page = open_page(f"?case={quote(str(server.home / name))}")
    message = page.get_by_test_id("stAlertContentError").get_by_test_id("stMarkdownContainer")
    expect(message).to_contain_text("**a**")
    assert name in message.inner_text().replace("\u2060", "")
    expect(message.locator("p *")).to_have_count(0)

    page.get_by_role("button", name="Reset").click()
    viewer_on(page)
    page.get_by_role("link", name="Scores").first.click()
    expect(page).to_have_url(re.compile(r"/scores\?.*issue="))
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Forecast")


@pytest.mark.parametrize("case", ["sample", "sevir", "cikm", "moving-mnist"])
def test_every_model_forecasts_every_sample(open_page, viewer_on, case):
    domain = "mnist" if case == "moving-mnist" else "radar"
    ready = [one for one in list_models() if domain in one.weights or not one.trainable]
    assert len(ready) >= 16

    for models in (ready[:6], ready[6:12], ready[12:]):
        page = open_page(f"?case={case}&steps=2&models={','.join(one.name for one in models)}")

        expect(viewer_on(page).titles).to_have_text(["Observed", *(one.title for one in models)])
        page.close()
