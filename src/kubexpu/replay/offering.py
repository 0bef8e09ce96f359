"""Offers pods one at a time. Nothing leaves, and a pod that finds no room is dropped."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Node, NodeReport, Pod
from kubexpu.model.dialects.table import GPU
from kubexpu.model.request import SLICE_RESOURCES, Request
from kubexpu.model.selectors import NodeTerm, Requirement
from kubexpu.model.units import MIB
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer
from kubexpu.replay.trace import CARD, PODS_PER_NODE, TraceNode, TracePod

CONTAINER = "main"
MODEL_LABEL = "nvidia.com/gpu.product"


class Seat(Struct, frozen=True):
    node: str
    cards: tuple[int, ...]


def replay(nodes: Iterable[TraceNode], pods: Iterable[TracePod]) -> Iterator[Seat | None]:
    """Each pod's place. It is decided before the next pod is read."""
    placer = Placer(Cluster())
    for node in nodes:
        placer.cluster.set_node(_node(node))
    for number, traced in enumerate(pods):
        pod = _pod(number, traced)
        placer.observe(pod)
        if (placement := placer.find(pod)) is None:
            yield None
            continue
        placer.book(pod, placement)
        yield Seat(placement.node, tuple(map(int, placement.assignment.get(CONTAINER, ()))))


def _node(node: TraceNode) -> Node:
    # With a MiB for each thousandth of a card, no request is rounded.
    chips = tuple(
        Chip(
            id=str(index),
            index=index,
            uuid=f"{node.name}/{index}",
            model=node.model,
            memory_mib=CARD,
            max_slices=PODS_PER_NODE,
        )
        for index in range(node.cards)
    )
    inventory = Inventory(vendor=Vendor.NVIDIA, server="trace", resource=GPU, chips=chips)
    return Node(
        name=node.name,
        labels={MODEL_LABEL: node.model},
        allocatable={"cpu": node.cpu_milli, "memory": node.memory_mib * MIB, "pods": PODS_PER_NODE},
        report=NodeReport(inventories=(inventory,) if chips else ()),
    )


def _pod(number: int, pod: TracePod) -> Pod:
    # A label matches exactly, where a request's own list of models would take an A100 for an A10.
    models = NodeTerm((Requirement(MODEL_LABEL, "In", pod.models),))
    return Pod(
        uid=str(number),
        name=pod.name,
        requests=(_request(pod.cards, pod.card_milli),) if pod.cards else (),
        demand={"cpu": pod.cpu_milli, "memory": pod.memory_mib * MIB, "pods": 1},
        node_terms=(models,) if pod.models else None,
    )


@lru_cache(maxsize=CARD)
def _request(cards: int, card_milli: int) -> Request:
    whole = card_milli == CARD
    return Request(
        container=CONTAINER,
        vendor=Vendor.NVIDIA,
        cards=cards,
        memory_mib=None if whole else card_milli,
        core_percent=100 if whole else 0,
        resources=frozenset({GPU if whole else SLICE_RESOURCES[Vendor.NVIDIA]}),
    )
