"""Gangs as their operators write them, and what a kubelet would report of them."""

import json

from cluster.harness import eventually

from benchmarks._objects import GPU, node, pod
from kubexpu.kube.gangs import COSCHEDULING_API, VOLCANO_API, VOLCANO_GROUP

AS_VOLCANO = "--also-serve=volcano"


def add_nodes(api, count):
    for number in range(count):
        api.call("POST", "/api/v1/nodes", node(f"n{number}"))


def group(name, minimum, version=VOLCANO_API, *, metadata=None, **spec):
    metadata, spec = {"name": name, **(metadata or {})}, {"minMember": minimum, **spec}
    return {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}


def members(name, sizes, task="worker", **more):
    """NAME-0, NAME-1, ... of the Volcano group NAME, with so many cards each."""
    annotations = {VOLCANO_GROUP: name, "volcano.sh/task-spec": task}
    prefix = name if task == "worker" else f"{name}-{task}"
    return [
        pod(f"{prefix}-{index}", {GPU: size} if size else {}, annotations=annotations, **more)
        for index, size in enumerate(sizes)
    ]


def group_status(space, name):
    path = f"/apis/{VOLCANO_API}/namespaces/{space.name}/podgroups/{name}"
    return space.sandbox.call("GET", path).get("status", {})


def delete_groups(space):
    for version in (VOLCANO_API, COSCHEDULING_API):
        space.sandbox.call("DELETE", f"/apis/{version}/namespaces/{space.name}/podgroups")


def bound(space):
    """The node of each pod that has one."""
    nodes = {item["metadata"]["name"]: item["spec"].get("nodeName") for item in space.pods()}
    return {name: node for name, node in nodes.items() if node}


def rank(item):
    return json.loads(item["metadata"]["annotations"]["kubexpu.io/rank"])["rank"]["number"]


def report(space, name, phase):
    ready = [{"type": "Ready", "status": str(phase == "Running")}]
    conditions = space.get(name)["status"].get("conditions", []) + ready
    unique = list({each["type"]: each for each in conditions}.values())
    status = {"status": {"phase": phase, "conditions": unique}}
    space.sandbox.call("PATCH", f"{space.path}/pods/{name}/status", status)


def hears(space, name, text):
    """For any kind of object, and for one that is gone."""

    def has_event():
        assert text in space.events(name)
        return True

    eventually(has_event, 30)


def kill(api, scheduler):
    """The next one need not wait for its lease to run out."""
    scheduler.kill()
    scheduler.wait()
    api.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kubexpu/leases")
