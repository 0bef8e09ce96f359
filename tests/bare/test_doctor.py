"""What the API server alone shows, on clusters that kubexpu does not serve or serves badly."""

import json
import tarfile

import yaml
from cluster.diagnoses import doctor, findings

from kubexpu.kube.checkups import CHECKUP
from kubexpu.kube.keys import NODE_REPORT

GPU = "nvidia.com/gpu"
SECRET = "s3cr3tPlanted"


def add_node(api, name, capacity=None, allocatable=None, ready="True", **metadata):
    status = {
        "capacity": capacity,
        "allocatable": allocatable or capacity,
        "conditions": [{"type": "Ready", "status": ready, "reason": "SaysSo", "message": SECRET}],
    }
    api.call("POST", "/api/v1/nodes", {"metadata": {"name": name, **metadata}, "status": status})


def add_pod(api, space, name, status):
    container = {"name": "main", "image": "i", "args": [SECRET]}
    container["env"] = [{"name": "KEY", "value": SECRET}]
    metadata = {"name": name, "labels": {"a": SECRET}, "annotations": {"nvidia.com/a": SECRET}}
    spec = {"nodeName": "a", "containers": [container], "automountServiceAccountToken": False}
    created = api.call("POST", f"{space.path}/pods", {"metadata": metadata, "spec": spec})
    api.call("PATCH", f"{space.path}/pods/{name}/status", {"status": status})
    return {key: created["metadata"][key] for key in ("name", "namespace", "uid")}


def crashing(message, ready=False):
    last = {"terminated": {"exitCode": 128, "message": f"{SECRET} {message} {SECRET}"}}
    container = {"name": "main", "ready": ready, "restartCount": 3, "lastState": last}
    return {"phase": "Running", "containerStatuses": [container | {"image": "i", "imageID": ""}]}


def test_a_cluster_on_the_vendors_own_stacks(bare, api):
    add_node(api, "fine", {GPU: "8"})
    add_node(api, "plain", {"cpu": "4"})
    add_node(api, "sick", {GPU: "8"}, {GPU: "7"})
    add_node(api, "down", ready="Unknown")
    add_node(api, "idle", labels={"accelerator": "huawei-Ascend910"})
    labels = {"app": "plugin"}
    pod = {"nodeSelector": {"a": "b"}, "containers": [{"name": "main", "image": "i"}]}
    spec = {"selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    sets = "/apis/apps/v1/namespaces/kube-system/daemonsets"
    api.call("POST", sets, {"metadata": {"name": "ascend-device-plugin-daemonset"}, "spec": spec})
    try:
        reports = doctor(api)
    finally:
        api.call("DELETE", sets)
    assert findings(reports) == {
        ("node sick", "chip-fault"): ["7 of 8 nvidia.com/gpu are healthy"],
        ("node down", "kubelet-down"): ["Ready is Unknown: SaysSo"],
        ("node idle", "not-offered"): ["it has the label accelerator=huawei-Ascend910"],
        ("the cluster", "N35"): [
            "no node has the labels that ascend-device-plugin-daemonset selects"
        ],
    }
    assert reports["node fine"][0]["detail"] == (
        "no kubexpu agent has checked it; run `kubexpu doctor --local` there, as root"
    )
    assert reports["the cluster"][1]["detail"] == "kubexpu is not installed"


def test_pods_in_trouble_count_against_their_node_and_leak_nothing(bare, api, space, tmp_path):
    add_node(api, "a", {GPU: "8"}, annotations={"note": SECRET})
    add_pod(api, space, "old", crashing("requirement error: unsatisfied condition: cuda>=12.6"))
    add_pod(api, space, "healed", crashing("Driver/library version mismatch", ready=True))
    stuck = add_pod(api, space, "stuck", {"phase": "Pending"})
    event = {"metadata": {"name": "e"}, "involvedObject": stuck, "type": "Warning"}
    event["message"] = f'{SECRET}: no runtime for "nvidia" is configured'
    api.call("POST", f"{space.path}/events", event)

    bundle = tmp_path / "bundle.tar.gz"
    assert list(findings(doctor(api, "--bundle", bundle))) == [("node a", "N11"), ("node a", "N8")]
    with tarfile.open(bundle) as archive:
        content = "".join(archive.extractfile(each).read().decode() for each in archive)
    assert f"pod {space.name}/stuck" in content
    (user,) = yaml.safe_load(api.layout.kubeconfig.read_text())["users"]
    assert not any(each in content for each in (SECRET, *user["user"].values()))


def test_agents_without_a_scheduler(bare, api):
    chip = {"id": "c0", "index": 0, "uuid": "u", "model": "m", "memory_mib": 1, "address": "::1"}
    inventory = {"vendor": "ascend", "server": "s", "resource": "huawei.com/npu", "chips": [chip]}
    report = {NODE_REPORT: json.dumps({"inventories": [inventory]})}
    add_node(api, "a", {"huawei.com/npu": "1"}, annotations=report | {CHECKUP: '{"version": 2}'})
    add_node(api, "b", {"huawei.com/npu": "0"}, annotations=report)
    add_node(api, "c", annotations={NODE_REPORT: "{"})
    reports = doctor(api)
    assert list(findings(reports)) == [
        ("node b", "not-offered"),
        ("node c", "bad-report"),
        *(("the cluster", kind) for kind in ("same-address", "no-leader", "no-webhook")),
    ]
    assert "from a later version" in reports["node a"][0]["detail"]


def test_what_a_user_may_not_read_is_named(bare, api):
    def as_holder_of(token):
        config = yaml.safe_load(api.layout.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        (path := api.layout.directory / "other.conf").write_text(yaml.safe_dump(config))
        return doctor(api, "--kubeconfig", path)

    add_node(api, "a", ready="False")
    reports = as_holder_of((api.layout.pki / "agent.token").read_text())
    assert list(findings(reports)) == [("node a", "kubelet-down")]
    assert ["forbidden" in step["detail"] for step in reports["the cluster"][:2]] == [True, True]
    assert findings(as_holder_of(SECRET)) == {("the cluster", "no-cluster"): ["Unauthorized"]}
