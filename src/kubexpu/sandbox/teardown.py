"""Removes a sandbox, whatever state it is in."""

import hashlib
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubexpu.errors import KubexpuError
from kubexpu.sandbox import cgroups
from kubexpu.sandbox.layout import Layout


class Busy(KubexpuError):
    pass


@contextmanager
def exclusively(layout: Layout) -> Iterator[None]:
    """Keeps other commands from starting this sandbox. The lock is no file, and ends with us."""
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0kubexpu-{hashlib.sha256(bytes(layout.directory)).hexdigest()}")
        except OSError:
            raise Busy(f"another kubexpu command is using {layout.directory}") from None
        yield


def down_abandoned_demo(layout: Layout) -> bool:
    with suppress(Busy), exclusively(layout.for_demo()):
        return down(layout.for_demo())
    return False


def is_running(layout: Layout) -> bool:
    return layout.plan_file.exists() and bool(cgroups.processes(layout.read_plan().cgroups))


def down(layout: Layout) -> bool:
    """Says whether there was one. Its mounts and links go with its processes' namespaces."""
    if not layout.plan_file.exists():
        return False
    cgroups.remove(layout.read_plan().cgroups)
    # The plan goes last, so that a removal that is cut short can be finished.
    for entry in layout.directory.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry != layout.plan_file:
            entry.unlink()
    layout.plan_file.unlink()
    layout.directory.rmdir()
    return True
