"""An old kubelet must find nothing in an init container's resources that it does not know."""

import asyncio
import copy

import pytest
from launch.test_declarations import admission

from benchmarks._objects import node
from kubexpu.kube.init_amounts import VARIABLE
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.kube.redaction import redact_pod

SLICES = {
    "HAMi": {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "3k", "nvidia.com/priority": "0"},
    "vNPU": {"huawei.com/vnpu-number": "1", "huawei.com/vnpu-cores": "0"},
    "Volcano": {"volcano.sh/vgpu-number": "2", "volcano.sh/vgpu-memory": "900"},
}


def pod_asking(limits, env=()):
    def container(name):
        return {"name": name, "resources": {"limits": limits, "requests": limits}, "env": [*env]}

    names = {"name": "p", "namespace": "default", "uid": "1", "creationTimestamp": "2026"}
    spec = {"initContainers": [container("init")], "containers": [container("main")]}
    return {"metadata": names, "spec": spec}


def admitted(item, kubelet):
    worker = node("worker")
    worker["status"]["nodeInfo"] = {"kubeletVersion": kubelet}
    item = copy.deepcopy(item)
    for step in asyncio.run(admission().patch_new_pod(item, "default", [read_node(worker)])):
        *parents, last = step["path"].split("/")[1:]
        holder = item
        for key in parents:
            holder = holder[int(key) if key.isdigit() else key]
        holder[last] = step["value"]
    return item


@pytest.mark.parametrize("limits", SLICES.values(), ids=SLICES)
def test_the_amounts_leave_the_resources_and_count_all_the_same(limits):
    own = {"name": "OWN", "value": "1"}
    new, old = (admitted(pod_asking(limits, [own]), each) for each in ("v1.31.0", "v1.22.4-eks"))
    (init,) = old["spec"]["initContainers"]

    for side in init["resources"].values():
        assert side.keys() <= {"nvidia.com/gpu.shared", "huawei.com/vnpu-number"}
    assert [each["name"] for each in init["env"]] == ["OWN", VARIABLE]
    assert new["spec"]["initContainers"][0]["env"] == [own]
    assert old["spec"]["containers"] == new["spec"]["containers"]
    for item in (old, admitted(old, "v1.22.4"), redact_pod(old)):
        assert read_pod(item).requests == read_pod(new).requests
    assert all(request.limited for request in read_pod(old).requests)


@pytest.mark.parametrize("value", ['{"nvidia.com/gpu": "8", "cpu": "9"}', "[", '{"a": 1}'])
def test_the_variable_claims_no_card(value):
    forged = read_pod(pod_asking({}, [{"name": VARIABLE, "value": value}]))
    assert forged == read_pod(pod_asking({}))
