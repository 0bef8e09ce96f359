"""Finds the pods that a term selects, and the terms that select a pod, without trying them all."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from kubexpu.model.cluster import Namespace, Pod
from kubexpu.model.neighbours import PodSet, PodTerm
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Rows
from kubexpu.placement.view import View

Mark = tuple[str | None, str | None]
"""What a pod is looked up by: a label, a label's key alone, or a namespace, which has no key."""

ANY_POD: Mark = (None, None)
HARD_AFFINITY_WEIGHT = 1


def marks_of(pod: Pod) -> Iterator[Mark]:
    return chain(
        (ANY_POD, (None, pod.namespace)), pod.labels.items(), zip(pod.labels, repeat(None))
    )


def clues_to(pods: PodSet) -> list[list[Mark]]:
    """Each member of the set has one mark out of every list. The likely best list comes first."""
    clues: list[list[Mark]] = [
        [(rule.key, value) for value in dict.fromkeys(rule.values)]
        for rule in pods.selector
        if rule.operator == "In"
    ]
    clues += [[(rule.key, None)] for rule in pods.selector if rule.operator == "Exists"]
    if pods.namespace_selector is None:
        clues.append([(None, namespace) for namespace in dict.fromkeys(pods.namespaces)])
    return clues or [[ANY_POD]]


def is_among(pod: Pod, pods: PodSet, cluster: Cluster) -> bool:
    namespace = cluster.objects(Namespace).get(pod.namespace) if pods.namespace_selector else None
    return pods.contains(pod.labels, pod.namespace, namespace.labels if namespace else {})


def by_domain(cluster: Cluster, key: str, amounts: Floats) -> Floats:
    """For each node the sum over its domain, or 0 if it lacks the label."""
    domains = View(cluster).label(key) + 1
    sums = np.bincount(domains, amounts, minlength=1).astype(float, copy=False)
    sums[0] = 0
    return sums[domains]


class Census:
    """The booked pods, by their marks."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods: dict[Mark, dict[str, Pod]] = defaultdict(dict)

    def add(self, pod: Pod) -> None:
        for mark in marks_of(pod):
            self._pods[mark][pod.uid] = pod

    def remove(self, pod: Pod) -> None:
        for mark in marks_of(pod):
            del self._pods[mark][pod.uid]
            if not self._pods[mark]:
                del self._pods[mark]

    def per_node(self, *sets: PodSet, leaving: bool = True) -> Floats:
        """How many pods are in all of the sets, with or without those that are being deleted."""
        cluster = self._cluster

        def count(rows: Rows) -> Floats:
            nodes = [
                cluster.rows[pod.node]
                for pod in self._suspects(sets, rows)
                if (leaving or not pod.terminating)
                and pod.node in cluster.rows
                and all(is_among(pod, each, cluster) for each in sets)
            ]
            counts = np.bincount(np.array(nodes, int), minlength=len(cluster.loads))
            return counts[rows].astype(float)

        selects_namespaces = any(each.namespace_selector for each in sets)
        edition = cluster.edition(Namespace) if selects_namespaces else 0
        return cluster.by_load.get((Census, sets, leaving), count, edition)

    def _suspects(self, sets: Sequence[PodSet], rows: Rows) -> Iterable[Pod]:
        """The pods on the nodes or those with the rarest marks, whichever are fewer."""
        groups = (
            [self._pods[mark] for mark in clue if mark in self._pods]
            for each in sets
            for clue in clues_to(each)
        )
        rarest = min(groups, key=lambda group: sum(map(len, group)))
        on_nodes = len(self._pods.get(ANY_POD, ())) * len(rows) / max(len(self._cluster.loads), 1)
        if on_nodes < sum(map(len, rarest)):
            return chain.from_iterable(load.pods for load in View(self._cluster, rows))
        return chain.from_iterable(pods.values() for pods in rarest)


class HeldTerms(ABC):
    """One kind of term of the booked pods, by the marks of the pods that each selects."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._weights: dict[PodTerm, Counter[str]] = {}
        """By node."""
        self._clues: dict[PodTerm, list[Mark]] = {}
        self._terms: dict[Mark, dict[PodTerm, None]] = {}

    @abstractmethod
    def terms_of(self, pod: Pod) -> Iterable[tuple[PodTerm, int]]: ...

    def add(self, pod: Pod) -> None:
        for term, weight in self.terms_of(pod):
            self._weigh(term, str(pod.node), weight)

    def remove(self, pod: Pod) -> None:
        for term, weight in self.terms_of(pod):
            self._weigh(term, str(pod.node), -weight)

    def selecting(self, pod: Pod) -> list[PodTerm]:
        if not self._terms:
            return []
        suspects = (term for mark in marks_of(pod) for term in self._terms.get(mark, ()))
        return [term for term in suspects if is_among(pod, term.pods, self._cluster)]

    def felt(self, terms: Iterable[PodTerm]) -> Floats:
        """For each node, the weights of the terms that are held in its domains."""
        cluster, size = self._cluster, len(self._cluster.loads)
        by_key = defaultdict(list)
        for term in terms:
            if term in self._weights:  # A rule may outlive a term, whose holders a trial released.
                by_key[term.topology_key].append(self._weights[term])
        total = np.zeros(size)
        for key, held in by_key.items():
            rows = np.fromiter(map(cluster.rows.get, chain(*held), repeat(size)), int)
            weights = np.fromiter(chain(*(each.values() for each in held)), float)
            on_nodes = np.bincount(rows, weights, size)[:size].astype(float)
            total += by_domain(cluster, key, on_nodes)
        return total

    def _weigh(self, term: PodTerm, node: str, weight: int) -> None:
        if term not in self._weights:
            self._file(term)
        weights = self._weights[term]
        weights[node] += weight
        if not weights[node]:
            del weights[node]
        if not weights:
            self._forget(term)

    def _file(self, term: PodTerm) -> None:
        """Under the least used marks, since jobs share some labels and differ in others."""

        def crowding(clue: list[Mark]) -> int:
            return sum(len(self._terms.get(mark, ())) for mark in clue)

        self._weights[term] = Counter()
        self._clues[term] = min(clues_to(term.pods), key=crowding)
        for mark in self._clues[term]:
            self._terms.setdefault(mark, {})[term] = None

    def _forget(self, term: PodTerm) -> None:
        del self._weights[term]
        for mark in self._clues.pop(term):
            del self._terms[mark][term]
            if not self._terms[mark]:
                del self._terms[mark]


class Aversions(HeldTerms):
    def terms_of(self, pod: Pod) -> Iterable[tuple[PodTerm, int]]:
        return zip(pod.repels, repeat(1)) if pod.repels else ()


class Likings(HeldTerms):
    def terms_of(self, pod: Pod) -> Iterable[tuple[PodTerm, int]]:
        if not pod.attracts:
            return pod.liked_pods
        return (*pod.liked_pods, *zip(pod.attracts, repeat(HARD_AFFINITY_WEIGHT)))
