"""The checks on a node that have nothing to do with cards."""

from collections.abc import Iterable, Iterator

from kubexpu.model.cluster import Node, Pod
from kubexpu.model.dialects import is_card_resource
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.model.selectors import Taint
from kubexpu.model.units import format_amount
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.refusal import Refusal

Domains = dict[tuple[str, str], Pod]
"""Topology domains, as label and value, each with the pod that claims it."""


def refuse_node(pod: Pod, node: Node) -> Refusal | None:
    for key, value in pod.node_selector.items():
        if node.labels.get(key) != value:
            return Refusal(f"lacks the label {key}={value}", lasting=True)
    if pod.node_terms is not None and not any(
        term.matches(node.name, node.labels) for term in pod.node_terms
    ):
        return Refusal("does not match the pod's node affinity", lasting=True)
    for taint in untolerated(pod, node):
        if taint.effect != "PreferNoSchedule":
            return Refusal(f"has the taint {taint}", lasting=True)
    return None


def untolerated(pod: Pod, node: Node) -> Iterator[Taint]:
    for taint in node.taints:
        if not any(toleration.tolerates(taint) for toleration in pod.tolerations):
            yield taint


def refuse_resources(pod: Pod, load: NodeLoad) -> Refusal | None:
    """Counts as kubelet does at admission, where a refusal would be permanent."""
    served = {
        name
        for inventory in load.node.report.inventories
        for name in (inventory.resource, SLICE_RESOURCES[inventory.vendor])
    }
    for resource, amount in pod.demand.items():
        # Kubelet passes over names that the node lacks, so the one that carries the cards must be
        # there, and the rest of a dialect need not.
        if is_card_resource(resource) and resource not in served | load.node.allocatable.keys():
            continue
        capacity = load.node.allocatable.get(resource, 0)
        free = capacity - load.demand[resource]
        if amount > free:
            wanted, free_text, capacity_text = (
                format_amount(resource, figure) for figure in (amount, max(free, 0), capacity)
            )
            return Refusal(
                f"has {free_text} of {capacity_text} {resource} free, and the pod needs {wanted}",
                # The whole-card count shrinks and grows with the slices on the node.
                lasting=amount > capacity and not is_card_resource(resource),
            )
    return None


def refuse_ports(pod: Pod, load: NodeLoad) -> Refusal | None:
    for wanted in pod.host_ports:
        if any(wanted.collides_with(port) for other in load.pods for port in other.host_ports):
            return Refusal(f"has host port {wanted.port}/{wanted.protocol} in use")
    return None


def closed_domains(pod: Pod, loads: Iterable[NodeLoad]) -> Domains:
    """Where running pods' anti-affinity keeps this pod out, though it has no rule of its own."""
    return {
        (term.topology_key, load.node.labels[term.topology_key]): other
        for load in loads
        for other in load.pods
        for term in other.repels
        if term.topology_key in load.node.labels
        and term.may_match(other.namespace, pod.namespace, pod.labels)
    }


def refuse_domain(node: Node, closed: Domains) -> Refusal | None:
    for (key, value), other in closed.items():
        if node.labels.get(key) == value:
            return Refusal(f"is ruled out by the anti-affinity of {other}")
    return None
