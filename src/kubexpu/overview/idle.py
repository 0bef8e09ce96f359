"""Which containers book much more than they use, and what would have been enough."""

import math
from collections.abc import Iterator, Sequence

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.table import DIALECTS, GPU, Dialect, dialect_of
from kubexpu.model.readings import Holding
from kubexpu.model.request import SLICE_RESOURCES, WHOLE, Request
from kubexpu.model.topology import Topology
from kubexpu.model.usage import Usage
from kubexpu.overview.tenancy import Tenancy, booked_of, mib, percent
from kubexpu.overview.view import Gauge, Idle
from kubexpu.placement.load import NodeLoad

WATCH_SECONDS = 300
"""A container is judged only after this long, as it may still be loading its model."""
HEADROOM = 1.2
MEMORY_STEP_MIB = 1024
CORE_STEP = 5
MOST_KEPT = 0.75
"""It is idle if no more than this part of its memory, or of its compute, would have done."""


def idle_of(held: Sequence[Tenancy], load: NodeLoad | None, watch_seconds: float) -> Idle | None:
    """For one container's chips. A request is the same on each, so the busiest one decides."""
    first, request = held[0], held[0].request
    windows = [each.reading.window for each in held if each.reading]
    memory_peaks = [peak for each in windows if (peak := mib(each.memory_peak_bytes)) is not None]
    core_peaks = [n for each in windows if (n := percent(each.compute_peak_ratio)) is not None]
    booked_mib = first.tenant.use.memory_mib.booked
    booked_cores = first.tenant.use.core_percent.booked or 0
    if (
        not booked_mib
        or not len(held) == len(memory_peaks) == len(core_peaks)
        or (watched := min(each.watched_seconds for each in windows)) < watch_seconds
    ):
        return None

    touched = sum(1 for peaks in zip(memory_peaks, core_peaks, strict=True) if any(peaks))
    counts = range(max(touched, 1), len(held))
    cards = next(filter(_topology(request, load).allows, counts), len(held))
    cores = min(_with_headroom(max(core_peaks), CORE_STEP), booked_cores)
    memory = min(_with_headroom(max(memory_peaks), MEMORY_STEP_MIB), booked_mib)
    chip = load.chips.get(first.chip_id) if load else None
    if chip and not chip.most_slices and first.tenant.holding is Holding.WHOLE:
        cores = WHOLE
    # All of the cores keep the chip to it anyway, and one that was refused has not had enough.
    if cores == WHOLE or any(each.tenant.refused for each in held):
        memory = booked_mib
    if first.tenant.holding is Holding.SPLIT:
        splits = _splits(load, first.chip_id) if load else ()
        if not (large := [each for each in splits if each[0] >= memory and each[1] >= cores]):
            return None
        memory, cores, resource = min(large)
        enough = {resource: cards}
    else:
        enough = _spell(first, cards, memory, cores)

    booked = booked_mib * len(held), booked_cores * len(held)
    kept = memory * cards, cores * cards
    if all(new > old * MOST_KEPT or not old for new, old in zip(kept, booked, strict=True)):
        return None
    return Idle(
        pod=first.tenant.pod,
        container=request.container,
        node=first.seen.pod.node or "",
        cards=len(held),
        watched_seconds=watched,
        memory_mib=Gauge(booked=booked[0], used=sum(memory_peaks)),
        core_percent=Gauge(booked=booked[1], used=sum(core_peaks)),
        enough=enough,
        spare_memory_mib=booked[0] - kept[0],
        spare_core_percent=booked[1] - kept[1],
    )


def _with_headroom(peak: int, step: int) -> int:
    return max(math.ceil(peak * HEADROOM / step), 1) * step


def _topology(request: Request, load: NodeLoad | None) -> Topology:
    for inventory in load.node.report.inventories if load else ():
        if inventory.vendor is request.vendor:
            return inventory.topology.under(request.chips.modes)
    return Topology()


def _splits(load: NodeLoad, chip_id: str) -> Iterator[tuple[int, int, str]]:
    """The MiB, percent and resource name of each hard split that the node has or could make."""
    if (chip := load.chips.get(chip_id)) and (cutter := chip.cutter):
        yield from ((*booked_of(Usage.of_cut(c, cutter), chip), c.resource) for c in cutter.cuts)
    for each in load.chips.values():
        if each.part_of:
            all_of_it = Usage(memory_mib=each.memory_mib, core_percent=WHOLE)
            yield *booked_of(all_of_it, each), each.part_of.resource


def _spell(tenancy: Tenancy, cards: int, memory_mib: int, cores: int) -> dict[str, int]:
    """In the container's own dialect, if that can say it."""
    request = tenancy.request
    words = tenancy.seen.words.get(request.container)
    dialect = dialect_of(words) if words else None
    if dialect and not request.limited and cores == WHOLE:
        return {dialect.count: cards}
    if not (dialect and dialect.memory and dialect.cores):
        dialect = _usual_slices(request.vendor)
    assert dialect.memory
    assert dialect.cores
    amounts = {
        dialect.count: cards,
        dialect.memory: math.ceil(memory_mib / dialect.memory_unit_mib),
        dialect.cores: math.ceil(cores / dialect.core_step) * dialect.core_step,
    }
    if request.memory_mib is None and memory_mib == tenancy.tenant.use.memory_mib.booked:
        # Rounded up to its unit, all of a chip's memory would fit no chip.
        amounts[dialect.memory] = memory_mib // dialect.memory_unit_mib
    return amounts


def _usual_slices(vendor: Vendor) -> Dialect:
    """HAMi's, or vNPU's."""
    count = GPU if vendor is Vendor.NVIDIA else SLICE_RESOURCES[vendor]
    return next(each for each in DIALECTS if each.count == count and each.memory and each.cores)
