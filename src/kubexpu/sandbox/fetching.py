"""Fetches programs from conda-forge, or the host's package mirror, into the user's cache."""

import asyncio
import fcntl
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kubexpu.errors import KubexpuError

DEBIAN_12, DEBIAN_13 = "bookworm", "trixie"


def cached(name: str, fetch: Callable[[Path], None], progress: Callable[[str], None]) -> Path:
    """The directory of that name, which `fetch` fills the first time."""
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


def from_conda(specs: Sequence[str], prefix: Path) -> None:
    try:
        import rattler
    except ModuleNotFoundError:  # The image and the offline archive leave it out.
        raise KubexpuError(
            f"this build cannot fetch {prefix.name}; install kubexpu with pip for that"
        ) from None

    async def install() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # Rattler's errors have no common base.
        raise KubexpuError(f"cannot fetch {prefix.name} from conda-forge: {error}") from error


def from_debian(package: str, suite: str, target: Path) -> None:
    with debian_packages([package], suite) as (file,):
        output_of(["dpkg", "--extract", str(file), str(target)])


@contextmanager
def debian_packages(
    packages: Sequence[str], suite: str, architecture: str | None = None
) -> Iterator[list[Path]]:
    """From that suite on Debian 12 and 13, whose programs run on both; elsewhere, the host's."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        lists, nothing = work / "lists", work / "nothing"
        (lists / "partial").mkdir(parents=True)
        nothing.mkdir()
        options = {"Dir::State::Lists": lists, "Dir::Cache": work, "APT::Sandbox::User": "root"}
        if architecture:
            options |= {"APT::Architecture": architecture, "APT::Architectures": architecture}
        if mirror := debian_mirror():
            sources = work / "sources.list"
            sources.write_text(f"deb {mirror} {suite} main\n")
            options |= {"Dir::Etc::SourceList": sources, "Dir::Etc::SourceParts": nothing}
            # Otherwise a newer one that is installed would be the candidate.
            (status := work / "status").touch()
            options["Dir::State::status"] = status
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        output_of([*apt, "update"], work)
        output_of([*apt, "download", *packages], work)
        yield sorted(work.glob("*.deb"))


def output_of(command: list[str], directory: Path = Path("/")) -> str:
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise KubexpuError(f"cannot fetch a program: {command[0]}: {result.stderr.strip()}")
    return result.stdout


def debian_mirror() -> str | None:
    suite = platform.freedesktop_os_release().get("VERSION_CODENAME")
    if suite not in (DEBIAN_12, DEBIAN_13):
        return None
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = output_of([*listing, f"Release: {suite}", "Component: main"]).split()
    # Other people's repositories use the same suite name. Cloud images name a list of mirrors.
    endings = ("/debian", "/debian.list")
    return next((each for each in mirrors if each.rstrip("/").endswith(endings)), None)
