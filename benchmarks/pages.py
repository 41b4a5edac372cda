"""The pages, in headless Chromium at 1280 x 900 against a server on this computer.

- Viewer against Plotly: from a click until four panels of 25 frames of 384 x 384 are painted,
  coding and sending included; the best of three idle tabs. A step is the mean time from one
  painted frame to the next when stepping as fast as the browser allows, so 17 ms is its floor.
- First screen: from starting the server until a forecast is playing, against a one-line app that
  imports torch and writes a word; the better of two starts.
- Pages and interactions: from the click until the page's script has ended and the result is
  painted, each done once, so that no cache has seen it. Peak memory is the server's so far.
- A class: 30 tabs, five at a time, each paused once it plays so that the cores stay free.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, BrowserContext, Page

from benchmarks.browser import PLAYING, Server, chromium, serving, shown, timed
from benchmarks.harness import ARCHIVE, Row
from echocast.storage.paths import app_root
from echocast.ui.shell.layout import HOME_PAGE, PAGES

CLASS_SIZE, AT_ONCE = 30, 5
CASES = {
    "64 x 64": {"case": "moving-mnist"},
    "190 x 228": {"issue": 20},
    "1226 x 760": {"case": ARCHIVE / "fmi" / "pgm" / "20160928"},
}
FOLDERS = {
    "61 x 512 x 512": "bom/20180616",
    "40 x 1226 x 760": "fmi/pgm/20160928",
    "12 x 3500 x 7000": "mrms/20190610",
}
WITH_VIEWS = ("studies", "inside", "phase_estimation", "quantum_cnn")
CHART = ".js-plotly-plot"
BUTTONS = {
    "quantum_cnn": ("Train all models", "[data-testid=stTable]", "851 days, two windows"),
    "leaderboard": ("Compare", CHART, "3 models on the sample"),
    "train": ("Start", CHART, "until the first curve"),
}
"""By page: the button, what shows that it has a result, and the job."""
MEAN_STEP = """async (node) => {
  const start = performance.now();
  for (let frame = 1; frame <= 12; frame++) {
    await %s;
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / 12000;
}"""
SIDES = {
    "viewer": (PLAYING, "node.querySelector('[data-action=forward]').click()"),
    "heatmaps": (
        ".js-plotly-plot:has(.subplot.x4y4 image)",
        "Plotly.animate(node, [`${frame}`], {frame: {duration: 0}, transition: {duration: 0}})",
    ),
}
"""What shows that each side has painted, and the script that steps it."""


def against_plotly(browser: Browser) -> Iterator[Row]:
    paint: dict[str, list[float]] = {side: [] for side in SIDES}
    step = {}
    with serving(browser, Path(__file__).parent / "peers" / "plotly_page.py") as (server, tabs):
        for side, (selector, advance) in [*SIDES.items()] * 3:
            with tabs.new_page() as page:
                page.goto(server.url, wait_until="networkidle")
                page.get_by_role("button", name=side).hover()
                start = time.perf_counter()
                page.mouse.down()
                page.mouse.up()
                shown(page, selector)
                paint[side].append(time.perf_counter() - start)
                if side not in step:
                    step[side] = page.locator(selector).evaluate(MEAN_STEP % advance)
    row = partial(Row, interface="page", size="4 x 25 x 384 x 384", peer="Plotly heatmap frames")
    ours, theirs = map(min, paint.values())
    yield row("viewer: first paint", seconds=ours, peer_seconds=theirs, target=8)
    ours, theirs = step.values()
    yield row("viewer: step", seconds=ours, peer_seconds=theirs, note="one display frame is 17 ms")


def first_screen(browser: Browser) -> Iterator[Row]:
    def cold_start(script: Path, selector: str) -> tuple[float, float]:
        start = time.perf_counter()
        with serving(browser, script) as (server, tabs):
            page = tabs.new_page()
            page.goto(server.url)
            shown(page, selector)
            return time.perf_counter() - start, server.peak_mb

    with tempfile.TemporaryDirectory() as folder:
        one_line = Path(folder, "one_line.py")
        one_line.write_text("import streamlit, torch; streamlit.title('Ready')")
        theirs, _ = min(cold_start(one_line, "h1") for _ in range(2))
    ours, peak = min(cold_start(app_root() / "app.py", PLAYING) for _ in range(2))
    peer = "one-line app that imports torch"
    yield Row("first screen playing", "page", "190 x 228", ours, peak, peer, theirs, target=0.5)


def each_page(server: Server, tabs: BrowserContext) -> Iterator[Row]:
    """Every page by its address, then each of its tabs and views."""
    for name, title, _ in (entry for section in PAGES.values() for entry in section):
        with tabs.new_page() as page:
            seconds = timed(
                page, partial(page.goto, server.url + (name if name != HOME_PAGE else ""))
            )
            yield Row(f"{title}: open", "page", "default", seconds, server.peak_mb)
            choices = page.get_by_test_id("stTabs").first.get_by_role("tab").all()[1:]
            if name in WITH_VIEWS:
                views = page.get_by_test_id("stButtonGroup").first
                views.wait_for()
                choices += views.get_by_role("radio").all()[1:]
            for choice in choices:
                label = choice.inner_text()
                seconds = timed(page, choice.click, may_not_run=True)
                yield Row(f"{title}: {label}", "page", "default", seconds, server.peak_mb)


def data_page(server: Server, tabs: BrowserContext) -> Iterator[Row]:
    for size, folder in FOLDERS.items():
        with tabs.new_page() as page:
            timed(page, partial(page.goto, f"{server.url}data"))
            page.get_by_placeholder("Path").fill(str(ARCHIVE / folder))
            actions = {
                "open a folder": partial(page.get_by_placeholder("Path").press, "Enter"),
                "crop": partial(
                    page.get_by_role("slider", name="Rows to keep").first.press, "PageUp"
                ),
            }
            for name, action in actions.items():
                yield Row(f"Data: {name}", "page", size, timed(page, action), server.peak_mb)


def buttons(server: Server, tabs: BrowserContext) -> Iterator[Row]:
    """Each button that starts work, until its first result. The training run is left going."""
    for path, (button, result, size) in BUTTONS.items():
        with tabs.new_page() as page:
            timed(page, partial(page.goto, server.url + path))
            start = time.perf_counter()
            page.get_by_role("button", name=button).click()
            shown(page, result)
            seconds = time.perf_counter() - start
            yield Row(
                f"{page.locator('h1').inner_text()}: {button}",
                "page",
                size,
                seconds,
                server.peak_mb,
            )


def while_training(server: Server, tabs: BrowserContext) -> Iterator[Row]:
    with tabs.new_page() as page:
        try:
            timed(page, partial(open_case, page, server, {"issue": 40}))
            for name in ("issue time", "threshold", "add a model"):
                seconds = timed(page, interactions(page)[name])
                yield Row(f"Forecast while training: {name}", "page", "190 x 228", seconds)
        finally:
            page.goto(f"{server.url}train")
            page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
            page.get_by_role("button", name="Resume").wait_for()


def interactions(page: Page) -> dict[str, Callable[[], object]]:
    def add_model() -> None:
        page.get_by_role("combobox", name="Models").click()
        page.get_by_role("option", name="Persistence").click()
        page.keyboard.press("Escape")

    views = ("Chance", "Accumulation", "Issue times", "Members")
    radios = {view: page.get_by_role("radio", name=view) for view in views}
    return {
        "issue time": partial(page.get_by_role("slider", name="Issue time").press, "ArrowRight"),
        "threshold": page.get_by_test_id("stNumberInputStepUp").click,
        "add a model": add_model,
        **{f"{view.lower()} view": radio.click for view, radio in radios.items() if radio.count()},
        "click a place": page.locator(".map").first.click,
    }


def open_case(page: Page, server: Server, query: Mapping[str, object]) -> None:
    page.goto(f"{server.url}?{urlencode(query)}")
    shown(page, PLAYING)
    page.get_by_role("radio", name="Members").wait_for()


def forecast_page(server: Server, tabs: BrowserContext) -> Iterator[Row]:
    for size, query in CASES.items():
        if isinstance(query.get("case"), Path) and not ARCHIVE.is_dir():
            continue
        with tabs.new_page() as page:
            seconds = timed(page, partial(open_case, page, server, query))
            yield Row("Forecast: open a case", "page", size, seconds, server.peak_mb)
            for name, action in interactions(page).items():
                seconds = timed(page, action)
                yield Row(f"Forecast: {name}", "page", size, seconds, server.peak_mb)


def continental(browser: Browser) -> Iterator[Row]:
    for note, options in {"coarsened, by default": {}, "whole": {"read.coarsen": 1}}.items():
        with serving(browser, app_root() / "app.py") as (server, tabs):
            page, query = tabs.new_page(), {"case": ARCHIVE / "mrms" / "20190610", **options}
            seconds = timed(page, partial(open_case, page, server, query))
            size = "12 x 3500 x 7000"
            yield Row("Forecast: open MRMS", "page", size, seconds, server.peak_mb, note=note)


def classroom(browser: Browser, size: int = CLASS_SIZE) -> Iterator[Row]:
    with serving(browser, app_root() / "app.py") as (server, tabs):

        def arrive(count: int) -> None:
            pages = [tabs.new_page() for _ in range(count)]
            for page in pages:
                page.goto(server.url, wait_until="commit")
            for page in pages:
                page.get_by_role("button", name="Pause").click()
                page.get_by_test_id("stTable").wait_for()

        arrive(1)
        alone, cpu, start = server.peak_mb, server.process.cpu_times(), time.perf_counter()
        for waiting in range(size - 1, 0, -AT_ONCE):
            arrive(min(waiting, AT_ONCE))
        seconds = (time.perf_counter() - start) / (size - 1)
        worked = (sum(server.process.cpu_times()[:2]) - sum(cpu[:2])) / (size - 1)
        note = f"a tab, of which the server works {worked:.2f} s; {alone:.0f} MB with one tab"
        yield Row(
            "a class opens the app", "page", f"{size} tabs", seconds, server.peak_mb, note=note
        )


def run() -> Iterator[Row]:
    with chromium() as browser:
        yield from against_plotly(browser)
        yield from first_screen(browser)
        with serving(browser, app_root() / "app.py") as (server, tabs):
            yield from each_page(server, tabs)
            yield from forecast_page(server, tabs)
            if ARCHIVE.is_dir():
                yield from data_page(server, tabs)
            yield from buttons(server, tabs)
            yield from while_training(server, tabs)
        if ARCHIVE.is_dir():
            yield from continental(browser)
        yield from classroom(browser)
