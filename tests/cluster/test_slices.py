"""What an operator can set for slices, and what holds them when the limiter cannot."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from cluster.harness import GPU, IDLE, IMAGE, assignment, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, RTX_2080
from kubexpu.sandbox.registry import publish

DEFAULT_RATIOS = {"memory_ratio": 1, "core_ratio": 1}
HAMI_1_GIB = {GPU: 1, "nvidia.com/gpumem": 1024}


@pytest.fixture
def label(sandbox):
    """Sets one of kubexpu's labels on a node, for the length of the test."""
    changed = []

    def label(node, name, value):
        changed.append((node, {f"kubexpu.io/{name}": None}))
        sandbox.label(node, {f"kubexpu.io/{name}": value})

    yield label
    for node, labels in changed:
        sandbox.label(node, labels)
    for node, _ in changed:
        eventually(lambda node=node: chips_of(sandbox, node)[0].items() >= DEFAULT_RATIOS.items())


def chips_of(sandbox, node):
    report = json.loads(sandbox.node(node)["metadata"]["annotations"]["kubexpu.io/inventory"])
    return report["inventories"][0]["chips"]


def shares_on(sandbox, node, tenants):
    """Each tenant's percent of the one busy chip's time, by its own account, smallest first."""

    def sample(not_before_ns=0):
        busy = [chip for chip in sandbox.accounts(node) if chip.processes]
        assert len(busy) == 1
        (chip,) = busy
        assert sum(process.busy_ns > 0 for process in chip.processes) == tenants
        assert chip.sampled_ns >= not_before_ns
        return chip.sampled_ns, {process.pid: process.busy_ns for process in chip.processes}

    start, before = eventually(sample)
    end, after = eventually(lambda: sample(start + 4 * 10**9))
    return sorted(100 * (after[pid] - before[pid]) / (end - start) for pid in after)


def busy(vendor):
    return f"cardprobe {vendor} busy 100 5000"


@pytest.mark.parametrize(
    ("node", "vendor", "limits"),
    [
        (ASCEND_910B, "ascend", lambda cores: vnpu(8, cores)),
        (RTX_2080, "nvidia", lambda cores: HAMI_1_GIB | {"nvidia.com/gpucores": cores}),
    ],
    ids=["ascend", "nvidia"],
)
def test_pods_that_share_a_chip_get_their_shares(space, sandbox, node, vendor, limits):
    for cores in (20, 50):
        space.create(pod(f"p{cores}", container(limits(cores), busy(vendor)), on=node))
    # The margin is for a loaded machine. `scripts/bench shares` measures the error.
    assert shares_on(sandbox, node, 2) == pytest.approx([20, 50], abs=10)


@pytest.mark.slow
def test_an_elastic_pod_borrows_idle_time_unless_the_operator_says_otherwise(space, sandbox, label):
    annotations = {"huawei.com/vnpu-soft-scheduler-policy": "elastic"}
    elastic = pod(
        "p", container(vnpu(8, 20), busy("ascend")), on=ASCEND_910B, annotations=annotations
    )
    space.create(elastic)
    assert shares_on(sandbox, ASCEND_910B, 1)[0] > 50
    space.clear()

    label(ASCEND_910B, "compute-policy", "fixed-share")
    # The report shows when the agent has seen the labels.
    label(ASCEND_910B, "core-ratio", "2")
    eventually(lambda: chips_of(sandbox, ASCEND_910B)[0]["core_ratio"] == 2)
    space.create(elastic)
    assert shares_on(sandbox, ASCEND_910B, 1) == pytest.approx([20], abs=10)


@pytest.mark.slow
def test_oversubscribed_memory_runs_out_for_whoever_asks_last(space, sandbox, label):
    label(ASCEND_910B, "memory-ratio", "1.5")
    eventually(lambda: chips_of(sandbox, ASCEND_910B)[0]["memory_ratio"] == 1.5)
    for name in ("first", "second"):
        main = container(vnpu(40, 0), "cardprobe ascend fill 256 hold")
        space.create(pod(name, main, on=ASCEND_910B))
        assert space.step(name, "fill")["code"] == 207001

    assert assignment(space.get("first")) == assignment(space.get("second"))
    assert space.step("first", "fill")["allocated_mib"] > 39 * 1024
    assert 18 * 1024 < space.step("second", "fill")["allocated_mib"] < 24 * 1024
    assert len(sandbox.accounts(ASCEND_910B)[0].processes) == 2


