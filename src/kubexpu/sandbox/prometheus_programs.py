"""Fetches Prometheus and promtool into the user's cache. Nothing is installed.

They have two sources: conda-forge's package has no promtool, and Debian builds its Prometheus
without discovery through the Kubernetes API.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox.fetching import DEBIAN_12, cached, from_conda, from_debian

VERSION = "2.34"


def fetch_prometheus(progress: Callable[[str], None] = lambda _: None) -> Path:
    """Returns the program."""
    fetch = partial(from_conda, [f"prometheus {VERSION}.*"])
    return cached(f"prometheus-{VERSION}", fetch, progress) / "bin/prometheus"


def fetch_promtool(progress: Callable[[str], None] = lambda _: None) -> Path:
    """Returns the program. It checks metrics and rules, but no scrape configuration of ours."""
    if installed := shutil.which("promtool"):
        return Path(installed)
    if not shutil.which("apt-get"):
        raise KubexpuError("promtool is missing; install it, or Prometheus, on the PATH")
    fetch = partial(from_debian, "prometheus", DEBIAN_12)
    return cached("prometheus-debian", fetch, progress) / "usr/bin/promtool"
