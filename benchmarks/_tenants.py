"""Tenants at work on a simulated server, and what its chips say that they got."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from kubexpu.limiter import LIBRARY_NAME, CardLimit, link_slice, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.model.request import Policy, Priority
from kubexpu.sandbox import cards

_VISIBLE = {Vendor.ASCEND: "ASCEND_RT_VISIBLE_DEVICES", Vendor.NVIDIA: "CUDA_VISIBLE_DEVICES"}


class Load(Struct, frozen=True):
    kernel_us: int
    other_kernel_us: int = 0
    """If not 0, every second launch of the same function takes this long."""
    batch: int = 0
    """Launches on each stream between two waits. With 0 it never waits."""
    pause_us: int = 0
    """After each batch."""
    streams: int = 1
    cards: int = 1
    one_thread: bool = False
    """Otherwise each card has its own."""
    backwards: bool = False
    """It takes its cards in the opposite order."""
    graph: bool = False
    """Each launch is a captured graph or model of ten kernels."""
    group: int = 0
    """If not 0, each kernel waits for one peer of this group."""
    reports: bool = False
    """It keeps the duration of each batch."""


class Tenant(Struct, frozen=True):
    cores: int
    load: Load
    policy: Policy = Policy.FIXED_SHARE
    priority: Priority = Priority.LOW
    processes: int = 1


class Running(Struct, frozen=True):
    directory: Path
    chips: Sequence[int]
    processes: list["subprocess.Popen[bytes]"]

    def go(self) -> None:
        for process in self.processes:
            assert process.stdin
            process.stdin.write(b"\n")

    def batch_times_us(self) -> list[int]:
        return [int(line) for line in (self.directory / "output").read_text().split()[1:]]


def build_load(directory: Path) -> Path:
    program, source = directory / "load", Path(__file__).with_name("_load.c")
    flags = ["-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]
    subprocess.run(["cc", *flags, source, "-o", program, "-ldl"], check=True)
    return program


class Server:
    def __init__(self, model: str, directory: Path, program: Path) -> None:
        self.model, self.directory, self.program = model, directory, program
        self.state, root = directory / "state", directory / "root"
        server = cards.server(model)
        self.vendor = server.vendor
        cards.install(server, root, self.state, seed="shares", plain=True)
        self.library_dirs = cards.library_dirs(server, root)
        if self.vendor is Vendor.ASCEND:
            self.library_dirs.append(cards.install_cann(root, self.state))
        self.uuids = {chip.index: chip.uuid for chip in cards.accounts(self.state)}

    def write_slice(self, tenant: Tenant, chips: Sequence[int], commons: Path) -> Path:
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        limits = [
            CardLimit(uuid=self.uuids[chip], index=chip, memory_mib=4096, core_percent=tenant.cores)
            for chip in chips
        ]
        mounts = write_slice(
            directory,
            self.vendor,
            limits,
            policy=tenant.policy,
            priority=tenant.priority,
            commons=commons,
        )
        link_slice(directory, mounts)
        return directory

    @contextlib.contextmanager
    def hosting(
        self,
        tenants: Sequence[Tenant],
        first_chip: int = 0,
        *,
        limited: bool = True,
        commons: Path | None = None,
    ) -> Iterator[list[Running]]:
        """The tenants share chips from `first_chip` on. Each is ready, and starts at its `go`."""
        commons = commons or Path(tempfile.mkdtemp(dir=self.directory))
        with contextlib.ExitStack() as cleanup:
            started = []
            for tenant in tenants:
                chips = range(first_chip, first_chip + tenant.load.cards)
                running = Running(self.write_slice(tenant, chips, commons), chips, [])
                for _ in range(tenant.processes):
                    process = cleanup.enter_context(self._start(tenant, running, limited))
                    cleanup.callback(process.kill)
                    running.processes.append(process)
                    _await_ready(running)
                started.append(running)
            yield started

    def _start(self, tenant: Tenant, running: Running, limited: bool) -> "subprocess.Popen[bytes]":
        environment = {
            "LD_LIBRARY_PATH": ":".join(map(str, self.library_dirs)),
            "LD_PRELOAD": str(running.directory / LIBRARY_NAME) if limited else "",
            _VISIBLE[self.vendor]: ",".join(map(str, running.chips)),
        }
        settings = [f"{name}={value:d}" for name, value in asdict(tenant.load).items()]
        with (running.directory / "output").open("ab") as output:
            return subprocess.Popen(
                [self.program, self.vendor, *settings],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                bufsize=0,
            )

    def shares(self, tenants: Sequence[Running], seconds: float) -> list[list[float]]:
        """Each tenant's percentage of each of its chips over the next `seconds`."""
        before = {chip.index: chip for chip in cards.accounts(self.state)}
        time.sleep(seconds)
        after = {chip.index: chip for chip in cards.accounts(self.state)}

        def share(tenant: Running, chip: int) -> float:
            pids = {process.pid for process in tenant.processes}
            start, end = (
                sum(process.busy_ns for process in account[chip].processes if process.pid in pids)
                for account in (before, after)
            )
            return 100 * (end - start) / (after[chip].sampled_ns - before[chip].sampled_ns)

        return [[share(tenant, chip) for chip in tenant.chips] for tenant in tenants]


def _await_ready(running: Running) -> None:
    while (running.directory / "output").read_text().count("ready") < len(running.processes):
        if running.processes[-1].poll() is not None:
            raise RuntimeError("a tenant ended before it was ready")
        time.sleep(0.005)
