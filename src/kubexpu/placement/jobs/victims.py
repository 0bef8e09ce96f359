"""Which of a node's tenants are in a pod's way, going by its chips alone."""

from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Pod
from kubexpu.model.request import Request
from kubexpu.model.usage import IDLE, Usage
from kubexpu.placement.chips import has_room
from kubexpu.placement.jobs.claims import Unit, cost_of
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placement


def for_every_chip(pod: Pod, load: NodeLoad, units: list[Unit]) -> list[Unit]:
    """For a pod that needs all the node's chips whole, there is nothing to choose. Empty for any
    other pod, and where it would take more than the chips' tenants to make room."""
    requests, report = pod.requests, load.node.report
    if len(requests) != 1 or requests[0].in_slots or requests[0].cards != len(load.chips):
        return []
    if pod.host_ports or report.barred or report.withheld or report.departing:
        return []
    tenants = {each.uid for each in load.pods if each.requests}
    needed = [unit for unit in units if any(each.uid in tenants for each in unit.pods)]
    left = load.minus(*(each.uid for unit in needed for each in unit.pods))
    is_clear = not any(each.requests for each in left.pods)
    fits = all(left.free(resource) >= amount for resource, amount in pod.demand.items())
    return needed if is_clear and fits else []


def in_order_of_use(pod: Pod, load: NodeLoad, units: list[Unit]) -> tuple[list[Unit], int]:
    """First those on the chips that are cheapest to clear, and how many of them may be enough."""
    units = sorted(sorted(units, key=lambda unit: unit.haste, reverse=True), key=lambda u: u.cost)
    if not pod.requests:
        return units, 1
    request = max(pod.requests, key=lambda request: request.cards)
    tenants: dict[str, dict[Unit, Usage]] = {chip_id: {} for chip_id in load.chips}
    for unit in units:
        for member in (each for each in unit.pods if each.node == load.node.name):
            for chip_id, usage in load.booking_of(member).items():
                tenants[chip_id][unit] = tenants[chip_id].get(unit, IDLE) + usage
    by_chip = [
        victims
        for chip in load.chips.values()
        if request.chips.accepts(chip)
        and (victims := _to_clear(request, chip, load, tenants[chip.id])) is not None
    ]

    def cost_of_chip(victims: list[Unit]) -> tuple[float, ...]:
        # One pod on four chips is cheaper than four, if all four chips are wanted.
        shared = sum(
            unit.cost.pods / min(max(unit.cost.chips, 1), request.cards) for unit in victims
        )
        cost = cost_of(victims)
        return cost.priority, shared, cost.chips, min(map(units.index, victims), default=-1)

    by_chip.sort(key=cost_of_chip)
    ordered = dict.fromkeys(unit for victims in (*by_chip, units) for unit in victims)
    return list(ordered), len({unit for victims in by_chip[: request.cards] for unit in victims})


def _to_clear(
    request: Request, chip: Chip, load: NodeLoad, tenants: dict[Unit, Usage]
) -> list[Unit] | None:
    """Spares those of higher priority first, and then the small ones, so that few must go."""
    used = load.usage.get(chip.id, IDLE) - sum(tenants.values(), IDLE)
    if not has_room(request, chip, used):
        return None

    def worth(unit: Unit) -> tuple[float, float, int, int, float]:
        usage = tenants[unit]
        return (
            -unit.cost.priority,
            -unit.cost.pods,
            usage.memory_mib,
            usage.core_percent,
            unit.haste,
        )

    victims = []
    for unit in sorted(tenants, key=worth):
        if has_room(request, chip, used + tenants[unit]):
            used += tenants[unit]
        else:
            victims.append(unit)
    return victims


def is_in_the_way(unit: Unit, pod: Pod, placement: Placement, load: NodeLoad) -> bool:
    wanted = load.booking_of(pod.on(placement.node, placement.assignment))
    return any(
        chip_id in wanted and wanted[chip_id].exclusive
        for member in unit.pods
        if member.node == placement.node
        for chip_ids in (member.assignment or {}).values()
        for chip_id in chip_ids
    )
