"""Clusters, pods and limits for the tests of queues and quotas, written as users write them."""

import itertools

from model.pods import applied, container, names
from msgspec.structs import replace

from kubexpu.kube.pods import read_pod
from kubexpu.kube.queues import read_queue
from kubexpu.kube.quotas import read_quota
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Node, NodeReport
from kubexpu.model.dialects import rewrite
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer
from kubexpu.placement.refusal import Refusal

_numbers = itertools.count()


def server(name, *gib, resource="nvidia.com/gpu", kinds=(), **more):
    """A chip of each size."""
    vendor = Vendor.NVIDIA if "nvidia" in resource else Vendor.ASCEND
    chips = tuple(
        Chip(id=f"c{n}", index=n, uuid=f"{name}{n}", model="X", memory_mib=size * 1024, kinds=kinds)
        for n, size in enumerate(gib)
    )
    inventory = Inventory(vendor=vendor, server="test", resource=resource, chips=chips)
    amounts = {"cpu": 64_000, "memory": 2**40, "pods": 250, resource: len(chips)}
    amounts[SLICE_RESOURCES[vendor]] = 20 * len(chips)
    return Node(name=name, allocatable=amounts, report=NodeReport(inventories=(inventory,)), **more)


def gpus(name="gpu", count=8, gib=80, **more):
    return server(name, *[gib] * count, **more)


def npus(name="npu", model="Ascend910B3"):
    return gpus(name, gib=64, resource="huawei.com/Ascend910", kinds=("Ascend910", model))


def asking(limits, queue="default", namespace="team", **spec):
    """As the webhook and the API server leave it."""
    spec = {"containers": [container(limits)], **spec}
    everyone = {"containers": [*spec.get("initContainers", ()), *spec["containers"]]}
    rewritten = applied(everyone, rewrite({}, spec))["containers"]
    for each in rewritten:
        each["resources"]["requests"] = each["resources"]["limits"]
    inits = len(spec.get("initContainers", ()))
    spec |= {"initContainers": rewritten[:inits], "containers": rewritten[inits:]}
    name = f"pod-{next(_numbers)}"
    metadata = {"uid": name, "name": name, "namespace": namespace, "creationTimestamp": ""}
    return replace(read_pod({"metadata": metadata, "spec": spec}), queue=queue)


def queue(name, cap="", guarantee="", deserved="", state="Open", **spec):
    spec |= {"capability": names(cap), "deserved": names(deserved)}
    spec["guarantee"] = {"resource": names(guarantee)}
    return read_queue({"metadata": {"name": name}, "spec": spec, "status": {"state": state}})


def quota(hard, name="cards", namespace="team", **spec):
    metadata = {"name": name, "namespace": namespace}
    return read_quota({"metadata": metadata, "spec": {"hard": names(hard), **spec}})


def placer_of(nodes, *objects):
    cluster = Cluster()
    for node in nodes:
        cluster.set_node(node)
    for each in objects:
        cluster.set_object(each)
    return Placer(cluster)


def run(placer, pod):
    """Returns the pod as it is booked."""
    placement = placer.place(pod)
    assert not isinstance(placement, Refusal), placement
    placer.book(pod, placement)
    return placer.cluster.pod(pod.uid)


def fill(placer, limits, **more):
    """Books such pods until one is refused. Returns how many went, and the refusal."""
    for count in itertools.count():
        pod = asking(limits, **more)
        if isinstance(outcome := placer.place(pod), Refusal):
            return count, outcome
        placer.book(pod, outcome)
    raise AssertionError