def test_a_bad_label_gets_an_event_on_the_node(sandbox, label):
    label(A100, "core-ratio", "lots")
    events = "/api/v1/namespaces/default/events"
    (event,) = eventually(
        lambda: sandbox.call("GET", events, fieldSelector="reason=BadLabel")["items"]
    )
    assert event["involvedObject"]["name"] == A100
    assert "core-ratio=lots is ignored" in event["message"]


@pytest.mark.slow
@pytest.mark.parametrize(("node", "limits"), [(A100, HAMI_1_GIB), (ASCEND_910C, vnpu(1, 0))])
def test_a_tenant_past_its_limit_is_reported_and_on_request_evicted(
    space, label, tmp_path, node, limits
):
    source = Path(__file__).with_name("sneak.c")
    subprocess.run(["cc", "-std=gnu11", "-o", tmp_path / "sneak", source, "-ldl"], check=True)
    program = {"sneak": base64.b64encode((tmp_path / "sneak").read_bytes()).decode()}
    volume = {"name": "bin", "configMap": {"name": "bin", "defaultMode": 0o755}}
    main = container(limits, "/own/sneak", volumeMounts=[{"name": "bin", "mountPath": "/own"}])
    vendor = "nvidia" if node == A100 else "ascend"
    space.create(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "bin"},
            "binaryData": program,
        },
        pod("honest", container(limits, f"cardprobe {vendor} fill 16 hold"), on=node),
    )
    space.step("honest", "fill")
    space.create(pod("sneak", main, on=node, volumes=[volume]))
    assert space.step("sneak", "sneak")["code"] == 0

    assert "deletionTimestamp" not in space.told("sneak", "past its limit of 1 GiB")["metadata"]
    label(node, "over-limit", "evict")
    eventually(lambda: [item["metadata"]["name"] for item in space.pods()] == ["honest"])
    assert "OverMemoryLimit" not in space.events("honest")


@pytest.mark.slow
@pytest.mark.parametrize("node", [A100, RTX_2080])
def test_a_damaged_limiter_fails_the_start(space, sandbox, node):
    gate = container({}, "until test -e /tmp/go; do sleep 0.1; done && true", "gate")
    first = container(HAMI_1_GIB, "true", "first")
    space.create(pod("p", container(HAMI_1_GIB, IDLE), initContainers=[first, gate], on=node))
    eventually(
        lambda: (
            "running"
            in space.get("p")["status"].get("initContainerStatuses", [{}])[-1].get("state", {})
        )
    )
    # Both containers have the same slot, so both claims are filled by now.
    libraries = list((sandbox.layout.node(node) / "var/lib/kubexpu/claims").glob("*/libkubexpu.so"))
    assert len(libraries) == 2
    for library in libraries:
        library.write_bytes(library.read_bytes()[:4096])
    space.shell("p", "touch /tmp/go", "gate")

    item = space.told("p", "libkubexpu.so")
    assert not item["status"]["containerStatuses"][0]["started"]


@pytest.mark.slow
def test_an_images_own_preloads_are_kept(space, sandbox, tmp_path):
    space.create(pod("plain", container({}, IDLE), on=A100))
    space.started("plain")
    copy = [
        *sandbox.layout.kubectl(),
        "-n",
        space.name,
        "exec",
        "plain",
        "--",
        "tar",
        "-C",
        "/",
        "-c",
    ]
    archive = subprocess.check_output([*copy, "bin", "etc", "lib", "lib64", "usr"])
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    (tmp_path / "etc/ld.so.preload").write_text("libm.so.6\n")
    image = IMAGE.replace("workload", "preloading")
    publish(sandbox.layout.registry, image, tmp_path, command=["sh"])

    space.create(pod("p", container(HAMI_1_GIB, IDLE) | {"image": image}, on=A100))
    space.started("p")
    mapped = space.shell("p", "cat /proc/self/maps")
    assert "/libm.so.6" in mapped
    assert "/libkubexpu.so" in mapped
