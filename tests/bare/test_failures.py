"""Whatever fails, no chip is booked twice and no pod is forgotten."""

import json
import os
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from cluster.harness import Refused, assignment, eventually

from bare.worlds.stage import Stage
from benchmarks._objects import CARD_MIB, GPU, gpu_slice, gpus, node, pod
from kubexpu.scheduler.writer import CONCURRENT_WRITES

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kubexpu/leases/kubexpu-scheduler"
FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"
NODES, CARDS, TENANTS = 5, 8, 4
PODS = NODES * CARDS * TENANTS


class Meddler:
    def __init__(self, bare, directory, mode):
        self._directory = directory
        self.set(mode)
        (directory / "log").touch()
        script = Path(__file__).with_name("meddler.py")
        bare.start("meddler", [sys.executable, script, bare.layout.pki, "9000", directory])
        self.scheduler = bare.start_kubexpu(server="http://127.0.0.1:9000")

    def set(self, mode):
        (self._directory / "next").write_text(mode)
        (self._directory / "next").replace(self._directory / "mode")

    def seen(self, **fields):
        lines = (self._directory / "log").read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if fields.items() <= each.items()]


def leader(api):
    return eventually(lambda: api.call("GET", LEASE))["spec"]["holderIdentity"]


def bound(space):
    return [item for item in space.pods() if "nodeName" in item["spec"]]


def why_waiting(space, name):
    return next(iter(space.get(name)["status"].get("conditions", ())), None)


