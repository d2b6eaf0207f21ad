"""Chromium on the viewer, for the screenshot, the benchmark and the tests."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--no-proxy-server",
]


@contextlib.contextmanager
def browser_page(width: int, height: int, **device: bool) -> Iterator[Any]:
    """`device` has further options of playwright's `new_page`, such as `has_touch`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height}, ignore_https_errors=True, **device)
        page.set_default_timeout(60_000)
        try:
            yield page
        finally:
            browser.close()
