"""The processes that run in a host's containers."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kubexpu.host.engines.processes import Process
from kubexpu.vendors.hostfiles import HostFiles

_CAP_SYS_ADMIN = 1 << 21


class Contained(NamedTuple):
    process: Process
    container: str
    """Its PID namespace."""
    home: Path
    """Its directory in /proc, whose links only the kernel can follow."""

    def sees(self, pattern: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.home / "root/dev").glob(pattern))
        except OSError:
            return []

    @property
    def in_a_pod(self) -> bool:
        return "kubepods" in self._text("cgroup") or "/etc-hosts " in self._text("mountinfo")

    @property
    def privileged(self) -> bool:
        bounds = self._text("status").partition("CapBnd:")[2].split()
        return bool(bounds and int(bounds[0], 16) & _CAP_SYS_ADMIN)

    def _text(self, name: str) -> str:
        try:
            return (self.home / name).read_text(errors="replace")
        except OSError:
            return ""


def contained(host: HostFiles) -> Iterator[Contained]:
    """Only root sees them all."""
    proc = host.locate("/proc")
    outermost = _namespace(proc / "1")
    for home in sorted(proc.glob("[0-9]*"), key=lambda each: (len(each.name), each.name)):
        if outermost and (own := _namespace(home)) not in (outermost, ""):
            line = host.text(f"/proc/{home.name}/cmdline").rstrip("\0")
            yield Contained(Process(int(home.name), tuple(line.split("\0"))), own, home)


def _namespace(home: Path) -> str:
    try:
        return str((home / "ns/pid").readlink())
    except OSError:
        return ""
