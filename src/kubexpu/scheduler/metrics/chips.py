"""How many of the cluster's chips are free, and how scattered the free room is."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable

from kubexpu.model.chips import Chip
from kubexpu.model.usage import IDLE
from kubexpu.placement.load import NodeLoad

STATES = ("free", "partial", "full", "out")
NODES_PER_TURN = 50

Model = tuple[str, str]
"""A vendor, and a chip's model."""
Stock = dict[Model, dict[str, float]]
"""Chips in each state; `scraps`, the room on partial ones; `strays`, free ones on a busy node."""


class Stocktaker:
    """A load never changes, so only the nodes that have a new one are counted again."""

    def __init__(self) -> None:
        self._known: dict[NodeLoad, Stock] = {}

    async def catch_up(self, loads: Iterable[NodeLoad]) -> None:
        for number, load in enumerate([each for each in loads if each not in self._known], 1):
            self._known[load] = _stock_of(load)
            if number % NODES_PER_TURN == 0:
                await asyncio.sleep(0)

    def count(self, loads: Iterable[NodeLoad]) -> Stock:
        known = self._known
        self._known = {load: known[load] if load in known else _stock_of(load) for load in loads}
        total = _no_stock()
        for stock in self._known.values():
            for model, amounts in stock.items():
                for name, amount in amounts.items():
                    total[model][name] += amount
        return total


def fragmentation(amounts: dict[str, float]) -> dict[str, float]:
    """By scope. It is 0 where nothing is free."""
    room = amounts["free"] + amounts["scraps"]
    return {
        "chip": amounts["scraps"] / room if room else 0,
        "node": (amounts["scraps"] + amounts["strays"]) / room if room else 0,
    }


def _no_stock() -> Stock:
    return defaultdict(lambda: defaultdict(float))


def _stock_of(load: NodeLoad) -> Stock:
    report, stock = load.node.report, _no_stock()
    out = {key for key, fault in report.barred.items() if not fault.network_only}
    in_partitions: Counter[str | None] = Counter()
    for part in (each for inventory in report.partitions for each in inventory.chips):
        if part.part_of and part.id in load.usage:
            in_partitions[part.part_of.chip] += part.memory_mib
    for inventory in report.inventories:
        for chip in inventory.chips:
            amounts, room = stock[inventory.vendor, chip.model], _room(chip, load, in_partitions)
            if load.node.down or chip.id in out:
                amounts["out"] += 1
            elif room == 1:
                amounts["free"] += 1
                amounts["strays"] += bool(load.usage)
            else:
                amounts["partial" if room else "full"] += 1
                amounts["scraps"] += room
    return stock


def _room(chip: Chip, load: NodeLoad, in_partitions: Counter[str | None]) -> float:
    """The part of the chip that a new slice could have: the lesser of its memory and its cores."""
    used = load.usage.get(chip.id, IDLE)
    if used.exclusive or (used.slices and used.slices >= chip.most_slices):
        return 0
    return max(
        1
        - max(
            (used.memory_mib + in_partitions[chip.id]) / max(chip.bookable_mib, 1),
            used.core_percent / chip.bookable_cores,
            used.slices / max(chip.most_slices, 1),
        ),
        0,
    )
