"""A cluster on its way from a vendor's plugin to kubexpu, and back."""

import pytest
from cluster.diagnoses import doctor, findings
from cluster.harness import (
    ASSIGNMENT,
    GPU,
    STOCK,
    assignment,
    container,
    eventually,
    pod,
)

from moving.nodes import FIRST, SECOND, restart, worker

NODES = (("2080ti", "containerd"), ("2080ti", "containerd-nocdi"))
SLICE = {GPU: 1, "nvidia.com/gpumem": 1024}


def ask(sandbox, *command):
    return sandbox.command(*command, f"--kubeconfig={sandbox.layout.kubeconfig}").stdout


def test_a_node_moves_under_its_pods_and_back(space, sandbox, moving):
    node = moving(FIRST)
    chips = node.chips
    node.stop_agent()
    node.start_plugin("nvidia")
    node.offers(4)

    # Half moved: the second node is kubexpu's, and the first the vendor's alone.
    space.create(worker("old", {GPU: 1}, on=FIRST), worker("moved", SLICE))
    space.create(worker("slice", SLICE, on=FIRST), worker("wide", {GPU: 4}))
    assert space.started("old")["spec"]["schedulerName"] == "default-scheduler"
    assert space.started("moved")["spec"]["nodeName"] == SECOND
    space.told("slice", f"{FIRST}: has its nvidia cards served by another device plugin")
    space.told("wide", "which a pod labelled kubexpu.io/webhook=ignore can use")
    space.delete("wide")
    (theirs,) = (chips[n] for n in eventually(node.busy_chips))

    node.start_agent()
    advice = node.told("AnotherPlugin")
    assert "at nvidia-gpu.sock" in advice
    assert "take that plugin off it" in advice
    eventually(lambda: node.holds == dict.fromkeys(node.chips, "foreign"))
    assert (f"node {FIRST}", "two-plugins") in findings(doctor(sandbox))
    assert node.sockets == {"nvidia-gpu.sock"}
    assert not space.get("slice")["spec"].get("nodeName")
    assert ASSIGNMENT not in space.get("old")["metadata"].get("annotations", {})

    node.stop_plugin()
    assert f"{space.name}/old" in node.told("CardsTakenOver")
    space.create(worker("new", {GPU: 2}, on=FIRST))
    ours = [chip for name in ("slice", "new") for chip in assignment(space.started(name))["main"]]
    assert sorted([theirs, *ours]) == sorted(node.chips)
    assert assignment(space.get("old")) == {"main": [theirs]}
    assert node.holds == {theirs: "inherited"}
    restart(space, "old")
    eventually(lambda: chips.index(theirs) in node.busy_chips())
    assert not node.events("ChipOccupied")

    space.delete("old")
    space.delete("slice")
    assert "kubexpu setup runtime" in node.told("MoveComplete")

    # The way back: slices are gone, and whole cards stay where they are.
    kept = set(map(chips.index, assignment(space.get("new"))["main"]))
    eventually(lambda: node.busy_chips() <= kept)
    node.stop_agent()
    node.start_plugin("nvidia")
    node.offers(4)
    space.create(worker("back", {GPU: 2}, on=FIRST))
    space.started("back")
    restart(space, "new")
    seen = [set(space.shell(name, "echo /dev/nvidia[0-9]*").split()) for name in ("new", "back")]
    assert len(set.union(*seen)) == 4


