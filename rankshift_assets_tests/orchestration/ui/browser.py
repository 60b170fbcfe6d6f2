"""A real browser that can reach only this machine's loopback address."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PATIENCE = 240_000
"""How many milliseconds a page may take. The limit only keeps a broken test from hanging."""


@contextmanager
def browser_page(url):
    """Yield a page in Chromium whose addresses are relative to `url`. Skip the test if there is no Chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[LOOPBACK_ONLY])
        page = browser.new_page(base_url=url, viewport={"width": 1280, "height": 950})
        page.set_default_timeout(PATIENCE)
        yield page
