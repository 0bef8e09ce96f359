"""Chooses chips for all of a pod's containers on one node."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubexpu.model.assignment import Assignment, phases
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.request import SLICE_RESOURCES, Packing, Request, Role
from kubexpu.model.usage import Booking, Usage, total
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.refusal import Refusal

Offer = Callable[[Request, Chip], bool]
"""Whether a container may be given a chip, whatever is booked on it."""


def assign_chips(
    requests: Sequence[Request],
    inventories: Sequence[Inventory],
    usage: Booking,
    *,
    offered: Offer | None = None,
    hint: Sequence[str] = (),
) -> Assignment | Refusal:
    """Where the first containers' wishes leave no room for the rest, all are packed instead."""
    served = [request for request in requests if request.partition is None]
    wished = _one_by_one(served, inventories, usage, offered, hint)
    if not isinstance(wished, Refusal) or wished.lasting or len(served) < 2:
        return wished
    tight = [replace(request, chip_packing=Packing.BINPACK) for request in served]
    packed = _one_by_one(tight, inventories, usage, offered, ())
    return wished if isinstance(packed, Refusal) else packed


def _one_by_one(
    served: Sequence[Request],
    inventories: Sequence[Inventory],
    usage: Booking,
    offered: Offer | None,
    hint: Sequence[str],
) -> Assignment | Refusal:
    """Init containers go last, onto the pod's own chips where they can: kubelet reuses them."""
    neighbours = _neighbours(served)
    taken: dict[str, Booking] = {}
    for request in sorted(served, key=_hardest_first):
        inventory = inventory_for(request, inventories)
        if isinstance(inventory, Refusal):
            return inventory
        if offered is not None:
            chips = tuple(chip for chip in inventory.chips if offered(request, chip))
            inventory = replace(inventory, chips=chips)
        beside = [taken[name] for name in neighbours[request.container] if name in taken]
        own = [chip_id for booking in taken.values() for chip_id in booking]
        chosen = choose_chips(
            request,
            inventory,
            total([usage, *beside]) if beside else usage,
            prefer=own if request.role is Role.INIT else (),
            hint=hint,
        )
        if isinstance(chosen, Refusal):
            return replace(chosen, reason=f"container {request.container} {chosen}")
        taken[request.container] = {chip.id: Usage.of(request, chip) for chip in chosen}
    return {request.container: tuple(taken[request.container]) for request in served}


def inventory_for(request: Request, inventories: Sequence[Inventory]) -> Inventory | Refusal:
    for inventory in inventories:
        if inventory.vendor is not request.vendor:
            continue
        if request.resources & {inventory.resource, SLICE_RESOURCES[request.vendor]}:
            return inventory
        asked = " or ".join(sorted(request.resources))
        return Refusal(f"offers {inventory.resource}, not {asked}", lasting=True)
    return Refusal(f"has no {request.vendor.value} cards", lasting=True)


def _neighbours(requests: Sequence[Request]) -> dict[str, set[str]]:
    """For each container, those whose chips are not free to it."""
    # Kubelet keeps an init container's real ids for the pod's life, and a chip's other tenants see
    # only the pod's peak. So whole cards, slices and time slices never follow each other on a chip.
    kinds = {each.container: (each.in_slots, each.time_sliced) for each in requests}
    neighbours = {
        name: {other for other in kinds if kinds[other] != kind} for name, kind in kinds.items()
    }
    for phase in phases(requests):
        for request in phase:
            neighbours[request.container].update(each.container for each in phase)
    return neighbours


def _hardest_first(request: Request) -> tuple[int, ...]:
    return (
        request.role is Role.INIT,
        not request.chips.uuids,
        -request.cards,
        -request.core_percent,
        -(request.memory_mib or 0),
    )
