"""The phase page: its live chart against Python's numbers, its lessons and its URL."""

import re

import numpy as np
import pytest

from echocast.quantum.phase import distribution

expect = pytest.importorskip("playwright.sync_api").expect


def bars(page):
    drawn = page.locator(".bar").evaluate_all("bars => bars.map(bar => ({...bar.dataset}))")
    return {int(bar["outcome"]): float(bar["chance"]) for bar in drawn}


def test_bars_follow_a_drag_at_twenty_qubits_and_the_url_keeps_the_phase(open_page):
    page = open_page("phase_estimation?qubits=20")
    reading, typed = page.locator(".reading"), page.get_by_role("textbox", name="Phase in turns")
    expect(reading).to_contain_text("01100000000000000000 = 0.375")
    slider = page.locator("input.phase")
    slider.hover()
    page.mouse.down()
    box = slider.bounding_box()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 5)

    expect(reading).to_contain_text(re.compile(r"True phase 0\.(79|8)"))
    phase, drawn = slider.input_value(), bars(page)
    assert [*drawn.values()] == pytest.approx(distribution(float(phase), 20)[[*drawn]], abs=1e-9)
    expect(typed).to_have_value("3/8")

    page.mouse.up()
    expect(typed).to_have_value(phase)
    expect(page).to_have_url(re.compile(f"phase={phase}"))
    page.get_by_role("button", name="Sweep").click()
    expect(page.locator(".bar").first).not_to_have_attribute("data-outcome", str(min(drawn)))

    page.get_by_role("button", name="Default settings").click()
    expect(reading).to_contain_text("011 = 0.375, with probability 100.0%")
    expect(page).to_have_url(re.compile("phase_estimation$"))


def test_a_noisy_superposition_then_a_typed_matrix_and_its_export(open_page):
    page = open_page("phase_estimation?phase=0,3&input=Superposition&amplitudes=1,2&noise=5")
    expect(page.locator(".reading")).to_contain_text("Peaks")
    expected = distribution(((0.3, 0.8), (0, 0.2)), 3, readout_error=0.05)
    np.testing.assert_allclose([*bars(page).values()], expected)

    page.get_by_role("combobox", name="Gate U").click()
    page.get_by_role("combobox", name="Gate U").fill("Typed")
    page.get_by_role("option", name="Typed matrix").click()
    matrix = page.get_by_role("textbox", name="Matrix")
    matrix.fill("1, 1\n0, 1")
    matrix.blur()
    expect(page.get_by_text("not unitary: column 2 has length 1.414")).to_be_visible()

    matrix.fill("i, 0\n0, -1")
    matrix.blur()
    expect(page.locator(".reading")).to_contain_text(re.compile("100 = 0.5 .*010 = 0.25"))
    with page.expect_download() as download:
        page.get_by_role("button", name="Export OpenQASM 3").click()
    assert "negctrl @ p(1.57079" in download.value.path().read_text()


def test_stepping_through_and_planning(open_page):
    page = open_page("phase_estimation?show=Step+through&stage=2")
    dials = page.get_by_role("img", name="Amplitude and phase of each outcome")
    expect(dials).to_contain_text("0010.354135°0100.3540°")
    page.get_by_role("button", name="Next").click()
    expect(dials).to_contain_text("0010.354135°0100.354270°")

    page.get_by_role("radio", name="How sure?").click()
    expect(page.get_by_text("The error is exactly 0 from t = 3")).to_be_visible()
    page.get_by_role("radio", name="Planner").click()
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["8 qubits", "11 qubits"])
