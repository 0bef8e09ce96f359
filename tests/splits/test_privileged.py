"""A privileged container can open every chip, and is told which are its own."""

import pytest
from cluster.harness import ASCEND, GPU, assignment, container, eventually, pod, vnpu

from splits.nodes import A100, OLD_910B, PRIVILEGED, PROBE, modes, tenant

ALLOW = "kubexpu.io/privileged-slices"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("node", "resource", "vendor"), [(OLD_910B, ASCEND, "ascend"), (A100, GPU, "nvidia")]
)
def test_it_computes_on_the_whole_card_that_it_was_given(space, sandbox, node, resource, vendor):
    command = f"cardprobe {vendor} info alloc 100 hold"
    names = ("a", "b")
    space.create(*(pod(n, container({resource: 1}, command, **PRIVILEGED), on=node) for n in names))
    assert [space.step(name)["devices"] for name in names] == [1, 1]
    given = {assignment(space.get(name))["main"][0] for name in names}

    def used():
        chips = (chip for chip in sandbox.accounts(node) if chip.processes)
        return {chip.uuid if node == A100 else f"Ascend910-{chip.index}" for chip in chips}

    eventually(lambda: used() == given)


@pytest.mark.slow
def test_an_operator_can_let_them_share_where_the_driver_cannot(space, sandbox):
    sandbox.label(OLD_910B, {ALLOW: "allow"})
    try:
        eventually(lambda: set(modes(sandbox, OLD_910B)) == {"privileged"})
        for name in ("a", "b"):
            main = container(vnpu(2, 10), PROBE, **PRIVILEGED)
            space.create(pod(name, main, on=OLD_910B))
        space.create(tenant("plain", vnpu(2, 10), OLD_910B))
        assert {space.step(name)["total_mib"] for name in ("a", "b", "plain")} == {2048}

        def tenants():
            return sorted(filter(None, (len(c.processes) for c in sandbox.accounts(OLD_910B))))

        eventually(lambda: tenants() == [1, 2])
    finally:
        sandbox.label(OLD_910B, {ALLOW: None})
