"""Fetches Helm, and points it at a sandbox."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from kubexpu.sandbox.fetching import cached, from_conda
from kubexpu.sandbox.layout import Layout

NEWEST_HELM = 4


def fetch_helm(progress: Callable[[str], None] = lambda _: None, major: int = NEWEST_HELM) -> Path:
    """Returns the program."""
    fetch = partial(from_conda, [f"kubernetes-helm {major}.*"])
    return cached(f"helm-{major}", fetch, progress) / "bin/helm"


def helm_command(layout: Layout, program: Path) -> list[str]:
    """The command line, with Helm's own files kept inside the sandbox."""
    homes = (
        f"HELM_{kind}_HOME={layout.directory / 'helm'}" for kind in ("CACHE", "CONFIG", "DATA")
    )
    return ["env", *homes, str(program), f"--kubeconfig={layout.kubeconfig}"]
