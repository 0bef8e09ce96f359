"""What a pod that kubelet has failed is told, given kubelet's words."""

import pytest
from cluster.harness import GPU, container, pod

from kubexpu.agent.rejections import explain
from kubexpu.kube.pods import read_pod


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"no healthy devices present; cannot allocate unhealthy devices {GPU}", "not connected"),
        (f"can't allocate unregistered device {GPU}", "not connected"),
        ("rpc error: code = Unavailable desc = transport is closing", "not connected"),
        (f"devices are no longer healthy; cannot allocate unhealthy devices {GPU}", "cordoned"),
        (f"Node didn't have enough resource: {GPU}, requested: 1", "taken or withdrawn"),
        ("no healthy devices present; cannot allocate unhealthy devices rdma/hca", None),
        ("not enough cpus available to satisfy request", None),
    ],
)
def test_only_a_rejection_for_cards_is_explained(words, cause):
    item = pod("train", container({GPU: 1}))
    item["metadata"] |= {
        "uid": "u",
        "namespace": "default",
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    told = explain(words, read_pod(item))
    assert cause in told if cause else told is None
