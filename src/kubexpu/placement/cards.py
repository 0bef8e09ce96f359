"""The rule that a node must have room on its chips."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from kubexpu.model.assignment import Assignment, phases
from kubexpu.model.chips import Inventory
from kubexpu.model.cluster import Node, NodeReport
from kubexpu.model.coexistence import ceded, foreign_resources
from kubexpu.model.regimes import Part, Regime
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.units import counted, format_mib
from kubexpu.model.usage import IDLE
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Floats, Integers, Mask
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View

Hardware = tuple[Inventory, ...]
"""A node's inventories without what tells one server of a kind from the next."""


class Cards(Rule, frozen=True):
    """`passes` may let through a node that has room for each container and not for all of them
    together. `assign` has the last word."""

    name: ClassVar[str] = "cards"
    requests: tuple[Request, ...]
    multi_node: bool = False

    @property
    def resources(self) -> set[str]:
        """The names under which kubelet counts these chips."""
        return {name for request in self.requests for name in request.names}

    def rooms(self, chips: ChipTable) -> list[Mask]:
        return [chips.room(request, multi_node=self.multi_node) for request in self._as_judged()]

    def passes(self, view: View) -> Mask:
        return self.has_enough(self.rooms(ChipTable(view)), view)

    def has_enough(self, rooms: Sequence[Mask], view: View) -> Mask:
        enough = view.everywhere()
        for request, room in zip(self.requests, rooms, strict=True):
            enough &= room.sum(axis=0) >= request.cards
        if len(rooms) > 1:
            whole = max(
                sum(each.cards for each in phase if not each.in_slots)
                for phase in phases(self.requests)
            )
            enough &= np.logical_or.reduce(rooms).sum(axis=0) >= whole
        return enough

    def assign(self, load: NodeLoad, prefer: Sequence[str] = ()) -> Assignment | Refusal:
        report, usage = load.node.report, load.usage
        if report.withheld:
            # A withheld chip is as good as sliced until kubelet offers it whole again.
            usage = dict.fromkeys(self._withheld(load), replace(IDLE, slices=1)) | usage
        return assign_chips(
            self._as_judged(),
            report.offers,
            usage,
            offered=(lambda _, chip: self._is_sound(chip.id, report)) if report.barred else None,
            hint=prefer,
        )

    def are_offered(self, assignment: Assignment, load: NodeLoad) -> bool:
        """Whether the node still gives out these very chips, whatever is booked on them."""
        report = load.node.report
        return all(
            chip_id in load.chips
            and self._is_sound(chip_id, report)
            and not (request.holds_by_id(load.chips[chip_id]) and chip_id in report.withheld)
            for request in self.requests
            for chip_id in assignment.get(request.container, ())
        )

    def could_pass(self, view: View) -> Mask:
        """Faults and other pods pass. The hardware and the chips that a pod names do not."""
        anonymous = tuple(
            replace(each, chips=replace(each.chips, uuids=(), excluded_uuids=()))
            for each in self.requests
        )
        kinds, kind_of = np.unique(hardware_kinds(view), return_inverse=True)
        words = view.cluster.words.values
        suited: Mask = np.array([_suits(anonymous, words[kind]) for kind in kinds], bool)[kind_of]
        chips = ChipTable(view)
        for request in self.requests:
            suited &= chips.accepted(request).sum(axis=0) >= request.cards
        return suited

    def explain(self, view: View) -> Miss:
        chips = ChipTable(view)
        shortfall = sum(_shortfall(request, chips) for request in self.requests)
        load = view.nearest(np.asarray(shortfall))
        report = load.node.report
        if reason := next(
            filter(None, (_left_to_another(each, load) for each in self.requests)), None
        ):
            return Miss(load.node.name, reason)
        if isinstance(refusal := assign_chips(self.requests, report.offers, {}), Refusal):
            reason = refusal.reason
        else:
            reason = self._reason_now(load)
        changes = (
            (size, change)
            for size, change, smaller in self._smaller(load)
            if smaller._is_admitted(load) and not isinstance(smaller.assign(load), Refusal)
        )
        size, change = min(changes, default=(1, None))
        return Miss(load.node.name, reason, change, size)

    def _withheld(self, load: NodeLoad) -> Sequence[str]:
        report = load.node.report
        if not all(request.in_slots for request in self.requests):
            return report.withheld
        parts = (chip.id for inventory in report.partitions for chip in inventory.chips)
        return [chip_id for chip_id in parts if chip_id in report.withheld]

    def _is_sound(self, chip_id: str, report: NodeReport) -> bool:
        fault = report.barred.get(chip_id)
        return fault is None or (fault.network_only and not self.multi_node)

    def _is_admitted(self, load: NodeLoad) -> bool:
        """By kubelet, which goes by its counts."""
        return all(
            sum(each.ai_cores or each.cards for each in phase if name in each.names)
            <= load.free(name)
            for name in self.resources
            for phase in phases(self.requests)
        )

    def _as_judged(self) -> list[Request]:
        """The agent cannot check `idle_only`, as a later tenant may be the first to start."""
        return [
            replace(each, core_percent=WHOLE) if each.chips.idle_only else each
            for each in self.requests
        ]

    def _reason_now(self, load: NodeLoad) -> str:
        report = load.node.report
        withheld = tuple(chip_id for chip_id in report.withheld if chip_id not in report.barred)
        healed = replace(report, faults={}, holds={}, withheld=withheld)
        sound = NodeLoad(replace(load.node, report=healed), load.pods)
        if isinstance(refusal := self.assign(sound), Refusal):
            return refusal.reason
        return "would have room, but " + ", ".join(
            f"chip {load.chips[chip_id].index} "
            + (f"is {fault}" if fault is report.holds.get(chip_id) else f"has the fault {fault}")
            for chip_id, fault in report.barred.items()
            if chip_id in load.chips and not load.chips[chip_id].part_of
        )

    def _smaller(self, load: NodeLoad) -> Iterator[tuple[float, str, "Cards"]]:
        """The rule with less for one container: how much less, and in words."""
        for request in self.requests:
            for size, words, less in _cuts(request, load):
                requests = tuple(less if each is request else each for each in self.requests)
                whose = f" for container {request.container}" if len(requests) > 1 else ""
                yield size, words + whose, replace(self, requests=requests)


