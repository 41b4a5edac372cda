"""One app server and one Chromium for all browser tests.

A test fails if any page that it opened showed a Streamlit exception or logged a JavaScript error.
"""

import base64
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

PATIENCE_S = 120
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")

# An exception box can vanish with the next rerun, so report each one as it appears.
WATCH_FOR_EXCEPTIONS = """
const reported = new WeakSet();
new MutationObserver(() => {
  for (const box of document.querySelectorAll('[data-testid="stException"]')) {
    if (!reported.has(box)) console.error(`Streamlit exception: ${box.textContent}`);
    reported.add(box);
  }
}).observe(document, { childList: true, subtree: true });
"""


@dataclass(frozen=True)
class Server:
    """A running app. `home` is its ECHOCAST_HOME, and `home / "data"` its data folder."""

    url: str
    home: Path


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@contextmanager
def serving(home, *options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {"ECHOCAST_HOME": str(home), "ECHOCAST_DATA": str(home / "data")}
    command = [sys.executable, "-m", "echocast", "app", "--port", str(port), "--no-browser"]
    log = home.with_suffix(".log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*command, *options], env=environment, cwd=home, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}", home)
    finally:
        process.kill()
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_S * 1000)
    with playwright.sync_playwright() as driver:
        found = [*filter(None, map(shutil.which, BROWSERS)), driver.chromium.executable_path]
        if not Path(found[0]).exists():
            pytest.skip("needs Chromium on the PATH, or `playwright install chromium`")
        browser = driver.chromium.launch(executable_path=found[0])
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def server(chromium, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as running:
        yield running


@pytest.fixture
def start_server(chromium, tmp_path_factory):
    """Start a further server with these `echocast app` options, for `open_page(on=...)`."""
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(
            serving(tmp_path_factory.mktemp("app"), *options)
        )


@pytest.fixture
def open_page(chromium, server, start_server):
    """Open a path such as "train" or "?steps=6" as a new visitor, and return the page.

    It asks for `start_server` so that pages close before any further server stops.
    """
    contexts, faults = [], []

    def note_error(message):
        # On a deep link Streamlit's client looks for its server under that path first.
        if message.type == "error" and "/_stcore/" not in urlsplit(message.location["url"]).path:
            faults.append(message.text)

    def open_(path="", dark=False, width=1280, height=900, on=None):
        context = chromium.new_context(
            viewport={"width": width, "height": height}, color_scheme="dark" if dark else "light"
        )
        contexts.append(context)
        context.set_default_timeout(PATIENCE_S * 1000)
        context.add_init_script(WATCH_FOR_EXCEPTIONS)
        page = context.new_page()
        page.on("console", note_error)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(f"{(on or server).url}/{path.lstrip('/')}")
        page.get_by_role("heading", level=1).wait_for()
        return page

    yield open_
    for context in contexts:
        context.close()
    assert not faults, "\n".join(faults)


@pytest.fixture
def add_run(server):
    """Give the server a run until the test ends. It is untrained: only its handling is tested."""
    from echocast.forecasting.card import ModelCard
    from echocast.forecasting.weights import save_weights
    from echocast.networks.registry import build_network, network_config

    def add(architecture, name, **facts):
        config = network_config(architecture, frames_in=4, frames_out=6)
        card = ModelCard(architecture, config, frames_out=6, **facts)
        folder = server.home / "runs" / f"untrained-{architecture}"
        save_weights(folder / "weights.safetensors", build_network(architecture, config), card)
        (folder / "run.json").write_text(json.dumps({"name": name}))

    yield add
    for folder in server.home.glob("runs/untrained-*"):
        shutil.rmtree(folder)


@pytest.fixture
def settle():
    """Wait until a page's script has finished. After an action, first wait for its effect."""

    def wait(page):
        page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()

    return wait


class Viewer:
    """The canvas viewer on a page, worked as a user would."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator(".viewer[data-tick]")
        self.titles = page.locator(".panel .title")
        self.captions = page.locator(".panel .caption")
        self.values = page.locator(".panel .value")
        self.position = page.locator(".position")
        self.root.wait_for()

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def pause_at(self, lead):
        self.root.focus()
        for key in ["n", *["ArrowRight"] * lead]:
            self.page.keyboard.press(key)

    def hover(self, across, down, panel=0):
        """Move the mouse to these shares of a map's width and height; return the pixel there."""
        field = self.page.locator(".map").nth(panel)
        box = field.bounding_box()
        field.hover(position={"x": across * box["width"], "y": down * box["height"]})
        row, column = re.search(r"row (\d+), column (\d+)", self.position.inner_text()).groups()
        return int(row), int(column)

    def pixels(self, panel=0, layer="field"):
        """The (y, x, RGBA) content of a panel's "field" or "lines" canvas."""
        url = self.page.locator(f"canvas.{layer}").nth(panel).evaluate("c => c.toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


@pytest.fixture
def viewer_on():
    """Wait for a page's viewer to show its first frame, and return it."""
    return Viewer
