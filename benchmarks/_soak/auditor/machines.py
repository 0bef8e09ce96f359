"""Reads a node as its kernel and its chips show it, past every Kubernetes component."""

import json
import os
import re
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from benchmarks._soak.auditor.observation import (
    ORDER_VARIABLE,
    PROBE_FILE,
    UID_VARIABLE,
    Chip,
    Container,
    Order,
)

CHIP_MAJORS = (120, 121)
VNPU_MAJOR, MIG_MAJOR = 122, 123
FIRST_VNPU, VNPUS_A_CHIP = 100, 16
PER_POD_DIRECTORIES = ("ledger", "claims", "commons", "made", "cdi")

_CLAIM = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Machine:
    name: str
    home: Path
    """The node's directory in the sandbox."""
    cgroup: Path
    simcard_control: Path

    def control(self, *arguments: str) -> str:
        command = [str(self.simcard_control), str(self.home / "cards"), *arguments]
        return subprocess.check_output(command, text=True)

    def chips(self) -> list[Chip]:
        accounts = map(json.loads, self.control("accounts").splitlines())
        return [
            msgspec.convert(account | {"memory_mib": _usable_mib(hardware)}, Chip)
            for account, hardware in zip(accounts, self._hardware, strict=True)
        ]

    def containers(self) -> list[Container]:
        """One that ends meanwhile may be read in part: see `is_alive`."""
        found = []
        for pid in processes_in(self.cgroup):
            with suppress(OSError, KeyError):
                if Path(f"/proc/{pid}/comm").read_text() == "cardprobe\n":
                    found.append(self._container(pid))
        return found

    def files(self) -> dict[str, Path]:
        """All that the agent keeps, by the path below its directory."""
        tops = {"": self.home / "var/lib/kubexpu", "cdi": self._root / "run/cdi"}
        return {
            str(Path(prefix, directory.removeprefix(str(top)).lstrip("/"), name)): Path(
                directory, name
            )
            for prefix, top in tops.items()
            for directory, _, names in os.walk(top)
            for name in names
        }

    def owners_of_files(self) -> dict[str, list[str]]:
        """A file is a pod's if it is named after the pod, or after a claim in the pod's ledger."""
        files = self.files()
        uids: dict[str, str] = {}
        for name, path in files.items():
            if name.startswith("ledger/") and path.suffix == ".json":
                with suppress(FileNotFoundError):
                    uids |= dict.fromkeys([path.stem, *_CLAIM.findall(path.read_text())], path.stem)
        # A claim is one thing, however many files it has.
        claims = (f"claims/{each.name}" for each in self.home.glob("var/lib/kubexpu/claims/*"))
        others = (name for name in files if not name.startswith("claims/"))
        return {
            name: sorted({uid for mark, uid in uids.items() if mark in name})
            for name in (*claims, *others)
            if name.startswith(PER_POD_DIRECTORIES)
        }

    def _container(self, pid: int) -> Container:
        variables, root = _environment(pid), Path(f"/proc/{pid}/root")
        indexes = {int(each["minor"]): int(each["index"]) for each in self._hardware}
        chips, partition_nodes = set(), []
        for major, minor in _device_nodes(root / "dev"):
            if major in CHIP_MAJORS and minor in indexes:
                chips.add(indexes[minor])
            if major == VNPU_MAJOR:
                chips.add((minor - FIRST_VNPU) // VNPUS_A_CHIP)
            if major in (VNPU_MAJOR, MIG_MAJOR):
                partition_nodes.append(minor)
        # The library is loaded before the first step is printed, so it is looked for afterwards.
        lines = (root / PROBE_FILE).read_text().split("\n")[:-1]
        return Container(
            pid=pid,
            pod_uid=variables[UID_VARIABLE],
            order=msgspec.json.decode(variables[ORDER_VARIABLE], type=Order),
            chips=sorted(chips),
            partition_nodes=sorted(partition_nodes),
            has_limiter="libkubexpu.so" in Path(f"/proc/{pid}/maps").read_text(),
            steps={step.pop("step"): step for step in map(json.loads, lines)},
        )

    @cached_property
    def _hardware(self) -> list[dict[str, str]]:
        _, *chips = (self.home / "cards/server").read_text().split("[chip]\n")
        return [dict(line.split("=", 1) for line in chip.splitlines()) for chip in chips]

    @cached_property
    def _root(self) -> Path:
        """Through the node's first process, which nothing kills."""
        first = (pid for pid in processes_in(self.cgroup) if "kubexpu.sandbox.node" in words(pid))
        return Path(f"/proc/{next(first)}/root")


def is_alive(container: Container) -> bool:
    """A process loses its environment before its files, so all that was read before is whole."""
    return _environment(container.pid).get(UID_VARIABLE) == container.pod_uid


def processes_in(cgroup: Path) -> list[int]:
    found: set[int] = set()
    for directory, _, _ in os.walk(cgroup):
        with suppress(OSError):
            found.update(map(int, Path(directory, "cgroup.procs").read_text().split()))
    return sorted(found)


def words(pid: int, file: str = "cmdline") -> list[str]:
    try:
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace").split("\0")
    except OSError:
        return []


def _usable_mib(hardware: dict[str, str]) -> int:
    return int(hardware["memory_mib"]) - int(hardware["reserved_mib"])


def _environment(pid: int) -> dict[str, str]:
    return dict(each.split("=", 1) for each in words(pid, "environ") if "=" in each)


def _device_nodes(dev: Path) -> Iterator[tuple[int, int]]:
    for path in (*dev.iterdir(), *dev.glob("nvidia-caps/*")):
        if stat.S_ISCHR((status := path.lstat()).st_mode):
            yield os.major(status.st_rdev), os.minor(status.st_rdev)
