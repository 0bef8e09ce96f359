"""Gangs, preemption and recovery on real kubelets."""

import json

import pytest
from bare.gangs import bound, group, hears, rank

from cluster.harness import ASCEND, IDLE, assignment, container, eventually, pod, vnpu
from cluster.nodes import ASCEND_910B
from cluster.tables import completed
from kubexpu.kube.gangs import VOLCANO_GROUP
from kubexpu.kube.keys import GANG, NODE_REPORT

PRIORITIES = "/apis/scheduling.k8s.io/v1/priorityclasses"


@pytest.fixture
def high(sandbox):
    sandbox.call("POST", PRIORITIES, {"metadata": {"name": "high"}, "value": 10})
    yield {"priorityClassName": "high"}
    sandbox.call("DELETE", f"{PRIORITIES}/high")


def member(gang, index, limits, **more):
    annotations = {VOLCANO_GROUP: gang}
    return pod(f"{gang}-{index}", container(limits, IDLE), annotations=annotations, **more)


def chip_id(device):
    return f"Ascend910-{device['device_id']}"


def test_interleaved_gangs_that_each_need_every_card_run_one_after_the_other(sandbox, space):
    inventories = [
        json.loads(node["metadata"]["annotations"][NODE_REPORT])["inventories"][0]
        for node in sandbox.call("GET", "/api/v1/nodes")["items"]
    ]
    space.create(group("a", len(inventories)), group("b", len(inventories)))
    for index, inventory in enumerate(inventories):
        limits = {inventory["resource"]: len(inventory["chips"])}
        space.create(*(member(gang, index, limits, schedulerName="volcano") for gang in "ab"))

    for gang in "ab":
        names = [f"{gang}-{index}" for index in range(len(inventories))]
        for name in names:
            space.started(name)
        assert list(bound(space)) == names
        for name in names:
            space.delete(name)
        eventually(lambda names=names: not bound(space).keys() & names)


@pytest.mark.slow
def test_a_slice_is_preempted_on_its_card_and_then_a_gang_as_a_whole(space, high):
    space.create(group("low", 2))
    space.create(*(member("low", n, {ASCEND: 3 + n}, on=ASCEND_910B) for n in range(2)))
    for name, gib in (("large", 40), ("small", 10)):
        space.create(pod(name, container(vnpu(gib, 20), IDLE), on=ASCEND_910B))
    card = assignment(space.started("large"))
    for name in ("small", "low-0", "low-1"):
        space.started(name)

    space.create(pod("slice", container(vnpu(30, 20)), on=ASCEND_910B, **high))
    assert assignment(space.started("slice")) == card
    assert list(bound(space)) == ["low-0", "low-1", "slice", "small"]
    hears(space, "large", f"Preempted: Evicted for the pod {space.name}/slice")

    space.create(pod("whole", container({ASCEND: 2}), on=ASCEND_910B, **high))
    space.started("whole")
    eventually(lambda: list(bound(space)) == ["slice", "small", "whole"])


@pytest.mark.slow
def test_a_job_runs_again_after_a_fault_on_its_chip(sandbox, space, fault):
    def running(unlike=()):
        pods = sorted(space.pods(), key=lambda item: item["metadata"]["name"])
        assert [item["status"]["phase"] for item in pods] == ["Running"] * 2
        assert not {item["metadata"]["uid"] for item in pods} & set(unlike)
        return pods

    member = pod("", container({ASCEND: 6}, IDLE), restartPolicy="Never")
    spec = {"parallelism": 2, "completions": 2, "completionMode": "Indexed", "backoffLimit": 0}
    metadata = {"labels": {"fault-scheduling": "grace"}, "annotations": {GANG: "all"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train", **metadata}}
    space.create(job | {"spec": spec | {"template": {"spec": member["spec"]}}})
    before = eventually(running)
    node, chip = before[1]["spec"]["nodeName"], assignment(before[1])["main"][0]
    old = completed(space, before[0]["metadata"]["name"])["server_list"][1]
    (faulty,) = (each["device_ip"] for each in old["device"] if chip_id(each) == chip)

    fault(node, chip, "80E01801")
    after = eventually(lambda: running(unlike=[item["metadata"]["uid"] for item in before]))
    assert list(map(rank, after)) == [0, 1]
    for item in after:
        assert item["spec"]["nodeName"] != node or chip not in assignment(item)["main"]
        servers = completed(space, item["metadata"]["name"])["server_list"]
        assert [each["container_ip"] for each in servers] == [
            each["status"]["podIP"] for each in after
        ]
        chips = map(chip_id, servers[rank(item)]["device"])
        assert sorted(chips) == sorted(assignment(item)["main"])
        assert faulty not in [each["device_ip"] for server in servers for each in server["device"]]
    hears(space, "train", f"uses {chip} on {node}, which has the fault 80E01801")
