"""Starts cardprobe through `kubexpu run`, and reads what it reports."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip, Inventory
from kubexpu.native import native_path

# CANN takes tens of seconds to start on some hosts.
_PATIENCE_SECONDS = 180
_GRANT = re.compile(r"^kubexpu: .*, index (\d+)\): ", re.MULTILINE)


class TenantError(KubexpuError):
    """A tenant did not get far enough for a check to judge it."""


class Step(Struct, frozen=True):
    """One of cardprobe's lines."""

    step: str
    code: int = 0
    devices: int = 0
    total_mib: int = 0
    mib: int = 0
    allocated_mib: int = 0
    launches: int = 0
    seconds: float = 0
    missing: tuple[str, ...] = ()


def read_step(line: bytes) -> Step | None:
    """The vendors' libraries may log on standard output too."""
    return msgspec.json.decode(line, type=Step) if line.startswith(b'{"step":') else None


class Tenant:
    """A script whose probes stop at each `wait` step. They end by themselves if we are killed."""

    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._process = process
        self._errors = errors

    def reports(self, expected_seconds: float = 0) -> list[Step]:
        """The steps up to the next `wait`."""
        assert self._process.stdout
        patience = expected_seconds + _PATIENCE_SECONDS
        alarm = threading.Timer(patience, self.kill)
        alarm.start()
        try:
            steps: list[Step] = []
            for step in filter(None, map(read_step, self._process.stdout)):
                if step.step == "wait":
                    return steps
                steps.append(step)
            status = self._process.wait()
        finally:
            alarm.cancel()
        if status == -signal.SIGKILL:
            raise TenantError(f"the workload was killed, or gave no answer in {patience:.0f} s")
        last_words = self._said().strip().rpartition("\n")[2].removeprefix("kubexpu: ")
        raise TenantError(f"the workload ended early with status {status}: {last_words}")

    def resume(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The next reading says why.
            os.write(self._process.stdin.fileno(), b"\n")

    def card_index(self) -> int:
        """Known once the tenant has reported."""
        if grant := _GRANT.search(self._said()):
            return int(grant[1])
        raise TenantError("kubexpu run did not say which card it gave")

    def kill(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def _said(self) -> str:
        size = os.fstat(self._errors.fileno()).st_size
        return os.pread(self._errors.fileno(), size, 0).decode(errors="replace")


class Tenants:
    """Starts tenants on one vendor's cards. `run` is `kubexpu run`, with any options of its own."""

    def __init__(self, run: Sequence[str | Path], inventory: Inventory) -> None:
        self._run = run
        self.inventory = inventory

    @contextmanager
    def start(self, script: str, options: str = "") -> Iterator[Tenant]:
        """Runs a shell script, in which `"$@"` is cardprobe with its vendor."""
        vendor = self.inventory.vendor
        shell = ["/bin/sh", "-c", script, "sh", str(native_path("workload/cardprobe")), vendor]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                [*self._run, "--vendor", vendor, *options.split(), "--", *shell],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            ) as process,
        ):
            tenant = Tenant(process, errors)
            try:
                yield tenant
            finally:
                tenant.kill()
                # The pipe closes with the last of the script's processes, which frees the card.
                process.communicate()

    def chip_of(self, tenant: Tenant) -> Chip:
        index = tenant.card_index()
        return next(chip for chip in self.inventory.chips if chip.index == index)
