"""Finds the compiled parts that ship inside the package."""

import sysconfig
from pathlib import Path

from kubexpu.errors import KubexpuError


def native_path(name: str) -> Path:
    # An editable install keeps the sources in the checkout and the build in site-packages.
    for package in (Path(__file__).parent, Path(sysconfig.get_path("platlib"), "kubexpu")):
        if (path := package / "_native" / name).exists():
            return path
    raise KubexpuError(f"{name} is missing from this install; reinstall kubexpu")
