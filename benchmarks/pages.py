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

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Browser, BrowserContext, Page, sync_playwright

from benchmarks.harness import ARCHIVE, Row
from echocast.storage import app_root
from echocast.ui.frame import HOME_PAGE, PAGES

CLASS_SIZE, AT_ONCE = 30, 5
PLAYING = ".viewer[data-tick]"
CASES = {
    "64 x 64": {"case": "moving-mnist"},
    "190 x 228": {"issue": 20},
    "1226 x 760": {"case": ARCHIVE / "fmi" / "pgm" / "20160928"},
}
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
WATCH = """
window.runs = window.sent = 0;
window.roots = [document];
const attach = Element.prototype.attachShadow;
Element.prototype.attachShadow = function (options) {
  return (roots[roots.length] = attach.call(this, options));
};
window.WebSocket = class extends WebSocket {
  constructor(...address) {
    super(...address);
    // Streamlit's short "script finished" message ends in protobuf field 6, set to 0.
    this.addEventListener("message", ({ data }) => {
      if (data.byteLength < 200 && `${new Uint8Array(data.slice(-2))}` === "48,0") runs += 1;
    });
  }
  send(message) {
    sent += 1;
    super.send(message);
  }
};
"""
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


class Server:
    """`streamlit run` on a free port, with its memory watched."""

    def __init__(self, script: Path, home: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.peak_mb = f"http://127.0.0.1:{self.port}/", 0.0
        options = {
            "server.port": self.port,
            "server.address": "127.0.0.1",
            "server.headless": True,
            "server.fileWatcherType": "none",
            "browser.gatherUsageStats": False,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        self.process = psutil.Popen(
            [sys.executable, "-m", "streamlit", "run", script, *flags],
            env=os.environ | {"ECHOCAST_HOME": home, "ECHOCAST_DATA": home},
            cwd=Path(__file__).parents[1],
            stdout=subprocess.DEVNULL,
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with suppress(psutil.Error):
            while True:
                self.peak_mb = max(self.peak_mb, self.process.memory_info().rss / 1e6)
                time.sleep(0.05)

    def wait_until_listening(self) -> None:
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        raise RuntimeError("The server did not start.")


@contextmanager
def serving(browser: Browser, script: Path) -> Iterator[tuple[Server, BrowserContext]]:
    with (
        tempfile.TemporaryDirectory() as home,
        browser.new_context(viewport={"width": 1280, "height": 900}) as tabs,
    ):
        tabs.set_default_timeout(300_000)
        tabs.add_init_script(WATCH)
        server = Server(script, home)
        try:
            server.wait_until_listening()
            yield server, tabs
        finally:
            server.process.kill()
            server.process.wait()


def shown(page: Page, selector: str) -> None:
    """Looks at every display frame: a locator's own retries are up to half a second apart."""
    page.wait_for_function(
        "(wanted) => roots.some((root) => root.querySelector(wanted))", arg=selector
    )
    page.evaluate(PAINTED)


def timed(page: Page, action: Callable[[], object], *, may_not_run: bool = False) -> float:
    """Seconds from an action until the run that it starts has ended and been painted."""
    runs, sent = page.evaluate("[window.runs ?? 0, window.sent]")
    start = time.perf_counter()
    action()
    if not may_not_run or page.evaluate(f"{PAINTED}.then(() => sent)") > sent:
        page.wait_for_function(
            f"runs > {runs} && document.querySelector('[data-test-script-state=notRunning] h1')"
        )
    page.evaluate(PAINTED)
    if page.get_by_test_id("stException").count():
        raise RuntimeError(f"{page.url} raised an exception.")
    return time.perf_counter() - start


def against_plotly(browser: Browser) -> Iterator[Row]:
    paint: dict[str, list[float]] = {side: [] for side in SIDES}
    step = {}
    with serving(browser, Path(__file__).with_name("pages_peer.py")) as (server, tabs):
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
    """Every page by its address, then each of its tabs."""
    for name, title, _ in (entry for section in PAGES.values() for entry in section):
        with tabs.new_page() as page:
            seconds = timed(page, partial(page.goto, server.url + name * (name != HOME_PAGE)))
            yield Row(f"{title}: open", "page", "default", seconds, server.peak_mb)
            for tab in page.get_by_test_id("stTabs").first.get_by_role("tab").all()[1:]:
                seconds, label = timed(page, tab.click, may_not_run=True), tab.inner_text()
                yield Row(f"{title}: {label}", "page", "default", seconds, server.peak_mb)


def interactions(page: Page) -> dict[str, Callable[[], object]]:
    def add_model() -> None:
        page.get_by_role("combobox", name="Models").click()
        page.get_by_role("option", name="Persistence").click()
        page.keyboard.press("Escape")

    return {
        "issue time": partial(page.get_by_role("slider", name="Issue time").press, "ArrowRight"),
        "threshold": page.get_by_test_id("stNumberInputStepUp").click,
        "add a model": add_model,
        "click a place": page.locator(".map").first.click,
    } | {
        f"{view.lower()} view": page.get_by_role("radio", name=view).click
        for view in ("Chance", "Accumulation", "Issue times", "Members")
        if page.get_by_role("radio", name=view).count()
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
    query = {"case": ARCHIVE / "mrms" / "20190610", "read.coarsen": 1}
    with serving(browser, app_root() / "app.py") as (server, tabs):
        page = tabs.new_page()
        seconds = timed(page, partial(open_case, page, server, query))
        size, note = "12 x 3500 x 7000", "decoded, forecast and scored on the whole grid"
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


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as driver:
        found = shutil.which("chromium") or shutil.which("google-chrome")
        with driver.chromium.launch(executable_path=found) as browser:
            yield browser


def run() -> Iterator[Row]:
    with chromium() as browser:
        yield from against_plotly(browser)
        yield from first_screen(browser)
        with serving(browser, app_root() / "app.py") as (server, tabs):
            yield from each_page(server, tabs)
            yield from forecast_page(server, tabs)
        if ARCHIVE.is_dir():
            yield from continental(browser)
        yield from classroom(browser)
