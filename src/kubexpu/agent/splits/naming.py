"""The resource names under which the partitions that exist are handed out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubexpu.agent.ledger import ContainerGrant
from kubexpu.agent.splits.workshop import Survey
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.partitions import Capacity, Partition
from kubexpu.model.regimes import MigStrategy, Part


def name_partitions(
    inventory: Inventory,
    surveys: Mapping[str, Survey],
    granted: Sequence[ContainerGrant],
    strategy: MigStrategy,
) -> Iterator[Inventory]:
    """An inventory for each name. `surveys` has the chips that count, by UUID.

    A name does not change under a pod: neither a partition's, nor one of vNPUs on demand.
    """
    held = {part.id: each.resource for each in granted for part in each.partitions}
    on_demand = {each.resource for each in granted if each.cut}
    by_name: dict[str, list[Chip]] = defaultdict(list)
    for chip in inventory.chips:
        survey = surveys.get(chip.uuid, Survey())
        for each in survey.static:
            name = held.get(each.id) or _name(each, inventory, strategy)
            if name and name not in on_demand:
                by_name[name].append(_as_chip(each, name, chip, survey.total))
    for name, chips in sorted(by_name.items()):
        yield Inventory(
            vendor=inventory.vendor, server=inventory.server, resource=name, chips=tuple(chips)
        )


def _name(partition: Partition, inventory: Inventory, strategy: MigStrategy) -> str | None:
    if inventory.vendor is not Vendor.NVIDIA or strategy is MigStrategy.MIXED:
        return partition.resource
    return inventory.resource if partition.resource and strategy is MigStrategy.SINGLE else None


def _as_chip(partition: Partition, resource: str, chip: Chip, whole: Capacity) -> Chip:
    part = Part(
        chip=chip.id,
        template=partition.template,
        resource=resource,
        cores=partition.takes.cores,
        chip_cores=whole.cores,
        chip_mib=whole.memory_mib,
    )
    return Chip(
        id=partition.id,
        index=chip.index,
        uuid=chip.uuid,
        model=chip.model,
        kinds=chip.kinds,
        numa=chip.numa,
        memory_mib=partition.takes.memory_mib,
        max_slices=0,
        regime=part,
    )
