"""A browser that fails the test on any error, and on any request that leaves the page's server."""

import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks._browser import MISSING, chromium, find_chromium

PATIENCE_MS = 90_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def required_browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(MISSING)
    with chromium() as browser:
        yield browser


@contextmanager
def visiting(browser, url, **options):
    problems, origin = [], url.partition("?")[0]
    with browser.new_context(**{"locale": "en", **options}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", problems.append)
        page.on("console", lambda said: "net::ERR" in said.text or problems.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(origin) or problems.append(sent.url))
        page.goto(url)
        page.wait_for_selector("#totals")
        yield page
    assert not problems
