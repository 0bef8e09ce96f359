"""The agent's metrics of real pods, fetched through the API server as `kubexpu top` does."""

import subprocess
import sys

import msgspec
import pytest
from metrics.pages import MIB, node_page, node_page_where, scheduler_page

from cluster.harness import ASCEND, GPU, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B, RTX_2080
from cluster.test_faults import node_events
from kubexpu.model.readings import NodeReadings

# It takes the port as soon as the agent has let go of it.
SQUATTER = """
import socket, sys, time
print(flush=True)
for _ in range(300):
    try:
        held = socket.create_server(("", 9400))
    except OSError:
        time.sleep(0.1)
    else:
        print(flush=True)
        sys.stdin.read()
        break
"""


def test_whole_cards_and_slices_have_their_own_figures_until_their_pods_end(space, sandbox):
    def work(vendor, mib):
        return f"cardprobe {vendor} alloc {mib} alloc 900000 busy 100 2000"

    first = container({GPU: 1}, "cardprobe nvidia info", "first")
    space.create(
        pod("gpu", container({GPU: 1}, work("nvidia", 3000)), initContainers=[first], on=A100),
        pod("turns", container({f"{GPU}.shared": 1}, work("nvidia", 500)), on=A100),
        pod("npu", container({ASCEND: 1}, work("ascend", 2000)), on=ASCEND_910B),
        pod("slice", container(vnpu(4, 30), work("ascend", 1000)), on=ASCEND_910B),
    )
    expected = {
        "gpu": (A100, "whole", 3000, 1, 1),
        "turns": (A100, "slice", 500, 1, None),
        "npu": (ASCEND_910B, "whole", 2000, 1, 1),
        "slice": (ASCEND_910B, "slice", 1000, 0.3, 0.3),
    }
    for name, (node, holding, mib, busy, share) in expected.items():
        space.started(name)
        page = node_page_where(
            sandbox,
            node,
            lambda page, name=name, mib=mib, busy=busy: (
                (page.tenant("memory_used_bytes", name) or 0) > mib * MIB
                and page.tenant("compute_used_ratio", name) == pytest.approx(busy, abs=0.05)
            ),
        )
        (used,) = page.find("kubexpu_container_memory_used_bytes", workload_pod=name)
        chip = sandbox.accounts(node)[int(used.labels["index"])]
        assert used.value == sum(each.memory_bytes for each in chip.processes)
        assert used.labels["holding"] == holding
        assert used.labels["workload_namespace"] == space.name
        assert used.labels["workload_container"] == "main"
        assert page.tenant("compute_share_ratio", name) == share
        assert page.tenant("allocations_refused_total", name) == (1 if holding == "slice" else None)
        assert page.chip("attribution_working", chip.index) == 1
    assert page.tenant("throttled_seconds_total", "slice") > 0
    assert len(page.find("npu_container_info", pod_name="npu")[0].labels["containerID"]) == 64
    assert page.complaints() == []
    assert node_page(sandbox, A100).value("DCGM_FI_DEV_GPU_UTIL", pod="gpu", container="main") > 90

    found = sandbox.call("GET", f"/api/v1/nodes/{ASCEND_910B}:9400/proxy/readings")
    chips = msgspec.convert(found, NodeReadings).chips
    assert {each.pod for chip in chips for each in chip.tenants} == {"npu", "slice"}

    scheduler = scheduler_page(sandbox.pid_of("hub", "scheduler"))
    assert scheduler.scheduler("admission_duration_seconds_count", verdict="allowed") >= 4

    space.clear()
    for node in (A100, ASCEND_910B):
        node_page_where(sandbox, node, lambda page: space.name not in page.text)


@pytest.mark.slow
def test_a_port_that_is_taken_is_told_of_and_stops_no_card(space, sandbox):
    network = f"--net=/proc/{sandbox.pid_of(RTX_2080, 'agent')}/ns/net"
    command = ["nsenter", network, sys.executable, "-c", SQUATTER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with sandbox.without(RTX_2080, "agent"):
            assert other.stdout.readline()
        eventually(lambda: "MetricsPortTaken: No metrics are" in node_events(sandbox, RTX_2080))
        eventually(lambda: sandbox.node(RTX_2080)["status"]["allocatable"][GPU] == "4")
        space.create(pod("p", container({GPU: 1}, "cardprobe nvidia info hold"), on=RTX_2080))
        assert space.step("p")["total_mib"] > 0
    node_page_where(sandbox, RTX_2080, lambda page: page.tenant("memory_used_bytes", "p"))
