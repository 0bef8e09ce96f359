"""A node at one moment, as each set of names is written from it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from kubexpu.agent.metrics.accounts import Sample, Use
from kubexpu.agent.metrics.history import History
from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.cluster import Fault
from kubexpu.model.partitions import Partition
from kubexpu.model.partitions import Usage as PartitionUsage
from kubexpu.model.usage import Usage
from kubexpu.vendors.faults import Diagnosis, Effect
from kubexpu.vendors.sensors import Nameplate


class TenantView(Struct, frozen=True):
    tenant: Tenant
    use: Use
    history: History


class ChipView(Struct, frozen=True, kw_only=True):
    chip: Chip
    vendor: Vendor
    nameplate: Nameplate
    booked: Usage
    is_healthy: bool
    fault: Fault | None
    hold: Fault | None
    diagnoses: Sequence[Diagnosis]
    fault_counts: Mapping[tuple[str, Effect], int]
    age_seconds: float | None
    problem: str | None
    sample: Sample | None
    """None unless it is fresh."""
    supported: frozenset[str] | None
    """None until the chip has answered once."""
    history: History
    tenants: Sequence[TenantView]

    def partitions(self) -> Iterator[tuple[Partition, PartitionUsage, Tenant | None]]:
        """Each with its use and its holder."""
        holders = {part.id: each.tenant for each in self.tenants for part in each.tenant.partitions}
        if self.sample and self.sample.splits:
            for partition, usage in self.sample.splits.usages.items():
                yield partition, usage, holders.get(partition.id)

    def lacks(self, figure: str) -> bool:
        return self.supported is not None and figure not in self.supported

    @property
    def figures(self) -> Mapping[str, float]:
        return self.sample.measurement.figures if self.sample else {}


class NodeView(Struct, frozen=True, kw_only=True):
    name: str
    address: str
    version: str
    chips: Sequence[ChipView]

    def of(self, vendor: Vendor) -> list[ChipView]:
        return [each for each in self.chips if each.vendor is vendor]
