"""A real Chromium, and a `kubexpu` command that serves a page for it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync")
MISSING = "there is no Chromium on PATH; `scripts/setup --tests` installs Debian's"


def find_chromium() -> str | None:
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium() or sys.exit(MISSING), args=FLAGS
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def serving_command(*arguments: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yields the page's address, and ends the command as Ctrl-C would."""
    command = [sys.executable, "-m", "kubexpu", *arguments, "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = next((line for line in process.stdout or () if line.startswith('{"url"')), None)
            if said is None:
                raise RuntimeError(f"kubexpu {arguments[0]} ended with {process.wait()}")
            yield json.loads(said)["url"], process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
