"""A node loses power with pods on it."""

import pytest
from cluster.harness import eventually

from restarts.tenants import (
    EXPLANATION,
    NODE,
    assert_chips_agree,
    assert_has_its_own,
    in_phase,
    reboot,
    state_of,
    tenant,
    wait_until_serving,
)

SIZES = {"whole": None, "large": 40_000, "small": 3000}
CLEAR = "kubexpu.io/rejected-pods"


def deployment(name, mib):
    template = tenant(name, mib, labels={"app": name})
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": template["spec"]},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def tenants(space):
    space.create(*(tenant(name, mib) for name, mib in SIZES.items()))
    for name, mib in SIZES.items():
        assert_has_its_own(space, name, mib)
    return {name: state_of(space, name)["containerID"] for name in SIZES}


@pytest.mark.slow
def test_kubelet_boots_before_the_agent(space, sandbox, tenants):
    """As it always does where the agent is itself a pod."""
    if sandbox.layout.read_plan().minor < 26:
        pods_wait_and_get_what_they_had(space, sandbox, tenants)
    else:
        pods_are_rejected_explained_and_on_request_cleared(space, sandbox)


def pods_are_rejected_explained_and_on_request_cleared(space, sandbox):
    space.create(deployment("service", 7000))
    eventually(lambda: len(in_phase(space, "Running")) == len(SIZES) + 1)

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


def pods_wait_and_get_what_they_had(space, sandbox, tenants):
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
