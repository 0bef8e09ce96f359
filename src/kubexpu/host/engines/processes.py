"""The host's processes and their flags."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from kubexpu.vendors.hostfiles import HostFiles

PROGRAM_DIRS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


@dataclass(frozen=True)
class Process:
    pid: int
    arguments: tuple[str, ...]
    executable: str | None = None
    """None where this user may not see it."""

    @property
    def name(self) -> str:
        # k3s rewrites its title, which then has spaces in place of the separators.
        return posixpath.basename(self.arguments[0].partition(" ")[0])

    def flag(self, *names: str) -> str | None:
        return flag_value(self.arguments, *names)


def flag_value(arguments: Sequence[str], *names: str) -> str | None:
    """Of a flag that is given twice, the last counts."""
    return next(reversed(flag_values(arguments, *names)), None)


def flag_values(arguments: Sequence[str], *names: str) -> list[str]:
    values = []
    for argument, following in zip(arguments, (*arguments[1:], ""), strict=False):
        name, equals, value = argument.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def running(host: HostFiles) -> list[Process]:
    """Less those in containers, such as the engines of a cluster within the cluster."""
    proc = host.locate("/proc")

    def link(pid: int, name: str) -> str | None:
        try:
            return str((proc / str(pid) / name).readlink()).removesuffix(" (deleted)")
        except OSError:
            return None

    pids = sorted(int(entry.name) for entry in proc.glob("[0-9]*") if entry.name.isdecimal())
    own_namespace = link(1, "ns/pid")
    processes = []
    for pid in pids:
        line = host.text(f"/proc/{pid}/cmdline").rstrip("\0")
        if line and (own_namespace is None or link(pid, "ns/pid") in (own_namespace, None)):
            processes.append(Process(pid, tuple(line.split("\0")), link(pid, "exe")))
    return processes
