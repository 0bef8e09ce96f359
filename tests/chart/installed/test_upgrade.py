"""An upgrade to another build, the rollback and the uninstall, under running tenants."""

import json

import pytest
from cluster.harness import GPU, IDLE, assignment, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B
from cluster.test_slices import shares_on
from shipping.builds import OTHER_VERSION

from chart.installed.conftest import RUNTIME_CLASSES
from chart.releases import always_routed, kubectl

BUSY = "cardprobe ascend info busy 600 5000"
VOLCANO = "/apis/scheduling.volcano.sh/v1beta1"


def arrivals():
    """One short slice after another, each of which fails unless it is limited."""
    check = """cardprobe nvidia info | grep -q '"total_mib":2048,' && sleep 2"""
    template = pod("", container({GPU: 1, "nvidia.com/gpumem": 2048}, check), restartPolicy="Never")
    spec = {"completions": 1000, "template": {"spec": template["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "arrivals"}, "spec": spec}


def exit_codes(space):
    """Kubelet rejects a pod that arrives between two agents, and makes up a code for it."""
    states = (
        each["state"]
        for item in space.pods()
        if item["status"].get("reason") != "UnexpectedAdmissionError"
        for each in item["status"].get("containerStatuses", ())
    )
    return [state["terminated"]["exitCode"] for state in states if "terminated" in state]


def container_of(space, name):
    (status,) = space.started(name)["status"]["containerStatuses"]
    assert status["ready"], status
    return status["containerID"], status["restartCount"]


def join(space, name, cores):
    """Starts a busy slice, and returns its limiter."""
    space.create(pod(name, container(vnpu(8, cores), BUSY), on=ASCEND_910B))
    assert space.step(name)["total_mib"] == 8192
    return space.shell(name, "base64 /opt/kubexpu/libkubexpu.so")


def agents_version(release):
    path = f"{release.space.path}/pods/{release.pods('agent')[0]['metadata']['name']}"
    page = release.sandbox.call("GET", f"{path}:9400/proxy/metrics")
    return next(line for line in page.splitlines() if line.startswith("kubexpu_agent_info"))


@pytest.mark.timeout(600)
def test_an_upgrade_under_load_and_its_rollback_disturb_no_running_pod(release, sandbox, space):
    old_limiter = join(space, "old", 20)
    space.create(pod("whole", container({GPU: 1}, "cardprobe nvidia info hold")), arrivals())
    space.step("whole")
    running = {name: container_of(space, name) for name in ("old", "whole")}

    with always_routed(space):
        release.upgrade(f"image.tag={OTHER_VERSION}")
    assert OTHER_VERSION in agents_version(release)
    is_another_limiter = join(space, "new", 50) != old_limiter
    assert is_another_limiter
    assert assignment(space.get("new")) == assignment(space.get("old"))
    assert shares_on(sandbox, ASCEND_910B, 2) == pytest.approx([20, 50], abs=10)
    running["new"] = container_of(space, "new")

    with always_routed(space):
        release.rollback()
    assert OTHER_VERSION not in agents_version(release)
    finished = len(exit_codes(space))
    is_the_old_limiter = join(space, "again", 10) == old_limiter
    assert is_the_old_limiter
    assert shares_on(sandbox, ASCEND_910B, 3) == pytest.approx([10, 20, 50], abs=10)

    assert running == {name: container_of(space, name) for name in running}
    for name in ("old", "new"):
        filled = json.loads(space.shell(name, "cardprobe ascend fill 256 || true"))
        assert 7 * 1024 < filled["allocated_mib"] < 8192
    eventually(lambda: len(exit_codes(space)) > finished)
    assert set(exit_codes(space)) == {0}


def test_an_uninstall_takes_what_is_ours_and_leaves_what_is_the_users(release, sandbox, space):
    group = {"metadata": {"name": "mine"}, "spec": {"minMember": 2}}
    space.create({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup"} | group)
    release.space.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}})
    sandbox.label(A100, {"accelerator": "my-own-name"})
    space.create(pod("slice", container(vnpu(8, 20))))
    space.step("slice")
    running = container_of(space, "slice")

    release.uninstall()

    space.create(pod("plain", container({}, IDLE)))
    assert space.started("plain")["spec"]["schedulerName"] == "default-scheduler"
    assert container_of(space, "slice") == running
    assert '"total_mib":8192' in space.shell("slice", "cardprobe ascend info")
    assert sandbox.call("GET", f"{VOLCANO}/namespaces/{space.name}/podgroups/mine")
    assert len(sandbox.call("GET", RUNTIME_CLASSES)["items"]) == 2

    for name, own in ((A100, {"accelerator": "my-own-name"}), (ASCEND_910B, {})):
        metadata = sandbox.node(name)["metadata"]
        assert not [key for key in metadata["annotations"] if "kubexpu" in key]
        labels = metadata["labels"].items()
        usual = ("kubernetes.io/", "beta.kubernetes.io/")
        assert {key: value for key, value in labels if not key.startswith(usual)} == own
    kinds = (
        "configmaps,secrets,leases,services,serviceaccounts,roles,clusterroles,"
        "validatingadmissionpolicies,mutatingwebhookconfigurations,validatingwebhookconfigurations"
    )
    left = kubectl(sandbox, "get", "-n", release.space.name, "-o", "name", kinds).split()
    assert "configmap/mine" in left
    assert not [name for name in left if "kubexpu" in name]
    report = sandbox.command("doctor", f"--kubeconfig={sandbox.layout.kubeconfig}").stdout
    assert "scheduler: kubexpu is not installed" in report
    sandbox.label(A100, {"accelerator": None})
