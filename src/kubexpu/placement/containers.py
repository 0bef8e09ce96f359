"""Chooses chips for all of a pod's containers on one node."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubexpu.model.assignment import Assignment, is_hard, tenancies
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
    wished = _one_by_one(requests, inventories, usage, offered, hint)
    if not isinstance(wished, Refusal) or wished.lasting or len(requests) < 2:
        return wished
    tight = [replace(request, chip_packing=Packing.BINPACK) for request in requests]
    packed = _one_by_one(tight, inventories, usage, offered, ())
    return wished if isinstance(packed, Refusal) else packed


def _one_by_one(
    requests: Sequence[Request],
    inventories: Sequence[Inventory],
    usage: Booking,
    offered: Offer | None,
    hint: Sequence[str],
) -> Assignment | Refusal:
    """Init containers go last, onto the pod's own chips where they can: kubelet reuses them."""
    neighbours = _neighbours(requests, inventories)
    taken: dict[str, Booking] = {}
    for request in sorted(requests, key=_hardest_first):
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
    return {request.container: tuple(taken[request.container]) for request in requests}


def inventory_for(request: Request, inventories: Sequence[Inventory]) -> Inventory | Refusal:
    """A node that has partitions under a name serves that name with them alone."""
    for inventory in inventories if len(inventories) > 1 or request.partition else ():
        if inventory.is_partitions and inventory.resource in request.names:
            return inventory
    own = [each for each in inventories if each.vendor is request.vendor]
    if not own:
        return Refusal(f"has no {request.vendor.value} cards", lasting=True)
    if request.partition:
        is_served = request.in_slots and is_hard(own[0].chips)
    else:
        is_served = not request.resources.isdisjoint(
            (own[0].resource, SLICE_RESOURCES[request.vendor])
        )
    if is_served and not own[0].is_partitions:
        return own[0]
    offered = ", ".join(dict.fromkeys(each.resource for each in own))
    reason = f"offers {offered}, not {' or '.join(sorted(request.names))}"
    if request.partition and request.in_slots:
        reason += ", and has no chip in hard mode to make one"
    return Refusal(reason, lasting=True)


def _neighbours(
    requests: Sequence[Request], inventories: Sequence[Inventory]
) -> dict[str, set[str]]:
    """For each container, those whose chips are not free to it."""
    # Kubelet keeps an init container's real ids for the pod's life, and a chip's other tenants see
    # only the pod's peak. So whole cards, slices and time slices never follow each other on a chip.
    kinds = {each.container: (each.in_slots, each.time_sliced) for each in requests}
    neighbours = {
        name: {other for other in kinds if kinds[other] != kind} for name, kind in kinds.items()
    }
    hard = len(requests) > 1 and any(is_hard(each.chips) for each in inventories)
    for phase in tenancies(requests, hard=hard):
        for request in phase:
            neighbours[request.container].update(each.container for each in phase)
    return neighbours


def _hardest_first(request: Request) -> tuple[int, ...]:
    return (
        request.role is Role.INIT,
        not request.chips.uuids,
        -request.cards,
        -request.ai_cores,
        -request.core_percent,
        -(request.memory_mib or 0),
    )
