"""Finds out, before anything is made, whether this host can run a sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox import cgroups

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
HOST_PROGRAMS = {
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "mount": "mount",
    "ip": "iproute2",
    "ldd": "libc-bin",
    "ldconfig": "libc-bin",
}


class CannotStart(KubexpuError):
    """The host lacks something that the sandbox needs."""


def check_host() -> None:
    if missing := _find_missing():
        raise CannotStart(f"the sandbox needs {missing}")


def _find_missing() -> str | None:
    if sys.platform != "linux":
        return "Linux"
    if os.geteuid() != 0:
        return "root, to make namespaces and cgroups"
    for program, package in HOST_PROGRAMS.items():
        if not shutil.which(program, path=SYSTEM_PATH):
            return f"the program {program}, from the package {package}"
    trial = subprocess.run(
        ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "true"],
        env={"PATH": SYSTEM_PATH},
        capture_output=True,
        text=True,
    )
    if trial.returncode:
        return f"the right to make namespaces ({trial.stderr.strip()})"
    parents = cgroups.parents()
    if not parents or not all(os.access(parent, os.W_OK) for parent in parents):
        return "writable cgroups under /sys/fs/cgroup"
    if cgroups.is_unified():
        handed_on = (cgroups.ROOT / "cgroup.subtree_control").read_text().split()
        if missing := {"cpu", "memory", "pids"} - set(handed_on):
            return f"{', '.join(sorted(missing))} in {cgroups.ROOT}/cgroup.subtree_control"
    if "overlay" not in Path("/proc/filesystems").read_text().split():
        return "the overlay file system (modprobe overlay)"
    return None
