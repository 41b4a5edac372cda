"""A lecturer's ten-minute demonstration, offline, from the first screen to the reset."""

import re

import pytest

from echocast.data.cases import DEFAULT_CASE
from echocast.forecasting.registry import ready_models
from echocast.quantity import DBZ

expect = pytest.importorskip("playwright.sync_api").expect


def choose(page, box, option):
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("combobox", name=box).fill(option)
    page.get_by_role("option", name=option).first.click()
    page.keyboard.press("Escape")


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def open_phase_estimation(page):
    page.mouse.move(0, 0)  # The tooltip of Reset would cover the menu.
    page.get_by_role("button", name="Quantum").click()
    page.get_by_role("menuitem", name="Phase estimation").click()


def test_the_lecturer_story(open_page, viewer_on, server, settle):
    page = open_page()
    outside = []
    page.route(
        lambda url: not url.startswith(server.url),
        lambda route: (outside.append(route.request.url), route.abort()),
    )
    page.reload()

    # Minute 0: a labelled example is already playing.
    viewer = viewer_on(page)
    expect(viewer.root).not_to_have_attribute("data-tick", viewer.root.get_attribute("data-tick"))
    expect(page.get_by_text("Real radar")).to_be_in_viewport()
    first_titles = viewer.titles.all_inner_texts()

    # Minute 1: digits, then the storm.
    choose(page, "Case", "Moving MNIST")
    expect(viewer.root.get_by_text("Simulated")).to_be_in_viewport()
    settle(page)
    choose(page, "Case", DEFAULT_CASE.title)
    expect(page.get_by_text("Real radar")).to_be_in_viewport()
    settle(page)

    # Minutes 5 and 7: one exact bar, then 1/3 with more qubits and shots.
    open_phase_estimation(page)
    reading = page.locator(".reading")
    expect(reading).to_contain_text("011 = 0.375, with probability 100.0%")
    expect(page.locator('.bar:not([height="0"])')).to_have_count(1)
    expect(page.get_by_text("qubit 2 is on the left (most significant)")).to_be_in_viewport()
    expect(page.get_by_role("img", name="circuit with 3 counting qubits")).to_be_in_viewport()
    enter(page.get_by_role("textbox", name="Phase in turns"), "1/3")
    expect(reading).to_contain_text("error 0.0417")
    enter(page.get_by_role("spinbutton", name="Counting qubits"), "6")
    expect(reading).to_contain_text("error 0.00521")
    enter(page.get_by_role("spinbutton", name="Shots"), "1000")
    expect(reading).to_contain_text(re.compile(r"68\.4%.*Seen in (6[3-9]|7[0-3])\d of 1000", re.S))
    expect(page.get_by_text("Share of shots")).to_be_in_viewport()

    # Minute 9: a shift is a phase, and nothing more is claimed.
    page.get_by_role("radio", name="Storm shift").click()
    expect(page.get_by_text("a simulation, and claims no quantum speed-up")).to_be_in_viewport()
    expect(page.get_by_text("Measured shift: 5 east and 3 north")).to_be_in_viewport()

    # One click, and the next class starts where this one did.
    page.get_by_role("button", name="Reset").click()
    expect(viewer.titles).to_have_text(first_titles)
    settle(page)
    open_phase_estimation(page)
    expect(reading).to_contain_text("011 = 0.375, with probability 100.0%")
    expect(page.get_by_role("spinbutton", name="Shots")).to_have_value("0")
    assert not outside


def test_minute_3_a_trained_network_wins_on_mean_error_yet_misses_the_core(open_page, viewer_on):
    titles = {model.name: model.title for model in ready_models(DBZ)}
    network = "convlstm"
    page = open_page("?models=flow&threshold=40")
    viewer = viewer_on(page)

    choose(page, "Models", titles[network])

    expect(viewer.titles).to_have_text(["Observed", titles["flow"], titles[network]])
    table = page.get_by_role("table").filter(has_text=titles[network]).filter(has_text="MAE")
    expect(table).to_be_visible()
    header, *rows = (row.locator("th, td").all_inner_texts() for row in table.locator("tr").all())

    def score(model, name):
        cells = next(row for row in rows if titles[model] == row[0].strip())
        return float(next(c for h, c in zip(header, cells, strict=True) if name in h))

    assert score(network, "MAE") < score("flow", "MAE")
    assert score(network, "POD") < 0.5
