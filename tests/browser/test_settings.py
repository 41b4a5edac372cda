"""Settings outlast a visit to another page, until Reset."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def leave_and_return(page):
    title = page.get_by_role("heading", level=1)
    here = title.inner_text()
    page.get_by_role("link", name="Data", exact=True).click()
    expect(title).to_have_text("Data")
    page.go_back()
    expect(title).to_have_text(here)


@pytest.mark.parametrize(
    ("path", "expander", "number", "usual", "menu", "choice"),
    [
        ("train", "More settings", "Batch size", "", "Network", "ConvGRU"),
        ("leaderboard", "More settings", "Frames ahead", "12", "Score on", "All events"),
        ("leaderboard", "More settings", "Ensemble members", "0", "Cases", "All"),
        ("studies", "More settings", "Seed", "0", "Data", "Moving MNIST"),
        ("quantum_cnn", "Training", "Most epochs", "100", "Target", "pH"),
    ],
)
def test_a_form_is_as_it_was_left_until_reset(
    open_page, settle, path, expander, number, usual, menu, choice
):
    page = open_page(path)
    sidebar, title = page.get_by_test_id("stSidebar"), page.get_by_role("heading", level=1)
    field = sidebar.get_by_label(number, exact=True)
    chooser = sidebar.get_by_role("combobox", name=menu, exact=True)
    settle(page)
    here = title.inner_text()
    chooser.click()
    page.get_by_role("option", name=choice).first.click()
    settle(page)
    chosen = chooser.input_value()
    sidebar.get_by_text(expander, exact=True).click()
    field.fill("7")
    field.press("Enter")
    settle(page)

    leave_and_return(page)

    settle(page)
    expect(field).to_have_value("7")
    expect(chooser).to_have_value(chosen)
    assert choice in chosen

    page.get_by_role("button", name="Reset", exact=True).click()
    expect(title).to_have_text("Forecast")
    page.go_back()
    expect(title).to_have_text(here)
    settle(page)
    expect(field).to_have_value(usual)
    expect(chooser).not_to_have_value(chosen)


def test_back_returns_to_the_settings_in_the_url(open_page):
    page = open_page("phase_estimation?qubits=5")
    qubits = page.get_by_label("Counting qubits", exact=True)
    expect(qubits).to_have_value("5")
    qubits.fill("7")
    qubits.press("Enter")
    page.wait_for_url("**?qubits=7")

    leave_and_return(page)

    expect(qubits).to_have_value("7")
    assert page.url.endswith("?qubits=7")


def test_the_size_outlasts_a_change_of_network(open_page):
    page = open_page("train")
    command = page.get_by_test_id("stCode").first
    for menu, choice, shown in (("Size", "paper", "paper"), ("Network", "ConvGRU", "convgru")):
        page.get_by_role("combobox", name=menu, exact=True).click()
        page.get_by_role("option", name=choice).click()
        expect(command).to_contain_text(shown)

    expect(command).to_contain_text("--preset paper")
