"""Kubernetes, etcd and the container engines of a sandbox. Nothing is installed on the host."""

import re
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox.fetching import (
    DEBIAN_12,
    DEBIAN_13,
    cached,
    from_conda,
    from_debian,
    output_of,
)
from kubexpu.sandbox.layout import Runtime

SUPPORTING_PACKAGES = ("etcd 3.4.*", "runc 1.4.*", "cni-plugins 1.3.*")
DEBIAN_WITH_CDI = DEBIAN_13

# Each runtime's programs besides the common ones: Debian 12's package, a program, and its version.
_CONTAINERD_1_6 = ("containerd", "containerd", "1.6")
_OLD_ENGINES = {
    Runtime.CONTAINERD_1_6: (_CONTAINERD_1_6,),
    Runtime.DOCKER: (("docker.io", "docker", "20.10"), _CONTAINERD_1_6),
}


@dataclass(frozen=True)
class Programs:
    directories: tuple[Path, ...]
    cni_dir: Path
    has_cdi: bool
    engine_dirs: Mapping[Runtime, tuple[Path, ...]] = field(default_factory=dict)
    """What comes before `directories` on the nodes of a runtime."""


def fetch_programs(
    kubernetes: str, progress: Callable[[str], None], runtimes: Collection[Runtime] = ()
) -> Programs:
    parts = (f"kubernetes-{part} {kubernetes}.*" for part in ("server", "node", "client"))
    fetch = partial(from_conda, (*parts, *SUPPORTING_PACKAGES))
    conda = cached(f"kubernetes-{kubernetes}", fetch, progress)
    tools = cached("containerd", _fetch_containerd, progress) / "usr/bin"
    engine_dirs = {
        runtime: tuple(path for each in engines for path in _old_engine(*each, progress))
        for runtime, engines in _OLD_ENGINES.items()
        if runtime in runtimes
    }
    has_cdi = _version_of(tools / "containerd") >= (1, 7)
    return Programs((conda / "bin", tools), conda / "lib/cni", has_cdi, engine_dirs)


def _old_engine(
    package: str, program: str, version: str, progress: Callable[[str], None]
) -> tuple[Path, ...]:
    if not shutil.which("apt-get"):
        raise KubexpuError(
            f"{program} {version} comes from Debian 12, and this host has no apt-get"
        )
    root = cached(f"{program}-{version}", partial(from_debian, package, DEBIAN_12), progress)
    if (found := ".".join(map(str, _version_of(root / "usr/bin" / program)))) != version:
        raise KubexpuError(f"this host's mirror has {program} {found}; Debian 12's has {version}")
    return root / "usr/bin", root / "usr/sbin"


def _version_of(program: Path) -> tuple[int, int]:
    version = re.search(r"(\d+)\.(\d+)\.\d", output_of([str(program), "--version"]))
    return (int(version[1]), int(version[2])) if version else (0, 0)


def _fetch_containerd(target: Path) -> None:
    """Conda-forge has none, and Debian 12's has no CDI."""
    if shutil.which("apt-get"):
        from_debian("containerd", DEBIAN_WITH_CDI, target)
        return
    (directory := target / "usr/bin").mkdir(parents=True)
    for name in ("containerd", "containerd-shim-runc-v2", "ctr"):
        if not (found := shutil.which(name)):
            raise KubexpuError(f"{name} is missing; install containerd 1.7 or later")
        (directory / name).symlink_to(found)
