"""The Studies and Inside a network pages, with the shipped weights and findings."""

from dataclasses import replace

import pytest

from echocast.studies.papers import findings
from echocast.studies.papers.reruns import StudyRequest, create_rerun

expect = pytest.importorskip("playwright.sync_api").expect


def test_studies_quotes_the_claims_with_the_shipped_verdicts(open_page):
    page = open_page("studies")
    expect(page.get_by_text("Cross-entropy 3734 against 4832")).to_be_visible()

    page.get_by_role("radio", name="UI-LSTM").click()

    claim = page.get_by_role("row").filter(has_text="CSI higher by 0.0495")
    expect(claim).to_contain_text("“UI-LSTM” beats “ConvLSTM” in CSI at 40 dBZ")
    tests = findings.read_findings(findings.SHIPPED_FOLDER, "ui-lstm").outcomes[0].tests
    expect(claim).to_contain_text(next(one.verdict for one in tests if "0.0495" in one.quoted))


def test_a_finished_run_of_a_study_shows_its_verdicts(open_page, server, monkeypatch):
    monkeypatch.setenv("ECHOCAST_HOME", str(server.home))
    first = findings.ModelSummary("A", 9, {"CSI": [0.5, 0.4, 0.6]}, {"CSI": [0.6, 0.4]}, True, [])
    second = replace(first, title="B", scores={"CSI": [0.3, None, None]})
    test = findings.ClaimResult("A", "B", "CSI", "Reported as better", [0.2, 0.1, 0.3], True)
    outcome = findings.Outcome(
        "Toy", [first, second], [test], [5, 10], "min", [["Data", "Real", "Toy"]], "persistence", []
    )
    rerun = create_rerun(StudyRequest("adaptive-convlstm", steps=7))
    findings.Findings(rerun.request.study, "2020-01-01", [outcome]).save(rerun.folder)

    page = open_page("studies?study=adaptive-convlstm")

    expect(page.get_by_text("Claims that held: 1 of 1")).to_be_visible()
    expect(page.get_by_role("row", name="“A” beats “B”")).to_contain_text("0.500 against 0.300")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    page.get_by_role("button", name="Delete this run").click()
    expect(page.get_by_role("tab", name="Rotating digits")).to_be_visible()


def test_a_study_runs_in_the_background_and_can_be_stopped(open_page):
    page = open_page("studies?study=vae")
    page.get_by_role("button", name="Run study").click()
    expect(page.get_by_text("Running: sample, 300 steps")).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped: sample, 300 steps")).to_be_visible()
    page.get_by_role("button", name="Delete").click()

    expect(page.get_by_text("Stopped: sample")).to_have_count(0)


@pytest.mark.parametrize("case", ["", "?case=moving-mnist"])
def test_every_view_inside_a_shipped_network_is_drawn(open_page, case):
    page = open_page(f"inside{case}")
    expect(page.get_by_text("Forget gate", exact=True)).to_be_visible()

    for view, title in (
        ("Adaptive cell: sampling", "every sample"),
        ("VAE: attention", "The marked cell's weights"),
        ("VAE: codebook", "The code that each cell chose"),
    ):
        page.get_by_role("radio", name=view).click()
        expect(page.get_by_text(title)).to_be_visible()


def test_ones_own_run_comes_first_and_can_be_looked_inside(open_page, add_run):
    add_run("convlstm", "My <b>own</b>")
    page = open_page("inside")

    expect(page.get_by_text("Forget gate", exact=True)).to_be_visible()
    page.get_by_role("combobox", name="Network").click()
    expect(page.get_by_role("option")).to_have_text(["My <b>own</b>", "ConvLSTM"])
