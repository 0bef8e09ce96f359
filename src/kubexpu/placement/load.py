"""A node together with the pods that are bound to it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from kubexpu.model.assignment import booking_of, chips_by_id
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Node, Pod
from kubexpu.model.usage import Usage, total
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.refusal import Refusal


class NodeLoad:
    """Immutable, so its sums can never drift from the pods they were derived from."""

    def __init__(self, node: Node, pods: Iterable[Pod] = ()) -> None:
        self.node = node
        self.pods = tuple(pod for pod in pods if not pod.finished)

    @cached_property
    def chips(self) -> dict[str, Chip]:
        return chips_by_id(self.node.report.inventories)

    @cached_property
    def demand(self) -> Counter[str]:
        demand: Counter[str] = Counter()
        for pod in self.pods:
            demand.update(pod.demand)
        return demand

    @cached_property
    def usage(self) -> dict[str, Usage]:
        assigned = (
            booking_of(pod.requests, pod.assignment, self.chips)
            for pod in self.pods
            if pod.assignment is not None
        )
        usage = total([self.node.report.departing, *assigned])
        # The agent will choose for pods that came another way, and it will choose like this.
        unassigned = (pod for pod in self.pods if pod.requests and pod.assignment is None)
        for pod in sorted(unassigned, key=lambda pod: (pod.created, pod.uid)):
            expected = assign_chips(pod.requests, self.node.report.inventories, usage)
            if not isinstance(expected, Refusal):
                usage = total([usage, booking_of(pod.requests, expected, self.chips)])
        return usage
