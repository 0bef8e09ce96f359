"""A node together with the pods that are bound to it."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from kubexpu.model.assignment import booking_of, chips_by_id
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Node, Pod
from kubexpu.model.dialects import is_card_resource
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.model.usage import Usage, total
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.refusal import Refusal


class NodeLoad:
    """Immutable, so its sums can never drift from the pods they were derived from."""

    def __init__(self, node: Node, pods: Iterable[Pod] = ()) -> None:
        self.node = node
        self.pods = tuple(pod for pod in pods if not pod.finished)

    def plus(self, pod: Pod) -> "NodeLoad":
        load = NodeLoad(self.node, (*self.pods, pod))
        # A busy node has a hundred pods, and adding to its sums is quicker than making them anew.
        if "usage" in self.__dict__ and not pod.finished and not any(map(_unassigned, load.pods)):
            load.chips = self.chips
            load.usage = total([self.usage, self.booking_of(pod)])
            load.demand = self.demand.copy()
            load.demand.update(pod.demand)
        return load

    def minus(self, *uids: str) -> "NodeLoad":
        return NodeLoad(self.node, (pod for pod in self.pods if pod.uid not in uids))

    @cached_property
    def chips(self) -> dict[str, Chip]:
        return chips_by_id(self.node.report.offers)

    @cached_property
    def demand(self) -> Counter[str]:
        demand: Counter[str] = Counter()
        for pod in self.pods:
            demand.update(pod.demand)
        return demand

    @cached_property
    def usage(self) -> dict[str, Usage]:
        usage = total([self.node.report.departing, *map(self.booking_of, self.pods)])
        # The agent will choose for pods that came another way, and it will choose like this.
        for pod in sorted(filter(_unassigned, self.pods), key=lambda pod: (pod.created, pod.uid)):
            expected = assign_chips(pod.requests, self.node.report.offers, usage)
            if not isinstance(expected, Refusal):
                usage = total([usage, booking_of(pod.requests, expected, self.chips)])
        return usage

    def booking_of(self, pod: Pod) -> dict[str, Usage]:
        return booking_of(pod.requests, pod.assignment, self.chips) if pod.assignment else {}

    def capacity(self, resource: str) -> float:
        if resource in self.node.allocatable:
            return self.node.allocatable[resource]
        # Kubelet passes over names that the node lacks, so the one that carries the cards must be
        # there, and the rest of a dialect need not.
        carries_cards = any(
            resource in (inventory.resource, SLICE_RESOURCES[inventory.vendor])
            for inventory in self.node.report.inventories
        )
        return math.inf if is_card_resource(resource) and not carries_cards else 0

    def free(self, resource: str) -> float:
        return self.capacity(resource) - self.demand[resource]


def _unassigned(pod: Pod) -> bool:
    return pod.assignment is None and bool(pod.requests)
