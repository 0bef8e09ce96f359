"""Names the hard constraints of a pod that placement cannot evaluate."""

from collections.abc import Iterator

from kubexpu.kube.api import Json

MOST_TERMS = 256
"""Of affinities and spreads together, or of volumes. Each takes its time in every decision."""

_HARD_SETTINGS = {
    "huawei.com/vnpu-mode": ("hard",),
    "nvidia.com/vgpu-mode": ("mig", "mps"),
    "volcano.sh/vgpu-mode": ("mig", "mps"),
}


def unjudged_constraints(metadata: Json, spec: Json) -> Iterator[str]:
    lists = (terms for kind in spec.get("affinity", {}).values() for terms in kind.values())
    if sum(map(len, lists)) + len(spec.get("topologySpreadConstraints", ())) > MOST_TERMS:
        yield f"more than {MOST_TERMS} terms of affinity and topology spread"
    if len(spec.get("volumes", ())) > MOST_TERMS:
        yield f"more than {MOST_TERMS} volumes"
    if spec.get("resourceClaims"):
        yield "resource claims"
    if spec.get("workloadRef") or spec.get("schedulingGroup"):
        yield "a gang of Kubernetes' own Workload API"

    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    for key, values in _HARD_SETTINGS.items():
        if marks.get(key) in values:
            yield f"{key}={marks[key]}"
