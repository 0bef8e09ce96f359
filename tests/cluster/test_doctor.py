import sys

import pytest

from cluster.diagnoses import doctor, findings
from cluster.harness import eventually
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, NODES, RTX_2080
from kubexpu.host.doctor.failures import HOST_LAYERS
from kubexpu.kube.checkups import CHECKUP

CONFIG = "/etc/containerd/config.toml"


def test_every_node_is_checked_and_healthy(sandbox):
    reports = doctor(sandbox, "--refresh")
    assert findings(reports) == {}
    for number in range(len(NODES)):
        states = {step["name"]: step["state"] for step in reports[f"node node-{number}"]}
        assert states == dict.fromkeys((*HOST_LAYERS, "kubelet", "agent"), "ok")
    assert {step["name"]: step["state"] for step in reports["the cluster"]}["scheduler"] == "ok"


@pytest.mark.parametrize("node", [A100, ASCEND_910C])
def test_a_node_finds_itself_healthy(sandbox, node):
    command = "sandbox", "exec", node, "--", sys.executable, "-m", "kubexpu", "doctor", "--local"
    result = sandbox.command(*command)
    assert result.stdout.startswith("this host: no finding, 2 not checked"), result.stdout


@pytest.mark.slow
def test_a_runtime_that_the_running_containerd_has_not_read(sandbox):
    table = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]'
    addition = f'\n{table}\nruntime_type = "io.containerd.runc.v2"\n'
    sandbox.on_node(A100, f"cp {CONFIG} /run/kept.toml && echo '{addition}' >> {CONFIG}")
    try:
        assert findings(doctor(sandbox, "--refresh")) == {
            (f"node {A100}", "N8"): [
                f"the running containerd differs from {CONFIG}: it lacks nvidia"
            ]
        }
    finally:
        sandbox.on_node(A100, f"mv /run/kept.toml {CONFIG}")
    assert findings(doctor(sandbox, "--refresh")) == {}


@pytest.mark.slow
def test_a_link_that_goes_down_shows_without_a_refresh(sandbox, fault):
    doctor(sandbox, "--refresh")
    fault(ASCEND_910B, "2", "81078603")
    assert list(eventually(lambda: findings(doctor(sandbox)))) == [
        (f"node {ASCEND_910B}", "link-down")
    ]


@pytest.mark.slow
def test_a_node_whose_agent_is_gone_is_named(sandbox, space):
    with sandbox.without(RTX_2080, "agent"):
        eventually(lambda: (f"node {RTX_2080}", "not-offered") in findings(doctor(sandbox)))
        assert (
            "run `kubexpu doctor --local` there" in doctor(sandbox)[f"node {RTX_2080}"][0]["detail"]
        )


@pytest.mark.slow
def test_an_agent_notices_a_changed_file_and_otherwise_writes_nothing(sandbox):
    def version(node):
        fields = sandbox.node(node)["metadata"]["managedFields"]
        return [each["time"] for each in fields if each["manager"] == "kubexpu"]

    doctor(sandbox, "--refresh")
    before = version(ASCEND_910C)
    sandbox.on_node(ASCEND_910C, f"touch {CONFIG}")
    sandbox.on_node(ASCEND_910B, "chmod 777 /usr/local/dcmi")
    try:
        eventually(lambda: "N29" in sandbox.node(ASCEND_910B)["metadata"]["annotations"][CHECKUP])
        assert before
        assert version(ASCEND_910C) == before
    finally:
        sandbox.on_node(ASCEND_910B, "chmod 755 /usr/local/dcmi")
    assert findings(doctor(sandbox, "--refresh")) == {}
