"""Fetches Prometheus and promtool into the user's cache. Nothing is installed.

They have two sources: conda-forge's package has no promtool, and Debian builds its Prometheus
without discovery through the Kubernetes API.
"""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from kubexpu.errors import KubexpuError

VERSION = "2.34"


def fetch_prometheus(progress: Callable[[str], None] = lambda _: None) -> Path:
    """Returns the program."""
    prefix = _cached(f"prometheus-{VERSION}", lambda to: asyncio.run(_from_conda(to)), progress)
    return prefix / "bin/prometheus"


def fetch_promtool(progress: Callable[[str], None] = lambda _: None) -> Path:
    """Returns the program. It checks metrics and rules, but no scrape configuration of ours."""
    if installed := shutil.which("promtool"):
        return Path(installed)
    if not shutil.which("apt-get"):
        raise KubexpuError("promtool is missing; install it, or Prometheus, on the PATH")
    return _cached("promtool", _from_debian, progress) / "promtool"


def _cached(name: str, fetch: Callable[[Path], None], progress: Callable[[str], None]) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "kubexpu"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := cache / name / ".complete").exists():
            progress(f"Fetching {name}")
            shutil.rmtree(done.parent, ignore_errors=True)
            fetch(done.parent)
            done.touch()
    return done.parent


async def _from_conda(prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"prometheus {VERSION}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # Rattler's errors have no common base.
        raise KubexpuError(f"cannot fetch Prometheus from conda-forge: {error}") from error


def _from_debian(target: Path) -> None:
    with tempfile.TemporaryDirectory() as work:

        def run(*command: str) -> str:
            result = subprocess.run(command, cwd=work, capture_output=True, text=True)
            if result.returncode:
                raise KubexpuError(f"cannot fetch promtool: {command[0]}: {result.stderr.strip()}")
            return result.stdout

        Path(work, "partial").mkdir()
        private = (
            f"-oDir::State::Lists={work}",
            f"-oDir::Cache={work}",
            "-oAPT::Sandbox::User=root",
        )
        run("apt-get", "-qq", *private, "update")
        # From Debian 13 on it is a package of its own.
        alone = run("apt-cache", *private, "search", "--names-only", "^promtool$")
        run("apt-get", "-qq", *private, "download", "promtool" if alone else "prometheus")
        run("dpkg", "--extract", str(next(Path(work).glob("*.deb"))), "files")
        target.mkdir()
        shutil.copy(Path(work, "files/usr/bin/promtool"), target)
