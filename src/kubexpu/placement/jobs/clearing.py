"""Seats a gang in room that other pods hold, taking the cheapest of them that will do."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.model.gangs import Tier
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Mask
from kubexpu.placement.jobs.claims import Claim, Cost, Unit, cost_of
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.network import Room
from kubexpu.placement.jobs.seating import Seating
from kubexpu.placement.jobs.victims import for_every_chip, in_order_of_use, is_in_the_way
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placement, Placer, cards_of
from kubexpu.placement.room import only, room_for
from kubexpu.placement.view import View

NODES_COMPARED = 32
MOST_NODES_EXAMINED = 512
MOST_UNITS_RECONSIDERED = 16


@dataclass(frozen=True)
class _Option:
    load: NodeLoad
    units: Sequence[Unit]
    cost: Cost


class Clearing(Seating):
    def __init__(
        self, gang: Gang, placer: Placer, tiers: Sequence[Tier], vacant: Placer, claim: Claim
    ) -> None:
        super().__init__(gang, placer, tiers)
        self.in_batches = False
        self._vacant = vacant
        self._claim = claim
        self._released: dict[str, Unit] = {}
        self._options: dict[tuple[Hashable, NodeLoad], _Option] = {}
        self._hopeless: dict[Hashable, Mask] = {}

    def clear(self) -> tuple[list[Pod], list[Pod]]:
        """Call it in a trial. The members that it has booked, and the pods it has released."""
        with self.cluster.trial() as trial:
            seated, units = self.seat(), list(self._taken())
            # A gang that went for one member has left room that the others had no eyes for.
            if any(len(unit.pods) > 1 for unit in units) and len(units) <= MOST_UNITS_RECONSIDERED:
                trial.roll_back()
                for unit in sorted(units, key=lambda unit: unit.cost, reverse=True):
                    fewer = [each for each in units if each is not unit]
                    if instead := self._seat_without(fewer):
                        seated, units = instead, fewer
                self._release(units)
                for pod in seated:
                    self.cluster.book(pod, pod.node or "")
            trial.keep()
        return seated, [pod for unit in units for pod in unit.pods]

    def room_for(self, pod: Pod) -> Room:
        return Room(room_for(pod, self._vacant), room_for(pod, self.placer))

    def find(self, pod: Pod, among: Mask | None) -> Placement | None:
        if placement := self.placer.find(pod, among):
            return placement
        options = islice(filter(None, self._examine(pod, among)), NODES_COMPARED)
        hastiest = sorted(options, key=_haste, reverse=True)
        for option in sorted(hastiest, key=lambda option: option.cost):
            with self.cluster.trial() as trial:
                if self._take(option.units) and (placement := self._fit(pod, option.load)):
                    trial.keep()
                    return placement
        return None

    def _examine(self, pod: Pod, among: Mask | None) -> Iterator[_Option | None]:
        """Nodes with the humblest pods come first, and then those that lack the fewest chips."""
        shape, everywhere = self.placer.shape(pod), View(self.cluster)
        if shape not in self._hopeless:
            self._hopeless[shape] = ~self._vacant.open_rows(pod)
        hopeless, claim = self._hopeless[shape], self._claim
        lowest = everywhere.of_load(("lowest", claim.key), self._lowest_standing, float)
        able = ~hopeless & (lowest < math.inf)
        if whole := max((each.cards for each in pod.requests if not each.in_slots), default=0):
            able &= everywhere.of_load(("clearable", claim.key), self._clearable, int) >= whole
        view = everywhere.where(able if among is None else able & among)
        chips = ChipTable(view)
        idle = np.minimum(((chips.tenants == 0) & (chips.model > 0)).sum(axis=0), whole)
        pods = view.of_load("pods", lambda load: len(load.pods), int)
        for position in islice(
            view.best_first(view.pick(lowest), -idle, pods), MOST_NODES_EXAMINED
        ):
            load = view.load(position)
            if option := self._options.get((shape, load)) or self._option(pod, load):
                self._options[shape, load] = option
            else:
                hopeless[view.rows[position]] = True
            yield option

    def _option(self, pod: Pod, load: NodeLoad) -> _Option | None:
        movable = (each for each in load.pods if self._claim.standing(each) < math.inf)
        found = {unit.key: unit for unit in filter(None, map(self._claim.unit_of, movable))}
        allowed = [unit for unit in found.values() if self._claim.allows(unit, self._taken())]
        if (evident := for_every_chip(pod, load, allowed)) and self._suffices(evident, pod):
            return _Option(load, evident, cost_of(evident))
        units, enough = in_order_of_use(pod, load, allowed)
        needed = self._fewest(pod, load, units, enough)
        with self.cluster.trial() as trial:
            if needed and not self._take(needed):
                # Each may go, but not all of them: try those that may go together.
                trial.roll_back()
                together = [unit for unit in units if self._take([unit])]
                trial.roll_back()
                needed = self._fewest(pod, load, together, 1)
        return _Option(load, needed, cost_of(needed)) if needed else None

    def _suffices(self, units: Sequence[Unit], pod: Pod) -> bool:
        """They may all go, and no rule looks beyond their node."""
        if not all(rule.local for rule in self.placer.rules(pod, cards_of(pod))):
            return False
        with self.cluster.trial():
            return self._take(units)

    def _fewest(self, pod: Pod, load: NodeLoad, units: list[Unit], count: int) -> list[Unit]:
        """Takes `count` of the units, or more until the pod fits, and then spares all it can."""
        while not (placement := self._fit_without(pod, load, units[:count])):
            if count >= len(units):
                return []
            count = max(2 * count, 1)
        needed = units[:count]
        for unit in sorted(needed, key=lambda unit: unit.cost)[::-1]:
            if len(needed) > 1 and not is_in_the_way(unit, pod, placement, load):
                fewer = [each for each in needed if each is not unit]
                if instead := self._fit_without(pod, load, fewer):
                    needed, placement = fewer, instead
        return needed

    def _fit_without(self, pod: Pod, load: NodeLoad, units: Sequence[Unit]) -> Placement | None:
        with self.cluster.trial():
            self._release(units)
            return self._fit(pod, load)

    def _seat_without(self, units: Sequence[Unit]) -> list[Pod]:
        with self.cluster.trial():
            self._release(units)
            return Seating(self.gang, self.placer, self.tiers).seat()

    def _fit(self, pod: Pod, load: NodeLoad) -> Placement | None:
        return self.placer.find(pod, only(load.node.name, self.cluster))

    def _take(self, units: Sequence[Unit]) -> bool:
        for unit in units:
            if not self._claim.allows(unit, self._taken()):
                return False
            self._release([unit])
            self._released[unit.key] = unit
        return True

    def _release(self, units: Sequence[Unit]) -> None:
        for unit in units:
            for pod in unit.pods:
                self.cluster.release(pod.uid)

    def _taken(self) -> Iterator[Unit]:
        """The cluster is asked, because a trial that was rolled back has booked some again."""
        return (unit for unit in self._released.values() if not self.cluster.pod(unit.pods[0].uid))

    def _lowest_standing(self, load: NodeLoad) -> float:
        return min(map(self._claim.standing, load.pods), default=math.inf)

    def _clearable(self, load: NodeLoad) -> int:
        staying = (pod for pod in load.pods if self._claim.standing(pod) == math.inf)
        held = {chip for pod in staying for ids in (pod.assignment or {}).values() for chip in ids}
        return len(load.chips) - len(held)


def _haste(option: _Option) -> float:
    return min(unit.haste for unit in option.units)
