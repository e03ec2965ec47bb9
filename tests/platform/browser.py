"""The benchmarks' browser, for tests that skip without one."""

import pytest

from benchmarks.rigs import browser


def page():
    if not browser.program():
        pytest.skip("Chromium is not installed")
    return browser.page()
