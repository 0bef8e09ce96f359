"""What a pod asks of the pods around it."""

from collections.abc import Mapping

from msgspec import Struct

from kubexpu.model.selectors import Selector, selects


class PodSet(Struct, frozen=True, cache_hash=True):
    """The pods with certain labels, in namespaces that are named or selected."""

    selector: Selector = ()
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None

    def contains(
        self, labels: Mapping[str, str], namespace: str, namespace_labels: Mapping[str, str]
    ) -> bool:
        in_scope = namespace in self.namespaces or (
            self.namespace_selector is not None
            and selects(self.namespace_selector, namespace_labels)
        )
        return in_scope and selects(self.selector, labels)

    def __str__(self) -> str:
        if self == NOBODY:
            return "an absent labelSelector"
        return ",".join(map(str, self.selector)) or "any labels"


NOBODY = PodSet()


class PodTerm(Struct, frozen=True, cache_hash=True):
    """Pods to be with, or apart from. Nodes with the same value of the key are one domain."""

    topology_key: str
    pods: PodSet


class Spread(Struct, frozen=True, kw_only=True):
    topology_key: str
    pods: PodSet
    max_skew: int = 1
    required: bool = True
    min_domains: int = 1
    honours_affinity: bool = True
    """Nodes that the pod's selector or node affinity rules out do not count."""
    honours_taints: bool = False
