"""Reads a pod's affinities and topology spread."""

import functools
from collections.abc import Hashable
from typing import Any, TypeVar

from msgspec import convert

from kubexpu.kube.api import Json
from kubexpu.model.cluster import Namespace
from kubexpu.model.neighbours import NOBODY, PodSet, PodTerm, Spread
from kubexpu.model.selectors import LabelSelector, LikedNodes, NodeTerm, Requirement, Selector

T = TypeVar("T", bound=Hashable)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def read_namespace(item: Json) -> Namespace:
    return Namespace(name=item["metadata"]["name"], labels=item["metadata"].get("labels", {}))


def read_selector(item: Json) -> Selector:
    return convert(item, LabelSelector).selector()


def node_terms(affinity: Json) -> tuple[NodeTerm, ...] | None:
    required = affinity.get("nodeAffinity", {}).get(REQUIRED)
    if required is None:
        return None
    return shared(convert(required.get("nodeSelectorTerms") or (), tuple[NodeTerm, ...]))


def liked_nodes(affinity: Json) -> tuple[LikedNodes, ...]:
    preferred = affinity.get("nodeAffinity", {}).get(PREFERRED, ())
    return shared(convert(preferred, tuple[LikedNodes, ...]))


def pod_terms(kind: Json | None, namespace: str) -> tuple[PodTerm, ...]:
    """The required terms of `podAffinity` or of `podAntiAffinity`."""
    return shared(tuple(_pod_term(term, namespace) for term in (kind or {}).get(REQUIRED, ())))


def liked_pods(affinity: Json, namespace: str) -> tuple[tuple[PodTerm, int], ...]:
    liked = tuple(
        (_pod_term(term["podAffinityTerm"], namespace), sign * term["weight"])
        for kind, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for term in affinity.get(kind, {}).get(PREFERRED, ())
    )
    return shared(liked)


def read_spreads(metadata: Json, spec: Json) -> tuple[Spread, ...]:
    if not (constraints := spec.get("topologySpreadConstraints")):
        return ()
    return shared(tuple(_spread(constraint, metadata) for constraint in constraints))


def shared(value: T) -> T:
    """Replicas then hold one copy between them."""
    first: T = _first_seen(value)
    return first


@functools.lru_cache(maxsize=4096)
def _first_seen(value: Hashable) -> Any:
    return value


def _pod_term(term: Json, own_namespace: str) -> PodTerm:
    """The API server has merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""
    if "labelSelector" not in term:
        return PodTerm(term["topologyKey"], NOBODY)
    selector, namespaces = read_selector(term["labelSelector"]), tuple(term.get("namespaces", ()))
    if "namespaceSelector" in term:
        pods = PodSet(selector, namespaces, read_selector(term["namespaceSelector"]))
    else:
        pods = PodSet(selector, namespaces or (own_namespace,))
    return PodTerm(term["topologyKey"], pods)


def _spread(constraint: Json, metadata: Json) -> Spread:
    labels = metadata.get("labels", {})
    selector: Selector = ()
    if "labelSelector" in constraint:
        # Before 1.34 the API server leaves these keys to the scheduler.
        keys = (key for key in constraint.get("matchLabelKeys", ()) if key in labels)
        own = (Requirement(key, "In", (labels[key],)) for key in keys)
        selector = tuple(dict.fromkeys((*read_selector(constraint["labelSelector"]), *own)))
    return Spread(
        topology_key=constraint["topologyKey"],
        # Here, unlike in an affinity, an empty selector counts no pod.
        pods=PodSet(selector, (metadata["namespace"],)) if selector else NOBODY,
        max_skew=constraint["maxSkew"],
        required=constraint["whenUnsatisfiable"] == "DoNotSchedule",
        min_domains=constraint.get("minDomains", 1),
        honours_affinity=constraint.get("nodeAffinityPolicy") != "Ignore",
        honours_taints=constraint.get("nodeTaintsPolicy") == "Honor",
    )
