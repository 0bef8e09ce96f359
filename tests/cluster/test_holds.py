"""Cordons, quarantine, strangers and evictions, with real kubelets and the real scheduler."""

import asyncio
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cluster.conftest import report_of
from cluster.harness import (
    ASCEND,
    ASSIGNMENT,
    GPU,
    STOCK,
    assignment,
    container,
    eventually,
    pod,
    vnpu,
)
from cluster.nodes import A100, ASCEND_910B
from cluster.test_faults import codes, node_events, offered
from kubexpu.kube.api import connect
from kubexpu.kube.cordon_writes import set_cordon
from kubexpu.kube.cordons import CORDONS
from kubexpu.native import native_path
from kubexpu.sandbox import machines
from kubexpu.vendors.handover import driver_released

ON_CHIP = "huawei.com/vnpu-use-npu-dieID"


def holds(sandbox, node):
    report = report_of(sandbox.node(node))
    indexes = {chip["id"]: chip["index"] for it in report["inventories"] for chip in it["chips"]}
    return {indexes[key]: f"{it['code']} {it['meaning']}" for key, it in report["holds"].items()}


def kubexpu(sandbox, *arguments, status=0):
    result = sandbox.command(*arguments, f"--kubeconfig={sandbox.layout.kubeconfig}")
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def all_at_once(sandbox, node, reasons):
    async def change():
        async with connect(sandbox.layout.kubeconfig) as api:
            await asyncio.gather(*(set_cordon(api, node, str(n), it) for n, it in reasons.items()))

    asyncio.run(change())


def crash_and_restart(space, name, node, chip):
    victim = eventually(lambda: space.sandbox.accounts(node)[chip].processes)[0]
    os.kill(victim.pid, signal.SIGKILL)
    eventually(lambda: space.get(name)["status"]["containerStatuses"][0]["restartCount"] == 1)
    eventually(lambda: "running" in space.get(name)["status"]["containerStatuses"][0]["state"])


@pytest.fixture
def label(sandbox):
    set_on = []

    def label(node, key, value):
        set_on.append((node, f"kubexpu.io/{key}"))
        sandbox.label(node, {f"kubexpu.io/{key}": value})

    yield label
    for node, key in set_on:
        sandbox.label(node, {key: None})


@pytest.mark.slow
def test_a_cordon_keeps_new_pods_off_without_the_agent_and_spares_the_tenant(space, sandbox):
    recovers = {"fault-scheduling": "force"}
    space.create(pod("tenant", container(vnpu(8, 10)), on=ASCEND_910B, labels=recovers))
    assert assignment(space.started("tenant")) == {"main": ["Ascend910-0"]}
    insists = {ON_CHIP: sandbox.accounts(ASCEND_910B)[0].uuid}

    with sandbox.without(ASCEND_910B, "agent"):
        said = kubexpu(sandbox, "cordon", ASCEND_910B, "0", "--reason", "fan\nrattles")
        assert f"Chip 0 (Ascend910-0) on {ASCEND_910B} is cordoned" in said
        space.create(pod("insists", container(vnpu(8, 10)), annotations=insists, on=ASCEND_910B))
        space.told("insists", "FailedScheduling")
    eventually(lambda: holds(sandbox, ASCEND_910B) == {0: "cordoned fan rattles"})
    space.told("tenant", "ChipCordoned: Chip 0 (Ascend910-0) is cordoned (fan rattles)")
    eventually(lambda: offered(sandbox, ASCEND_910B, "huawei.com/vnpu-number") == "160")
    assert "chip 0 is cordoned (fan rattles)" in kubexpu(sandbox, "explain", "insists", status=1)
    crash_and_restart(space, "tenant", ASCEND_910B, 0)

    # It skips the scheduler, and would have joined the tenant.
    space.create(pod("pinned", container(vnpu(8, 10)), nodeName=ASCEND_910B, labels=STOCK))
    eventually(lambda: ASSIGNMENT in space.get("pinned")["metadata"].get("annotations", {}))
    assert assignment(space.started("pinned")) != {"main": ["Ascend910-0"]}
    assert "nodeName" not in space.get("insists")["spec"]

    said = json.loads(kubexpu(sandbox, "uncordon", ASCEND_910B, "ascend910-0", "--json"))
    assert (said["chip"], said["cordoned"], said["was"]) == ("Ascend910-0", False, "cordoned")
    assert assignment(space.started("insists")) == {"main": ["Ascend910-0"]}
    assert "Recovering" not in space.events("tenant")
    eventually(lambda: CORDONS not in sandbox.node(ASCEND_910B)["metadata"]["annotations"])


