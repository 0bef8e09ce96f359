"""A node loses power with pods on it."""

import pytest
from cluster.harness import eventually

from restarts.tenants import (
    EXPLANATION,
    NODE,
    assert_chips_agree,
    assert_has_its_own,
    state_of,
    tenant,
    wait_until_serving,
)

SIZES = {"whole": None, "large": 40_000, "small": 3000}
CLEAR = "kubexpu.io/rejected-pods"


def boot_id(sandbox):
    return sandbox.node(NODE)["status"]["nodeInfo"]["bootID"]


def reboot(sandbox):
    before = boot_id(sandbox)
    assert sandbox.command("sandbox", "reboot", NODE).stdout == f"{NODE} is rebooting.\n"
    eventually(lambda: boot_id(sandbox) != before)


def deployment(name, mib):
    template = tenant(name, mib, labels={"app": name})
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": template["spec"]},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def in_phase(space, phase):
    return [item["metadata"]["name"] for item in space.pods() if item["status"]["phase"] == phase]


@pytest.fixture
def tenants(space):
    space.create(*(tenant(name, mib) for name, mib in SIZES.items()))
    for name, mib in SIZES.items():
        assert_has_its_own(space, name, mib)
    return {name: state_of(space, name)["containerID"] for name in SIZES}


def test_pods_that_kubelet_rejects_are_explained_and_on_request_cleared(space, sandbox, tenants):
    if sandbox.layout.read_plan().minor < 26:
        pytest.skip("this kubelet waits for the agent")
    space.create(deployment("service", 7000))
    eventually(lambda: len(in_phase(space, "Running")) == len(SIZES) + 1)

    # An agent that is itself a pod always starts after kubelet has admitted the others.
    with sandbox.without(NODE, "agent"):
        reboot(sandbox)
        eventually(lambda: len(in_phase(space, "Failed")) > len(SIZES))
    for name in SIZES:
        item = space.told(name, "RejectedByKubelet: This pod has failed through no fault")
        assert "agent was not connected" in item["metadata"]["annotations"][EXPLANATION]
    (replacement,) = eventually(lambda: in_phase(space, "Running"))
    assert_has_its_own(space, replacement, 7000)
    assert all(chip.share_enabled for chip in sandbox.accounts(NODE))

    try:
        sandbox.label(NODE, {CLEAR: "delete"})
        eventually(lambda: [item["metadata"]["name"] for item in space.pods()] == [replacement])
    finally:
        sandbox.label(NODE, {CLEAR: None})
    assert_chips_agree(space, {replacement: 7000})


def test_pods_that_kubelet_keeps_wait_for_the_agent_and_get_what_they_had(space, sandbox, tenants):
    if sandbox.layout.read_plan().minor >= 26:
        pytest.skip("this kubelet does not wait for the agent")
    with sandbox.without(NODE, "agent"):
        reboot(sandbox)
        for name in SIZES:
            space.told(name, "cannot read the CDI spec")
        assert not any(chip.processes for chip in sandbox.accounts(NODE))
    wait_until_serving(space)
    for name, mib in SIZES.items():
        eventually(lambda name=name: state_of(space, name)["containerID"] != tenants[name])
        assert_has_its_own(space, name, mib)
    assert_chips_agree(space, SIZES)
