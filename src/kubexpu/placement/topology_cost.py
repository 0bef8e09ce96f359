"""What a node's groups and links add to the cost of placing a pod there."""

import math
from collections.abc import Sequence

import numpy as np

from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Node
from kubexpu.model.request import WHOLE, Packing, Request
from kubexpu.model.topology import Topology
from kubexpu.model.usage import IDLE
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.chips import refuse_server
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.split_table import split_cost
from kubexpu.placement.topology import Price, price
from kubexpu.placement.view import View

SLICE_WEIGHT = 0.1
"""Later slices will share the chip that one opens, and with it the price of the broken group."""

_PLAIN = Topology()


def topology_cost(requests: Sequence[Request], chips: ChipTable, rooms: Sequence[Mask]) -> Floats:
    """In cards: 0 on a node with no groups or links, and infinite where no set can be formed."""
    view = chips.view
    costs = np.zeros(len(view))
    wired = view.of_node("wired", _is_wired, bool).any()
    for request, room in zip(requests, rooms, strict=True):
        if view.cluster.has_regimes:
            # A partition has no links.
            of_split = split_cost(request, view, room)
            costs += np.where(np.isnan(of_split), _of_links(request, chips, room), of_split)
        elif wired or request.chips.group_size:
            costs += _of_links(request, chips, room)
    return costs


def _of_links(request: Request, chips: ChipTable, room: Mask) -> Floats:
    view = chips.view
    on_idle_chips = _on_idle_chips(request, view)
    if not request.in_slots or request.core_percent == WHOLE:
        return on_idle_chips
    costs = SLICE_WEIGHT * on_idle_chips
    can_join: Mask = np.logical_or.reduce(room & (chips.tenants > 0))
    costs[can_join] = _on_used_chips(request, view.where(can_join), room[:, can_join])
    return costs


def _is_wired(node: Node) -> bool:
    return any(inventory.topology != _PLAIN for inventory in node.report.inventories)


def _on_idle_chips(request: Request, view: View) -> Floats:
    # A pod that wants the emptiest node has chosen to break groups.
    thrifty = request.node_packing is not Packing.SPREAD

    def read(load: NodeLoad) -> float:
        report = load.node.report
        if (inventory := _inventory(request, load.node)) is None:
            return math.inf
        if inventory.topology == _PLAIN:
            return 0
        if not (load.usage or report.barred or report.withheld):
            to_the_pod, to_later_pods = _price(request, inventory, b"\1" * len(inventory.chips))
            return to_the_pod + thrifty * to_later_pods

        def is_faulty(chip: Chip) -> bool:
            return chip.id in report.barred and not report.barred[chip.id].network_only

        idle = bytes(
            not load.usage.get(chip.id, IDLE).tenants
            and not is_faulty(chip)
            and (request.in_slots or chip.id not in report.withheld)
            for chip in inventory.chips
        )
        to_the_pod, to_later_pods = _price(request, inventory, idle)
        faulty = sum(map(is_faulty, inventory.chips)) if report.barred else 0
        return to_the_pod + thrifty * (to_later_pods + faulty * inventory.topology.fault_cost)

    return view.of_load((*_key(request), request.in_slots, thrifty), read, float)


def _on_used_chips(request: Request, view: View, room: Mask) -> Floats:
    """Joining a chip breaks nothing. Which chips have room depends on the slice, so no column can
    hold the answer for several."""
    if request.cards == 1:
        served = view.of_node(_key(request), lambda node: bool(_inventory(request, node)), bool)
        return np.where(served, 0, math.inf)

    def read(load: NodeLoad, has_room: list[bool]) -> float:
        if (inventory := _inventory(request, load.node)) is None:
            return math.inf
        by_id = dict(zip(load.chips, has_room, strict=False))
        return _price(request, inventory, bytes(by_id[chip.id] for chip in inventory.chips))[0]

    costs: Floats = np.array(list(map(read, view, room.T.tolist())), float)
    if request.chip_packing is Packing.LEAST_WASTE:
        return SLICE_WEIGHT * costs
    return np.where(costs < math.inf, 0, math.inf)


def _price(request: Request, inventory: Inventory, free: bytes) -> Price:
    topology = inventory.topology.under(request.chips.modes)
    if topology == _PLAIN:
        return Price(0, 0)
    return price(topology, tuple(chip.index for chip in inventory.chips), free, request.cards)


def _inventory(request: Request, node: Node) -> Inventory | None:
    """None where the server could never serve the request."""
    for inventory in node.report.inventories:
        if inventory.vendor is request.vendor:
            return None if refuse_server(request, inventory.topology) else inventory
    return None


def _key(request: Request) -> tuple[object, ...]:
    return "topology", request.vendor, request.cards, request.chips.modes, request.chips.group_size
