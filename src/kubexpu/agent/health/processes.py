"""The processes on each chip, read once for all who need them."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.agent.claims import reference_of_process
from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import Driver

_UID = r"([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){4}[0-9a-f]{8})"
_CONTAINER_IN_CGROUP = re.compile(r"[0-9a-f]{64}")
_POD_IN_CGROUP = re.compile(rf"[/-]pod{_UID}")
# The host's own mounts name pods too, but none of them is one of kubelet's files for a container.
_POD_IN_MOUNTS = re.compile(rf"/{_UID}/(?:etc-hosts /etc/hosts |containers/\S+ /dev/termination)")


class Process(Struct, frozen=True, kw_only=True):
    pid: int
    memory_bytes: int = 0
    name: str | None = None
    """None if it has ended, or is hidden from the agent."""
    reference: str | None = None
    """The claim of its container."""
    pod_uid: str | None = None
    container_id: str | None = None


class Census:
    def __init__(self) -> None:
        self.latest: dict[str, tuple[Process, ...]] = {}
        """By the chip's UUID. A chip is absent while its list cannot be read."""
        self._awaited: dict[str, list[asyncio.Future[tuple[Process, ...]]]] = {}

    def next(self, chip: Chip) -> asyncio.Future[tuple[Process, ...]]:
        """The chip's next reading, which for a sick chip may never come."""
        reading = asyncio.get_running_loop().create_future()
        self._awaited.setdefault(chip.uuid, []).append(reading)
        return reading

    def record(self, chip: Chip, processes: tuple[Process, ...]) -> None:
        self.latest[chip.uuid] = processes
        for reading in self._awaited.pop(chip.uuid, ()):
            if not reading.cancelled():
                reading.set_result(processes)

    def forget(self, chip: Chip) -> None:
        self.latest.pop(chip.uuid, None)


def read_processes(driver: Driver, chip: Chip, earlier: Iterable[Process]) -> tuple[Process, ...]:
    """Looks only newcomers up in /proc, which is slow and says nothing of one that is ending."""
    known = {process.pid: process for process in earlier if process.name is not None}
    return tuple(
        replace(known.get(pid) or identify(pid), memory_bytes=size)
        for pid, size in driver.process_memory(chip).items()
    )


def identify(pid: int) -> Process:
    reference = reference_of_process(pid)
    try:
        name, cgroups, mounts = (
            Path(f"/proc/{pid}/{file}").read_text(errors="replace")
            for file in ("comm", "cgroup", "mountinfo")
        )
    except OSError:
        return Process(pid=pid)
    container = _CONTAINER_IN_CGROUP.search(cgroups)
    return Process(
        pid=pid,
        name="".join(filter(str.isprintable, name)),
        reference=reference,
        pod_uid=pod_in(cgroups, mounts),
        container_id=container[0] if container else None,
    )


def pod_in(cgroups: str, mounts: str) -> str | None:
    """Not every kubelet makes a cgroup for each pod, and a process may leave its mounts."""
    found = _POD_IN_CGROUP.search(cgroups) or _POD_IN_MOUNTS.search(mounts)
    return found[1].replace("_", "-") if found else None
