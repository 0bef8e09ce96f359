"""Gangs on a real API server: their groups' status, refused Bindings, and evictions."""

import pytest
from cluster.harness import Refused, eventually

from bare.gangs import (
    AS_VOLCANO,
    add_nodes,
    bound,
    delete_groups,
    group,
    group_status,
    hears,
    kill,
    members,
    rank,
    report,
)
from benchmarks._objects import GPU, pod
from kubexpu.kube.gangs import COSCHEDULING_API, COSCHEDULING_GROUP, VOLCANO_API
from kubexpu.kube.queues import QUEUES

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PRIORITIES = "/apis/scheduling.k8s.io/v1/priorityclasses"


@pytest.fixture(autouse=True)
def two_nodes(bare, api, space):
    add_nodes(api, 2)
    yield
    delete_groups(space)
    api.call("DELETE", QUEUES)
    api.call("DELETE", PRIORITIES, labelSelector="test")


@pytest.fixture
def refuse_binding(api, space):
    """Has the API server refuse to bind the pods with these names, as a site's policy might."""

    def refuse(*names, when="!request.dryRun"):
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        refused = f"request.name == 'canary' || (request.name in {list(names)} && {when})"
        spec = {
            "matchConstraints": {"resourceRules": [rule | {"resources": ["pods/binding"]}]},
            "validations": [{"expression": f"!({refused})", "message": "not today"}],
        }
        use = {"policyName": space.name, "validationActions": ["Deny"]}
        for kind, body in (("policies", spec), ("policybindings", use)):
            item = {"metadata": {"name": space.name}, "spec": body}
            api.call("POST", f"{ADMISSION}/validatingadmission{kind}", item)
        eventually(is_in_force)

    def is_in_force():
        binding = {"metadata": {"name": "canary"}, "target": {"name": "n0"}}
        with pytest.raises(Refused) as refusal:
            api.call("POST", f"{space.path}/pods/canary/binding", binding)
        return "not today" in str(refusal.value)

    def relent():
        for kind in ("policybindings", "policies"):
            api.call("DELETE", f"{ADMISSION}/validatingadmission{kind}")
        eventually(lambda: not is_in_force())

    refuse.relent = relent
    yield refuse
    relent()


@pytest.mark.slow
def test_a_volcano_group_goes_through_the_phases_that_its_operator_waits_for(bare, space):
    def reaches(phase, **counts):
        wanted = {"phase": phase, **counts}
        return eventually(lambda: wanted.items() <= group_status(space, "g").items(), 30)

    bare.start_kubexpu(AS_VOLCANO)
    space.create(group("g", 3, minTaskMember={"master": 1, "worker": 2}))
    reaches("Inqueue")
    space.create(*members("g", [4, 4, 4], schedulerName="volcano"))
    space.told("g-0", "it lacks 1 of the task master")
    (condition,) = eventually(lambda: group_status(space, "g")["conditions"])
    assert (condition["type"], condition["reason"]) == ("Unschedulable", "NotEnoughTasks")
    assert bound(space) == {}

    space.create(*members("g", [0], "master", schedulerName="volcano"))
    reaches("Running", running=4)
    assert [each["type"] for each in group_status(space, "g")["conditions"]] == ["Scheduled"]
    assert list(map(rank, space.pods())) == [0, 1, 2, 3]
    for name in bound(space):
        report(space, name, "Succeeded")
    reaches("Completed", running=0, succeeded=4)
    for name in ("g-0", "g-1"):
        space.delete(name)
    reaches("Completed", succeeded=2)


def test_volcanos_own_are_left_alone_unless_its_name_is_served(bare, space):
    space.create(group("theirs", 1), *members("theirs", [1], schedulerName="volcano"))
    space.create(group("empty", 1), group("ours", 2), *members("ours", [1, 1]))
    before = space.get("theirs-0")
    bare.start_kubexpu()
    eventually(lambda: group_status(space, "ours").get("phase") == "Running")
    assert (space.get("theirs-0"), space.events("theirs-0")) == (before, "")
    assert group_status(space, "theirs") == group_status(space, "empty") == {}


