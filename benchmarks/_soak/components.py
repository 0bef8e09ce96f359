"""The processes of a sandbox that the soak kills."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks._soak.auditor.machines import processes_in, words

HUB = "hub"
ON_HUB = ("scheduler", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
ON_NODES = ("agent", "kubelet", "containerd")


class Component(NamedTuple):
    place: str
    name: str

    def __str__(self) -> str:
        return self.name if self.place == HUB else f"{self.name} of {self.place}"

    def pid(self, sandbox: Path) -> int | None:
        """`sandbox` is the sandbox's cgroup, outside of which nothing is ever found."""
        found = [pid for pid in processes_in(sandbox / self.place) if self._is_run_by(pid)]
        # For a moment, a child that has been forked looks like its parent.
        return next((pid for pid in found if _parent_of(pid) not in found), None)

    def send(self, sandbox: Path, number: signal.Signals) -> bool:
        with suppress(ProcessLookupError):
            if pid := self.pid(sandbox):
                descriptor = os.pidfd_open(pid)  # Pins it, in case its number is used again.
                try:
                    if pid == self.pid(sandbox):
                        signal.pidfd_send_signal(descriptor, number)
                        return True
                finally:
                    os.close(descriptor)
        return False

    def _is_run_by(self, pid: int) -> bool:
        command = words(pid)
        return command[:1] == [self.name] or command[2:5] == ["-m", "kubexpu", self.name]


SCHEDULER = Component(HUB, "scheduler")


def status_of(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _parent_of(pid: int) -> int | None:
    with suppress(OSError):
        return int(status_of(pid)["PPid"])
    return None
