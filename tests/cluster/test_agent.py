import os
import signal
from pathlib import Path

import pytest

from cluster.harness import (
    ASCEND,
    GPU,
    IDLE,
    STOCK,
    Refused,
    assignment,
    container,
    eventually,
    pod,
    vnpu,
)
from cluster.nodes import A100, ASCEND_310, ASCEND_910B, ASCEND_910C, RTX_2080


def test_nodes_carry_the_labels_that_the_vendors_guides_select_by(sandbox):
    expected = {
        A100: {"accelerator": "nvidia-tesla-a100", "nvidia.com/gpu.count": "8"},
        RTX_2080: {"nvidia.com/gpu.family": "turing", "nvidia.com/gpu.memory": "11019"},
        ASCEND_310: {"accelerator/huawei-npu": "ascend-310"},
        ASCEND_910C: {"accelerator": "huawei-Ascend910", "huawei.com/vnpu": "ready"},
    }
    for name, labels in expected.items():
        assert labels.items() <= sandbox.node(name)["metadata"]["labels"].items()


def test_an_operators_label_stays_and_a_deleted_one_returns(sandbox):
    def label(key):
        return sandbox.node(A100)["metadata"]["labels"].get(key)

    sandbox.label(A100, {"accelerator": "mine", "nvidia.com/gpu.count": None})
    eventually(lambda: label("nvidia.com/gpu.count") == "8")
    assert label("accelerator") == "mine"
    sandbox.label(A100, {"accelerator": None})
    eventually(lambda: label("accelerator") == "nvidia-tesla-a100")


def test_device_sharing_is_on(sandbox):
    assert [chip.share_enabled for chip in sandbox.accounts(ASCEND_910B)] == [True] * 8


@pytest.mark.slow
@pytest.mark.parametrize("node", [ASCEND_910B, ASCEND_910C])
def test_driver_files_arrive_and_a_pods_own_mount_wins(space, node):
    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"}}
    own = {"name": "own", "mountPath": "/etc/hccn.conf", "subPath": "hccn.conf"}
    space.create(
        files | {"data": {"hccn.conf": "my own\n"}},
        pod(
            "p",
            container({ASCEND: 2}, name="plain"),
            container({ASCEND: 2}, name="own", volumeMounts=[own]),
            on=node,
            volumes=[{"name": "own", "configMap": {"name": "own"}}],
        ),
    )
    space.started("p")
    driver = "/usr/local/Ascend/driver"
    script = (
        f"test -x {driver}/tools/hccn_tool && cat {driver}/version.info /etc/ascend_install.info "
        "/etc/hccn.conf /etc/kubexpu/site.conf"
    )
    for text in ("Version=", "UserName=HwHiAiUser", "address_0=", f"node={node}"):
        assert text in space.shell("p", script, "plain")
    assert space.shell("p", "cat /etc/hccn.conf", "own") == "my own\n"


def test_the_agent_runs_on_its_service_accounts_rights_which_are_few(sandbox):
    root = Path(f"/proc/{sandbox.pid_of(A100, 'agent')}/root")
    token = (root / "run/secrets/kubernetes.io/serviceaccount/token").read_text()
    assert sandbox.call("GET", "/api/v1/nodes", token=token)["items"]
    managers = {each["manager"] for each in sandbox.node(A100)["metadata"]["managedFields"]}
    assert "kubexpu" in managers
    for method, path in (("GET", "/api/v1/secrets"), ("DELETE", f"/api/v1/nodes/{A100}")):
        with pytest.raises(Refused, match=r"kubexpu-agent.* cannot"):
            sandbox.call(method, path, token=token, dryRun="All")


@pytest.mark.slow
def test_bookings_outlive_the_agent_and_the_scheduler(space, sandbox):
    space.create(pod("before", container(vnpu(40, 5)), on=ASCEND_910B))
    space.started("before")
    space.create(pod("damaged", container(vnpu(1, 5)), on=ASCEND_910B))
    uid = space.started("damaged")["metadata"]["uid"]
    record = sandbox.layout.node(ASCEND_910B) / f"var/lib/kubexpu/ledger/{uid}.json"
    intact = record.read_text()
    record.write_text(intact[:20])
    killed = {
        leaf: sandbox.pid_of(leaf, word)
        for leaf, word in ((ASCEND_910B, "agent"), ("hub", "scheduler"))
    }
    for pid in killed.values():
        os.kill(pid, signal.SIGKILL)

    # With the webhook down, a pod that asks for no card is not held up.
    space.create(pod("plain", container({}, IDLE), on=A100))
    space.started("plain")
    assert '"total_mib":40960' in space.shell("before", "cardprobe ascend info").replace(" ", "")

    def is_back():
        report = sandbox.node(ASCEND_910B)["status"]["allocatable"]
        routed = space.create(pod("p", container({GPU: 1})), dryRun="All")["spec"]["schedulerName"]
        log = (sandbox.layout.logs / ASCEND_910B / "agent.log").read_text()
        return routed == "kubexpu" and report[ASCEND] == "7" and log.count("registered") == 4

    eventually(is_back)
    eventually(lambda: record.exists() and record.read_text() == intact)
    record.with_suffix(".damaged").unlink()
    space.create(pod("scheduled", container(vnpu(40, 5)), on=ASCEND_910B))
    space.create(pod("pinned", container(vnpu(40, 5)), nodeName=ASCEND_910B, labels=STOCK))
    chips = {
        space.shell(name, "echo /dev/davinci[0-9]*")
        for name in ("before", "scheduled", "pinned")
        if space.started(name)
    }
    assert len(chips) == 3
    assert assignment(space.get("before")) == {"main": ["Ascend910-0"]}
