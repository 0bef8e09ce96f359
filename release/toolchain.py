"""The compiler for an architecture, and the oldest C library that the results must run under."""

import shutil
from functools import partial
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox.fetching import cached, from_conda
from release.project import Architecture, report

OLDEST_GLIBC = "2.17"
"""CentOS 7's."""


def compiler_for(architecture: Architecture) -> str:
    if architecture is Architecture.of_this_host():
        return "cc"
    if not shutil.which(name := f"{architecture.triplet}-gcc"):
        packages = f"gcc-{architecture.triplet} libc6-dev-{architecture.short_name}-cross"
        raise KubexpuError(f"{name} is missing: apt-get install {packages.replace('_', '-')}")
    return name


def old_glibc(architecture: Architecture) -> Path:
    """A root with its headers and libraries."""
    package = f"sysroot_linux-{architecture.removeprefix('x86_')}"
    fetch = partial(from_conda, [f"{package} {OLDEST_GLIBC}.*"])
    prefix = cached(f"glibc-{OLDEST_GLIBC}-{architecture}", fetch, report)
    return prefix / f"{architecture}-conda-linux-gnu/sysroot"
