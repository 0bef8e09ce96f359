"""What is being built, for which machines, and with which tools."""

import enum
import hashlib
import os
import platform
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox.fetching import cached
from kubexpu.sandbox.registry import GO_ARCHITECTURES

REPOSITORY = Path(__file__).resolve().parents[1]
LOCK_FILE = REPOSITORY / "requirements.lock"
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
VERSION: str = PROJECT["version"]
TOOLS = Path(sys.executable).parent


class Architecture(enum.StrEnum):
    X86_64 = "x86_64"
    AARCH64 = "aarch64"

    @classmethod
    def of_this_host(cls) -> "Architecture":
        return cls(platform.machine())

    @property
    def short_name(self) -> str:
        """As Debian and container images spell it."""
        return GO_ARCHITECTURES[self]

    @property
    def triplet(self) -> str:
        return f"{self}-linux-gnu"

    @property
    def loader(self) -> str:
        return "ld-linux-x86-64.so.2" if self is self.X86_64 else "ld-linux-aarch64.so.1"


def report(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def run(*command: str | Path) -> str:
    """The environment's own tools come first on the path."""
    environment = os.environ | {"PATH": f"{TOOLS}:{os.environ.get('PATH', os.defpath)}"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise KubexpuError(f"{command[0]} failed:\n{result.stdout}{result.stderr}".rstrip())
    return result.stdout


def cached_by(name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """A directory in the user's cache, which is made again when `inputs` print differently."""
    return cached(f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}", make, report)
