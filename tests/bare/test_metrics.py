"""The scheduler's metrics on a real API server."""

import pytest
from cluster.harness import eventually
from metrics.pages import scheduler_page

from bare.gangs import AS_VOLCANO, add_nodes, bound, delete_groups, group, members
from benchmarks._objects import CARD_MIB, GPU, gpu_slice, pod
from kubexpu.kube.gangs import VOLCANO_API
from kubexpu.kube.queues import QUEUES
from kubexpu.model.metrics import SCHEDULER_METRICS

PRIORITIES = "/apis/scheduling.k8s.io/v1/priorityclasses"


@pytest.fixture
def until(bare, api, space):
    def until(holds, port=9401):
        def check():
            page = scheduler_page(bare.pid_of("etcd"), port)
            assert holds(page), [each for each in page.samples if "duration" not in each.name]
            return page

        return eventually(check, 30)

    yield until
    delete_groups(space)
    api.call("DELETE", QUEUES)
    api.call("DELETE", PRIORITIES, labelSelector="test")


def test_the_leader_tells_who_waits_and_why_and_a_standby_tells_nothing(bare, api, space, until):
    add_nodes(api, 2)
    bare.start_kubexpu(AS_VOLCANO)
    until(lambda page: page.scheduler("leader") == 1)
    bare.start_kubexpu("--metrics-port=9402")
    small = {"metadata": {"name": "small"}, "spec": {"capability": {GPU: 1}}}
    eventually(
        lambda: api.call("POST", QUEUES, {"apiVersion": VOLCANO_API, "kind": "Queue"} | small)
    )
    eventually(lambda: space.create(group("few", 3)))
    space.create(pod("all", {GPU: 8}), pod("half", gpu_slice(CARD_MIB // 2, 50)))
    eventually(lambda: len(bound(space)) == 2)
    space.create(
        pod("later", {GPU: 8}),
        pod("lost", {GPU: 1}, nodeSelector={"no": "such"}),
        pod("capped", {GPU: 2}, annotations={"scheduling.volcano.sh/queue-name": "small"}),
        *members("few", [1, 1]),
    )

    def waiting(page):
        found = page.find("kubexpu_scheduler_waiting_pods")
        return {tuple(sorted(each.labels.values())): each.value for each in found}

    expected = {
        ("cards", "default", "later"): 1,
        ("default", "never", "node selector"): 1,
        ("never", "queue cap", "small"): 1,
        ("default", "gang members", "later"): 2,
    }
    page = until(lambda page: waiting(page) == expected)
    assert page.scheduler("bound_pods_total") == 2
    assert page.scheduler("binding_duration_seconds_count") == 2
    assert page.scheduler("decision_duration_seconds_count", outcome="start") == 2
    assert 0 < page.scheduler("longest_wait_seconds", queue="small") < 60
    assert page.scheduler("gangs", state="waiting") == 1
    assert page.scheduler("queue_used", queue="default", resource=GPU) == 8.5
    assert page.scheduler("queue_deserved", queue="default", resource=GPU) == 16
    assert page.scheduler("queue_cap", queue="small", resource=GPU) == 1
    states = [page.scheduler("chips", state=each) for each in ("free", "partial", "full", "out")]
    assert states == [7, 1, 8, 0]
    assert page.scheduler("fragmentation_ratio", scope="chip") == round(0.5 / 7.5, 4)
    assert page.scheduler("fragmentation_ratio", scope="node") == 1
    assert all(f"# TYPE {each.name} {each.kind}\n" in page.text for each in SCHEDULER_METRICS)
    assert page.complaints() == []

    standby = until(lambda page: page.scheduler("leader") == 0, port=9402)
    assert standby.scheduler("bound_pods_total") == 0
    assert not standby.find("kubexpu_scheduler_chips")

    api.call("POST", PRIORITIES, {"metadata": {"name": "high", "labels": {"test": ""}}, "value": 9})
    eventually(lambda: space.create(pod("urgent", {GPU: 8}, priorityClassName="high")))
    page = until(lambda page: page.scheduler("preempted_pods_total", cause="priority") == 1)
    assert page.scheduler("preemptions_total", cause="reclaim") == 0

    hard = {"requests.nvidia.com/gpu": 20}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "cards"}}
    space.create(quota | {"spec": {"hard": hard}})
    line = {"namespace": space.name, "quota_name": GPU}
    page = until(lambda page: page.value("hami_resource_quota_limit", **line) == 20)
    assert page.value("hami_resource_quota_used", **line) >= 8
