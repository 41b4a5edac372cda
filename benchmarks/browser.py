"""A server and a Chromium to time pages with."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import Browser, BrowserContext, Page, sync_playwright

PLAYING = ".viewer[data-tick]"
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


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as driver:
        found = shutil.which("chromium") or shutil.which("google-chrome")
        with driver.chromium.launch(executable_path=found) as browser:
            yield browser