def hardware_kinds(view: View) -> Integers:
    def kind_of(node: Node) -> int:
        return view.cluster.words(tuple(map(_anonymous, node.report.offers)))

    return view.of_node("hardware", kind_of, np.int32)


def _anonymous(inventory: Inventory) -> Inventory:
    prefix = inventory.resource if inventory.is_partitions else inventory.vendor
    chips = tuple(
        replace(
            chip,
            id=f"{prefix}{n}",
            uuid="",
            address=None,
            super_device_id=None,
            regime=chip.regime and _of_any_chip(chip.regime),
        )
        for n, chip in enumerate(inventory.chips)
    )
    return replace(inventory, chips=chips, super_pod=None)


def _of_any_chip(regime: Regime) -> Regime:
    return replace(regime, chip="") if isinstance(regime, Part) else regime


@lru_cache(maxsize=4096)
def _suits(requests: tuple[Request, ...], hardware: Hardware) -> bool:
    return not isinstance(assign_chips(requests, hardware, {}), Refusal)


def _left_to_another(request: Request, load: NodeLoad) -> str | None:
    node = load.node
    names = foreign_resources(node, request.vendor)
    if request.partition or not (names or request.vendor in ceded(node.report)):
        return None
    reason = f"has its {request.vendor} cards served by another device plugin"
    if request.limited or request.names.isdisjoint(names):
        return reason
    return f"{reason}, which a pod labelled kubexpu.io/webhook=ignore can use"


def _shortfall(request: Request, chips: ChipTable) -> Floats:
    """How far each node's best chips are from the request, in chips."""
    memory = np.minimum(chips.free_mib, chips.memory_mib) / np.maximum(
        np.asarray(chips.memory_of(request), float), 1
    )
    cores = (chips.free_cores + 1) / (request.core_percent + 1)
    usable = chips.accepted(request) & (chips.admits > 0)
    if not request.in_slots or request.core_percent == WHOLE:
        usable &= chips.tenants == 0
    met = np.where(usable, np.clip(np.minimum(memory, cores), 0, 1), 0)
    missing: Floats = request.cards - np.sort(met, axis=0)[-request.cards :].sum(axis=0)
    return missing


def _cuts(request: Request, load: NodeLoad) -> Iterator[tuple[float, str, Request]]:
    for cards in range(min(request.cards - 1, len(load.chips)), 0, -1):
        yield 1 - cards / request.cards, counted(cards, "chip"), replace(request, cards=cards)
    if request.ai_cores:
        cuts = (cut for chip in load.chips.values() if chip.cutter for cut in chip.cutter.cuts)
        for cores in {cut.takes.cores for cut in cuts if cut.takes.cores < request.ai_cores}:
            size = 1 - cores / request.ai_cores
            yield size, counted(cores, "AI core"), replace(request, ai_cores=cores)
    if not request.in_slots or request.time_sliced or request.partition:
        return
    for chip in load.chips.values():
        used, wanted = load.usage.get(chip.id, IDLE), request.memory_on(chip)
        memory = min(wanted, chip.memory_mib, chip.bookable_mib - used.memory_mib)
        cores = min(request.core_percent, chip.bookable_cores - used.core_percent)
        if memory <= 0 or cores < min(request.core_percent, 1):
            continue
        less = request
        size, words = 0.0, []
        if memory < wanted:
            less, size = replace(less, memory_mib=memory), 1 - memory / wanted
            words.append(format_mib(memory))
        if cores < request.core_percent:
            less, size = replace(less, core_percent=cores), size + 1 - cores / request.core_percent
            words.append(f"{cores}% of the cores")
        if words:
            where = f"chip {chip.index}" if request.cards == 1 else "each chip"
            yield size, f"{' and '.join(words)} on {where}", less
