"""Nodes with partitions or with chips in hard mode, which arrays of sizes cannot describe.

They are judged one by one, and only when they have changed. Other nodes never come here.
"""

import math

import numpy as np

from kubexpu.model.chips import Chip
from kubexpu.model.cuts import cut_for
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.usage import IDLE, Usage
from kubexpu.placement.chips import has_room
from kubexpu.placement.columns import Floats, Mask, Rows
from kubexpu.placement.containers import inventory_for
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.view import View

SOFT_FIRST = 1e7
"""A slice that names no mode is rounded only if no soft chip has room, however it packs."""
OPENING_COST = 0.1
"""In cards: an idle chip that is cut can no longer be given whole."""


def split_nodes(view: View) -> Mask:
    return view.of_node("split", lambda node: node.report.has_regimes, bool)


def split_room(request: Request, view: View, *, multi_node: bool) -> Mask:
    """As `ChipTable.room`, for the `split_nodes`."""
    cluster = view.cluster

    def compute(rows: Rows) -> Mask:
        room = np.zeros((cluster.most_chips, len(rows)), bool)
        among = View(cluster, rows)
        for position in split_nodes(among).nonzero()[0].tolist():
            load = among.load(position)
            roomy = {chip.id for chip in _with_room(request, load, multi_node)}
            room[: len(load.chips), position] = [chip_id in roomy for chip_id in load.chips]
        return room

    if view.is_one_of_many:
        return compute(view.rows)
    key = "split room", request, multi_node
    return view.pick(cluster.by_load.get(key, compute, cluster.most_chips))


def split_cost(request: Request, view: View, room: Mask) -> Floats:
    """In cards, for each node on which the request would get a partition, and else NaN."""
    costs = np.full(len(view), math.nan)
    for position in split_nodes(view).nonzero()[0].tolist():
        load = view.load(position)
        lines = zip(load.chips.values(), room[:, position].tolist(), strict=False)
        each = [_cost(request, chip, load) for chip, has in lines if has]
        if each and not any(map(math.isnan, each)):
            costs[position] = min(each)
    return costs


def _with_room(request: Request, load: NodeLoad, multi_node: bool) -> list[Chip]:
    report = load.node.report
    if isinstance(inventory := inventory_for(request, report.offers), Refusal):
        return []
    barred = {key for key, fault in report.barred.items() if multi_node or not fault.network_only}
    return [
        chip
        for chip in inventory.chips
        if chip.id not in barred
        and not (request.holds_by_id(chip) and chip.id in report.withheld)
        and request.chips.accepts(chip)
        and has_room(request, chip, load.usage.get(chip.id, IDLE))
    ]


def _cost(request: Request, chip: Chip, load: NodeLoad) -> float:
    if chip.part_of:
        return 0
    if not chip.cutter or not (request.limited or request.partition):
        return math.nan
    cost = 0 if request.needs_hard else SOFT_FIRST
    if not (cut := cut_for(request, chip.cutter)):
        return cost + 1
    used = load.usage.get(chip.id, IDLE)
    left = WHOLE - (used + Usage.of(request, chip)).core_percent
    # The least rounding first, and then the chip that it fills best.
    opening = OPENING_COST * (left / WHOLE + (not used.tenants))
    return cost + cut.takes.cores / chip.cutter.total.cores + opening
