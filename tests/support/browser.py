"""A page in Chromium that can reach only loopback, and that records what went wrong."""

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


@pytest.fixture
def page():
    """`page.errors` has the console's errors, and `page.outside` each address off loopback."""
    from playwright.sync_api import sync_playwright

    chromium = require("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(90_000)
        page.errors, page.outside = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda sent: _is_outside(sent.url) and page.outside.append(sent.url))
        yield page
        browser.close()


def _is_outside(url):
    return url.startswith("http") and urlsplit(url).hostname not in ("127.0.0.1", "localhost")