@pytest.mark.slow
def test_a_plugin_that_comes_later_is_not_fought_through_restarts_of_all(space, sandbox, moving):
    node = moving(FIRST)
    space.create(worker("ours", SLICE, on=FIRST))
    space.started("ours")
    node.start_plugin("hami", "unheard-of.sock")
    advice = node.told("AnotherPlugin")
    assert f"It may give away the cards of kubexpu's pods: {space.name}/ours" in advice
    assert "restart that plugin" in advice
    eventually(lambda: set(node.holds.values()) == {"foreign"})
    registrations = sandbox.registrations(FIRST)

    restart(space, "ours")
    node.offers(40)
    assert "foreign" in ask(sandbox, "top")
    metrics = sandbox.call("GET", f"/api/v1/nodes/{FIRST}:9400/proxy/metrics")
    assert metrics.count('reason="foreign"') == 4
    space.create(worker("by-name", SLICE, nodeName=FIRST), worker("waiting", SLICE, on=FIRST))
    space.told("by-name", "kubexpu: ")
    assert "another device plugin" in ask(sandbox, "explain", "waiting", "-n", space.name)
    space.delete("by-name")

    sandbox.kill(FIRST, "kubelet")
    node.plugin_registers()
    node.offers(40)
    assert node.sockets == {"unheard-of.sock"}
    node.stop_plugin("crash\n")
    node.start_plugin("hami", "unheard-of.sock")
    sandbox.kill(FIRST, "agent")
    eventually(lambda: len(node.events("AnotherPlugin")) == 2)
    node.offers(40)
    assert sandbox.registrations(FIRST) == registrations
    assert not node.events("CardsTakenOver")

    node.stop_plugin("crash\n")
    node.told("CardsTakenOver")
    assert "unheard-of.sock" in node.sockets
    space.started("waiting")


@pytest.mark.slow
def test_the_agent_registers_again_when_a_plugin_that_replaced_it_leaves(space, moving):
    node = moving(FIRST)
    node.start_plugin("hami")
    node.offers(40)
    node.choose(node.chips[3])
    node.choose(node.chips[3])
    space.create(*(worker(name, SLICE, nodeName=FIRST, labels=STOCK) for name in ("a", "b")))
    eventually(lambda: len(node.sandbox.accounts(FIRST)[3].processes) == 2)

    node.stop_plugin()
    eventually(lambda: node.holds == {node.chips[3]: "inherited"})
    node.offers(3)
    restart(space, "a")
    space.create(worker("new", {GPU: 1}, on=FIRST), worker("slice", SLICE, on=FIRST))
    for name in ("new", "slice"):
        assert node.chips[3] not in assignment(space.started(name))["main"]
    space.delete("a")
    space.delete("b", gracePeriodSeconds=0)
    eventually(lambda: not node.holds)
    assert not node.sandbox.accounts(FIRST)[3].processes


@pytest.mark.slow
def test_kubelet_drops_a_later_plugin_with_the_agent_until_it_restarts(sandbox, moving):
    """This is why the way back stops the agent first."""
    node = moving(FIRST)
    node.start_plugin("hami")
    node.offers(40)
    node.told("AnotherPlugin")
    sandbox.kill(FIRST, "agent")
    node.offers(0)
    evidence = findings(doctor(sandbox))[f"node {FIRST}", "two-plugins"]
    assert "kubelet has no cards from that plugin either" in evidence
    node.stop_plugin()
    node.start_plugin("hami")
    node.offers(40)


@pytest.mark.slow
@pytest.mark.parametrize("name", [FIRST, SECOND])
def test_pods_run_on_the_driver_in_gpu_operators_container(space, sandbox, moving, name):
    node, root = moving(name), "/run/nvidia/driver"
    files = "usr/lib/*-linux-gnu/lib{cuda,nvidia-ml}.so* usr/bin/nvidia-smi"
    node.stop_agent()
    sandbox.on_node(name, f"mkdir -p {root}; cd /; cp -a --parents {files} {root}; rm {files}")
    try:
        node.start_agent()
        eventually(lambda: node.report["inventories"])
        space.create(pod("whole", container({GPU: 1}, "vectoradd"), on=name, restartPolicy="Never"))
        space.create(worker("slice", SLICE, on=name))
        eventually(lambda: space.started("whole")["status"]["phase"] == "Succeeded")
        assert space.step("slice")["total_mib"] == 1024
        assert "2080" in space.shell("slice", "nvidia-smi -L")
        assert "/nvidia/driver/usr/lib" in space.shell("slice", "grep libcuda /proc/self/mountinfo")
    finally:
        node.stop_agent()
        sandbox.on_node(name, f"cd {root}; cp -a --parents {files} /; cd /; rm -r {root}")
