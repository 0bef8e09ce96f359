"""What the proofs fetch, by package name, into the user's cache."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from kubexpu.sandbox import fetching

REPOSITORY = Path(__file__).resolve().parents[2]
DEBIAN_PYTHON = "3.11"


def cached(name, fetch):
    def fetch_with_scratch(directory):
        directory.mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            fetch(directory, Path(scratch))

    return fetching.cached(f"proofs-{name}", fetch_with_scratch, print)


def wheel_headers(requirement):
    """The headers in a vendor's wheel. Nothing is installed, and none of its code runs."""

    def fetch(directory, scratch):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        choice = ["--only-binary", ":all:", "--python-version", DEBIAN_PYTHON]
        subprocess.run([*pip, *choice, requirement], check=True)
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
            wheel.extractall(directory, [name for name in wheel.namelist() if name.endswith(".h")])

    return cached(requirement.replace("==", "-"), fetch)


def arm_system():
    """Debian's Python for aarch64 with its libraries, unpacked. apt's own state is left alone."""

    def fetch(directory, scratch):
        for name in ("lists/partial", "archives/partial"):
            (scratch / name).mkdir(parents=True)
        (scratch / "status").touch()
        options = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": scratch,
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::extended_states": scratch / "extended_states",
            "Dir::State::status": scratch / "status",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        download = ["install", "--download-only", "--no-install-recommends"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, *download, f"python{DEBIAN_PYTHON}"], check=True)
        for package in scratch.glob("archives/*.deb"):
            subprocess.run(["dpkg", "--extract", package, directory], check=True)

    return cached(f"python{DEBIAN_PYTHON}-arm64", fetch)


def arm_packages(*names):
    """The locked versions of Python packages that have compiled parts, for aarch64."""
    lock = (REPOSITORY / "requirements.lock").read_text().splitlines()
    pins = [line for line in lock if line.partition("==")[0] in names]

    def fetch(directory, _):
        uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps"]
        choice = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", DEBIAN_PYTHON]
        subprocess.run([*uv, *choice, "--target", directory, *pins], check=True)

    return cached(f"packages-arm64-{hashlib.sha256(repr(pins).encode()).hexdigest()[:12]}", fetch)
