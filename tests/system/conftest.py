import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from rig import PATIENCE, Broker

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="session")
def codi():
    if "CODI_COMMAND" not in os.environ:
        pytest.skip("CODI_COMMAND is not set")
    return Path(os.environ["CODI_COMMAND"]).resolve()


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """The folder of `codi serve`'s history, which must not be the user's own."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/codi"


@pytest.fixture
def spawn(tmp_path):
    """Starts a process in the test's folder, and kills it afterwards."""
    processes = []

    def start(*command, **options):
        command = list(map(str, command))
        processes.append(
            subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, **options)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def pick(codi, spawn):
    """Starts `codi pick`, and returns its page's address."""
    return lambda *arguments: spawn(codi, "pick", *arguments).stdout.readline().strip()


@pytest.fixture
def broker(spawn, tmp_path):
    broker = Broker(spawn, tmp_path)
    yield broker
    broker.client.disconnect()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "scripts/test installs chromium"
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser, request):
    """Opens a page that must raise no error. CODI_SCREENSHOTS names a folder for a final screenshot."""
    pages, errors = [], []

    def open_page(url, width=1280, height=760, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": height}, **options))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    yield open_page
    for number, page in enumerate(pages):
        if folder := os.environ.get("CODI_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}-{number}.png", full_page=True)
        page.close()
    assert not errors
