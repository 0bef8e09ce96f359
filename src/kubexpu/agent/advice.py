"""Steers kubelet's choice of whole chips towards the scheduler's. Kubelet may ignore it."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from kubexpu.model.chips import Inventory
from kubexpu.model.cluster import Pod
from kubexpu.model.request import Request
from kubexpu.model.usage import Booking
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.refusal import Refusal


def next_in_line(
    pods: Iterable[Pod], allocated: Collection[tuple[str, str]], resource: str, size: int
) -> list[tuple[Pod, Request]]:
    """The containers that a call for `size` devices could be about, oldest pod first."""
    candidates = []
    for pod in sorted(pods, key=lambda pod: pod.created):
        waiting = (
            request
            for request in pod.requests
            if resource in request.names and (pod.uid, request.container) not in allocated
        )
        if not pod.finished and (request := next(waiting, None)) and request.cards == size:
            candidates.append((pod, request))
    return candidates


def advise(
    pod: Pod,
    request: Request,
    inventory: Inventory,
    available: Collection[str],
    must_include: Sequence[str],
    booked_for_others: Booking,
) -> list[str]:
    assignment = pod.assignment or {}
    prefer = [
        *must_include,
        *assignment.get(request.container, ()),
        *(chip_id for chip_ids in assignment.values() for chip_id in chip_ids),
    ]
    offered = replace(
        inventory, chips=tuple(chip for chip in inventory.chips if chip.id in available)
    )
    # Kubelet takes some chips whatever we say, so a booked one that fits beats a random one.
    for usage in (booked_for_others, {}):
        chosen = choose_chips(request, offered, usage, prefer=prefer)
        if not isinstance(chosen, Refusal):
            return [chip.id for chip in chosen]
    return []
