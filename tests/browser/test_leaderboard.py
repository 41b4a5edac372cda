import pytest

from echocast.jobs.job import Job
from echocast.studies.comparison.leaderboard import ComparisonRequest, create_entry, list_entries

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def enter(server, monkeypatch):
    """Put a comparison of the baselines on the server's leaderboard, until the test ends."""
    monkeypatch.setenv("ECHOCAST_HOME", str(server.home))
    yield lambda **options: create_entry(ComparisonRequest([], "moving-mnist", **options))
    for folder in server.home.glob("comparisons/[!.]*"):
        Job(folder).delete()


def test_results_of_different_protocols_are_not_ranked_together(open_page, enter):
    for entry in (enter(cases=5, steps=2), enter(cases=5, steps=3)):
        entry.keep(entry.request.run(lambda done, total: None))
    page = open_page("leaderboard")
    expect(page.get_by_role("cell", name="1. Optical flow")).to_be_visible()

    page.get_by_role("combobox", name="Rank together with").click()
    page.get_by_role("option", name="Baselines").click()

    expect(page.get_by_text("protocols differ in steps (3 and 2)")).to_be_visible()
    expect(page.get_by_role("cell", name="1. Optical flow")).to_have_count(0)


def test_a_comparison_can_be_stopped_and_deleted(open_page, enter):
    enter(steps=200).start()
    page = open_page("leaderboard")
    expect(page.get_by_text("Scoring: Baselines on moving-mnist")).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped: Baselines")).to_be_visible()
    page.get_by_role("button", name="Delete").click()

    expect(page.get_by_text("Stopped: Baselines")).to_have_count(0)
    expect(page.get_by_text("No results yet")).to_be_visible()


def test_a_comparison_of_a_newer_format_is_named_and_can_be_deleted(open_page, enter):
    entry = enter()
    (entry.folder / "request.json").write_text('{"format_version": 2}')
    page = open_page("leaderboard")
    expect(page.get_by_text("needs a newer EchoCast")).to_be_visible()

    page.get_by_role("button", name="Delete").click()

    expect(page.get_by_text("needs a newer EchoCast")).to_have_count(0)
    assert not entry.folder.exists()


def test_a_crop_from_the_data_page_applies_only_when_it_is_ticked(open_page, enter, settle):
    page = open_page("?case=sample&event=radklim-20180513&read.crop=0:96,0:96&read.zr=300,1.4")
    settle(page)
    page.get_by_role("link", name="Leaderboard").click()
    selection = "rows 0:96 and columns 0:96, Z = 300 R^1.4"
    tick = page.get_by_text(f"As on the Data page: {selection}")
    expect(tick).to_be_visible()

    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Bundled DWD radar, May 2018, test split")).to_be_visible()
    tick.click()
    expect(page.get_by_role("checkbox", name="As on the Data page")).to_be_checked()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text(f"May 2018 ({selection}), test split")).to_be_visible()

    assert [entry.result().entrants[0].tally.shape for entry in list_entries()] == [
        (96, 96),
        (190, 228),
    ]
