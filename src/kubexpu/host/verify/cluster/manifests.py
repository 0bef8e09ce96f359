"""The test pods. Each is written as the webhook would leave it, so any namespace will do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kubexpu.host.verify.cluster.targets import Target
from kubexpu.kube import keys
from kubexpu.kube.api import Json
from kubexpu.kube.launch import variables_patch
from kubexpu.model.chips import Vendor
from kubexpu.model.gangs import Framework
from kubexpu.model.request import SLICE_RESOURCES

CONTAINER = "probe"
GANG_SIZE = 2
SLICE_MIB, SLICE_PERCENT = 2048, 25

_SLICE_SIZES = {
    Vendor.NVIDIA: {"nvidia.com/gpumem": SLICE_MIB, "nvidia.com/gpucores": SLICE_PERCENT},
    Vendor.ASCEND: {
        "huawei.com/vnpu-memory.1Gi": SLICE_MIB // 1024,
        "huawei.com/vnpu-cores": SLICE_PERCENT,
    },
}
_HOST_REQUESTS = {"cpu": "100m", "memory": "128Mi"}
_PROBE_MOUNT = {"name": "probe", "mountPath": "/kubexpu-verify"}
_COPY_PROBE = f'cp "`command -v cardprobe`" {_PROBE_MOUNT["mountPath"]} || true'
"""A probe that is missing is reported with the checks that need it."""

Limits = Mapping[str, int]


@dataclass(frozen=True)
class Images:
    workload: str
    probe: str | None
    """An init container copies cardprobe from it, whichever image the workload has."""


def slice_limits(vendor: Vendor) -> Limits:
    return {SLICE_RESOURCES[vendor]: 1, **_SLICE_SIZES[vendor]}


def probe_pod(name: str, target: Target, images: Images, limits: Limits, steps: str) -> Json:
    script = Path(__file__).with_name("probe.sh").read_text()
    arguments = ["probe", target.inventory.vendor, *steps.split()]
    main = container(CONTAINER, images.workload, limits, script, *arguments)
    on_node = {"key": "metadata.name", "operator": "In", "values": [target.node.name]}
    terms = {"nodeSelectorTerms": [{"matchFields": [on_node]}]}
    spec = plain_spec(main) | {
        "schedulerName": keys.SCHEDULER_NAME,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
        "tolerations": [{"key": each.key, "operator": "Exists"} for each in target.node.taints],
        "imagePullSecrets": target.pull_secrets,
    }
    if images.probe:
        copier = container("copy-probe", images.probe, {}, _COPY_PROBE)
        main["volumeMounts"] = copier["volumeMounts"] = [_PROBE_MOUNT]
        spec |= {"initContainers": [copier], "volumes": [{"name": "probe", "emptyDir": {}}]}
    # The emptiest chip, where it disturbs the fewest and is measured best.
    annotations = {keys.PREEMPTION_POLICY: "Never", "kubexpu.io/chip-packing": "spread"}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}


def as_member(pod: Json, gang: str) -> Json:
    marks = {keys.GANG: str(GANG_SIZE), keys.GANG_NAME: gang, keys.FRAMEWORK: Framework.PYTORCH}
    pod["metadata"]["annotations"] |= marks
    pod["spec"]["containers"][0]["envFrom"] = next(variables_patch(pod["spec"]))["value"]
    return pod


def container(name: str, image: str, limits: Limits, script: str, *arguments: str) -> Json:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["/bin/sh", "-c", script, *arguments],
        "resources": {"requests": _HOST_REQUESTS, "limits": dict(limits)},
    }


def plain_spec(main: Json) -> Json:
    return {
        "containers": [main],
        "restartPolicy": "Never",
        "dnsPolicy": "Default",  # Where the cluster has no DNS, warnings would bury the real cause.
        "terminationGracePeriodSeconds": 2,
        "automountServiceAccountToken": False,
    }
