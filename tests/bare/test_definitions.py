import pytest
from cluster.harness import Refused, eventually

from kubexpu.kube.definitions import DEFINITIONS

VOLCANO, COSCHEDULING = "scheduling.volcano.sh/v1beta1", "scheduling.x-k8s.io/v1alpha1"


def group(version, **spec):
    metadata = {"name": "job"}
    return {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}


def test_volcanos_group_takes_its_status_on_the_object_itself(api, space):
    newer = {"subGroupPolicy": [{"name": "workers", "subGroupSize": 2}]}
    made = space.create(group(VOLCANO, minMember=2, minResources={"cpu": "500m"}, **newer))
    assert made["spec"].items() >= {"queue": "default", **newer}.items()
    path = f"/apis/{VOLCANO}/namespaces/{space.name}/podgroups/job"
    assert api.call("PATCH", path, {"status": {"phase": "Inqueue"}})["status"]["phase"] == "Inqueue"
    with pytest.raises(Refused, match="not f"):
        api.call("GET", f"{path}/status")
    api.call("DELETE", path)


def test_coschedulings_group_has_a_status_subresource(api, space):
    space.create(group(COSCHEDULING, minMember=2))
    path = f"/apis/{COSCHEDULING}/namespaces/{space.name}/podgroups/job"
    running = {"status": {"phase": "Running"}}
    assert "status" not in api.call("PATCH", path, running)
    assert api.call("PATCH", f"{path}/status", running)["status"] == running["status"]
    api.call("DELETE", path)


def test_an_amount_that_is_no_quantity_is_refused(space):
    with pytest.raises(Refused, match=r"spec\.minResources\.memory"):
        space.create(group(VOLCANO, minResources={"memory": "8GB"}))


def test_the_scheduler_installs_only_what_is_missing(bare, api):
    def versions():
        items = api.call("GET", DEFINITIONS)["items"]
        return {item["metadata"]["name"]: item["metadata"]["resourceVersion"] for item in items}

    missing, foreign = "podgroups.scheduling.x-k8s.io", "queues.scheduling.volcano.sh"
    labels = {"app.kubernetes.io/managed-by": "Helm"}
    api.call("PATCH", f"{DEFINITIONS}/{foreign}", {"metadata": {"labels": labels}})
    api.call("DELETE", f"{DEFINITIONS}/{missing}")
    eventually(lambda: missing not in versions())
    before = versions()
    bare.start_kubexpu()
    eventually(lambda: api.call("GET", f"/apis/{COSCHEDULING}/podgroups")["items"] == [])
    assert versions().items() > before.items()
