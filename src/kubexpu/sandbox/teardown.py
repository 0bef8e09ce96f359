"""Removes a sandbox, whatever state it is in."""

import shutil

from kubexpu.sandbox import cgroups
from kubexpu.sandbox.layout import Layout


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
