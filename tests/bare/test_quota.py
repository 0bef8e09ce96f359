"""ResourceQuotas on a real API server. No controller runs, so Kubernetes enforces none of them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.harness import STOCK, Refused, eventually

from benchmarks._objects import CARD_MIB, GPU, gpu_slice, node, pod
from kubexpu.sandbox import product

HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
MEMORY = "limits.nvidia.com/gpumem"


def quota(hard, name="cards", **spec):
    head = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}}
    return head | {"spec": {"hard": hard, **spec}}


def stock(name, cards=1):
    return pod(name, {GPU: cards}, labels=STOCK, schedulerName="default-scheduler")


def bound(space):
    return sorted(item["metadata"]["name"] for item in space.pods() if "nodeName" in item["spec"])


def settled(space, count):
    """Every pod has been bound or told why not."""
    eventually(lambda: all(item["status"].get("conditions") for item in space.pods()), 30)
    names = bound(space)
    assert len(names) == count
    return names


@pytest.fixture
def gate(bare, api, space):
    """Starts the scheduler with the sandbox's own hook for quotas. The quota must exist."""

    def is_refusing():
        try:
            space.create(stock("probe", 1000), dryRun="All")
        except Refused as error:
            return "quota cards" in str(error)
        return False

    def start():
        flags = bare.start_kubexpu().args
        port = next(flag for flag in flags if "webhook-port" in flag).rpartition("=")[2]
        api.call("POST", HOOKS, product.webhooks(bare.layout, port)[-1])
        eventually(is_refusing, 30)

    yield start
    api.call("DELETE", HOOKS)


def test_a_burst_stops_at_the_quota_and_goes_on_as_room_appears(bare, api, space):
    api.call("POST", "/api/v1/nodes", node("a"))
    space.create(quota({f"requests.{GPU}": 2}))
    space.create(*(pod(f"p{n:02}", gpu_slice(CARD_MIB // 10)) for n in range(30)))
    bare.start_kubexpu()
    running = settled(space, 20)
    (waiting, *_) = {item["metadata"]["name"] for item in space.pods()} - set(running)
    space.told(
        waiting, f"quota cards allows 2 requests.{GPU}, with 2 in use, and the pod needs 0.1"
    )

    space.delete(running[0])
    eventually(lambda: len(bound(space)) == 20, 30)
    api.call("PATCH", f"{space.path}/resourcequotas/cards", quota({f"requests.{GPU}": 3}))
    eventually(lambda: len(bound(space)) == 29, 30)


def test_pods_that_bypass_the_scheduler_count_and_scopes_select(bare, api, space):
    api.call("POST", "/api/v1/nodes", node("a"))
    space.create(quota({MEMORY: 2 * CARD_MIB}, scopes=["NotTerminating"]))
    space.create(pod("pinned", {GPU: 1}, nodeName="a"), stock("not-yet-bound"))
    space.create(pod("ours", gpu_slice(1024)), pod("timed", {GPU: 1}, activeDeadlineSeconds=600))
    bare.start_kubexpu()
    space.told("ours", f"allows 163840 {MEMORY}, with 163840 in use, and the pod needs 1024")
    eventually(lambda: bound(space) == ["pinned", "timed"], 30)
    space.delete("not-yet-bound")
    eventually(lambda: "ours" in bound(space), 30)


def test_the_webhook_stops_a_burst_that_bypasses_the_scheduler(gate, api, space):
    def is_admitted(number):
        try:
            pinned = pod(f"p{number}", {GPU: 1}, nodeName="a")
            space.create(stock(f"p{number}") if number % 2 else pinned)
        except Refused as error:
            assert "only a pod that kubexpu schedules can wait" in str(error)  # noqa: PT017
            return False
        return True

    api.call("POST", "/api/v1/nodes", node("a"))
    space.create(quota({MEMORY: 3 * CARD_MIB}))
    gate()
    space.create(stock("only-tried", 3), dryRun="All")
    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(is_admitted, range(12))) == 3
    space.create(pod("patient", {GPU: 3}), pod("cardless", {"cpu": 1}, nodeName="a"))
    with pytest.raises(Refused, match="needs 327680; ask for less"):
        space.create(pod("too-large", {GPU: 4}))


@pytest.mark.slow
def test_a_pod_that_was_admitted_and_never_stored_gives_its_room_back(gate, api, space):
    api.call("POST", "/api/v1/nodes", node("a"))
    space.create(quota({MEMORY: CARD_MIB}), pod("taken", {"cpu": 1}, nodeName="a"))
    gate()
    with pytest.raises(Refused, match="already exists"):
        space.create(stock("taken"))
    space.create(pod("next", {GPU: 1}))
    eventually(lambda: "next" in bound(space), 30)


def test_a_misspelt_name_gets_an_event_on_the_quota(bare, space):
    space.create(quota({"limits.nvidia.com/gpu-mem": 1000, "count/pods": 5}))
    bare.start_kubexpu()
    assert eventually(lambda: space.events("cards"), 30) == (
        "UnknownResource: limits.nvidia.com/gpu-mem counts no pod, because no node offers such a "
        f"resource; write {MEMORY}"
    )
