"""Headless Chromium that can reach nothing but files and loopback."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlparse

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def browser_page(width=1400, height=900):
    """Yield a page whose `problems` are its console errors and `outside` its blocked requests."""
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    if not program:
        pytest.skip("Chromium is not on PATH, and CHROMIUM does not name it.")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.problems, page.outside = [], []
        page.on("console", lambda line: line.type == "error" and page.problems.append(line.text))
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("dialog", lambda dialog: (page.problems.append("a dialog"), dialog.dismiss()))
        page.route(
            _is_outside, lambda route: (page.outside.append(route.request.url), route.abort())
        )
        page.set_default_timeout(60_000)
        yield page
        browser.close()


def _is_outside(url):
    return urlparse(url).hostname not in (None, "127.0.0.1")
