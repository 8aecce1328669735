"""A page in Chromium that can reach only loopback, and that records what went wrong."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.programs import require

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    """While it is open, Playwright's event loop runs in this thread."""
    from playwright.sync_api import sync_playwright

    program = require("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=_FLAGS))
        browser.close()


@pytest.fixture
def browser():
    """A file with several such tests overrides this, so that they share one."""
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """`page.errors` has the console's errors, and `page.outside` each address off loopback."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(90_000)
    page.errors, page.outside = [], []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", lambda sent: _is_outside(sent.url) and page.outside.append(sent.url))
    yield page
    page.close()


def _is_outside(url):
    return url.startswith("http") and urlsplit(url).hostname not in ("127.0.0.1", "localhost")
