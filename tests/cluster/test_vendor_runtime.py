"""kubexpu-runtime in front of a vendor's runtime."""

import sys
from pathlib import Path

import pytest

from cluster.harness import ASCEND, GPU, IDLE, container, pod
from cluster.nodes import ASCEND_910C, RTX_2080

VENDORS = {
    RTX_2080: ("NVIDIA_VISIBLE_DEVICES", "all", "/dev/nvidia[0-9]*", {GPU: 1}),
    ASCEND_910C: ("ASCEND_VISIBLE_DEVICES", "4,5,6,7", "/dev/davinci[0-9]*", {ASCEND: 1}),
}


@pytest.fixture(params=VENDORS)
def node(request, sandbox):
    stand_in = Path(__file__).with_name("vendor_runtime.py")
    program = f'#!/bin/sh\\nexec {sys.executable} -IS {stand_in} "$@"\\n'
    sandbox.on_node(
        request.param,
        f"cd /etc/kubexpu; printf '{program}' >vendor; chmod +x vendor; "
        "echo $PWD/vendor >next-runtime",
    )
    yield request.param
    sandbox.on_node(request.param, "cd /etc/kubexpu; rm -f next-runtime trust-environment")


@pytest.mark.slow
def test_no_pod_names_chips_of_its_own_choice_unless_the_operator_trusts_it(space, sandbox, node):
    variable, wish, pattern, one_chip = VENDORS[node]

    def chips_seen(name, limits):
        main = container(limits, IDLE, env=[{"name": variable, "value": wish}])
        space.create(pod(name, main, on=node))
        space.started(name)
        return len(space.shell(name, f"shopt -s nullglob; echo {pattern}").split())

    assert chips_seen("asks-for-one", one_chip) == 1
    assert chips_seen("asks-for-none", {}) == 0
    sandbox.on_node(node, "touch /etc/kubexpu/trust-environment")
    assert chips_seen("trusted", {}) == 4
