"""Finds kubelet's directory where that is not the one that the agent was told."""

import re
from contextlib import suppress
from pathlib import Path

from kubexpu.agent.settings import Settings

_ROOT_DIR = re.compile(rb"\0--root[-_]dir[=\0](/[^\0]*)")


def find_root(settings: Settings) -> Path:
    """Kubelet's own command line comes first: with a wrong one, cards would be served all the same,
    and every pod that the API server has lost would be taken to have stopped."""
    for process in settings.on_host(Path("/proc")).glob("[0-9]*"):
        with suppress(OSError, ValueError):
            if (process / "comm").read_bytes() != b"kubelet\n":
                continue
            if named := _ROOT_DIR.search((process / "cmdline").read_bytes()):
                root = Path(named[1].decode())
                if root != settings.kubelet_dir and (settings.on_host(root) / "pods").is_dir():
                    return settings.on_host(root)
    return settings.kubelet_dir
