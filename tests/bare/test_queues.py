"""Queues' caps and status on a real API server."""

import pytest
from cluster.harness import Namespace, eventually

from benchmarks._objects import CARD_MIB, GPU, gpu_slice, node, pod
from kubexpu.kube.definitions import DEFINITIONS
from kubexpu.kube.gangs import VOLCANO_API
from kubexpu.kube.queues import QUEUES

MEMORY = "volcano.sh/vgpu-memory"
AS_VOLCANO = "--also-serve=volcano"


@pytest.fixture
def queue(api, bare):
    def create(name, **spec):
        head = {"apiVersion": VOLCANO_API, "kind": "Queue", "metadata": {"name": name}}
        api.call("POST", QUEUES, head | {"spec": spec})
        return lambda: api.call("GET", f"{QUEUES}/{name}").get("status", {})

    api.call("POST", "/api/v1/nodes", node("a"))
    yield create
    bare.stop_all()
    api.call("DELETE", QUEUES)


@pytest.fixture
def volcanos_job(api):
    """Only the definition, by which the scheduler knows that Volcano's controller is installed."""
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "batch.volcano.sh",
        "scope": "Namespaced",
        "names": {"kind": "Job", "plural": "jobs"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    api.call("POST", DEFINITIONS, {"metadata": {"name": "jobs.batch.volcano.sh"}, "spec": spec})
    eventually(lambda: api.call("GET", "/apis/batch.volcano.sh/v1alpha1"))
    yield
    api.call("DELETE", f"{DEFINITIONS}/jobs.batch.volcano.sh")


def becomes(probe, expected):
    def check():
        assert probe() == expected
        return True

    eventually(check, 30)


def member(name, limits, queue="lab"):
    return pod(name, limits, annotations={"scheduling.volcano.sh/queue-name": queue})


def test_a_queue_is_held_to_its_cap_and_its_status_follows(bare, api, space, queue):
    status = queue("lab", capability={MEMORY: CARD_MIB, "nvidia.com/gpu-cores": 1})
    group = {"apiVersion": VOLCANO_API, "kind": "PodGroup", "metadata": {"name": "job"}}
    space.create(
        group | {"spec": {"queue": "lab", "minMember": 1, "minResources": {MEMORY: 2 * CARD_MIB}}}
    )
    space.create(member("first", gpu_slice(CARD_MIB // 4) | {"cpu": "500m"}))
    bare.start_kubexpu(AS_VOLCANO)
    allocated = {"cpu": "500m", "pods": "1", GPU: "250m", MEMORY: "20480"}
    becomes(status, {"state": "Open", "pending": 1, "allocated": allocated})
    assert "write nvidia.com/gpucores" in eventually(
        lambda: Namespace(api, "default").events("lab")
    )

    space.create(member("second", {GPU: 1}))
    space.told("second", f"queue lab allows 81920 {MEMORY}, with 20480 in use")
    space.delete("first")
    eventually(lambda: status()["allocated"] == {"pods": "1", GPU: "1", MEMORY: "81920"}, 30)

    api.call("PATCH", f"{QUEUES}/lab/status", {"status": {"state": "Closed"}})
    api.call("DELETE", f"/apis/{VOLCANO_API}/namespaces/{space.name}/podgroups/job")
    space.delete("second")
    becomes(status, {"state": "Closed", "pending": 0, "allocated": {}})


def test_volcanos_controller_keeps_its_part_of_the_status(volcanos_job, bare, api, space, queue):
    status = queue("lab")
    space.create(member("first", {GPU: 2}))
    bare.start_kubexpu(AS_VOLCANO)
    becomes(status, {"allocated": {"pods": "1", GPU: "2"}})
    eventually(lambda: api.call("GET", f"{QUEUES}/root")["status"] == status(), 30)
    assert "status" not in api.call("GET", f"{QUEUES}/default")


def test_the_status_is_left_alone_unless_volcanos_name_is_served(bare, api, space, queue):
    status = queue("other", capability={"gpu": 1})
    space.create(member("first", {GPU: 1}, "other"))
    bare.start_kubexpu()
    eventually(lambda: space.get("first")["spec"].get("nodeName"), 30)
    # Warnings come from the same job, once a round.
    queue("later", capability={"gpu": 1})
    eventually(lambda: Namespace(api, "default").events("later"), 30)
    assert status() == {}
