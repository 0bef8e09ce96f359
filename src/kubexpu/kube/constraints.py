"""Names the hard constraints of a pod that placement cannot evaluate."""

from collections.abc import Iterator

from kubexpu.kube.api import Json

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_NODE_LOCAL_VOLUMES = {
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "gitRepo",
    "hostPath",
    "image",
    "nfs",
    "projected",
    "secret",
}
"""Keys of a volume that say nothing about where the pod may run."""

_GANG_KEYS = ("scheduling.k8s.io/group-name", "scheduling.x-k8s.io/pod-group", "sp-block")

_HARD_SETTINGS = {
    "huawei.com/vnpu-mode": ("hard",),
    "nvidia.com/vgpu-mode": ("mig", "mps"),
    "volcano.sh/vgpu-mode": ("mig", "mps"),
}


def unjudged_constraints(metadata: Json, spec: Json) -> Iterator[str]:
    affinity = spec.get("affinity", {})
    if affinity.get("podAffinity", {}).get(REQUIRED):
        yield "required pod affinity"
    if affinity.get("podAntiAffinity", {}).get(REQUIRED):
        yield "required pod anti-affinity"
    spread = spec.get("topologySpreadConstraints", ())
    if any(rule["whenUnsatisfiable"] == "DoNotSchedule" for rule in spread):
        yield "topology spread with DoNotSchedule"
    if spec.get("resourceClaims"):
        yield "resource claims"
    if spec.get("workloadRef") or spec.get("schedulingGroup"):
        yield "a gang"
    for volume in spec.get("volumes", ()):
        for kind in volume.keys() - _NODE_LOCAL_VOLUMES:
            yield f"the {kind} volume {volume['name']}"

    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    for key in _GANG_KEYS:
        if key in marks:
            yield f"the gang named by {key}"
    for key, values in _HARD_SETTINGS.items():
        if marks.get(key) in values:
            yield f"{key}={marks[key]}"
