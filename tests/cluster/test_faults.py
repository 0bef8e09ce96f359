"""From `sandbox fault` to kubelet, the node's report and the events."""

import json
import os
import signal

import pytest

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
from cluster.nodes import A100, ASCEND_910B, RTX_2080


def report(sandbox, node):
    return json.loads(sandbox.node(node)["metadata"]["annotations"]["kubexpu.io/inventory"])


def codes(sandbox, node):
    return {chip: fault["code"] for chip, fault in report(sandbox, node)["faults"].items()}


def offered(sandbox, node, resource):
    return sandbox.node(node)["status"]["allocatable"].get(resource)


def node_events(sandbox, node):
    selector = f"involvedObject.name={node}"
    items = sandbox.call("GET", "/api/v1/events", fieldSelector=selector)["items"]
    return "\n".join(f"{item['reason']}: {item['message']}" for item in items)


def test_a_faulty_chip_leaves_service_and_returns(space, sandbox, fault):
    pinned = {"nodeName": ASCEND_910B, "labels": STOCK}
    space.create(pod("tenant", container(vnpu(8, 10)), on=ASCEND_910B))
    assert assignment(space.started("tenant")) == {"main": ["Ascend910-0"]}
    fault(ASCEND_910B, "Ascend910-0", "80E18402")
    fault(ASCEND_910B, "1", "lost")
    fault(ASCEND_910B, "2", "81078603")
    fault(ASCEND_910B, "3", "80C98009")

    expected = {"Ascend910-0": "80E18402", "Ascend910-1": "lost", "Ascend910-2": "81078603"}
    eventually(lambda: codes(sandbox, ASCEND_910B) == expected)
    news = "Chip 0 (Ascend910-0) is out of service: 80E18402 (64 HBM rows isolated). Replace"
    space.told("tenant", f"ChipFault: {news}")
    eventually(
        lambda: (
            f"{news} the card. Pods on it: {space.name}/tenant."
            in node_events(sandbox, ASCEND_910B)
        )
    )
    assert len(report(sandbox, ASCEND_910B)["inventories"][0]["chips"]) == 8

    # These skip the scheduler. The slice would have joined the other, and one names that chip.
    insists = {"huawei.com/vnpu-use-npu-dieID": sandbox.accounts(ASCEND_910B)[0].uuid}
    space.create(
        pod("slice", container(vnpu(8, 10)), **pinned),
        pod("insists", container(vnpu(8, 10)), annotations=insists, **pinned),
    )
    space.started("slice")
    eventually(lambda: ASSIGNMENT in space.get("slice")["metadata"].get("annotations", {}))
    assert assignment(space.get("slice"))["main"][0] not in ("Ascend910-0", "Ascend910-1")
    eventually(lambda: offered(sandbox, ASCEND_910B, ASCEND) == "5")
    assert space.told("insists", "kubexpu:")["status"]["phase"] == "Pending"
    assert space.get("tenant")["status"]["containerStatuses"][0]["restartCount"] == 0

    fault(ASCEND_910B, "Ascend910-0", "clear")
    space.told(
        "tenant", "ChipRecovered: Chip 0 (Ascend910-0) is back in service. Its fault was 80E18402"
    )


@pytest.mark.slow
def test_no_container_starts_again_on_a_faulty_chip(space, sandbox, fault):
    space.create(pod("p", container({GPU: 1}, "cardprobe nvidia info hold"), on=A100))
    (chip,) = assignment(space.started("p"))["main"]
    space.step("p")
    fault(A100, chip, "95")
    eventually(lambda: codes(sandbox, A100) == {chip: "Xid 95"})
    (tenant,) = next(each for each in sandbox.accounts(A100) if each.uuid == chip).processes
    os.kill(tenant.pid, signal.SIGKILL)
    space.told("p", f"kubexpu: {chip} is out of service: Xid 95 (uncontained ECC error)")


@pytest.mark.slow
def test_an_xid_and_a_lost_card_outlast_the_agent(space, sandbox, fault):
    fault(RTX_2080, "0", "119")
    fault(RTX_2080, "3", "lost")
    eventually(lambda: sorted(codes(sandbox, RTX_2080).values()) == ["Xid 119", "lost"])
    eventually(lambda: len(report(sandbox, RTX_2080)["withheld"]) == 2)
    before, told = report(sandbox, RTX_2080), node_events(sandbox, RTX_2080).count("ChipFault")
    log = sandbox.layout.logs / RTX_2080 / "agent.log"
    registered = log.read_text().count("registered")
    os.kill(sandbox.pid_of(RTX_2080, "agent"), signal.SIGKILL)

    def is_back():
        if report(sandbox, RTX_2080)["faults"] != before["faults"]:
            pytest.fail("the faults flapped")
        return log.read_text().count("registered") == registered + 2

    eventually(is_back)
    eventually(lambda: report(sandbox, RTX_2080) == before)
    eventually(lambda: offered(sandbox, RTX_2080, GPU) == "2")
    space.create(pod("p", container({GPU: 2}, "cardprobe nvidia info hold"), on=RTX_2080))
    assert not set(assignment(space.started("p"))["main"]) & set(before["faults"])
    assert node_events(sandbox, RTX_2080).count("ChipFault") == told


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("node-9", "0", "48"), "there is no node 'node-9'; the sandbox has node-0, node-1"),
        ((A100, "Ascend910-0", "48"), "there is no chip 'Ascend910-0'; give an index from 0 to 7"),
        ((ASCEND_910B, "0", "48"), "write 8 hexadecimal digits"),
    ],
)
def test_wrong_use_is_explained(sandbox, arguments, message):
    result = sandbox.command("sandbox", "fault", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