@pytest.mark.slow
def test_cordons_made_at_once_all_count_and_reach_kubelet(space, sandbox):
    all_at_once(sandbox, A100, {n: f"r{n}" for n in range(7)})
    eventually(lambda: holds(sandbox, A100) == {n: f"cordoned r{n}" for n in range(7)})
    eventually(lambda: offered(sandbox, A100, GPU) == "1")
    whole = container({GPU: 1}, "cardprobe nvidia info hold")
    space.create(pod("stock", whole, on=A100, labels=STOCK))
    eventually(lambda: sandbox.accounts(A100)[7].processes)
    all_at_once(sandbox, A100, dict.fromkeys(range(7)) | {7: "in use"})
    eventually(lambda: holds(sandbox, A100) == {7: "cordoned in use"})
    crash_and_restart(space, "stock", A100, 7)
    all_at_once(sandbox, A100, {7: None})


@pytest.mark.slow
def test_a_pod_on_a_cordoned_chip_outlasts_a_restart_of_kubelet(space, sandbox):
    space.create(pod("all", container({GPU: 8}, "cardprobe nvidia info hold"), on=A100))
    space.step("all")
    all_at_once(sandbox, A100, {0: ""})
    eventually(lambda: offered(sandbox, A100, GPU) == "7")
    log = sandbox.layout.logs / A100 / "agent.log"
    registered = log.read_text().count("registered")
    sandbox.kill(A100, "kubelet")
    eventually(lambda: log.read_text().count("registered") >= registered + 2)
    crash_and_restart(space, "all", A100, 0)
    all_at_once(sandbox, A100, {0: None})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("cordon", "node-9/../" + A100, "0"), "there is no node 'node-9/../"),
        (("cordon", A100, "0", "--reason", "x" * 201), "at most 200 are kept"),
        (("uncordon", A100, "8"), "has no chip '8'; give one of the indexes 0, 1, 2,"),
    ],
)
def test_wrong_use_is_explained(sandbox, arguments, message):
    assert message in kubexpu(sandbox, *arguments, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("blow", ["restart", "reboot"])
def test_repeats_bring_a_quarantine_that_only_a_person_ends(sandbox, fault, label, blow):
    label(ASCEND_910B, "quarantine-after", "2")
    for _ in range(2):
        assert not holds(sandbox, ASCEND_910B)
        fault(ASCEND_910B, "5", "80E01801")
        eventually(lambda: codes(sandbox, ASCEND_910B))
        fault(ASCEND_910B, "5", "clear")
        eventually(lambda: not codes(sandbox, ASCEND_910B))
    quarantine = {5: "quarantined 2 outages in 24 hours, the last for 80E01801"}
    assert holds(sandbox, ASCEND_910B) == quarantine
    assert f"run `kubexpu uncordon {ASCEND_910B} 5`" in node_events(sandbox, ASCEND_910B)

    log = sandbox.layout.logs / ASCEND_910B / "agent.log"
    registered = log.read_text().count("registered")
    if blow == "reboot":
        machines.reboot(sandbox.layout, ASCEND_910B)
    else:
        sandbox.kill(ASCEND_910B, "agent")
    eventually(lambda: log.read_text().count("registered") >= registered + 2)
    eventually(lambda: report_of(sandbox.node(ASCEND_910B))["withheld"] == ["Ascend910-5"])
    eventually(lambda: offered(sandbox, ASCEND_910B, ASCEND) == "7")
    assert holds(sandbox, ASCEND_910B) == quarantine
    assert all(chip.share_enabled for chip in sandbox.accounts(ASCEND_910B))

    assert "It was quarantined (2 outages" in kubexpu(sandbox, "uncordon", ASCEND_910B, "5")
    eventually(lambda: offered(sandbox, ASCEND_910B, ASCEND) == "8")


@pytest.mark.slow
def test_the_pods_on_a_faulty_chip_are_evicted_as_their_budget_allows(space, sandbox, fault, label):
    label(ASCEND_910B, "evict-on-fault", "true")
    uuids = [chip.uuid for chip in sandbox.accounts(ASCEND_910B)]
    for name, chip in {"hit": 6, "guarded": 6, "spared": 7}.items():
        marks = {"annotations": {ON_CHIP: uuids[chip]}, "labels": {"app": name}}
        space.create(pod(name, container(vnpu(8, 10)), on=ASCEND_910B, **marks))
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
    space.create(budget | {"spec": spec})
    for name in ("hit", "guarded", "spared"):
        space.started(name)
    fault(ASCEND_910B, "7", "80C98009")
    fault(ASCEND_910B, "6", "80E18402")

    def left():
        return {item["metadata"]["name"] for item in space.pods()}

    space.told("guarded", "EvictionRefused: Ascend910-6 is out of service: 80E18402")
    eventually(lambda: left() == {"guarded", "spared"})
    assert "Evicted because Ascend910-6 is out of service: 80E18402" in space.events("hit")
    sandbox.call("DELETE", f"/apis/policy/v1/namespaces/{space.name}/poddisruptionbudgets/b")
    eventually(lambda: left() == {"spared"})


@pytest.mark.slow
def test_a_stranger_is_named_and_its_chip_withheld_but_the_tenant_restarts(space, sandbox):
    sliced = container({"nvidia.com/gpu.shared": 1}, "cardprobe nvidia info hold")
    space.create(pod("tenant", sliced, on=A100))
    space.step("tenant")
    (chip,) = (each.index for each in sandbox.accounts(A100) if each.processes)
    (tenant,) = sandbox.accounts(A100)[chip].processes

    probe = [
        str(native_path("workload/cardprobe")),
        "nvidia",
        "--device",
        str(chip),
        "info",
        "wait",
    ]
    on_host = machines.command_on(sandbox.layout, A100, probe)
    privileged = {"securityContext": {"privileged": True}}
    uses = container({}, "cardprobe ascend --device 2 info hold", **privileged)
    only_sees = container({}, "sleep 1d", name="sees", **privileged)
    space.create(pod("intruder", uses, only_sees, on=ASCEND_910B))
    with subprocess.Popen(on_host, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL):
        (hold,) = eventually(lambda: holds(sandbox, A100)).items()
        assert hold[0] == chip
        assert hold[1].startswith("occupied by cardprobe, process ")
        assert hold[1].endswith(", outside Kubernetes")
        space.told("tenant", "ChipOccupied")
        os.kill(tenant.pid, signal.SIGKILL)
        eventually(lambda: space.get("tenant")["status"]["containerStatuses"][0]["restartCount"])
        eventually(lambda: len(sandbox.accounts(A100)[chip].processes) == 2)
    eventually(lambda: not holds(sandbox, A100))

    space.told("intruder", "ChipNotAssigned: This pod uses chip 2 (Ascend910-2)")
    eventually(lambda: offered(sandbox, ASCEND_910B, ASCEND) == "7")
    assert holds(sandbox, ASCEND_910B)[2].endswith(f"in pod {space.name}/intruder")


@pytest.mark.slow
def test_pods_that_wait_for_a_reset_start_after_it(space, sandbox, fault, label):
    """On this server a reset takes every chip."""
    label(ASCEND_910B, "reset-idle-chips", "true")
    before = [chip.resets for chip in sandbox.accounts(ASCEND_910B)]
    space.create(pod("tenant", container(vnpu(8, 10)), on=ASCEND_910B))
    space.step("tenant")
    fault(ASCEND_910B, "4", "80E18005")
    space.create(pod("all", container({ASCEND: 8}), on=ASCEND_910B))
    eventually(lambda: f"Now {space.name}/tenant holds chip" in node_events(sandbox, ASCEND_910B))
    assert [chip.resets for chip in sandbox.accounts(ASCEND_910B)] == before
    space.delete("tenant")
    assert space.step("all")["devices"] == 8
    assert [chip.resets - 1 for chip in sandbox.accounts(ASCEND_910B)] == before


@pytest.mark.slow
def test_the_agent_lets_go_of_the_driver_and_takes_it_up_again(space, sandbox):
    space.create(pod("tenant", container({GPU: 1}, "cardprobe nvidia info hold"), on=A100))
    given = assignment(space.started("tenant"))
    agent = sandbox.pid_of(A100, "agent")

    def has_the_driver():
        return "libnvidia-ml" in Path(f"/proc/{agent}/maps").read_text()

    assert has_the_driver()
    with driver_released(sandbox.layout.node(A100) / "var/lib/kubexpu"):
        eventually(lambda: not report_of(sandbox.node(A100))["inventories"])
        eventually(lambda: offered(sandbox, A100, GPU) == "0")
        assert not has_the_driver()
        space.create(pod("next", container({GPU: 7}, "cardprobe nvidia info hold"), on=A100))
    assert not set(assignment(space.started("next"))["main"]) & set(given["main"])
    assert has_the_driver()
    assert space.get("tenant")["status"]["containerStatuses"][0]["restartCount"] == 0
