"""Fetches Kubernetes, etcd, runc and containerd into the user's cache. Nothing is installed."""

import asyncio
import fcntl
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kubexpu.errors import KubexpuError

SUPPORTING_PACKAGES = ("etcd 3.4.*", "runc 1.4.*", "cni-plugins 1.3.*")
DEBIAN_WITH_CDI = "trixie"


@dataclass(frozen=True)
class Programs:
    directories: tuple[Path, ...]
    cni_dir: Path
    has_cdi: bool


def fetch_programs(kubernetes: str, progress: Callable[[str], None]) -> Programs:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "kubexpu"
    conda = cache / f"kubernetes-{kubernetes}"
    containerd = cache / "containerd"

    def fetch_once(target: Path, fetch: Callable[[], None]) -> None:
        if not (done := target / ".complete").exists():
            progress(f"Fetching {target.name}")
            shutil.rmtree(target, ignore_errors=True)
            fetch()
            done.touch()

    cache.mkdir(parents=True, exist_ok=True)
    with (cache / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fetch_once(conda, lambda: asyncio.run(_fetch_kubernetes(kubernetes, conda)))
        fetch_once(containerd, lambda: _fetch_containerd(containerd))
    tools = containerd / "usr/bin"
    return Programs((conda / "bin", tools), conda / "lib/cni", _has_cdi(tools / "containerd"))


def _has_cdi(containerd: Path) -> bool:
    version = re.search(r"(\d+)\.(\d+)\.\d", _run([str(containerd), "--version"], Path("/")))
    return version is not None and (int(version[1]), int(version[2])) >= (1, 7)


async def _fetch_kubernetes(version: str, prefix: Path) -> None:
    import rattler

    specs = [f"kubernetes-{part} {version}.*" for part in ("server", "node", "client")]
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [*specs, *SUPPORTING_PACKAGES],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # Rattler's errors have no common base.
        raise KubexpuError(
            f"cannot fetch Kubernetes {version} from conda-forge: {error}"
        ) from error


def _fetch_containerd(target: Path) -> None:
    """Conda-forge has no containerd, so it comes from the host's package mirror or the host."""
    if not shutil.which("apt-get"):
        _link_host_containerd(target / "usr/bin")
        return
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        lists, nothing = work / "lists", work / "nothing"
        (lists / "partial").mkdir(parents=True)
        nothing.mkdir()
        options = {"Dir::State::Lists": lists, "Dir::Cache": work, "APT::Sandbox::User": "root"}
        if mirror := _mirror_of_debian_12():
            # Debian 12's containerd has no CDI. Debian 13's has, and runs on 12.
            sources = work / "sources.list"
            sources.write_text(f"deb {mirror} {DEBIAN_WITH_CDI} main\n")
            options |= {"Dir::Etc::SourceList": sources, "Dir::Etc::SourceParts": nothing}
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        _run([*apt, "update"], work)
        _run([*apt, "download", "containerd"], work)
        _run(["dpkg", "--extract", str(next(work.glob("containerd_*.deb"))), str(target)], work)


def _mirror_of_debian_12() -> str | None:
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        return None
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = _run([*listing, "Release: bookworm", "Component: main"], Path("/")).split()
    # Other people's repositories use the same suite name. Cloud images name a list of mirrors.
    endings = ("/debian", "/debian.list")
    return next((each for each in mirrors if each.rstrip("/").endswith(endings)), None)


def _link_host_containerd(directory: Path) -> None:
    directory.mkdir(parents=True)
    for name in ("containerd", "containerd-shim-runc-v2", "ctr"):
        if not (found := shutil.which(name)):
            raise KubexpuError(f"{name} is missing; install containerd 1.7 or later")
        (directory / name).symlink_to(found)


def _run(command: list[str], directory: Path) -> str:
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise KubexpuError(f"cannot fetch containerd: {command[0]}: {result.stderr.strip()}")
    return result.stdout
