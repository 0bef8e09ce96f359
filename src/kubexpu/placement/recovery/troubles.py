"""What is wrong with a job's members."""

import enum
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kubexpu.model.cluster import Pod
from kubexpu.placement.cluster import Cluster

SMALLEST_BLACKOUT = 3


class Cause(enum.IntEnum):
    """The first that applies is the one that is told."""

    NODE = enum.auto()
    CHIP = enum.auto()
    NETWORK = enum.auto()
    WORKLOAD = enum.auto()


PATIENCE_SECONDS = {Cause.NODE: 10, Cause.CHIP: 0, Cause.NETWORK: 20, Cause.WORKLOAD: 0}
"""A kubelet that restarts and a link that flaps are back sooner than a job would be."""


@dataclass(frozen=True)
class Trouble:
    member: Pod
    cause: Cause
    words: str


def troubles_of(members: Collection[Pod], cluster: Cluster) -> list[Trouble]:
    """At most one for each member, worst first."""
    spans_nodes = len({pod.node for pod in members if pod.assignment}) > 1
    filled = {pod.rank.number for pod in members if pod.rank and not has_failed(pod)}
    found = []
    for pod in members:
        # A Job keeps its failed pods beside their successors.
        replaced = has_failed(pod) and pod.rank and pod.rank.number in filled
        if not (pod.succeeded or replaced):
            own = _troubles(pod, cluster, spans_nodes)
            found += sorted(own, key=lambda trouble: trouble.cause)[:1]
    return sorted(found, key=lambda trouble: (trouble.cause, trouble.member.name))


def may_be_in_trouble(pod: Pod, cluster: Cluster) -> bool:
    """Without a look at the rest of its job."""
    return bool(pod.node) and not pod.succeeded and any(_troubles(pod, cluster, spans_nodes=True))


def has_failed(pod: Pod) -> bool:
    """By itself: kubelet also calls a pod failed that it has killed to delete it."""
    return pod.finished and not (pod.succeeded or pod.terminating)


def is_blackout(cluster: Cluster) -> bool:
    """So many nodes are down that the fault more likely lies between them and the API server."""
    down = sum(load.node.down for load in cluster.loads)
    return down >= SMALLEST_BLACKOUT and 2 * down > len(cluster.loads)


def _troubles(pod: Pod, cluster: Cluster, spans_nodes: bool) -> Iterator[Trouble]:
    assert pod.node
    load = cluster.load(pod.node)
    if pod.node not in cluster.rows or load.node.down:
        state = "is not ready" if load.node.down else "was deleted"
        yield Trouble(pod, Cause.NODE, f"{pod.name} is on {pod.node}, which {state}")
    if faults := load.node.report.faults:
        own = {chip for chips in (pod.assignment or {}).values() for chip in chips}
        for chip in sorted(own & faults.keys()):
            words = f"{pod.name} uses {chip} on {pod.node}, which has the fault {faults[chip]}"
            if not faults[chip].network_only:
                yield Trouble(pod, Cause.CHIP, words)
            elif spans_nodes:
                yield Trouble(pod, Cause.NETWORK, words)
    if has_failed(pod):
        yield Trouble(pod, Cause.WORKLOAD, f"{pod.name} has failed on {pod.node}")
