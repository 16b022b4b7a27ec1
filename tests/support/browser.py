"""Headless Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.redis_servers import require_program


@contextmanager
def chromium():
    """The headless shell is the same engine without a window's toolbars, at half the cost."""
    program = shutil.which("chromium-headless-shell") or require_program("chromium")
    flags = ["--disable-background-networking", "--no-proxy-server", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)
