"""Recovery with the real Job and StatefulSet controllers. Nodes are objects only."""

import json

import pytest
from cluster.harness import assignment, eventually

from bare.gangs import add_nodes, bound, delete_groups, group, hears, kill, members, rank, report
from benchmarks._objects import GPU, pod
from kubexpu.kube.definitions import DEFINITIONS
from kubexpu.kube.keys import GANG, NODE_REPORT

FORCE = {"fault-scheduling": "force"}
CONTROLLERS = ("job-controller", "statefulset-controller")


@pytest.fixture(autouse=True)
def workloads(bare, api, space):
    yield
    api.call(
        "DELETE", f"/apis/batch/v1/namespaces/{space.name}/jobs", propagationPolicy="Background"
    )
    api.call("DELETE", f"/apis/apps/v1/namespaces/{space.name}/statefulsets")
    bare.stop_all()
    for item in space.pods():
        space.patch(item["metadata"]["name"], {"metadata": {"finalizers": None}})
    delete_groups(space)


def template(name, size, cards, labels=None, **spec):
    labels = {"app": name, **(labels or {})}
    item = pod("", {GPU: cards}, labels=labels, annotations={GANG: str(size)}, **spec)
    return {key: item[key] for key in ("metadata", "spec")}


def job(name, size, labels, cards=8):
    spec = {
        "parallelism": size,
        "completions": size,
        "completionMode": "Indexed",
        "backoffLimit": 0,
    }
    spec["template"] = template(name, size, cards, restartPolicy="Never")
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def stateful_set(name, size, labels, **more):
    spec = {"replicas": size, "podManagementPolicy": "Parallel"}
    spec |= {"selector": {"matchLabels": {"app": name}}}
    spec |= {"template": template(name, size, 8, labels, **more)}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": spec,
    }


def placed(space, name, size, unlike=()):
    """Its members by rank, once all are bound and none is among `unlike`."""

    def members_now():
        own = [item for item in space.pods() if item["metadata"]["name"].startswith(name)]
        assert len(own) == size
        assert all(item["spec"].get("nodeName") for item in own)
        assert not set(uids(own)) & set(uids(unlike))
        return sorted(own, key=rank)

    return eventually(members_now, 45)


def uids(items):
    return [item["metadata"]["uid"] for item in items]


def nodes(items):
    return [item["spec"]["nodeName"] for item in items]


def break_chip(api, item):
    node = item["spec"]["nodeName"]
    stored = json.loads(api.node(node)["metadata"]["annotations"][NODE_REPORT])
    stored["faults"][assignment(item)["main"][0]] = {"code": "Xid 79", "meaning": "off the bus"}
    change = {"metadata": {"annotations": {NODE_REPORT: json.dumps(stored)}}}
    api.call("PATCH", f"/api/v1/nodes/{node}", change)


def records(api, space):
    items = api.call("GET", f"{space.path}/configmaps", labelSelector="kubexpu.io/recovery")[
        "items"
    ]
    return [json.loads(item["data"]["record"]) for item in items]


def test_a_jobs_own_label_restarts_it_at_no_cost_to_its_backoff_limit(bare, api, space):
    add_nodes(api, 4)
    bare.start_controllers(*CONTROLLERS)
    bare.start_kubexpu()
    space.create(job("train", 3, FORCE))
    before = placed(space, "train", 3)
    break_chip(api, before[1])
    after = placed(space, "train", 3, unlike=before)
    assert nodes(after) == ["n0", "n3", "n2"]
    hears(
        space, "train", "on n1, which has the fault Xid 79 (off the bus). Restarting the gang's 3"
    )
    eventually(lambda: records(api, space) == [])


def test_nothing_is_evicted_until_the_group_asks_for_it(bare, api, space):
    add_nodes(api, 2)
    bare.start_kubexpu()
    space.create(group("g", 2), *members("g", [8, 8]))
    break_chip(api, placed(space, "g", 2)[1])
    hears(space, "g", "Nothing is evicted: the job does not ask for recovery")

    path = f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{space.name}/podgroups/g"
    api.call("PATCH", path, {"metadata": {"labels": {"fault-scheduling": "Grace"}}})
    hears(space, "g", "BadRecoveryLabel: fault-scheduling is 'Grace'; write grace, force or off")
    assert len(bound(space)) == 2
    api.call("PATCH", path, {"metadata": {"labels": FORCE | {"pod-rescheduling": "on"}}})
    eventually(lambda: list(bound(space)) == ["g-0"], 30)


OPERATORS = {
    "Job": ("batch.volcano.sh/v1alpha1", {"state": {"phase": "Aborted"}}),
    "AscendJob": ("mindxdl.gitee.com/v1", {"conditions": [{"type": "Failed", "status": "True"}]}),
}


