import re

import pandas as pd
import pytest

import echocast

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def storm():
    return echocast.open_radar("sample")


def row(page, first_cell):
    return page.get_by_role("row").filter(has_text=first_cell).first


def test_scores_stand_beside_persistence_in_every_view(open_page, storm, csi_of):
    expected = csi_of(storm.values[24], storm.values[25:29], 30)
    page = open_page("scores?models=flow&issue=24&steps=4")

    expect(row(page, "Persistence")).to_contain_text(f"{expected:.3f}")
    expect(row(page, "Stayed useful")).to_contain_text("40 dBZ")
    for title in ("CSI at 30 dBZ", "FSS (11 px, 11 km) at 30 dBZ", "MAE (dBZ)"):
        expect(page.get_by_role("tabpanel").get_by_text(title, exact=True).last).to_be_visible()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    for view, title in (
        ("By threshold", "Bias by threshold"),
        ("Performance diagram", "Performance at 30 dBZ"),
        ("Scale and blur", "Power spectrum"),
        ("Ensemble", "Brier score at 30 dBZ"),
    ):
        page.get_by_role("tab", name=view).click()
        panel = page.get_by_role("tabpanel", name=view)
        expect(panel.get_by_text(title, exact=True)).to_be_visible()
        expect(panel.locator(".legendtext", has_text="Persistence").first).to_be_visible()
    page.get_by_role("tab", name="All scores").click()
    expect(row(page, "SSIM")).to_contain_text("Higher is better")
    expect(page.get_by_role("button", name="Download VGG16")).to_be_visible()


def test_the_box_and_a_threshold_with_no_events_reach_the_csv(open_page, storm, csi_of):
    box = slice(40, 120), slice(60, 160)
    forecast = echocast.nowcast(storm[:25], "flow", 2).crop(*box)
    expected = csi_of(forecast.values, storm[25:27].crop(*box).values, 30)
    page = open_page("scores?models=flow&issue=24&steps=2&box=40,60,120,160&threshold=75")

    expect(page.get_by_text("There were no events at 75 dBZ")).to_be_visible()
    expect(page.get_by_role("cell", name="no events")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()

    sheet = pd.read_csv(download.value.path())
    csi = sheet.query("model == 'Optical flow' and score == 'csi' and lead.isna()")
    assert csi.value.tolist()[1] == pytest.approx(expected)
    assert (csi.threshold.tolist(), csi.value.isna().sum()) == ([20, 30, 40, 75], 1)
    assert "13 May 2018" in sheet.case[0] and "rows 40 to 119" in sheet.case[0]
    page.get_by_role("button", name="Score the whole grid").click()
    expect(page.get_by_text("inside the box")).to_have_count(0)


def test_a_click_before_the_sidebar_has_loaded_leaves_the_scene_alone(open_page):
    page, held = open_page("scores?models=persistence&issue=20&steps=2&threshold=35"), []
    page.route(re.compile(r"/(Slider|NumberInput|Multiselect)\."), lambda route: held.append(route))
    page.reload()
    page.get_by_role("tab", name="Performance diagram").click()
    expect(page.get_by_text("Performance at 35 dBZ")).to_be_visible()

    assert held
    for route in held:
        route.continue_()

    expect(page.get_by_test_id("stSliderThumbValue")).to_have_text(["15:40", "10 min"])
    expect(page.get_by_label("Warning threshold (dBZ)", exact=True)).to_have_value("35")
    expect(page.get_by_test_id("stMultiSelect").first).to_contain_text("Persistence")
