"""The Studies and Inside a network pages, which show what ships with the package."""

import pytest

from echocast.studies.findings import SHIPPED_FOLDER, read_findings

expect = pytest.importorskip("playwright.sync_api").expect


def test_studies_is_full_on_first_sight(open_page):
    page = open_page("studies")
    expect(page.get_by_text(read_findings(SHIPPED_FOLDER, "convlstm").summary())).to_be_visible()

    page.get_by_role("radio", name="UI-LSTM").click()

    claim = page.get_by_role("row").filter(has_text="CSI higher by 0.0495")
    tests = read_findings(SHIPPED_FOLDER, "ui-lstm").outcomes[0].tests
    expect(claim).to_contain_text(next(one.verdict for one in tests if "0.0495" in one.quoted))


def test_a_study_runs_in_the_background_and_can_be_stopped(open_page):
    page = open_page("studies?study=vae")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_text("Running: sample, 300 steps")).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped: sample, 300 steps")).to_be_visible()
    page.get_by_role("button", name="Delete").click()

    expect(page.get_by_text("Stopped: sample")).to_have_count(0)


def test_every_view_inside_a_network_is_drawn(open_page):
    page = open_page("inside")
    expect(page.get_by_text("Forget gate", exact=True)).to_be_visible()

    for view, title in (
        ("Adaptive cell: sampling", "every sample"),
        ("VAE: attention", "The marked cell's weights"),
        ("VAE: codebook", "The code that each cell chose"),
    ):
        page.get_by_role("radio", name=view).click()
        expect(page.get_by_text(title)).to_be_visible()
