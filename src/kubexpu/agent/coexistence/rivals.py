"""Finds the other device plugins that serve this node's cards.

Kubelet gives a name to whoever registers last, and does not say who that was. So a plugin is known
by its socket, which it opens before it registers. It is never called: NVIDIA's would send us the
news of a fault that is meant for kubelet.
"""

import os
import socket
import struct
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from msgspec import Struct

from kubexpu.agent.health.processes import identify
from kubexpu.agent.kubelet.records import KubeletRecords
from kubexpu.agent.stored import read_stored, write_stored
from kubexpu.model.chips import Vendor
from kubexpu.model.coexistence import OWN_SOCKET_PREFIX, vendor_of_socket

GRACE_SECONDS = 10
"""For a DaemonSet to replace its pod."""

_LIBRARIES = {Vendor.NVIDIA: b"/libnvidia-ml.so", Vendor.ASCEND: b"/libdcmi.so"}
_CREDENTIALS = struct.Struct("iII")


class Rival(Struct, frozen=True):
    vendor: Vendor
    pod_uid: str | None = None


class _Stored(Struct, kw_only=True):
    """After a reboot the agent may be the first to start."""

    version: Literal[1] = 1
    sockets: dict[str, Rival] = {}


class Rivals:
    def __init__(
        self,
        kubelet: KubeletRecords,
        vendors: Collection[Vendor],
        path: Path,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._kubelet = kubelet
        self._vendors = vendors
        self._path = path
        self._clock = clock
        self._known = read_stored(path, _Stored).sockets
        self._last_seen = dict.fromkeys(self._known, clock())
        self._pids: dict[str, int] = {}
        self._harmless: dict[str, tuple[int, int]] = {}
        """The inode and change time of each socket that serves something else."""

    def look(self) -> dict[str, Rival]:
        """By socket. A starting kubelet deletes them all, and a plugin may take a while to notice
        or to restart, so it counts for as long as its process or its pod is there."""
        now, found = self._clock(), self._listening()
        known = self._known | found
        for name, rival in known.items():
            if name in found or self._lives(name, rival):
                self._last_seen[name] = now
        known = {
            name: rival
            for name, rival in known.items()
            if now - self._last_seen[name] < GRACE_SECONDS and rival.vendor in self._vendors
        }
        if known != self._known:
            self._known = known
            write_stored(self._path, _Stored(sockets=known))
        return known

    def _lives(self, name: str, rival: Rival) -> bool:
        if name in self._pids and identify(self._pids[name]).name is None:
            del self._pids[name]
        return name in self._pids or bool(rival.pod_uid and self._kubelet.still_has(rival.pod_uid))

    def _listening(self) -> dict[str, Rival]:
        try:
            with os.scandir(self._kubelet.plugins_dir) as entries:
                sockets = [each for each in entries if _may_be_a_plugin(each.name)]
            return {each.name: rival for each in sockets if (rival := self._rival_at(each))}
        except OSError:  # Kubelet has yet to make the directory, or is emptying it.
            return {}

    def _rival_at(self, entry: os.DirEntry[str]) -> Rival | None:
        status = entry.stat(follow_symlinks=False)
        stamp = status.st_ino, status.st_ctime_ns
        if self._harmless.get(entry.name) == stamp or (pid := _listener(entry.path)) is None:
            return None
        vendor = vendor_of_socket(entry.name) or _vendor_loaded_by(pid)
        if vendor is None or vendor not in self._vendors:
            self._harmless[entry.name] = stamp
            return None
        if self._pids.get(entry.name) == pid and entry.name in self._known:
            return self._known[entry.name]
        self._pids[entry.name] = pid
        return Rival(vendor, identify(pid).pod_uid)


def _may_be_a_plugin(name: str) -> bool:
    return not name.startswith((OWN_SOCKET_PREFIX, "kubelet.sock", "kubelet_internal", "."))


def _listener(path: str) -> int | None:
    """Its pid, or 0 if that is hidden. None for a socket that has outlived its server."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:  # Its queue is full.
            return 0
        except OSError:
            return None
        peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid: int = _CREDENTIALS.unpack(peer)[0]
    return pid


def _vendor_loaded_by(pid: int) -> Vendor | None:
    """Whatever it calls its socket, a plugin for cards has loaded their management library."""
    try:
        maps = Path(f"/proc/{pid}/maps").read_bytes()
    except OSError:
        return None
    return next((vendor for vendor, library in _LIBRARIES.items() if library in maps), None)
