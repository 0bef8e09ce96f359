"""How long the planner takes over one large gang."""

import gc
import random
import statistics
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources

from msgspec import Struct, convert

from benchmarks import _objects
from benchmarks._gangs.stage import EPOCH, Stage, pods
from kubexpu.kube.nodes import read_node
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Node, Pod
from kubexpu.model.gangs import Nearness
from kubexpu.model.topology import Topology

NODES, MEMBERS, ROUNDS = 5000, 1024, 3
BUSY = 0.3
"""The part of the nodes that already run a pod."""
RACK, SUPER_POD, SWITCH = 16, 24, 1680
"""In nodes."""
BLOCK = 8
NPU, SERVER = "huawei.com/Ascend910", "910c-super-pod"
KINDS = ("Ascend910",)
SWITCH_LABEL = "kubexpu.io/switch"


class Case(Struct, frozen=True):
    resource: str
    chips: int
    nearness: Nearness | None = None
    evicts: bool = False
    """Every node runs a pod of lower priority."""


CASES = {
    "1 GPU each": Case(_objects.GPU, 1),
    "8 GPUs each": Case(_objects.GPU, 8),
    "8 GPUs each, under one switch": Case(
        _objects.GPU, 8, Nearness(by_tier=True, highest_tier="switch")
    ),
    "16 910C chips each, sp-block 128": Case(NPU, 16, Nearness(block_chips=16 * BLOCK)),
}
EVICTING = {"8 GPUs each, evicting 1,024 pods": Case(_objects.GPU, 8, evicts=True)}


class Timing(Struct, frozen=True):
    """In seconds of CPU time."""

    gang_s: float
    """From the first member's arrival, one by one, until all are booked."""
    singly_s: float
    """The same pods in no gang, and so with no rule on nearness."""


def measure(case: Case) -> Timing:
    def median(*, as_gang: bool) -> float:
        return round(statistics.median(run(case, as_gang=as_gang) for _ in range(ROUNDS)), 2)

    return Timing(median(as_gang=True), median(as_gang=False))


def run(case: Case, *, as_gang: bool) -> float:
    stage = Stage(_cluster(case.resource, 1 if case.evicts else BUSY))
    stage.roster.set(stage.group("job", MEMBERS, nearness=case.nearness))
    limits = {case.resource: case.chips, "cpu": 4 * case.chips, "memory": case.chips * 2**35}
    members = pods("job", MEMBERS, limits, stage.now, as_gang=as_gang, priority=int(case.evicts))
    gc.collect()
    gc.freeze()  # As the scheduler does, once it has read the cluster.
    start, started = time.process_time(), []
    for member in members:
        stage.roster.set(member)
        started += stage.decide()
    seconds = time.process_time() - start
    gc.unfreeze()
    promised = [pod for hold in stage.roster.holds.by_job.values() for pod in hold.pods]
    assert len(promised if case.evicts else started) == MEMBERS
    if as_gang and case.nearness:
        _check_nearness(started, case.nearness, stage)
    return seconds


def _check_nearness(started: Sequence[Pod], nearness: Nearness, stage: Stage) -> None:
    domains = defaultdict[int | None, set[object]](set)
    for pod in started:
        assert pod.rank
        node = stage.roster.cluster.load(pod.node or "").node
        super_pod = node.report.inventories[0].super_pod
        domains[pod.rank.block].add(node.labels[SWITCH_LABEL] if nearness.by_tier else super_pod)
    assert [*map(len, domains.values())] == [1] * (1 if nearness.by_tier else MEMBERS // BLOCK)


@cache
def _cluster(resource: str, busy: float) -> list[Node | Pod]:
    nodes = [_node(number, resource) for number in range(NODES)]
    return [*nodes, *_tenants(nodes, resource, busy)]


def _node(number: int, resource: str) -> Node:
    name = f"node-{number}"
    labels = {"kubexpu.io/rack": f"r{number // RACK}", SWITCH_LABEL: f"s{number // SWITCH}"}
    inventory = _npus(name, number // SUPER_POD) if resource == NPU else None
    return read_node(_objects.node(name, inventory, labels=labels))


def _npus(node: str, super_pod: int) -> Inventory:
    chips = tuple(
        Chip(id=name, index=n, uuid=node + name, model="910C", memory_mib=65536, kinds=KINDS)
        for n in range(16)
        for name in [f"Ascend910-{n}"]
    )
    return Inventory(
        vendor=Vendor.ASCEND,
        server=SERVER,
        resource=NPU,
        chips=chips,
        topology=_topology(),
        super_pod=super_pod,
    )


@cache
def _topology() -> Topology:
    profile = tomllib.loads(
        (resources.files("kubexpu.vendors.ascend") / "profile.toml").read_text()
    )
    (row,) = (row for row in profile["server"] if row["name"] == SERVER)
    return convert(row["topology"], Topology)


def _tenants(nodes: Sequence[Node], resource: str, busy: float) -> Iterator[Pod]:
    choice = random.Random(0)
    for node in choice.sample(nodes, int(busy * NODES)):
        chips = node.report.inventories[0].chips[: choice.choice((2, 4, 8))]
        (pod,) = pods(node.name, 1, {resource: len(chips), "cpu": 8}, EPOCH, as_gang=False)
        yield pod.on(node.name, {"main": tuple(chip.id for chip in chips)})
