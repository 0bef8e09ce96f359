"""A MIG layout that a node's label declares."""

from collections import Counter

import pytest

from cluster.harness import GPU, container, eventually, pod
from cluster.nodes import A100

LAYOUT, STATE = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
CONFIG_MAPS = "/api/v1/namespaces/kubexpu/configmaps"
PROBE = "cardprobe nvidia info hold"
BALANCED = {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}
OWN = """\
version: v1
mig-configs:
  one-in-halves:
    - {devices: all, mig-enabled: false}
    - {devices: [5], device-filter: "0x20B210DE", mig-enabled: true, mig-devices: {3g.40gb: 2}}
"""


class Node:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def declare(self, layout):
        self.sandbox.label(A100, {LAYOUT: layout})

    def labels(self):
        return self.sandbox.node(A100)["metadata"]["labels"]

    def instances(self):
        """For each GPU, its instances by profile, or None if MIG mode is off."""
        return [
            dict(Counter(each.template for each in gpu.partitions)) if gpu.mig_mode else None
            for gpu in self.sandbox.accounts(A100)
        ]

    def reaches(self, state, instances):
        eventually(lambda: self.instances() == instances and self.labels().get(STATE) == state)

    def tells(self, text):
        def has_event():
            query = {"fieldSelector": f"involvedObject.name={A100}"}
            items = self.sandbox.call("GET", "/api/v1/events", **query)["items"]
            assert text in "\n".join(f"{each['reason']}: {each['message']}" for each in items)
            return True

        eventually(has_event)


@pytest.fixture
def node(sandbox, space):
    node = Node(sandbox)
    yield node
    space.clear()
    node.declare("all-disabled")
    node.reaches("success", [None] * 8)
    sandbox.label(A100, {LAYOUT: None, "kubexpu.io/mig-strategy": None})
    eventually(lambda: STATE not in node.labels())


@pytest.mark.slow
def test_a_layout_takes_each_gpu_as_it_becomes_idle(sandbox, space, node):
    # It never opens its GPU, so the driver would let the GPU be cut under it.
    space.create(pod("quiet", container({GPU: 1}, "sleep 1d"), on=A100))
    space.started("quiet")
    (uuid,) = space.shell("quiet", "nvidia-smi --query-gpu=uuid --format=csv,noheader").split()
    busy = next(gpu.index for gpu in sandbox.accounts(A100) if gpu.uuid == uuid)

    node.declare("all-balanced")
    node.reaches("pending", [None if index == busy else BALANCED for index in range(8)])
    node.tells(f"MigLayoutWaiting: The MIG layout all-balanced waits: GPU {busy}: it is in use.")
    space.create(pod("part", container({"nvidia.com/mig-2g.20gb": 1}, PROBE), on=A100))
    space.step("part")
    held = [p.template for gpu in sandbox.accounts(A100) for p in gpu.partitions if p.processes]
    assert held == ["2g.20gb"]

    space.delete("quiet")
    node.reaches("success", [BALANCED] * 8)
    assert node.labels()["nvidia.com/mig-1g.10gb.count"] == "16"

    node.declare("all-1g.5gb")
    node.tells("it has no profile 1g.5gb, only 1g.10gb")
    node.reaches("failed", [BALANCED] * 8)
    assert space.get("part")["status"]["containerStatuses"][0]["restartCount"] == 0


@pytest.mark.slow
def test_an_operators_layout_under_the_strategy_single(sandbox, space, node):
    sandbox.label(A100, {LAYOUT: "one-in-halves", "kubexpu.io/mig-strategy": "single"})
    node.tells("MigLayoutFailed: The MIG layout one-in-halves cannot be applied: there is no such")
    layouts = {"metadata": {"name": "kubexpu-mig-layouts"}, "data": {"config.yaml": OWN}}
    sandbox.call("POST", CONFIG_MAPS, layouts)
    try:
        node.reaches("success", [{"3g.40gb": 2} if index == 5 else None for index in range(8)])
    finally:
        sandbox.call("DELETE", f"{CONFIG_MAPS}/kubexpu-mig-layouts")
    node.declare("all-3g.40gb")
    node.reaches("success", [{"3g.40gb": 2}] * 8)
    assert node.labels()["nvidia.com/gpu.product"] == "NVIDIA-A100-SXM4-80GB-MIG-3g.40gb"
    assert node.labels()["nvidia.com/gpu.count"] == "16"


@pytest.mark.slow
def test_pods_that_arrive_meanwhile_keep_their_gpus_whenever_the_agent_dies(sandbox, space, node):
    def whole_gpus_held():
        return {gpu.index for gpu in sandbox.accounts(A100) if gpu.processes and not gpu.mig_mode}

    space.create(*(pod(f"early-{n}", container({GPU: 1}, PROBE), on=A100) for n in range(2)))
    node.declare("all-1g.10gb")
    space.create(*(pod(f"late-{n}", container({GPU: 1}, PROBE), on=A100) for n in range(2)))
    eventually(lambda: any(node.instances()))
    sandbox.kill(A100, "agent")

    def has_settled():
        bound = [each for each in space.pods() if "nodeName" in each["spec"]]
        held = whole_gpus_held()
        assert len(held) == len(bound), [(e["metadata"]["name"], e["status"]) for e in bound]
        assert node.instances() == [None if n in held else {"1g.10gb": 7} for n in range(8)]
        return bound

    for each in eventually(has_settled):
        space.step(each["metadata"]["name"])
    space.clear()
    node.reaches("success", [{"1g.10gb": 7}] * 8)
