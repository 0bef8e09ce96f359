"""Some of a cluster's nodes, as arrays, so that a rule judges thousands of them at once."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kubexpu.model.cluster import Node
from kubexpu.model.selectors import NodeTerm, Reach, Requirement
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Columns, Floats, Integers, Mask, Rows
from kubexpu.placement.load import NodeLoad

ABSENT = -1


class View:
    """Good until the cluster next changes. Its arrays may be the cache's own: only read them."""

    def __init__(self, cluster: Cluster, rows: Rows | None = None) -> None:
        self.cluster = cluster
        self.rows = np.arange(len(cluster.loads)) if rows is None else rows
        """In ascending order."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[NodeLoad]:
        return map(self.cluster.loads.__getitem__, self.rows.tolist())

    @property
    def is_one_of_many(self) -> bool:
        """Such a node has usually just changed, and is read sooner than its column is mended."""
        return len(self.rows) == 1 < len(self.cluster.loads)

    def where(self, kept: Mask) -> "View":
        return View(self.cluster, self.rows[kept])

    def load(self, position: int | np.integer) -> NodeLoad:
        return self.cluster.loads[int(self.rows[position])]

    def everywhere(self, value: bool = True) -> Mask:
        return np.full(len(self), value)

    def best_first(self, *costs: NDArray[Any]) -> Iterator[int]:
        """Positions, by the first cost, then the next, and at last by the node's name."""
        if not len(self):
            return
        keys = (*costs, self.pick(self.cluster.name_order()))
        # The best is nearly always taken, and finding it is much quicker than sorting.
        best = (keys[0] == keys[0].min()).nonzero()[0]
        for key in keys[1:]:
            if len(best) > 1:
                tied = key[best]
                best = best[tied == tied.min()]
        yield int(best[0])
        # The caller may have raised its cost since, so it need not be the first any more.
        order = np.lexsort(keys[::-1])
        yield from order[order != best[0]].tolist()

    def nearest(self, *distances: NDArray[Any]) -> NodeLoad:
        return self.load(next(self.best_first(*distances)))

    def pick(self, column: NDArray[Any]) -> NDArray[Any]:
        """These nodes' part of an array that covers the cluster."""
        return column if len(self.rows) == column.shape[-1] else column.take(self.rows, axis=-1)

    def of_node(self, key: Hashable, read: Callable[[Node], Any], kind: DTypeLike) -> NDArray[Any]:
        """`read` is called for a node only if that has changed since the key was last used."""
        return self._of(self.cluster.by_node, key, lambda load: read(load.node), kind)

    def of_load(
        self, key: Hashable, read: Callable[[NodeLoad], Any], kind: DTypeLike
    ) -> NDArray[Any]:
        """As `of_node`, for what also depends on a node's pods."""
        if self.is_one_of_many:
            return np.array([read(self.load(0))], kind)
        return self._of(self.cluster.by_load, key, read, kind)

    def capacity(self, resource: str) -> Floats:
        key = ("capacity", resource)
        return self._of(self.cluster.by_node, key, lambda load: load.capacity(resource), float)

    def free(self, resource: str) -> Floats:
        return self.of_load(("free", resource), lambda load: load.free(resource), float)

    def label(self, key: str) -> Integers:
        """The label's values as numbers in `Cluster.words`, or ABSENT."""
        words = self.cluster.words
        return self.of_node(
            ("label", key),
            lambda node: words(node.labels[key]) if key in node.labels else ABSENT,
            np.int32,
        )

    def labelled(self, keys: Iterable[str]) -> Mask:
        labelled = self.everywhere()
        for key in keys:
            labelled &= self.label(key) != ABSENT
        return labelled

    def satisfies(self, rule: Requirement) -> Mask:
        values, words = self.label(rule.key), self.cluster.words
        if rule.operator in ("In", "NotIn"):
            listed = np.zeros(len(words.values) + 1, bool)
            listed[[words.numbers[value] for value in rule.values if value in words.numbers]] = True
            return listed[values] if rule.operator == "In" else ~listed[values]
        if rule.operator in ("Exists", "DoesNotExist"):
            return values > ABSENT if rule.operator == "Exists" else values <= ABSENT
        return self.of_node(rule, lambda node: rule.holds(node.labels), bool)

    def matches(self, term: NodeTerm) -> Mask:
        if term.match_fields:
            return self.of_node(term, lambda node: term.matches(node.name, node.labels), bool)
        matched = self.everywhere(bool(term.match_expressions))
        for rule in term.match_expressions:
            matched &= self.satisfies(rule)
        return matched

    def within(self, reach: Reach) -> Mask:
        reached = self.everywhere(False)
        for selector in reach:
            reached |= self.matches(NodeTerm(selector)) if selector else True
        return reached

    def _of(
        self, columns: Columns, key: Hashable, read: Callable[[NodeLoad], Any], kind: DTypeLike
    ) -> NDArray[Any]:
        cluster = self.cluster
        return self.pick(
            columns.get(key, lambda rows: np.fromiter(map(read, View(cluster, rows)), kind))
        )
