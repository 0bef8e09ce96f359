"""The cgroups that hold every process of a sandbox, and by which `down` finds them.

A sandbox has one directory in each hierarchy, with a leaf for the hub and one for each node.
A node's leaf is the root of its cgroup namespace, so kubelet and runc see nothing above it.
"""

import errno
import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kubexpu import linux
from kubexpu.errors import KubexpuError

ROOT = Path("/sys/fs/cgroup")
PREFIX = "kubexpu-sandbox-"
REMOVAL_SECONDS = 60


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def parents() -> list[Path]:
    """Where a sandbox's cgroups go: below the caller's, so that its limits still apply."""
    if is_unified():
        # Version 2 lets no cgroup that holds processes hand controllers on, except the root.
        return [ROOT]
    return [ROOT / _directory_name(controllers) / path for controllers, path in _memberships()]


def enter(sandbox: Iterable[str], leaf: str) -> None:
    for directory in map(Path, sandbox):
        _create(directory)
        # A node that restarts meets its old cgroups, and version 2 lets nothing join a parent.
        for old, _, _ in os.walk(directory / leaf, topdown=False):
            with suppress(OSError):
                Path(old).rmdir()
        _create(directory / leaf)
        (directory / leaf / "cgroup.procs").write_text("0")


def mount_own(target: Path) -> None:
    """Mounts the hierarchies afresh, which inside a cgroup namespace shows only its own part."""
    if is_unified():
        linux.mount("cgroup2", target, "cgroup2")
        (target / "init").mkdir(exist_ok=True)
        (target / "init/cgroup.procs").write_text("0")
        _hand_on_controllers(target)
        return
    linux.mount("tmpfs", target, "tmpfs", options="mode=755")
    for controllers, _ in _memberships():
        directory = target / _directory_name(controllers)
        directory.mkdir()
        linux.mount("cgroup", directory, "cgroup", options=controllers)
        for alias in set(directory.name.split(",")) - {directory.name}:
            (target / alias).symlink_to(directory.name)


def processes(sandbox: Iterable[str]) -> set[int]:
    found: set[int] = set()
    for directory in _walk(sandbox):
        with suppress(OSError):
            found.update(map(int, (directory / "cgroup.procs").read_text().split()))
    return found


def remove(sandbox: Iterable[str]) -> None:
    """Kills what runs in the sandbox's cgroups, and removes them."""
    deadline = time.monotonic() + REMOVAL_SECONDS
    while directories := list(_walk(sandbox)):
        if time.monotonic() > deadline:
            raise KubexpuError(f"{directories[0]} is still in use after {REMOVAL_SECONDS} s")
        for pid in processes(sandbox):
            _kill_member(pid)
        for directory in directories:
            # A container that runc had frozen when it died would never take its signal.
            if (freezer := directory / "freezer.state").exists():
                freezer.write_text("THAWED")
            try:
                directory.rmdir()
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENOENT):
                    raise
        time.sleep(0.05)


def _kill_member(pid: int) -> None:
    # The descriptor pins the process, so a number that was reused meanwhile is never signalled.
    with suppress(ProcessLookupError, FileNotFoundError):
        descriptor = os.pidfd_open(pid)
        try:
            if PREFIX in Path(f"/proc/{pid}/cgroup").read_text():
                signal.pidfd_send_signal(descriptor, signal.SIGKILL)
        finally:
            os.close(descriptor)


def _walk(sandbox: Iterable[str]) -> Iterator[Path]:
    """Deepest first."""
    for top in sandbox:
        if not Path(top).name.startswith(PREFIX):
            raise KubexpuError(f"{top} is not a sandbox's cgroup")
        yield from (Path(directory) for directory, _, _ in os.walk(top, topdown=False))


def _create(directory: Path) -> None:
    if is_unified() and directory.parent != ROOT:
        _hand_on_controllers(directory.parent)
    directory.mkdir(exist_ok=True)
    # A new version 1 cpuset is empty, and nothing can join it.
    for name in ("cpuset.cpus", "cpuset.mems"):
        if not is_unified() and (directory / name).exists():
            (directory / name).write_text((directory.parent / name).read_text())


def _hand_on_controllers(directory: Path) -> None:
    controllers = (directory / "cgroup.controllers").read_text().split()
    (directory / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def _memberships() -> Iterator[tuple[str, str]]:
    """This process's mounted version 1 hierarchies: their controllers, and its path in each."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and (ROOT / _directory_name(controllers)).is_dir():
            yield controllers, path.lstrip("/")


def _directory_name(controllers: str) -> str:
    return controllers.removeprefix("name=")
