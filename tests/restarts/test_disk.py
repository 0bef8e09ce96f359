"""The agent's own files are damaged, or have no room."""

import pytest
from cluster.harness import eventually

from restarts.tenants import (
    NODE,
    assert_chips_agree,
    assert_has_its_own,
    tenant,
    wait_until_serving,
)

STATE = "/var/lib/kubexpu"


def ledger(sandbox):
    return sandbox.on_node(NODE, f"cat -v {STATE}/ledger/*.json || true")


@pytest.mark.slow
def test_a_damaged_or_lost_ledger_is_rebuilt(space, sandbox):
    sizes = {"whole": None, "scheduled": 40_000, "pinned": 41_000}
    space.create(tenant("whole"), tenant("scheduled", 40_000))
    assert_has_its_own(space, "scheduled", 40_000)
    space.create(tenant("pinned", 41_000, nodeName=NODE))
    for name, mib in sizes.items():
        eventually(lambda name=name: "kubexpu.io/assignment" in annotations_of(space, name))
        assert_has_its_own(space, name, mib)
    intact = ledger(sandbox)
    assert intact.count("pod_uid") == len(sizes)

    damages = "set -- ledger/*; : >$1; head -c 99 /dev/urandom >$2; echo '{}' >$3", "rm -r ledger"
    for damage in damages:
        with sandbox.without(NODE, "agent"):
            sandbox.on_node(NODE, f"cd {STATE}; {damage}")
        eventually(lambda: ledger(sandbox) == intact)

    wait_until_serving(space)
    space.create(tenant("later", 42_000, nodeName=NODE))
    eventually(lambda: "kubexpu.io/assignment" in annotations_of(space, "later"))
    assert_has_its_own(space, "later", 42_000)
    assert_chips_agree(space, sizes | {"later": 42_000})


def annotations_of(space, name):
    return space.get(name)["metadata"].get("annotations", {})


@pytest.fixture
def small_disk(space, sandbox):
    with sandbox.without(NODE, "agent"):
        sandbox.on_node(NODE, f"mount -t tmpfs -o size=32m disk {STATE}")
    wait_until_serving(space)
    yield
    space.clear()
    with sandbox.without(NODE, "agent"):
        sandbox.on_node(NODE, f"umount --lazy {STATE}")
    wait_until_serving(space)


@pytest.mark.slow
def test_a_full_disk_fails_starts_with_an_event_and_loses_nothing(space, sandbox, small_disk):
    sizes = {"before": 3000, "slice": 4000, "whole": None}
    space.create(tenant("before", 3000))
    assert_has_its_own(space, "before", 3000)
    intact = ledger(sandbox)

    sandbox.on_node(NODE, f"! cat /dev/zero >{STATE}/ballast")
    registered = sandbox.registrations(NODE)
    sandbox.kill(NODE, "agent")
    eventually(lambda: sandbox.registrations(NODE) >= registered + 2)
    space.create(tenant("slice", 4000), tenant("whole"))
    for name in ("slice", "whole"):
        assert space.told(name, "kubexpu: the node's disk is full")["status"]["phase"] == "Pending"
    on_node = sandbox.call("GET", "/api/v1/events", fieldSelector="reason=DiskFull")["items"]
    assert {event["involvedObject"]["name"] for event in on_node} == {NODE}
    assert ledger(sandbox) == intact
    assert '"total_mib":3000' in space.shell("before", "cardprobe ascend info")

    sandbox.on_node(NODE, f"rm {STATE}/ballast")
    for name, mib in sizes.items():
        assert_has_its_own(space, name, mib)
    assert_chips_agree(space, sizes)