def burst(api, space, first=0, last=PODS):
    """All of them together fill every card exactly, so one booked twice leaves another short."""
    pods = [pod(f"p{number}", gpu_slice(CARD_MIB // TENANTS)) for number in range(first, last)]
    for each in pods:
        each["metadata"]["namespace"] = space.name
    Stage(api).add(*pods)


def assert_exactly_full(space):
    eventually(lambda: len(bound(space)) == PODS)
    tenants = Counter(chip for item in bound(space) for chip in assignment(item)["main"])
    assert list(tenants.values()) == [TENANTS] * NODES * CARDS


def restart_api_server(bare, api):
    os.kill(old := bare.pid_of("kube-apiserver"), signal.SIGKILL)

    def is_back():
        with suppress(OSError, StopIteration):
            return bare.pid_of("kube-apiserver") != old and api.call("GET", "/readyz")
        return False

    eventually(is_back)


@pytest.fixture
def nodes(bare, api):
    Stage(api).add(*(node(f"n{number}") for number in range(NODES)))


@pytest.mark.parametrize(
    "end", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
def test_the_other_replica_finishes_the_burst_of_a_leader_that_is_gone(
    bare, api, space, nodes, tmp_path, end
):
    first = Meddler(bare, tmp_path, "slow")
    was = leader(api)
    bare.start_kubexpu()
    burst(api, space, 0, PODS // 2)
    eventually(lambda: first.seen(status=201))
    first.scheduler.send_signal(end)
    burst(api, space, PODS // 2)

    eventually(lambda: leader(api) != was)
    first.scheduler.send_signal(signal.SIGCONT)

    assert_exactly_full(space)


def test_a_binding_whose_reply_is_lost_keeps_its_chip(bare, api, space, nodes, tmp_path):
    burst(api, space)
    meddler = Meddler(bare, tmp_path, "lossy")

    assert_exactly_full(space)
    assert len(meddler.seen(lost=True, status=201)) > PODS / 10


def test_it_keeps_the_chip_until_it_may_ask_what_became_of_the_binding(bare, api, space, tmp_path):
    api.call("POST", "/api/v1/nodes", node("only", gpus("only", 1)))
    space.create(pod("first", {GPU: 1}), pod("second", {GPU: 1}))
    meddler = Meddler(bare, tmp_path, "starting")
    eventually(lambda: len(meddler.seen(forbidden="GET")) > 1)
    meddler.set("sound")

    assert len(bound(space)) == 1
    space.told("first", "Assigned")


@pytest.mark.slow
def test_a_binding_is_not_repeated_for_a_successor_of_the_same_name(bare, api, space, tmp_path):
    api.call("POST", "/api/v1/nodes", node("only", gpus("only", 2)))
    space.create(pod("web-0", {GPU: 1}))
    meddler = Meddler(bare, tmp_path, "busy")
    eventually(lambda: meddler.seen(status=429))
    space.delete("web-0")
    space.create(pod("web-0", {GPU: 3}))
    eventually(lambda: why_waiting(space, "web-0"))
    meddler.set("old")
    space.create(pod("later", {GPU: 1}))
    space.told("later", "Assigned")

    assert [item["metadata"]["name"] for item in bound(space)] == ["later"]


@pytest.mark.slow
def test_an_eviction_that_lost_the_race_for_its_budget_is_made_again(bare, api, space, tmp_path):
    api.call("POST", "/api/v1/nodes", node("only", gpus("only", 1)))
    urgent = {"metadata": {"name": space.name}, "value": 1000}
    api.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", urgent)
    space.create(pod("low", {GPU: 1}))
    meddler = Meddler(bare, tmp_path, "contended")
    eventually(lambda: bound(space))
    space.create(pod("high", {GPU: 1}, priorityClassName=space.name))

    space.told("high", "could not be evicted")
    meddler.set("sound")
    eventually(lambda: "Evicted for" in space.events("low"))


@pytest.mark.slow
def test_a_new_reason_leaves_the_time_since_which_a_pod_waits(bare, api, space):
    api.call("POST", "/api/v1/nodes", node("small", gpus("small", 1)))
    space.create(pod("large", {GPU: 4}))
    bare.start_kubexpu()
    first = eventually(lambda: why_waiting(space, "large"))
    api.call("POST", "/api/v1/nodes", node("medium", gpus("medium", 2)))
    eventually(lambda: why_waiting(space, "large")["message"] != first["message"])

    assert why_waiting(space, "large")["lastTransitionTime"] == first["lastTransitionTime"]


@pytest.mark.slow
def test_what_an_expired_watch_missed_is_found(bare, api, space, nodes, tmp_path):
    restart_api_server(bare, api)  # It then no longer has the history that the meddler asks for.
    meddler = Meddler(bare, tmp_path, "sound")
    space.create(pod("hog", {GPU: CARDS}))
    eventually(lambda: bound(space))
    meddler.set("deaf")
    space.delete("hog")
    burst(api, space, 1)
    eventually(lambda: len(meddler.seen(watch="missed")) >= PODS)
    meddler.set("sound")
    burst(api, space, 0, 1)

    assert_exactly_full(space)
    assert meddler.seen(watch=410)


@pytest.mark.slow
def test_a_burst_outlasts_the_api_server(bare, api, space, nodes):
    bare.start_kubexpu()
    leader(api)
    burst(api, space, 0, PODS // 2)
    restart_api_server(bare, api)
    burst(api, space, PODS // 2)

    assert_exactly_full(space)


@pytest.fixture
def few_seats(api):
    """The API server's own flow control, which then refuses all but a few Bindings at a time."""
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0}
    account = {"name": "kubexpu-scheduler", "namespace": "kubexpu"}
    bindings = {"verbs": ["create"], "apiGroups": [""], "resources": ["pods/binding"]}
    specs = {
        "prioritylevelconfigurations": {
            "type": "Limited",
            "limited": limited | {"limitResponse": {"type": "Reject"}},
        },
        "flowschemas": {
            "priorityLevelConfiguration": {"name": "few"},
            "matchingPrecedence": 5,
            "rules": [
                {
                    "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
                    "resourceRules": [bindings | {"namespaces": ["*"]}],
                }
            ],
        },
    }
    for kind, spec in specs.items():
        api.call("POST", f"{FLOW_CONTROL}/{kind}", {"metadata": {"name": "few"}, "spec": spec})
    yield
    for kind in specs:
        with suppress(Refused):
            api.call("DELETE", f"{FLOW_CONTROL}/{kind}/few")


@pytest.mark.slow
def test_it_backs_off_when_the_api_server_says_429(bare, api, space, nodes, few_seats, tmp_path):
    burst(api, space)
    meddler = Meddler(bare, tmp_path, "sound")

    assert_exactly_full(space)
    assert 0 < len(meddler.seen(status=429)) < 2 * CONCURRENT_WRITES


@pytest.mark.slow
def test_a_pod_moves_on_when_the_stock_scheduler_takes_its_room_first(bare, api, space, tmp_path):
    api.call("POST", "/api/v1/nodes", node("first", gpus("first", 1)))
    space.create(pod("ours", {GPU: 1}))
    meddler = Meddler(bare, tmp_path, "busy")
    eventually(lambda: meddler.seen(status=429))

    bare.start_stock_scheduler({})
    space.create(pod("stock", {GPU: 1}, schedulerName="default-scheduler"))
    space.told("ours", "0/1 nodes fit now")
    meddler.set("sound")
    api.call("POST", "/api/v1/nodes", node("second", gpus("second", 1)))

    eventually(lambda: len(bound(space)) == 2)
    assert [item["spec"]["nodeName"] for item in bound(space)] == ["second", "first"]


def test_a_waiting_pod_starts_when_room_appears(bare, api, space):
    api.call("POST", "/api/v1/nodes", node("only"))
    space.create(pod("first", {GPU: CARDS}), pod("second", {GPU: 1}))
    bare.start_kubexpu()
    space.told("second", "0/1 nodes fit now")

    space.delete("first")

    space.told("second", "Assigned")


def test_a_malformed_object_affects_itself_alone(bare, api, space):
    broken = node("broken")
    broken["metadata"]["annotations"]["kubexpu.io/inventory"] = '{"inventories": 7'
    Stage(api).add(broken, node("sound"))
    forged = {"kubexpu.io/assignment": "[" * 100_000, "kubexpu.io/rank": "null"}
    space.create(
        pod("too-much", gpu_slice(1024, 250) | {"huawei.com/vnpu-number": 1}),
        pod(
            "bad-size",
            {GPU: 1},
            annotations={"kubexpu.io/gang": "\u0663", "kubexpu.io/gang-name": "g"},
        ),
        pod("forged", {GPU: 1}, annotations=forged),
        pod("plain", {GPU: 1}),
    )
    bare.start_kubexpu()

    space.told("too-much", "two vendors")
    space.told("bad-size", "write a whole number")
    for name in ("forged", "plain"):
        assert space.told(name, "Assigned")["spec"]["nodeName"] == "sound"
    events = "/api/v1/namespaces/default/events"
    (event,) = eventually(
        lambda: api.call("GET", events, fieldSelector="involvedObject.name=broken")["items"]
    )
    assert "kubexpu.io/inventory is malformed" in event["message"]
