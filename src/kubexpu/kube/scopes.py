"""Reads which of a ResourceQuota's scopes a pod is in."""

from collections.abc import Iterator

from kubexpu.kube.api import Json
from kubexpu.kube.resources import read_amounts
from kubexpu.model.scopes import Scopes


def read_scopes(spec: Json) -> Scopes:
    return Scopes(
        terminating="activeDeadlineSeconds" in spec,
        best_effort=not any(_host_amounts(spec)),
        priority_class=spec.get("priorityClassName", ""),
        cross_namespace_affinity=any(
            term.get("namespaces") or "namespaceSelector" in term for term in _pod_terms(spec)
        ),
    )


def _host_amounts(spec: Json) -> Iterator[int]:
    for holder in (spec, *spec.get("initContainers", ()), *spec["containers"]):
        for side in ("requests", "limits"):
            written = holder.get("resources", {}).get(side, {})
            host = {name: written[name] for name in ("cpu", "memory") if name in written}
            yield from read_amounts(host).values() if host else ()


def _pod_terms(spec: Json) -> Iterator[Json]:
    for kind in ("podAffinity", "podAntiAffinity"):
        for terms in spec.get("affinity", {}).get(kind, {}).values():
            yield from (term.get("podAffinityTerm", term) for term in terms or ())
