"""Pods that were made while no webhook answered."""

import pytest
from cluster.harness import STOCK, Namespace, eventually

from benchmarks._objects import GPU, pod
from kubexpu.kube.installation import CONFIGURATION, MUTATING

SLICE = {GPU: 1, "nvidia.com/gpumem": 1000}
UNROUTED = {"schedulerName": "default-scheduler"}


def owned(name, limits, kind="ReplicaSet", **more):
    item = pod(name, limits, **(UNROUTED | more))
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": "web", "uid": "1", "controller": True}
    item["metadata"]["ownerReferences"] = [owner]
    return item


@pytest.fixture
def routed(api, space):
    """A webhook for this namespace alone. It has no rules, so it is never called."""
    hook = {
        "name": "pods.kubexpu.io",
        "clientConfig": {"url": "https://127.0.0.1/mutate"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    api.call("POST", MUTATING, {"metadata": {"name": CONFIGURATION}, "webhooks": [hook]})
    elsewhere = Namespace(api, f"{space.name}-not-routed")
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": elsewhere.name}})
    yield elsewhere
    api.call("DELETE", f"{MUTATING}/{CONFIGURATION}")
    api.call("DELETE", f"{elsewhere.path}/pods", gracePeriodSeconds=0)


@pytest.mark.slow
def test_a_new_leader_deletes_only_slices_that_will_come_back_routed(bare, space, routed):
    routed.create(owned("elsewhere", SLICE))
    spared = [
        pod("alone", SLICE, **UNROUTED),
        owned("bound", SLICE, nodeName="a"),
        owned("opted-out", SLICE, labels=STOCK),
        owned("others", SLICE, schedulerName="third"),
        owned("unknown-owner", SLICE, kind="Workflow"),
        owned("whole", {GPU: 1}),
    ]
    space.create(*spared, owned("z-stuck", SLICE))
    bare.start_kubexpu()

    eventually(lambda: "NotRouted: Deleted z-stuck" in space.events("web"))
    left = [item["metadata"] for item in (*space.pods(), *routed.pods())]
    names = [item["metadata"]["name"] for item in spared]
    assert [each["name"] for each in left if "deletionTimestamp" not in each] == [
        *names,
        "elsewhere",
    ]