@pytest.fixture
def operators(api):
    """Their definitions alone, and only for one test: Volcano's tells of its controller."""
    names = []
    for kind, (api_version, _) in OPERATORS.items():
        (family, version), plural = api_version.split("/"), f"{kind.lower()}s"
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True}
        spec = {"group": family, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
        spec["versions"] = [served | {"schema": {"openAPIV3Schema": anything}}]
        names.append(f"{plural}.{family}")
        api.call("POST", DEFINITIONS, {"metadata": {"name": names[-1]}, "spec": spec})
        eventually(lambda path=f"/apis/{api_version}/{plural}": api.call("GET", path))
    yield
    for name in names:
        api.call("DELETE", f"{DEFINITIONS}/{name}")
    for api_version, _ in OPERATORS.values():
        eventually(lambda gone=api_version: gone not in json.dumps(api.call("GET", "/apis")))


def test_an_operators_job_is_recovered_by_its_labels_until_it_ends(bare, api, space, operators):
    add_nodes(api, 1)
    bare.start_kubexpu()
    for kind, (version, ended) in OPERATORS.items():
        for name, status in ((f"ended-{kind.lower()}", ended), (kind.lower(), {})):
            identity = {"apiVersion": version, "kind": kind}
            metadata = {"name": name, "labels": FORCE}
            owner = space.create(identity | {"metadata": metadata, "status": status})
            reference = {"name": name, "uid": owner["metadata"]["uid"], "controller": True}
            (member,) = members(name, [1])
            member["metadata"]["ownerReferences"] = [identity | reference]
            space.create(group(name, 1), member)
    for name in ("ended-job", "ended-ascendjob", "job", "ascendjob"):
        break_chip(api, *placed(space, name, 1))
    for name in ("job", "ascendjob"):
        hears(space, name, "Restarting the gang's 1 member (fault-scheduling: force)")
    eventually(lambda: sorted(bound(space)) == ["ended-ascendjob-0", "ended-job-0"])


def test_a_member_that_stops_with_status_0_has_not_succeeded(bare, api, space):
    add_nodes(api, 3)
    bare.start_kubexpu()
    grace = {"labels": {"fault-scheduling": "grace"}, "terminationGracePeriodSeconds": 600}
    space.create(group("g", 2), *members("g", [8, 8], **grace))
    break_chip(api, placed(space, "g", 2)[1])
    for name in ("g-0", "g-1"):
        eventually(lambda name=name: space.get(name)["metadata"].get("deletionTimestamp"))
        report(space, name, "Succeeded")
    space.create(*members("g", [8, 8], "again"))
    assert [(rank(each), *nodes([each])) for each in placed(space, "g-again", 2)] == [
        (0, "n0"),
        (1, "n2"),
    ]


def test_a_lone_pod_is_recovered_and_a_job_that_has_ended_is_not(bare, api, space):
    add_nodes(api, 2)
    bare.start_controllers(*CONTROLLERS)
    bare.start_kubexpu()
    space.create(job("done", 1, FORCE), pod("lone", {GPU: 8}, labels=FORCE))
    (failed,) = placed(space, "done", 1)
    report(space, failed["metadata"]["name"], "Failed")
    path = f"/apis/batch/v1/namespaces/{space.name}/jobs/done"
    eventually(lambda: api.call("GET", path)["status"].get("conditions"))
    break_chip(api, failed)
    break_chip(api, space.get("lone"))
    hears(space, "lone", "Replacing it (fault-scheduling: force)")
    eventually(lambda: list(bound(space)) == [failed["metadata"]["name"]])
    assert "Recovering" not in space.events("done")


@pytest.mark.slow
def test_retries_and_a_restart_half_done_outlast_the_scheduler(bare, api, space):
    add_nodes(api, 2)
    space.create(group("g", 2, metadata={"labels": FORCE | {"fault-retry-times": "1"}}))
    space.create(*members("g", [8, 8]))
    first = bare.start_kubexpu()
    before = placed(space, "g", 2)
    space.patch("g-1", {"metadata": {"finalizers": ["kubexpu.io/test"]}})
    report(space, "g-1", "Failed")
    hears(space, "g", "g-1 has failed on n1. Restarting the gang's 2 members")
    eventually(lambda: list(bound(space)) == ["g-1"])
    kill(api, first)
    assert [sorted(each["doomed"]) for each in records(api, space)] == [sorted(uids(before))]

    bare.start_kubexpu()
    space.patch("g-1", {"metadata": {"finalizers": None}})
    space.create(*members("g", [8, 8]))
    placed(space, "g", 2, unlike=before)
    report(space, "g-0", "Failed")
    hears(space, "g", "Nothing is evicted: the job has used up its fault-retry-times of 1")
    assert len(bound(space)) == 2


@pytest.mark.slow
def test_members_are_replaced_on_nodes_that_fall_silent_or_are_deleted(bare, api, space):
    add_nodes(api, 5)
    bare.start_controllers(*CONTROLLERS)
    bare.start_kubexpu()
    labels = {"fault-scheduling": "grace", "pod-rescheduling": "on"}
    spec = {"terminationGracePeriodSeconds": 1, "tolerations": [{"operator": "Exists"}]}
    space.create(stateful_set("serve", 3, labels, **spec))
    before = placed(space, "serve", 3)
    silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    api.call("PATCH", "/api/v1/nodes/n1/status", silent)
    api.call("DELETE", "/api/v1/nodes/n2")
    after = placed(space, "serve", 3, unlike=before[1:])
    assert (uids(after)[0], sorted(nodes(after))) == (uids(before)[0], ["n0", "n3", "n4"])
    assert [item["metadata"]["name"] for item in after] == ["serve-0", "serve-1", "serve-2"]
    hears(space, "serve", "serve-1 is on n1, which is not ready. It has not ended in time")
    hears(space, "serve", "serve-2 is on n2, which was deleted. It has not ended in time")
