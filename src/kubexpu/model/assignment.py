"""Which chips each container of a pod gets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.request import Request, Role
from kubexpu.model.usage import Usage, total

Assignment = Mapping[str, tuple[str, ...]]
"""Chip ids by container name. It holds no amounts: those come from the pod's resources alone."""


def describe_place(node: str | None, assignment: Assignment | None) -> str:
    given = (f"; {name} gets {', '.join(ids)}" for name, ids in (assignment or {}).items())
    return f"{node}{''.join(given)}"


def chips_by_id(inventories: Iterable[Inventory]) -> dict[str, Chip]:
    return {chip.id: chip for inventory in inventories for chip in inventory.chips}


def phases(requests: Sequence[Request]) -> Iterator[list[Request]]:
    """The sets of containers that run together: each init container's turn, then the rest."""
    sidecars: list[Request] = []
    for request in requests:
        if request.role is Role.INIT:
            yield [*sidecars, request]
        elif request.role is Role.SIDECAR:
            sidecars.append(request)
    yield [request for request in requests if request.role is not Role.INIT]


def is_hard(chips: Iterable[Chip]) -> bool:
    return any(chip.regime and chip.cutter for chip in chips)


def tenancies(requests: Sequence[Request], *, hard: bool) -> Iterator[list[Request]]:
    """The sets of containers that hold chips together. Kubelet does not say when an init container
    is done, so on a node in hard mode its slice stays until the pod ends."""
    kept = [each for each in requests if each.in_slots] if hard else ()
    for phase in phases(requests):
        yield [*phase, *(each for each in kept if each not in phase)] if kept else phase


def booking_of(
    requests: Sequence[Request], assignment: Assignment, chips: Mapping[str, Chip]
) -> dict[str, Usage]:
    """What a pod holds for its whole life: on each chip, the peak of what runs together."""
    booking: dict[str, Usage] = {}
    for phase in tenancies(requests, hard=len(requests) > 1 and is_hard(chips.values())):
        together = total(
            {chip_id: Usage.of(request, chips[chip_id])}
            for request in phase
            for chip_id in assignment.get(request.container, ())
            if chip_id in chips
        )
        for chip_id, usage in together.items():
            booking[chip_id] = booking[chip_id].peak(usage) if chip_id in booking else usage
    return booking
