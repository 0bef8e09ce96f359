"""From MindCluster's plugin, whose pods get their chips from the vendor's runtime."""

import sys

import pytest
from cluster import vendor_runtime
from cluster.harness import ASCEND, ASSIGNMENT, IDLE, assignment, container, eventually, pod, vnpu

from moving.nodes import FIRST, restart

NODES = (("910b", "containerd-nocdi"),)


@pytest.mark.slow
def test_mindclusters_pod_keeps_the_chips_that_it_really_got(space, sandbox, moving):
    def chips_seen(name):
        nodes = space.shell(name, "echo /dev/davinci[0-9]*").split()
        return {each.replace("/dev/davinci", "Ascend910-") for each in nodes}

    node = moving(FIRST, ASCEND)
    program = f'#!/bin/sh\\nexec {sys.executable} -IS {vendor_runtime.__file__} "$@"\\n'
    sandbox.on_node(
        FIRST,
        f"cd /etc/kubexpu; printf '{program}' >vendor; chmod +x vendor; "
        "echo $PWD/vendor >next-runtime; touch trust-environment",
    )
    node.stop_agent()
    node.start_plugin("mindcluster")
    node.offers(8)
    node.choose(*range(8))
    space.create(pod("old", container({ASCEND: 2}, IDLE), on=FIRST))
    space.started("old")
    theirs = chips_seen("old")
    assert len(theirs) == 2

    # An agent that never met the plugin has only kubelet's checkpoint to go by.
    node.stop_plugin()
    node.start_agent()
    eventually(lambda: len(node.holds) == 4)
    node.offers(6)
    assert theirs < node.holds.keys()
    eventually(lambda: ASSIGNMENT in space.get("old")["metadata"].get("annotations", {}))
    assert set(assignment(space.get("old"))["main"]) == theirs
    restart(space, "old")
    assert chips_seen("old") == theirs

    space.create(pod("new", container({ASCEND: 2}, IDLE), on=FIRST))
    space.create(pod("slice", container(vnpu(8, 50), IDLE), on=FIRST))
    for name in ("new", "slice"):
        space.started(name)
        assert chips_seen(name).isdisjoint(node.holds)
