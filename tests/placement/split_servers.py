"""Nodes in hard mode and nodes with partitions, as their agents report them."""

from msgspec.structs import replace
from placement.limited import gpus, npus, server

from kubexpu.model.chips import Inventory
from kubexpu.model.partitions import Capacity
from kubexpu.model.regimes import Cut, Cutter, Divided, Part
from kubexpu.model.topology import Topology

DUO = Topology(group_size=2, group_name="card")


def cutter(kind, total, *rows):
    """The driver shares the memory out as the cores, whatever a template's name says."""
    cuts = tuple(
        Cut(
            name=name,
            resource=f"huawei.com/{kind}-{suffix}",
            takes=Capacity(
                cores=cores, cpus=cpus, memory_mib=total.memory_mib * cores // total.cores
            ),
        )
        for name, suffix, cores, cpus in rows
    )
    return Cutter(total=total, cuts=cuts, most=16)


B3 = cutter(
    "Ascend910",
    Capacity(cores=20, cpus=6, memory_mib=60 * 1024),
    ("vir05_1c_16g", "5c.1cpu.16g", 5, 1),
    ("vir10_3c_32g", "10c.3cpu.32g", 10, 3),
)
P3 = cutter(
    "Ascend310P",
    Capacity(cores=8, cpus=7, memory_mib=20 * 1024),
    ("vir01", "1c", 1, 1),
    ("vir02", "2c", 2, 2),
    ("vir02_1c", "2c.1cpu", 2, 1),
    ("vir04", "4c", 4, 4),
    ("vir04_3c", "4c.3cpu", 4, 3),
    ("vir04_3c_ndvpp", "4c.3cpu.ndvpp", 4, 3),
    ("vir04_4c_dvpp", "4c.4cpu.dvpp", 4, 4),
)


def reporting(node, **fields):
    return replace(node, report=replace(node.report, **fields))


def with_chips(node, count, topology=None, **fields):
    (inventory,) = node.report.inventories
    chips = tuple(replace(chip, **fields) for chip in inventory.chips[:count])
    inventory = replace(inventory, chips=chips, topology=topology or inventory.topology)
    return reporting(node, inventories=(inventory,))


def hard(name="hard", chips=2, regime=B3):
    if regime.total == B3.total:
        node = with_chips(npus(name), chips, max_slices=0, regime=regime)
    else:
        kinds, resource = ("Ascend310P",), "huawei.com/Ascend310P"
        node = server(name, *[21] * chips, resource=resource, kinds=kinds)
        node = with_chips(node, chips, DUO, max_slices=0, regime=regime)
    cores = regime.total.cores
    slots = {cut.resource: cores // cut.takes.cores * chips for cut in regime.cuts}
    slots["huawei.com/npu-core"] = cores * chips
    return replace(node, allocatable=node.allocatable | slots)


def soft(name="soft", chips=2, **fields):
    return with_chips(npus(name), chips, **fields)


def divided(node, *layouts, whole=(7, 80 * 1024)):
    """Each layout is one chip's: (resource, cores, MiB) for each of its partitions."""
    (inventory,) = node.report.inventories
    chips, parts = list(inventory.chips), {}
    for number, layout in enumerate(layouts):
        chip = chips[number] = replace(chips[number], max_slices=0, regime=Divided())
        for slot, (resource, cores, mib) in enumerate(layout):
            part = Part(
                chip=chip.id,
                template=resource.rpartition("-")[2],
                resource=resource,
                cores=cores,
                chip_cores=whole[0],
                chip_mib=whole[1],
            )
            own = replace(chip, id=f"{chip.id}-p{slot}", memory_mib=mib, regime=part)
            parts.setdefault(resource, []).append(own)
    partitions = tuple(
        Inventory(vendor=inventory.vendor, server="test", resource=name, chips=tuple(own))
        for name, own in parts.items()
    )
    amounts = {inventory.resource: len(chips) - len(layouts)}
    amounts |= {name: len(own) for name, own in parts.items()}
    return reporting(
        replace(node, allocatable=node.allocatable | amounts),
        inventories=(replace(inventory, chips=tuple(chips)),),
        partitions=partitions,
        withheld=tuple(chip.id for chip in chips[: len(layouts)]),
    )


SMALL, LARGE = ("nvidia.com/mig-1g.10gb", 1, 9728), ("nvidia.com/mig-3g.40gb", 3, 40192)


def mig(name="mig"):
    """Two cards in MIG mode, and one that is whole."""
    return divided(gpus(name, 3), [LARGE, SMALL, SMALL], [LARGE, LARGE])
