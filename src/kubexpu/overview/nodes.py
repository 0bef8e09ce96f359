"""One node's chips, from its report, its tenants and its agent's readings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubexpu.kube.nodes import CORDON
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Fault, Node, NodeReport
from kubexpu.model.readings import ChipReading, NodeReadings, Telemetry
from kubexpu.model.request import WHOLE
from kubexpu.model.topology import NVLINK_STRENGTH
from kubexpu.model.usage import IDLE
from kubexpu.overview.facts import Silence
from kubexpu.overview.tenancy import Booked, Tenancy, booked_of, host_of, mib, percent
from kubexpu.overview.view import ChipView, Gauge, NodeState, NodeView, Tenant, Trouble, Use
from kubexpu.placement.load import NodeLoad

_SILENT = Telemetry()


def node_view(
    name: str,
    load: NodeLoad | None,
    held: Sequence[Tenancy],
    readings: NodeReadings | Silence,
    *,
    knows_all_pods: bool,
) -> NodeView:
    """A user who may not read the node has no `load`, and is shown the chips of their own pods."""
    tenants: dict[str, list[Tenant]] = defaultdict(list)
    for each in held:
        tenants[each.chip_id].append(each.tenant)
    measured = {} if isinstance(readings, Silence) else {each.id: each for each in readings.chips}
    if load is None:
        chips = [_own_chip(each, tenants[each], measured.get(each)) for each in sorted(tenants)]
    else:
        chips = list(_chips(load, tenants, measured, knows_all_pods))
    return NodeView(
        name=name,
        state="unknown" if load is None else _state(load.node),
        unread=readings.kind if isinstance(readings, Silence) else None,
        use=Use.sum(chip.use for chip in chips),
        chips=tuple(chips),
        nvlinks=tuple(_nvlinks(load.node)) if load else (),
    )


def _chips(
    load: NodeLoad,
    tenants: Mapping[str, list[Tenant]],
    measured: Mapping[str, ChipReading],
    knows_all_pods: bool,
) -> Iterator[ChipView]:
    report, families = load.node.report, defaultdict(list)
    for chip in load.chips.values():
        families[host_of(chip)].append(chip)
    for inventory in report.offers:
        for chip in (each for each in inventory.chips if each.id in families):
            family = families[chip.id]
            amounts = [booked_of(load.usage.get(each.id, IDLE), each) for each in family]
            booked = sum(memory for memory, _ in amounts), sum(cores for _, cores in amounts)
            troubles = (_trouble(report, each.id) for each in family)
            yield _chip(
                chip,
                tenants[chip.id],
                measured.get(chip.id),
                booked if knows_all_pods else None,
                is_taken=any(each.id in load.usage for each in family),
                trouble=next(filter(None, troubles), None),
                group=_group(chip, inventory),
                partitions=tuple(each.part_of.template for each in family if each.part_of),
            )


def _own_chip(chip_id: str, tenants: list[Tenant], reading: ChipReading | None) -> ChipView:
    if reading is None:
        return ChipView(id=chip_id, use=Use(core_percent=Gauge(WHOLE)), tenants=tuple(tenants))
    chip = Chip(
        id=chip_id,
        index=reading.index,
        uuid=reading.uuid,
        model=reading.model,
        memory_mib=mib(reading.memory_bytes) or 0,
    )
    trouble = _fault(reading.fault) if reading.fault else None
    return _chip(chip, tenants, reading, None, trouble=trouble)


def _chip(
    chip: Chip,
    tenants: list[Tenant],
    reading: ChipReading | None,
    booked: Booked | None,
    *,
    trouble: Trouble | None,
    is_taken: bool = False,
    group: str | None = None,
    partitions: tuple[str, ...] = (),
) -> ChipView:
    if booked is None and reading:
        booked = mib(reading.booked_memory_bytes) or 0, percent(reading.booked_compute_ratio) or 0
        is_taken = bool(reading.tenants)
    memory, cores = booked or (None, None)
    telemetry = reading.telemetry if reading else _SILENT
    return ChipView(
        id=chip.id,
        index=chip.index,
        model=chip.model,
        group=group,
        use=Use(
            memory_mib=Gauge(chip.memory_mib, memory, _memory_used(reading) if reading else None),
            core_percent=Gauge(WHOLE, cores, percent(telemetry.utilization_ratio)),
        ),
        tenants=tuple(tenants),
        others=_others(booked, tenants, is_taken) if booked else None,
        partitions=partitions,
        trouble=trouble,
        problem=reading.problem if reading else None,
        temperature_celsius=telemetry.temperature_celsius,
        power_watts=telemetry.power_watts,
        recent=reading.recent.compute_percent if reading else (),
    )


def _others(booked: Booked, tenants: Sequence[Tenant], is_taken: bool) -> Use | None:
    """A time slice takes a chip and books nothing of it."""
    memory, cores = booked
    for each in tenants:
        memory -= each.use.memory_mib.booked or 0
        cores -= each.use.core_percent.booked or 0
    if memory <= 0 and cores <= 0 and (tenants or not is_taken):
        return None
    return Use(memory_mib=Gauge(booked=max(memory, 0)), core_percent=Gauge(booked=max(cores, 0)))


def _memory_used(reading: ChipReading) -> int | None:
    """Ascend's driver counts its own memory as used, and takes up to what tenants cannot have."""
    used, total = reading.telemetry.memory_used_bytes, reading.telemetry.memory_total_bytes
    if used and total and reading.vendor is Vendor.ASCEND:
        tenants = sum(each.memory_used_bytes or 0 for each in reading.tenants)
        used = max(used - (total - reading.memory_bytes), tenants)
    return mib(used)


def _trouble(report: NodeReport, chip_id: str) -> Trouble | None:
    if (worst := report.barred.get(chip_id)) is None:
        return None
    if worst is report.holds.get(chip_id):
        return Trouble(kind="hold", code=worst.code, meaning=worst.meaning)
    return _fault(worst)


def _fault(fault: Fault) -> Trouble:
    return Trouble(
        kind="network" if fault.network_only else "fault", code=fault.code, meaning=fault.meaning
    )


def _state(node: Node) -> NodeState:
    return "down" if node.down else "cordoned" if CORDON in node.taints else "ready"


def _group(chip: Chip, inventory: Inventory) -> str | None:
    topology = inventory.topology
    if topology.group_size > 1:
        return f"{topology.group_name} {chip.index // topology.group_size}"
    return None if chip.numa is None else f"NUMA {chip.numa}"


def _nvlinks(node: Node) -> Iterator[tuple[int, int, int]]:
    for inventory in node.report.inventories:
        if inventory.vendor is Vendor.NVIDIA:
            for index, row in enumerate(inventory.topology.links):
                for lower, strength in enumerate(row):
                    if strength >= NVLINK_STRENGTH:
                        yield lower, index, strength // NVLINK_STRENGTH
