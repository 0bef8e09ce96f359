"""What a chip's vNPUs or MIG instances are doing."""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.model.chips import Chip
from kubexpu.model.partitions import Division, Partition, Usage
from kubexpu.model.units import MIB
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.partitioning import Partitioner

SURVEY_SECONDS = 30
UNKNOWN = Usage()


class Splits(Struct, frozen=True):
    cores: int
    """Of the whole chip."""
    usages: dict[Partition, Usage]

    def memory_of(self, tenant: Tenant) -> int | None:
        sizes = [_bytes_in(self.usages.get(each, UNKNOWN)) for each in tenant.partitions]
        return None if None in sizes else sum(filter(None, sizes))

    def compute_of(self, tenant: Tenant) -> float | None:
        busy_cores = 0.0
        for partition in tenant.partitions:
            if (percent := self.usages.get(partition, UNKNOWN).core_percent) is None:
                return None
            busy_cores += partition.takes.cores * percent / 100
        return busy_cores / self.cores if self.cores else None


class SplitReader:
    """Listing a chip's partitions takes many calls, so it is done seldom, or for a new tenant."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._division: Division | None = None
        self._held: set[Partition] = set()
        self._due = 0.0

    def read(self, partitioner: Partitioner, tenants: Sequence[Tenant]) -> Splits:
        held = {each for tenant in tenants for each in tenant.partitions}
        if self._division is None or held != self._held or time.monotonic() > self._due:
            self._division, self._held = partitioner.division(self._chip), held
            self._due = time.monotonic() + SURVEY_SECONDS
        usages = {}
        # Of two records of one partition the ledger's is kept, since its tenant is found by it.
        for partition in {each.id: each for each in (*self._division.partitions, *held)}.values():
            with suppress(DriverError):  # It may just have been destroyed.
                usages[partition] = partitioner.usage(partition)
        return Splits(self._division.total.cores, usages)


def _bytes_in(usage: Usage) -> int | None:
    if usage.process_memory is not None:
        return sum(usage.process_memory.values())
    return None if usage.memory_used_mib is None else usage.memory_used_mib * MIB
