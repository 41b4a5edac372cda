"""The quantum CNN page, from an uploaded table to scores."""

import numpy as np
import pytest

from echocast.quantum.plants import simulated_plant

expect = pytest.importorskip("playwright.sync_api").expect


def test_an_uploaded_table_is_checked_trained_on_and_scored(open_page, tmp_path, settle):
    values = simulated_plant(112).values.rename(columns={"pH": "<b>pH</b>"})
    saved = values.astype(object)
    saved.iloc[5, 5] = "3..7"
    saved.to_csv(tmp_path / "works.csv", sep=";")
    gas = values["Biogas (1000 m3)"].to_numpy()
    page = open_page("quantum_cnn")
    expect(page.get_by_text("Simulated data")).to_be_visible()

    page.get_by_text("Your table").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "works.csv")
    expect(page.get_by_text("Row 7, column <b>pH</b>: '3..7' is not a number")).to_be_visible()
    page.get_by_text("Training", exact=True).click()
    page.get_by_role("spinbutton", name="Most epochs").fill("3")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Train all models").click()

    errors = np.abs(np.divide(gas[-17:-1], gas[-16:]) - 1)
    persistence = f"{100 - 100 * errors.mean():.1f}%"
    expect(page.get_by_role("row", name="Persistence")).to_contain_text(persistence)
    expect(page.get_by_role("row", name="multi-filter")).to_contain_text("83.3%")
    expect(page.get_by_text("Kappa on test days")).to_be_visible()

    page.get_by_role("radio", name="Preparation").click()
    expect(page.get_by_text("Test: 16")).to_be_visible()
    page.get_by_role("radio", name="Circuits").click()
    expect(page.get_by_role("img", name="Single filter (63) circuit")).to_be_visible()
    page.get_by_role("radio", name="Beat persistence").click()
    page.get_by_role("button", name="Try to beat persistence").click()
    expect(page.get_by_text(f"persistence, at {persistence}")).to_be_visible()


def test_an_uploaded_table_outlasts_a_visit_to_another_page(open_page, tmp_path):
    simulated_plant(100).values.to_csv(tmp_path / "mine.csv")
    page = open_page("quantum_cnn")
    page.get_by_text("Your table").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.csv")
    named = page.get_by_test_id("stMain").get_by_text("mine.csv")
    expect(named).to_be_visible()

    page.get_by_role("link", name="Leaderboard").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Leaderboard")
    page.go_back()

    expect(named).to_be_visible()
