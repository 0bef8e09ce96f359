"""A large gang's members share one ranking of the nodes, and every rule still holds for each."""

from collections import Counter

import pytest
from builders import WHOLE, sliced, whole
from msgspec.structs import replace
from placement.limited import queue
from placement.specs import HOST, spec_pod

from jobs.world import World, servers
from kubexpu.model.cluster import Fault, HostPort
from kubexpu.model.gangs import Nearness
from kubexpu.model.request import ChipFilter, Packing
from kubexpu.placement.jobs.batch import FEWEST_MEMBERS
from kubexpu.placement.room import still_fits

NODES = FEWEST_MEMBERS
APART = {"labelSelector": {"matchLabels": {"app": "g"}}, "topologyKey": HOST}
REPELS = spec_pod(
    "any", affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}
).repels


def hosts(chips=4, **more):
    return [replace(each, labels={HOST: each.name}) for each in servers(NODES, chips, **more)]


LIMITS = {
    "cards": (1, {}, 4 * NODES),
    "whole cards of a node": (3, {}, NODES),
    "slices": (sliced(40, cards=2), {}, 2 * NODES),
    "cpu": (1, {"demand": {"cpu": 3000}}, 2 * NODES),
    "a host port": (1, {"host_ports": (HostPort(80),)}, NODES),
    "anti-affinity": (1, {"labels": {"app": "g"}, "repels": REPELS}, NODES),
    "excluded chips": (whole(chips=ChipFilter(excluded_uuids=("u0", "u2"))), {}, 2 * NODES),
    "the queue's cap": (1, {"group": {"queue": "lab"}}, 70),
}


@pytest.mark.parametrize(("asks", "fields", "most"), LIMITS.values(), ids=LIMITS)
def test_as_many_start_as_the_limit_allows(asks, fields, most):
    world = World(*hosts(), queue("lab", f"{WHOLE}: 70"))
    world.gang("g", [asks] * (most + 1), minimum=FEWEST_MEMBERS, **fields)
    assert world.running() == {"g": most}
    placed = [pod for pod in world.pods.values() if pod.node]
    assert all(still_fits(pod.uid, world.roster.placer) for pod in placed[::8])


def test_nodes_of_one_kind_are_not_taken_to_have_the_same_chips_free():
    nodes = hosts()
    fault = {"c0": Fault(code="lost", meaning="lost")}
    nodes[3] = replace(nodes[3], report=replace(nodes[3].report, faults=fault))
    world = World(*nodes)
    world.submit("tenant", node="n5", assignment={"main": ("c1",)})
    world.gang("g", [3] * NODES)
    given = {pod.node: pod.assignment["main"] for pod in world.pods.values() if pod.gang}
    assert (given["n3"], given["n5"]) == (("c1", "c2", "c3"), ("c0", "c2", "c3"))


@pytest.mark.parametrize(("packing", "nodes"), [(Packing.LEAST_WASTE, 16), (Packing.SPREAD, 64)])
def test_members_fill_few_nodes_unless_they_ask_to_spread(packing, nodes):
    world = World(*hosts())
    world.gang("g", [whole(node_packing=packing)] * FEWEST_MEMBERS)
    assert len(set(world.nodes("g"))) == nodes


def test_blocks_keep_to_their_super_pods():
    pods = (servers(5, 16, f"s{n}-", super_pod=n) for n in range(20))
    world = World(*(node for nodes in pods for node in nodes))
    world.gang("g", [16] * 80, group={"nearness": Nearness(block_chips=64)})
    blocks = Counter((pod.rank.block, pod.node.partition("-")[0]) for pod in world.pods.values())
    assert list(blocks.values()) == [4] * 20
