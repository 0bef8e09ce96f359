"""Names the hard constraints of a pod that placement cannot evaluate."""

from collections.abc import Iterator

from kubexpu.kube.api import Json
from kubexpu.model.cluster import Pod

MOST_TERMS = 256
"""Of each kind of demand. The API server takes tens of thousands, and to judge those on every node
would hold the scheduler for longer than its lease lasts."""
MOST_POD_TERMS = 32
"""Each may have to be held against every pod in the cluster."""
MOST_SELECTOR_VALUES = 1024

_HARD_SETTINGS = {
    "nvidia.com/vgpu-mode": ("mig", "mps"),
    "volcano.sh/vgpu-mode": ("mig", "mps"),
}


def unjudged_constraints(metadata: Json, spec: Json) -> Iterator[str]:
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


def excesses(pod: Pod) -> tuple[str, ...]:
    """The same for what is counted more easily once the pod is read."""
    found = []
    if len(pod.demand) > MOST_TERMS:
        found.append(f"more than {MOST_TERMS} kinds of resource")
    if len(pod.tolerations) > MOST_TERMS:
        found.append(f"more than {MOST_TERMS} tolerations")
    if len(pod.host_ports) > MOST_TERMS:
        found.append(f"more than {MOST_TERMS} host ports")
    if _node_conditions(pod) > MOST_TERMS:
        found.append(f"more than {MOST_TERMS} conditions on nodes")
    if (
        len(pod.attracts) + len(pod.repels) + len(pod.liked_pods) + len(pod.spreads)
        > MOST_POD_TERMS
    ):
        found.append(f"more than {MOST_POD_TERMS} terms of pod affinity and topology spread")
    if _selector_values(pod) > MOST_SELECTOR_VALUES:
        found.append(f"more than {MOST_SELECTOR_VALUES} values in selectors of pods")
    return tuple(found)


def _node_conditions(pod: Pod) -> int:
    """Their values are looked up and not gone through, so one may list every node by name."""
    count = len(pod.node_selector)
    for term in (*(pod.node_terms or ()), *(liked.preference for liked in pod.liked_nodes)):
        count += max(len(term.match_expressions) + len(term.match_fields), 1)
    return count


def _selector_values(pod: Pod) -> int:
    if not (pod.attracts or pod.repels or pod.spreads or pod.liked_pods):
        return 0
    sets = [term.pods for term in (*pod.attracts, *pod.repels)]
    sets += [spread.pods for spread in pod.spreads] + [term.pods for term, _ in pod.liked_pods]
    rules = (rule for pods in sets for rule in (*pods.selector, *(pods.namespace_selector or ())))
    namespaces = sum(len(pods.namespaces) for pods in sets)
    return namespaces + sum(max(len(rule.values), 1) for rule in rules)
