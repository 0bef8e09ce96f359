"""The chips of some nodes, as arrays with a line for each chip and a column for each node."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Fault, NodeReport
from kubexpu.model.request import WHOLE, ChipModel, Request
from kubexpu.model.usage import IDLE, Usage
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Integers, Mask, Rows
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.split_table import split_nodes, split_room
from kubexpu.placement.view import View

# Bits for whom a chip would admit, given the memory and the cores.
WHOLE_CARD, LONE_SLICE, SLICE, TIME_SLICE, MULTI_NODE = (1 << bit for bit in range(5))

_FIELDS = 8


class _Field:
    def __init__(self, position: int) -> None:
        self._position = position

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, table: "ChipTable", owner: type) -> Integers:
        values: Integers = table.fields[self._position]
        if not table.view.is_one_of_many:
            values = table.view.pick(values)
        table.__dict__[self._name] = values
        return values


class ChipTable:
    """Lines follow the order of `NodeLoad.chips`. Past a node's last chip, all is 0."""

    model = _Field(0)
    """One more than the chip's number in `Cluster.models`."""
    memory_mib = _Field(1)
    bookable_mib = _Field(2)
    bookable_cores = _Field(3)
    free_mib = _Field(4)
    free_cores = _Field(5)
    tenants = _Field(6)
    admits = _Field(7)

    def __init__(self, view: View) -> None:
        self.view = view

    @cached_property
    def fields(self) -> Integers:
        cluster = self.view.cluster
        if self.view.is_one_of_many:
            return _read(cluster, self.view.rows)
        return cluster.by_load.get("chips", lambda rows: _read(cluster, rows), cluster.most_chips)

    def accepted(self, request: Request) -> Mask:
        """The chips that the request may have, whatever their size and tenants."""
        model = self.model  # Reading it numbers any new models.
        accepted: Mask = _serving(tuple(self.view.cluster.models.values), request).take(model)
        if request.chips.uuids or request.chips.excluded_uuids:
            accepted &= self._named(request)
        return accepted

    def room(self, request: Request, *, multi_node: bool = False) -> Mask:
        """Where `chips.has_room` holds, less the chips that are withheld or faulty."""
        needed = _kind_of(request) | (MULTI_NODE if multi_node else 0)
        room: Mask = self.accepted(request) & (self.admits & needed == needed)
        room &= self.free_cores >= request.core_percent
        if request.memory_mib is not None:
            room &= self.memory_mib >= request.memory_mib
        if not request.time_sliced:
            room &= self.free_mib >= self.memory_of(request)
        if self.view.cluster.has_regimes and (split := split_nodes(self.view)).any():
            return np.where(split, split_room(request, self.view, multi_node=multi_node), room)
        return room

    def memory_of(self, request: Request) -> int | Integers:
        if request.memory_mib is not None:
            return request.memory_mib
        return self.memory_mib * request.memory_percent // WHOLE

    def _named(self, request: Request) -> Mask:
        cluster = self.view.cluster
        wanted, unwanted = map(frozenset, (request.chips.uuids, request.chips.excluded_uuids))

        def compute(rows: Rows) -> Mask:
            named = np.zeros((cluster.most_chips, len(rows)), bool)
            for position, load in enumerate(View(cluster, rows)):
                named[: len(load.chips), position] = [
                    (not wanted or chip.uuid in wanted) and chip.uuid not in unwanted
                    for chip in load.chips.values()
                ]
            return named

        key = ("named", wanted, unwanted)
        return self.view.pick(cluster.by_node.get(key, compute, cluster.most_chips))


@lru_cache(maxsize=1024)
def _serving(models: tuple[ChipModel, ...], request: Request) -> Mask:
    return np.array([False, *(each.serves(request) for each in models)])


def _kind_of(request: Request) -> int:
    if not request.in_slots:
        return WHOLE_CARD
    if request.core_percent == WHOLE:
        return LONE_SLICE
    return TIME_SLICE if request.time_sliced else SLICE


def _read(cluster: Cluster, rows: Rows) -> Integers:
    values: list[int] = []
    for load in View(cluster, rows):
        for fields in _chips_of(load, cluster):
            values += fields
        values += [0] * (_FIELDS * (cluster.most_chips - len(load.chips)))
    table = np.array(values, np.int32).reshape(len(rows), cluster.most_chips, _FIELDS)
    return np.ascontiguousarray(table.T)


def _chips_of(load: NodeLoad, cluster: Cluster) -> Iterator[tuple[int, ...]]:
    report = load.node.report
    barred = report.barred
    for inventory in report.offers:
        last, model = None, 0
        for chip in inventory.chips:
            used = load.usage.get(chip.id, IDLE)
            memory, cores = chip.bookable_mib, chip.bookable_cores
            if (kind := (chip.model, chip.kinds, chip.regime)) != last:
                last, model = kind, cluster.models(ChipModel.of(chip, inventory)) + 1
            yield (
                model,
                chip.memory_mib,
                memory,
                cores,
                max(memory - used.memory_mib, -1),
                max(cores - used.core_percent, -1),
                used.tenants,
                _admits(report, chip, used, barred.get(chip.id)),
            )


def _admits(report: NodeReport, chip: Chip, used: Usage, fault: Fault | None) -> int:
    if used.exclusive or (fault and not fault.network_only):
        return 0
    admits = 0 if fault else MULTI_NODE
    if not used.tenants and chip.id not in report.withheld:
        admits |= WHOLE_CARD
    if used.slices < (chip.most_slices if chip.regime else chip.max_slices):
        admits |= 0 if used.tenants else LONE_SLICE
        admits |= 0 if used.time_sliced else SLICE
        admits |= TIME_SLICE if used.time_sliced == used.tenants else 0
    return admits
