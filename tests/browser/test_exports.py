import csv
import zipfile

import pytest
from PIL import Image

expect = pytest.importorskip("playwright.sync_api").expect

SCENE = "?models=flow,persistence&steps=3&issue=26"
NAME, NOTES = "../Orage <b>été</b> 深圳 :red[x]", "Core missed <i>east</i>\n=1+1"


def download(page, title, folder):
    with page.expect_download() as caught:
        page.get_by_role("button", name=title).click()
    path = folder / caught.value.suggested_filename
    caught.value.save_as(path)
    return path


def test_a_saved_case_reopens_for_a_new_visit_and_its_exports_say_what_they_are(
    open_page, settle, tmp_path
):
    page = open_page(SCENE)
    page.get_by_role("tab", name="Saved cases").click()
    page.get_by_role("textbox", name="Name").fill(NAME)
    page.get_by_role("textbox", name="Notes").fill(NOTES)
    page.get_by_role("button", name="Save case").click()
    expect(page.get_by_text("Issued 2018-05-13 16:10 UTC; saved")).to_be_visible()

    page = open_page("?models=persistence&steps=2")
    page.get_by_role("tab", name="Saved cases").click()
    card = page.locator('[class*="st-key-saved-"]').filter(has_text="Orage <b>été</b> 深圳")
    card.get_by_role("button", name="Open").click()
    expect(page.get_by_role("textbox", name="Notes")).to_have_value(NOTES)
    page.get_by_role("tab", name="Film strip").click()
    expect(page.get_by_test_id("stImage").locator("img")).to_be_visible()
    page.get_by_role("tab", name="Export").click()
    settle(page)

    loop = download(page, "GIF loop", tmp_path)
    assert loop.name.endswith("_20180513T1610Z_Optical-flow-Persistence_dBZ.gif")
    assert Image.open(loop).n_frames == 4 + 3
    assert len(zipfile.ZipFile(download(page, "netCDF forecasts", tmp_path)).namelist()) == 2
    with download(page, "CSV scores", tmp_path).open(encoding="utf-8-sig") as file:
        assert {row["model"] for row in csv.DictReader(file)} == {"Optical flow", "Persistence"}

    report = download(page, "HTML report", tmp_path)
    page.context.set_offline(True)
    page.goto(report.as_uri())
    assert page.locator("blockquote").text_content() == NOTES
    expect(page.locator(".clock")).to_contain_text("16:25")
    expect(page.locator(".clock")).to_contain_text("16:10")  # It is playing.
    expect(page.get_by_role("row", name="CSI at 40 dBZ")).to_be_visible()


def test_a_report_draws_the_box_that_it_scores(open_page, viewer_on, settle, tmp_path):
    lines = []
    for box in ("", "&box=19,57,95,171"):
        page = open_page(SCENE + box)
        page.get_by_role("tab", name="Export").click()
        settle(page)
        page.goto(download(page, "HTML report", tmp_path).as_uri())
        viewer = viewer_on(page)
        viewer.pause_at(0)
        lines.append(viewer.pixels(layer="lines"))

    height, width, _ = lines[0].shape
    rows, columns = (lines[0] != lines[1]).any(axis=2).nonzero()
    corner = viewer.hover(columns.min() / width, rows.min() / height)
    opposite = viewer.hover(columns.max() / width, rows.max() / height)
    assert (*corner, *opposite) == pytest.approx((19, 57, 95, 171), abs=3)
