"""A page in the system's Chromium, which makes no request of its own."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def program():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def page(width=1100, height=900):
    if not program():
        raise SystemExit("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program(), args=FLAGS) as browser,
    ):
        yield browser.new_page(viewport={"width": width, "height": height})
