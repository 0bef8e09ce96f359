"""The agent's watch on health and its exporter, on loopback: agent DIRECTORY SECONDS NAMES.

It prints its port. Its tenants are plain processes, so it knows them by their limiter's directory.
"""

import asyncio
import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import uvloop
from aiohttp import web
from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health import watch
from kubexpu.agent.health.processes import Census, Process
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.metrics import sampler
from kubexpu.agent.metrics.exporter import Exporter
from kubexpu.agent.metrics.routes import exporter_app
from kubexpu.model.chips import Chip
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.faults import Diagnosis, Effect


class _PlainCensus(Census):
    def record(self, chip: Chip, processes: tuple[Process, ...]) -> None:
        super().record(chip, tuple(each if each.reference else _claim(each) for each in processes))


def _claim(process: Process) -> Process:
    with suppress(OSError):
        environment = Path(f"/proc/{process.pid}/environ").read_text()
        if found := re.search(r"/([^/]+)/libkubexpu\.so", environment):
            return replace(process, reference=found[1])
    return process


class _Findings:
    def __init__(self) -> None:
        self.census = _PlainCensus()
        self.fault_counts: Counter[tuple[str, str, Effect]] = Counter()
        self.watches: dict[str, watch.ChipWatch] = {}

    @property
    def diagnoses(self) -> dict[str, list[Diagnosis]]:
        return {uuid: each.diagnoses for uuid, each in self.watches.items()}

    def diagnosed(self, chip: Chip, diagnosis: Diagnosis) -> None:
        self.fault_counts[chip.uuid, diagnosis.code, diagnosis.effect] += 1

    def recovered(self, chip: Chip, what: str) -> None:
        """Only the beginnings of faults are counted."""

    def warn(self, reason: str, problem: str) -> None:
        print(reason, problem, file=sys.stderr)


async def _serve(directory: Path, names: list[str]) -> None:
    (driver,) = find_drivers(directory / "root")
    cards, findings = NodeCards([driver], 20), _Findings()
    ledger = Ledger(directory / "ledger")
    exporter = Exporter("node-0", cards, ledger, {}, findings, directory, names)
    exporter.address = "127.0.0.1"
    async with asyncio.TaskGroup() as tasks:
        for chip in driver.inventory.chips:
            health = watch.ChipWatch(driver, chip, cards, findings, directory, findings.census)
            findings.watches[chip.uuid] = health
            tasks.create_task(health.run())
            tasks.create_task(exporter.watch(chip))
        await cards.examined.wait()
        runner = web.AppRunner(exporter_app(exporter), access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        print(runner.addresses[0][1], flush=True)


if __name__ == "__main__":
    directory, seconds, *names = sys.argv[1:]
    vars(sampler)["SAMPLE_SECONDS"] = float(seconds)
    vars(watch)["CENSUS_SECONDS"] = min(float(seconds), watch.CENSUS_SECONDS)
    uvloop.run(_serve(Path(directory), names))
