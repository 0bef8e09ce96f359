"""The rules on a single node that have nothing to do with cards."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np

from kubexpu.model.cluster import HostPort, Node, Pod
from kubexpu.model.dialects import is_card_resource
from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.selectors import NodeTerm, Requirement, Taint, Toleration
from kubexpu.model.units import format_amount
from kubexpu.placement.columns import Integers, Mask
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View

HARD_EFFECTS = ("NoSchedule", "NoExecute")
RESIDENTS = "its DaemonSet and static pods"


def node_rules(pod: Pod) -> Iterator[Rule]:
    for key, value in pod.node_selector.items():
        yield NodeSelector(key, value)
    if pod.node_terms is not None:
        yield NodeAffinity(pod.node_terms)
    yield Taints(pod.tolerations)
    if pod.gang:
        yield Ready()


def room_rules(pod: Pod) -> Iterator[Rule]:
    for resource, amount in pod.demand.items():
        yield Resource(resource, amount)
    for port in pod.host_ports:
        yield Port(port)


class NodeSelector(Rule, frozen=True):
    name: ClassVar[str] = "node selector"
    lasting: ClassVar[bool] = True
    key: str
    value: str

    def passes(self, view: View) -> Mask:
        return view.satisfies(Requirement(self.key, "In", (self.value,)))

    def explain(self, view: View) -> Miss:
        label = f"{self.key}={self.value}"
        return Miss(view.nearest().node.name, f"lacks the label {label}", f"no selector {label}")


class NodeAffinity(Rule, frozen=True):
    name: ClassVar[str] = "node affinity"
    lasting: ClassVar[bool] = True
    terms: tuple[NodeTerm, ...]

    def passes(self, view: View) -> Mask:
        matched = view.everywhere(False)
        for term in self.terms:
            matched |= view.matches(term)
        return matched

    def explain(self, view: View) -> Miss:
        reason = "does not match the pod's node affinity"
        return Miss(view.nearest().node.name, reason, "no required node affinity")


class Taints(Rule, frozen=True):
    name: ClassVar[str] = "taints"
    lasting: ClassVar[bool] = True
    tolerations: tuple[Toleration, ...]
    effects: tuple[str, ...] = HARD_EFFECTS

    def passes(self, view: View) -> Mask:
        return np.logical_not(self.count(view))

    def count(self, view: View) -> Integers:
        def untolerated(node: Node) -> int:
            return len(self._untolerated(node)) if node.taints else 0

        return view.of_node(self, untolerated, np.int32)

    def explain(self, view: View) -> Miss:
        node = view.nearest(self.count(view)).node
        taints = " and ".join(map(str, self._untolerated(node)))
        return Miss(node.name, f"has the taint {taints}", f"a toleration for {taints}")

    def _untolerated(self, node: Node) -> list[Taint]:
        return [
            taint
            for taint in node.taints
            if taint.effect in self.effects
            and not any(toleration.tolerates(taint) for toleration in self.tolerations)
        ]


class Ready(Rule, frozen=True):
    """Whatever it tolerates, a member must not follow the one it replaces onto a dead node."""

    name: ClassVar[str] = "readiness"
    lasting: ClassVar[bool] = True

    def passes(self, view: View) -> Mask:
        return view.of_node(self, lambda node: not node.down, bool)

    def explain(self, view: View) -> Miss:
        return Miss(view.nearest().node.name, "is not ready", None)


class Resource(Rule, frozen=True):
    """Counts as kubelet does at admission, where a refusal would be permanent."""

    name: ClassVar[str] = "resources"
    resource: str
    amount: int

    def passes(self, view: View) -> Mask:
        return view.free(self.resource) >= float(self.amount)

    def could_pass(self, view: View) -> Mask:
        if self._counts_cards:
            return view.everywhere()
        return view.capacity(self.resource) >= float(self.amount)

    def could_pass_beside_residents(self, view: View) -> Mask:
        if self._counts_cards:
            return view.everywhere()
        most = view.of_load(("most free", self.resource), self._most_free, float)
        return most >= float(self.amount)

    def explain(self, view: View) -> Miss:
        load = view.nearest(-view.free(self.resource))
        free = max(int(load.free(self.resource)), 0)
        wanted, left, capacity = (
            format_amount(self.resource, int(figure))
            for figure in (self.amount, free, load.capacity(self.resource))
        )
        adjustable = free and not self._counts_cards
        reason = f"has {left} of {capacity} {self.resource} free, and the pod needs {wanted}"
        if (most := self._most_free(load)) < self.amount <= load.capacity(self.resource):
            reason += f"; {RESIDENTS} leave {format_amount(self.resource, max(int(most), 0))}"
        change = f"{left} {self.resource}" if adjustable else None
        return Miss(load.node.name, reason, change, 1 - free / self.amount)

    @property
    def _counts_cards(self) -> bool:
        """Such a count shrinks and grows with the slices and the faults on the node."""
        return is_card_resource(self.resource) or vendor_of(self.resource) is not None

    def _most_free(self, load: NodeLoad) -> float:
        held = sum(pod.demand.get(self.resource, 0) for pod in load.pods if pod.resident)
        return load.capacity(self.resource) - held


class Port(Rule, frozen=True):
    name: ClassVar[str] = "host ports"
    port: HostPort

    def passes(self, view: View) -> Mask:
        return view.of_load(self, lambda load: self._is_free_of(load.pods), bool)

    def could_pass_beside_residents(self, view: View) -> Mask:
        return view.of_load((self, RESIDENTS), self._could_be_free, bool)

    def explain(self, view: View) -> Miss:
        port, load = f"host port {self.port.port}/{self.port.protocol}", view.nearest()
        user = "" if self._could_be_free(load) else f" by {RESIDENTS}"
        return Miss(load.node.name, f"has {port} in use{user}", f"no {port}")

    def _could_be_free(self, load: NodeLoad) -> bool:
        return self._is_free_of(pod for pod in load.pods if pod.resident)

    def _is_free_of(self, pods: Iterable[Pod]) -> bool:
        return not any(self.port.collides_with(port) for pod in pods for port in pod.host_ports)
