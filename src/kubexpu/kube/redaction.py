"""Cuts objects down to what placement reads. Whatever is not listed here is dropped, so commands,
environment values and secrets cannot reach a snapshot."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from kubexpu.kube.api import Json
from kubexpu.kube.cordons import CORDONS
from kubexpu.kube.init_amounts import revealed
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.mounts import IN_TREE

Outline = dict[str, "Outline | None"]
"""The keys to keep. None keeps all that is below a key."""

_ANNOTATIONS = "metadata.annotations."
_NAMES = ("name", "namespace", "uid", "labels", "creationTimestamp")

_CONTAINER = ("name", "resources", "restartPolicy", "ports", "securityContext.privileged")
_CONTAINER_STATUS = ("name", "resources", "allocatedResources")
_VOLUME = (
    *("name", "persistentVolumeClaim.claimName", "ephemeral.name"),
    *("iscsi.iqn", "iscsi.readOnly", "rbd.pool", "rbd.image", "rbd.monitors", "rbd.readOnly"),
    *(f"{kind}.{key}" for kind, disk in IN_TREE.items() for key in (disk.id_field, "readOnly")),
)
_POD_SPEC = (
    *("schedulerName", "nodeName", "nodeSelector", "affinity", "tolerations", "schedulingGates"),
    *("topologySpreadConstraints", "overhead", "resources", "resourceClaims.name"),
    *("priority", "priorityClassName", "preemptionPolicy", "workloadRef", "schedulingGroup"),
    *("restartPolicy", "activeDeadlineSeconds", "terminationGracePeriodSeconds"),
    *(f"{group}.{key}" for group in ("initContainers", "containers") for key in _CONTAINER),
    *(f"volumes.{key}" for key in _VOLUME),
)
_POD_STATUS = (
    *("phase", "startTime", "conditions.type", "conditions.status", "conditions.reason"),
    *(f"initContainerStatuses.{key}" for key in _CONTAINER_STATUS),
    *(f"containerStatuses.{key}" for key in _CONTAINER_STATUS),
)

_SETTINGS = re.compile(
    r"([\w.-]+\.)?(kubexpu\.io|nvidia\.com|huawei\.com|hami\.io|volcano\.sh)/.+"
    r"|(scheduling\.(x-)?k8s\.io|training\.kubeflow\.org|(jobset|leaderworkerset)\.sigs\.k8s\.io"
    r"|(batch|apps)\.kubernetes\.io|hccl)/.+"
    r"|ray\.io/node-type|sp-block|sp-fit|duo|distributed(-job)?|npu-310-strategy"
    r"|vnpu-level|vnpu-dvpp"
    r"|fault-scheduling|fault-retry-times|pod-rescheduling"
)


@lru_cache(maxsize=4096)
def is_read(mark: str) -> bool:
    """Whether an annotation or label of this name may be a setting."""
    return bool(_SETTINGS.fullmatch(mark))


def outline_of(paths: Iterable[str]) -> Outline:
    """From dotted paths, as `Source.kept` has them."""
    outline: Outline = {}
    for path in (*(f"metadata.{key}" for key in _NAMES), *paths):
        *parents, last = path.split(".", 2 if path.startswith(_ANNOTATIONS) else -1)
        branch: Outline | None = outline
        for key in parents:
            branch = None if branch is None else branch.setdefault(key, {})
        if branch is not None:
            branch[last] = None
    return outline


def redact(value: Any, outline: Outline | None) -> Any:
    if outline is None:
        return value
    if isinstance(value, list):
        return [redact(each, outline) for each in value]
    if isinstance(value, dict):
        return {key: redact(each, outline[key]) for key, each in value.items() if key in outline}
    return None


_NODE = outline_of(
    (
        *("spec.taints", "spec.unschedulable", _ANNOTATIONS + NODE_REPORT),
        _ANNOTATIONS + CORDONS,
        *("status.allocatable", "status.conditions.type", "status.conditions.status"),
    )
)
_POD = outline_of(
    (
        *("metadata.deletionTimestamp", "metadata.ownerReferences"),
        *(f"spec.{path}" for path in _POD_SPEC),
        *(f"status.{path}" for path in _POD_STATUS),
    )
)


def redact_node(node: Json) -> Json:
    kept: Json = redact(node, _NODE)
    return kept


def redact_pod(pod: Json) -> Json:
    kept: Json = redact(pod | {"spec": revealed(pod["spec"])}, _POD)
    annotations = pod["metadata"].get("annotations", {})
    if read := {key: text for key, text in annotations.items() if is_read(key)}:
        kept["metadata"]["annotations"] = read
    # Of the conditions' messages only the scheduler's is known to quote nothing from the pod.
    for position, condition in enumerate(pod.get("status", {}).get("conditions", ())):
        if condition["type"] == "PodScheduled" and "message" in condition:
            kept["status"]["conditions"][position]["message"] = condition["message"]
    return kept