@pytest.mark.slow
def test_gangs_without_hope_are_told_why_and_block_nobody(bare, api, space):
    api.call("POST", QUEUES, {"apiVersion": VOLCANO_API, "kind": "Queue"} | named("shut"))
    api.call("PATCH", f"{QUEUES}/shut/status", {"status": {"state": "Closed"}})
    space.create(group("huge", 3), *members("huge", [8, 8, 8]))
    space.create(*members("orphan", [8]))
    space.create(group("late", 1, queue="shut"), *members("late", [8]))
    block = {"annotations": {"sp-block": "12"}}
    space.create(group("odd", 2, metadata=block), *members("odd", [8, 8]))
    bare.start_kubexpu(AS_VOLCANO, "--reserve-after=0")
    space.told("huge-0", "3 members; 2 would fit even when the cluster is empty")
    space.told("orphan-0", "its PodGroup orphan does not exist")
    space.told("late-0", "queue shut is Closed")
    hears(space, "late", "queue shut is Closed")
    space.told("odd-1", "sp-block 12 does not divide the job's 16 chips")
    assert group_status(space, "late")["phase"] == "Pending"

    labels = {COSCHEDULING_GROUP: "co"}
    space.create(group("co", 2, COSCHEDULING_API), pod("co-0", {GPU: 8}, labels=labels))
    space.told("co-0", "needs 2 members, and has 1 so far")
    space.create(pod("co-1", {GPU: 8}, labels=labels))
    eventually(lambda: bound(space) == {"co-0": "n0", "co-1": "n1"})


def test_a_refusal_that_can_be_foreseen_binds_no_member(bare, space, refuse_binding):
    refuse_binding("g-1", when="true")
    space.create(group("g", 2), *members("g", [8, 8]))
    bare.start_kubexpu()
    space.told("g-1", "not today")
    assert bound(space) == {}
    space.create(pod("other", {GPU: 8}))
    eventually(lambda: list(bound(space)) == ["other"])


def test_a_gang_that_a_killed_scheduler_left_half_bound_is_completed(
    bare, api, space, refuse_binding
):
    refuse_binding("g-1")
    space.create(group("g", 2), *members("g", [8, 8]))
    first = bare.start_kubexpu()
    eventually(lambda: bound(space) == {"g-0": "n0"})
    kill(api, first)
    refuse_binding.relent()
    space.create(pod("rival", {GPU: 8}))
    bare.start_kubexpu()
    space.told("rival", "FailedScheduling")
    assert bound(space) == {"g-0": "n0", "g-1": "n1"}
    assert [rank(space.get(name)) for name in ("g-0", "g-1")] == [0, 1]


@pytest.mark.slow
def test_a_gang_whose_binding_is_refused_half_way_lets_go(bare, space, refuse_binding):
    refuse_binding("g-1")
    space.create(group("g", 2), *members("g", [8, 8]))
    bare.start_kubexpu()
    eventually(lambda: bound(space) == {"g-0": "n0"})
    eventually(lambda: bound(space) == {})
    hears(space, "g-0", f"GangIncomplete: Deleted, because only part of the gang {space.name}/g")
    hears(space, "g-0", "not today")


def test_a_gang_is_evicted_whole_and_only_as_its_budget_allows(bare, api, space):
    space.create(group("low", 2), *members("low", [8, 8], labels={"app": "low"}))
    bare.start_controllers("disruption-controller")
    bare.start_kubexpu()
    for name in eventually(lambda: len(bound(space)) == 2 and bound(space)):
        report(space, name, "Running")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "low"}}}
    space.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec} | named("b")
    )
    budget = f"/apis/policy/v1/namespaces/{space.name}/poddisruptionbudgets/b"
    eventually(lambda: api.call("GET", budget)["status"]["disruptionsAllowed"] == 1)

    space.create(pod("urgent", {GPU: 8}, priorityClassName=priority(api, "high")))
    space.told("urgent", "FailedScheduling")
    assert list(bound(space)) == ["low-0", "low-1"]
    api.call("PATCH", budget, {"spec": {"minAvailable": 0}})
    eventually(lambda: list(bound(space)) == ["urgent"])
    for name in ("low-0", "low-1"):
        hears(space, name, f"Evicted for the pod {space.name}/urgent, whose priority is 10")


def test_the_api_server_has_the_last_word_on_an_eviction(bare, api, space):
    """It refuses while a budget's status is behind its spec, which the planner does not judge."""
    space.create(group("low", 2), *members("low", [8, 8]))
    bare.start_kubexpu()
    for name in eventually(lambda: len(bound(space)) == 2 and bound(space)):
        report(space, name, "Running")
    space.patch("low-1", {"metadata": {"labels": {"app": "low"}}})
    spec = {"minAvailable": 0, "selector": {"matchLabels": {"app": "low"}}}
    space.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec} | named("b")
    )
    budget = f"/apis/policy/v1/namespaces/{space.name}/poddisruptionbudgets/b"
    api.call("PATCH", f"{budget}/status", {"status": {"disruptionsAllowed": 1}})
    space.create(pod("urgent", {GPU: 8}, priorityClassName=priority(api, "high")))
    space.told("urgent", f"FailedPreemption: {space.name}/low-1 could not be evicted")
    assert list(bound(space)) == ["low-0", "low-1"]


def named(name, **more):
    return {"metadata": {"name": name, **more}}


def priority(api, name):
    item = named(name, labels={"test": ""}) | {"value": 10}
    api.call("POST", PRIORITIES, item)
    return name
