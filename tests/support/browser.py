"""Headless Chromium and Firefox, and a tab on a live server that fails its test if the page misbehaves."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from live_server import PATIENCE, Session

_CHROMIUMS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
)  # the first opens a tab in half the time
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
_REFUSALS = "Failed to load resource", "WebSocket connection to"  # Chromium logs each, handled or not
_MAX_TABS = 60
_KEY_TOWARD = """(element) => {
    const place = document.activeElement.compareDocumentPosition(element);
    return place && (place & Node.DOCUMENT_POSITION_PRECEDING ? "Shift+Tab" : "Tab");
}"""
_DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium(playwright):
    if not (program := next(filter(None, map(shutil.which, _CHROMIUMS)), None)):
        pytest.skip("needs chromium on PATH")
    with playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        yield browser


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="session")
def browser(playwright):
    with chromium(playwright) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Signed in to a session of its own."""
    code = server.owner.post("/v1/invitations").json()["code"]
    with tab(browser, f"{server.url}/#code={code}") as opened:
        yield opened


@contextmanager
def firefox(playwright):
    """The ordinary one, over WebDriver BiDi, and not Playwright's own build."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    preferences = {
        "browser.download.alwaysOpenPanel": False,  # which would take the keyboard
        "layout.css.prefers-color-scheme.content-override": 0,  # dark, which Playwright cannot set here
    }
    options = {"channel": "moz-firefox", "executable_path": program, "firefox_user_prefs": preferences}
    with playwright.firefox.launch(**options) as browser:
        yield browser


@contextmanager
def tab(browser, address, **options):
    """With storage of its own. It may log no error, break no policy, and ask no other host for anything."""
    faults, origin = [], address.split("/")[2]
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", lambda line: line.text.startswith(_REFUSALS) or faults.append(line.text))
        context.on("request", lambda sent: sent.url.split("/")[2] == origin or faults.append(sent.url))
        page = context.new_page()
        page.goto(address)
        yield page
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def stored(page):
    return page.evaluate("JSON.parse(localStorage['keytune.session'])")


def session_of(page, server):
    """The page's session, to reach it past the page."""
    expect(page.locator("#steps")).to_be_visible()
    return Session(server, **stored(page))


def reach(control):
    """With Tab and Shift+Tab alone."""
    expect(control).to_be_enabled()
    expect(control).to_be_visible()
    element = control.element_handle()
    for _ in range(_MAX_TABS):
        if not (key := element.evaluate(_KEY_TOWARD)):
            return
        control.page.keyboard.press(key)
    pytest.fail(f"Tab never reaches {control}")


def press(control, key="Enter"):
    reach(control)
    control.page.keyboard.press(key)


def drop(page, files):
    """`files` maps each name to its text."""
    page.evaluate(_DROP, [[name, text] for name, text in files.items()])
