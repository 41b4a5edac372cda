"""A real KNMI folder as a live feed leaves it."""

import re
import shutil

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

TRUNCATED = "RAD_NL25_RAP_5min_201008260410.h5"
STRAY = "*legend* [x](y).txt"


@pytest.fixture
def feed(shared_data, tmp_path):
    """04:00 to 05:15, with 04:10 cut short, 04:30 absent and a stray file."""
    day = tmp_path / "knmi" / "2010" / "08" / "26"
    day.mkdir(parents=True)
    for file in sorted((shared_data / "knmi" / "20100826").iterdir())[48:64]:
        shutil.copyfile(file, day / file.name)
    (day / TRUNCATED).write_bytes((day / TRUNCATED).read_bytes()[:20_000])
    (day / TRUNCATED.replace("0410", "0430")).unlink()
    (day / STRAY).write_text("blue is rain")
    return tmp_path / "knmi"


def expect_all_three(page):
    notice = page.get_by_role("alert").filter(has_text="Left out")
    for words in (f"{TRUNCATED} is cut short", STRAY):
        expect(notice).to_contain_text(words)
    gap = "absent at 2010-08-26 04:30 UTC|04:25 UTC and 2010-08-26 04:35 UTC"
    expect(page.get_by_text(re.compile(gap))).to_be_visible()


def test_a_folder_with_a_truncated_a_missed_and_a_stray_file_is_forecast(
    open_page, settle, viewer_on, feed, shared_data
):
    page = open_page()
    expect(viewer_on(page).titles).to_have_text(["Observed", "EchoNet"])
    settle(page)
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_role("link", name="Data").click()
    page.get_by_placeholder("Path").fill(str(feed))
    page.get_by_placeholder("Path").press("Enter")
    expect_all_three(page)
    settle(page)
    page.get_by_role("button", name="Forecast").click()
    expect(viewer_on(page).titles).to_have_text(["Observed", "EchoNet"])
    expect_all_three(page)
    settle(page)

    issue = page.get_by_role("slider", name="Issue time")
    for time in ("04:25", "04:35"):
        issue.press("ArrowRight")
        expect(issue).to_have_attribute("aria-valuetext", time)
        settle(page)
    bridged = "There is no frame for 2010-08-26 04:30 UTC"
    expect(page.get_by_role("alert").filter(has_text="EchoNet")).to_contain_text(bridged)
    page.wait_for_url(lambda url: "issue=5" in url)

    page.reload()
    for tab in (page, open_page(page.url.split("/", 3)[3])):
        expect(viewer_on(tab).titles).to_have_text(["Observed", "EchoNet"])
        expect_all_three(tab)
        expect(tab.get_by_role("alert").filter(has_text="EchoNet")).to_contain_text(bridged)
        settle(tab)

    shutil.copyfile(shared_data / "knmi/20100826" / TRUNCATED, feed / "2010/08/26" / TRUNCATED)
    page.reload()
    expect(page.get_by_role("alert").filter(has_text="Frames are absent")).to_contain_text(STRAY)
    expect(page.get_by_text("Left out")).to_have_count(0)
