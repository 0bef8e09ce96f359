"""Seats many members that are alike on one ranking of the nodes, which is most of a pod's cost."""

from collections.abc import Hashable

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.model.request import Packing
from kubexpu.placement.cards import Cards, hardware_kinds
from kubexpu.placement.columns import Mask
from kubexpu.placement.nodes import Placement, Placer, cards_of
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.room import room_for
from kubexpu.placement.view import View

FEWEST_MEMBERS = 64
"""A smaller gang is quick enough with a fresh ranking for each member."""


class Batch:
    """It fills the best node, then the next, for as long as nothing else changes the cluster."""

    def __init__(self, pod: Pod, placer: Placer) -> None:
        self._placer, self._cluster = placer, placer.cluster
        self._likeness = _likeness(pod)
        self.room = room_for(pod, placer)
        rows = placer.ranked_rows(pod)
        self._ranks = np.full(len(self.room), len(rows))
        self._ranks[rows] = np.arange(len(rows))
        self._kinds = hardware_kinds(View(self._cluster))
        self._choices: dict[Hashable, dict[str, list[int]]] = {}
        self._time = self._cluster.by_load.time

    def serves(self, pod: Pod) -> bool:
        return self._time == self._cluster.by_load.time and _likeness(pod) == self._likeness

    def seat(self, pod: Pod, among: Mask | None) -> Pod | None:
        """The pod as it is booked."""
        cards, has_room = cards_of(pod), self.room > 0
        view = View(self._cluster, (has_room if among is None else has_room & among).nonzero()[0])
        for rule in self._placer.rules(pod, cards):
            if not rule.local and len(view):
                view = view.where(rule.passes(view))
        rows = view.rows
        while len(rows):
            row = int(rows[self._ranks[rows].argmin()])
            if placement := self._place(cards, row):
                booked = self._placer.book(pod, placement)
                self.room[row] -= 1
                self._time = self._cluster.by_load.time
                return booked
            self.room[row] = 0
            rows = rows[rows != row]
        return None

    def _place(self, cards: Cards, row: int) -> Placement | None:
        """Sound servers of one kind, with the same use of each chip, give the same chips."""
        load = self._cluster.loads[row]
        ids, report = list(load.chips), load.node.report
        names_chips = any(each.chips.uuids or each.chips.excluded_uuids for each in cards.requests)
        is_special = names_chips or report.barred or report.withheld
        state = row if is_special else None, self._kinds[row], *map(load.usage.get, ids)
        if state not in self._choices:
            if isinstance(assignment := cards.assign(load), Refusal):
                return None
            self._choices[state] = {
                name: [*map(ids.index, own)] for name, own in assignment.items()
            }
        chosen = self._choices[state].items()
        return Placement(load.node.name, {name: tuple(ids[n] for n in own) for name, own in chosen})


def likes_company(pod: Pod) -> bool:
    """Filling one node after another goes against none of its preferences."""
    spreads = any(request.node_packing is Packing.SPREAD for request in pod.requests)
    return not (spreads or pod.spreads or pod.liked_pods)


def _likeness(pod: Pod) -> tuple[object, ...]:
    """All that bears on the rules for a single node, and on the nodes' order."""
    where = pod.node_selector, pod.node_terms, pod.liked_nodes, pod.tolerations, pod.server_shape
    return cards_of(pod), pod.demand, pod.host_ports, where
