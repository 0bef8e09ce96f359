"""Joins what pods have booked on a node with what its agent has measured of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kubexpu.model.chips import Chip
from kubexpu.model.cuts import cut_for
from kubexpu.model.readings import Holding, NodeReadings, TenantReading
from kubexpu.model.request import WHOLE, Request, Role
from kubexpu.model.units import MIB
from kubexpu.model.usage import Usage
from kubexpu.overview.facts import Sighting
from kubexpu.overview.view import Gauge, Tenant, Use

Booked = tuple[int, int]
"""MiB, and percent of a chip's cores."""


class Tenancy(NamedTuple):
    """One container on one chip."""

    seen: Sighting
    request: Request
    chip_id: str
    tenant: Tenant
    reading: TenantReading | None


def tenancies(
    pods: Iterable[Sighting], chips: Mapping[str, Chip] | None, readings: NodeReadings | None
) -> Iterator[Tenancy]:
    """Every name comes from these pods. The agent knows of others, which the user may not."""
    measured: dict[tuple[str, str, str], list[TenantReading]] = defaultdict(list)
    for reported in readings.chips if readings else ():
        for each in reported.tenants:
            measured[each.pod_uid, each.container, reported.id].append(each)
    for seen in pods:
        for request, given in _places(seen):
            chip = chips.get(given) if chips else None
            if chip is None and chips is not None:
                continue
            chip_id = host_of(chip) if chip else given
            found = measured.get((seen.pod.uid, request.container, chip_id))
            reading = found.pop(0) if found else None
            yield Tenancy(seen, request, chip_id, _tenant(seen, request, chip, reading), reading)


def host_of(chip: Chip) -> str:
    """The id of the chip that a partition is cut from, or a chip's own."""
    return (chip.part_of and chip.part_of.chip) or chip.id


def booked_of(usage: Usage, chip: Chip) -> Booked:
    """All of a partition is only a part of its chip's cores."""
    if (part := chip.part_of) and part.chip_cores:
        return usage.memory_mib, usage.core_percent * part.cores // part.chip_cores
    return usage.memory_mib, usage.core_percent


def mib(size: int | None) -> int | None:
    return None if size is None else round(size / MIB)


def percent(ratio: float | None) -> int | None:
    return None if ratio is None else round(ratio * WHOLE)


def _places(seen: Sighting) -> Iterator[tuple[Request, str]]:
    """An init container is left out where a later one takes over its chip."""
    pod, taken = seen.pod, set[str]()
    for request in reversed(pod.requests):
        for chip_id in (pod.assignment or {}).get(request.container, ()):
            if request.role is not Role.INIT or chip_id not in taken:
                taken.add(chip_id)
                yield request, chip_id


def _tenant(
    seen: Sighting, request: Request, chip: Chip | None, reading: TenantReading | None
) -> Tenant:
    pod = seen.pod
    memory, cores = request.memory_mib, request.core_percent
    split = (reading and reading.split) or request.partition
    if chip:
        memory, cores = booked_of(Usage.of(request, chip), chip)
        cut = cut_for(request, chip.cutter) if chip.cutter else None
        split = chip.part_of.template if chip.part_of else cut.name if cut else None
    elif reading:
        memory = 0 if request.time_sliced else mib(reading.memory_limit_bytes)
    return Tenant(
        namespace=pod.namespace,
        pod=pod.name,
        container=request.container,
        holding=Holding.SPLIT if split else Holding.SLICE if request.limited else Holding.WHOLE,
        split=split,
        state="leaving" if pod.terminating else "starting" if seen.starting else "running",
        use=Use(
            memory_mib=Gauge(None, memory, mib(reading.memory_used_bytes) if reading else None),
            core_percent=Gauge(
                None, cores, percent(reading.compute_used_ratio) if reading else None
            ),
        ),
        refused=reading.allocations_refused if reading else None,
        recent=reading.recent.compute_percent if reading else (),
    )
