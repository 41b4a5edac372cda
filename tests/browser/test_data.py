import shutil
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pytest
import xarray
from PIL import Image

expect = pytest.importorskip("playwright.sync_api").expect


def write_storm(path):
    """Six frames of 30 x 40 pixels that peak at 47.5 dBZ; the one for 12:15 is absent."""
    times = np.datetime64("2024-06-01T12:00", "ns") + np.array([0, 5, 10, 20, 25, 30], "m8[m]")
    values = np.full((6, 30, 40), 25, np.float32)
    values[:, 5, 5], values[:, :, 30:] = 47.5, np.nan
    axes = {"time": times, "lat": 53 - np.arange(30) / 10, "lon": 3 + np.arange(40) / 10}
    path.parent.mkdir(parents=True, exist_ok=True)
    xarray.DataArray(values, axes, name="z", attrs={"units": "dBZ"}).to_netcdf(path)
    return path


def fact(page, heading):
    return page.get_by_role("row").filter(has=page.get_by_text(heading, exact=True))


def open_path(page, path):
    page.get_by_placeholder("Path").fill(str(path))
    page.get_by_placeholder("Path").press("Enter")


def answer(page, label, text):
    field = page.get_by_role("textbox", name=label).or_(page.get_by_role("combobox", name=label))
    field.click()
    field.fill(text)
    field.press("Enter")
    page.wait_for_url(lambda url: [text] in parse_qs(urlsplit(url).query).values())


def test_a_file_is_described_narrowed_and_taken_to_the_forecast(open_page, settle, tmp_path):
    page = open_page("data")
    expect(fact(page, "Frames")).to_contain_text("73")
    Image.new("RGB", (8, 8), "green").save(tmp_path / "__screen__.png")
    open_path(page, tmp_path / "__screen__.png")
    expect(page.get_by_role("alert")).to_contain_text("__screen__.png: It is a coloured picture")
    settle(page)

    open_path(page, f'"{write_storm(tmp_path / "雷达 storm.nc")}"')

    expect(fact(page, "Gaps")).to_contain_text("12:10 UTC and 2024-06-01 12:20 UTC")
    expect(fact(page, "Coverage")).to_contain_text("75.0%")
    expect(fact(page, "Peak")).to_contain_text("47.5 dBZ")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    settle(page)
    page.get_by_role("spinbutton", name="Coarsen by").fill("2")
    page.keyboard.press("Enter")
    expect(fact(page, "Grid")).to_contain_text("15 rows x 20 columns")
    settle(page)
    page.get_by_role("slider", name="Rows to keep").first.press("ArrowRight")
    expect(page.get_by_role("heading", name="雷达 storm.nc (part)")).to_be_visible()
    settle(page)
    page.reload()
    expect(fact(page, "Grid")).to_contain_text("15 rows x 20 columns")
    settle(page)
    page.get_by_role("button", name="Forecast").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Forecast")
    page.wait_for_url(lambda url: "read.crop=1" in url and "read.coarsen=2" in url)


def test_uploaded_arrays_are_asked_about_before_they_are_read(open_page, settle, tmp_path):
    for number in range(3):
        np.save(tmp_path / f"{number}.npy", np.full((20, 20), 10.0 * number))
    page = open_page("data")
    settle(page)

    page.locator("input[type=file]").set_input_files(sorted(tmp_path.iterdir()))

    expect(page.get_by_text("What are the values?")).to_be_visible()
    expect(page.get_by_text("numbers as stored")).to_be_visible()
    expect(page.get_by_role("button", name="Forecast")).to_have_count(0)
    for label, text in [("Unit", "mm/h"), ("First row", "south"), ("Step in minutes", "6")]:
        settle(page)
        answer(page, label, text)
    expect(fact(page, "Peak")).to_contain_text("20 mm/h")
    expect(fact(page, "Frames")).to_contain_text("3")
    expect(fact(page, "Step")).to_contain_text("6 min")


def test_a_classroom_reads_only_its_data_folder_and_each_visitors_own_uploads(
    open_page, start_server, settle, tmp_path
):
    classroom = start_server("--address", "0.0.0.0")
    write_storm(classroom.home / "data" / "shared.nc")
    private = write_storm(tmp_path / "private" / "mine.nc")
    refusal = "reads only its data folder"

    first = open_page(f"data?{urlencode({'case': private})}", on=classroom)
    expect(first.get_by_role("alert")).to_contain_text(refusal)
    settle(first)
    open_path(first, "shared.nc")
    expect(fact(first, "Peak")).to_contain_text("47.5 dBZ")
    settle(first)
    open_path(first, private)
    expect(first.get_by_role("alert").filter(has_text=refusal)).to_be_visible()
    settle(first)
    first.locator("input[type=file]").set_input_files(
        shutil.make_archive(tmp_path / "homework", "zip", private.parent)
    )
    first.wait_for_url("**/*mine.nc*")
    expect(first.get_by_role("heading", name="mine.nc")).to_be_visible()
    expect(fact(first, "Peak")).to_contain_text("47.5 dBZ")

    for where in ("data", ""):
        second = open_page(f"{where}?{urlsplit(first.url).query}", on=classroom)
        expect(second.get_by_role("alert")).to_contain_text(refusal)
        expect(second.locator("canvas, .js-plotly-plot")).to_have_count(0)
