"""Every node with its pods: what placement reads, and where its decisions are booked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from kubexpu.model.cluster import Named, Node, Pod
from kubexpu.model.request import ChipModel
from kubexpu.placement.columns import Columns, Rows
from kubexpu.placement.load import NodeLoad

T = TypeVar("T", bound=Hashable)
NamedT = TypeVar("NamedT", bound=Named)
IndexT = TypeVar("IndexT", bound="Index")


class Index(Protocol):
    """Sums over the booked pods, which the cluster keeps current, through trials too."""

    def __init__(self, cluster: "Cluster") -> None: ...

    def add(self, pod: Pod) -> None:
        """The pod is on `cluster.load(pod.node)` by now."""

    def remove(self, pod: Pod) -> None:
        """The node may have changed since `add`, so take off what was added then."""


class Numbering(Generic[T]):
    """Gives each distinct value a number, so that an array can hold it."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self.numbers: dict[T, int] = {}

    def __call__(self, value: T) -> int:
        number = self.numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


class Trial:
    """Changes to the cluster's pods that are undone unless they are kept."""

    def __init__(self, undo: list[Callable[[], None]]) -> None:
        self._undo = undo
        self._start = len(undo)

    def keep(self) -> None:
        self._start = len(self._undo)

    def roll_back(self) -> None:
        while len(self._undo) > self._start:
            self._undo.pop()()


class Cluster:
    def __init__(self) -> None:
        self.loads: list[NodeLoad] = []
        """A node's place in this list is its row in every column. Removing a node moves another."""
        self.rows: dict[str, int] = {}
        self.by_node = Columns()
        """For what follows from a node alone."""
        self.by_load = Columns()
        """For what follows from a node and its pods."""
        self.words: Numbering[Hashable] = Numbering()
        """The label values and kinds of server that columns refer to."""
        self.models: Numbering[ChipModel] = Numbering()
        self.most_chips = 1
        self.has_regimes = False
        """Whether any node has had partitions or chips in hard mode."""
        self._pods: dict[str, Pod] = {}
        self._objects: dict[type, dict[str, Any]] = defaultdict(dict)
        self._editions: Counter[type] = Counter()
        self._followers: dict[type, list[Callable[[Any, Any], None]]] = defaultdict(list)
        self._twins: list[Cluster] = []
        self._indexes: dict[type, Any] = {}
        self._unlisted: dict[str, NodeLoad] = {}
        self._name_order: Rows | None = None
        self._undo: list[Callable[[], None]] | None = None

    @classmethod
    def of(cls, loads: Iterable[NodeLoad]) -> Self:
        cluster = cls()
        for load in loads:
            cluster.set_node(load.node)
            for pod in load.pods:
                cluster.book(pod, load.node.name)
        return cluster

    def without_nodes(self) -> "Cluster":
        """Another cluster, which has this one's other objects from now on."""
        twin = Cluster()
        for items in self._objects.values():
            for item in items.values():
                twin.set_object(item)
        self._twins.append(twin)
        return twin

    def load(self, node: str) -> NodeLoad:
        """A pod may be seen before its node is, or outlive it."""
        if node in self.rows:
            return self.loads[self.rows[node]]
        return self._unlisted.get(node) or NodeLoad(Node(name=node))

    def pod(self, uid: str) -> Pod | None:
        return self._pods.get(uid)

    def objects(self, model: type[NamedT]) -> Mapping[str, NamedT]:
        """By `Named.key`."""
        return self._objects[model]

    def edition(self, model: type[Named]) -> int:
        """Changes when any object of the kind does."""
        return self._editions[model]

    def set_object(self, item: Named) -> None:
        old = self._objects[type(item)].get(item.key)
        self._objects[type(item)][item.key] = item
        self._announce(type(item), old, item)
        for twin in self._twins:
            twin.set_object(item)

    def remove_object(self, item: Named) -> None:
        if old := self._objects[type(item)].pop(item.key, None):
            self._announce(type(item), old, None)
        for twin in self._twins:
            twin.remove_object(item)

    def follow(
        self, model: type[NamedT], on_change: Callable[[NamedT | None, NamedT | None], None]
    ) -> None:
        """Calls `on_change(old, new)` for each object of the kind, and then for each change."""
        self._followers[model].append(on_change)
        for item in self._objects[model].values():
            on_change(None, item)

    def index(self, kind: type[IndexT]) -> IndexT:
        """Made on first use, so one that no pod needs costs nothing."""
        if kind not in self._indexes:
            self._indexes[kind] = kind(self)
            for pod in self._pods.values():
                self._indexes[kind].add(pod)
        index: IndexT = self._indexes[kind]
        return index

    def name_order(self) -> Rows:
        """Each node's rank by name, which unlike its row does not depend on history."""
        if self._name_order is None:
            self._name_order = np.argsort([self.rows[name] for name in sorted(self.rows)])
        return self._name_order

    def set_node(self, node: Node) -> None:
        load = NodeLoad(node, self.load(node.name).pods)
        if node.name not in self.rows:
            self._unlisted.pop(node.name, None)
            self.rows[node.name] = len(self.loads)
            self.loads.append(load)
            self._resize()
        self.most_chips = max(self.most_chips, len(load.chips))
        self.has_regimes = self.has_regimes or node.report.has_regimes
        self._store(load)
        self.by_node.touch(self.rows[node.name])
        for pod in load.pods:
            self._reindex(pod, pod)

    def remove_node(self, name: str) -> None:
        if (row := self.rows.pop(name, None)) is None:
            return
        self._store(self.loads[row])
        last = self.loads.pop()
        self._resize()
        if last.node.name != name:
            self.rows[last.node.name] = row
            self._store(last)
            self.by_node.touch(row)

    def book(self, pod: Pod, node: str) -> None:
        """Counts the pod on the node, in place of any earlier state of it."""
        pod = pod if pod.node == node else pod.on(node, pod.assignment)
        if pod.finished:
            self.release(pod.uid)
        elif self._pods.get(pod.uid) != pod:
            self.release(pod.uid)
            self._change(pod.uid, pod, self.load(node).plus(pod))

    def release(self, uid: str) -> None:
        if (pod := self._pods.get(uid)) and pod.node:
            self._change(uid, None, self.load(pod.node).minus(uid))

    @property
    def in_trial(self) -> bool:
        return self._undo is not None

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Trials nest: what an inner one keeps, the outer may still undo."""
        outer = self._undo
        self._undo = [] if outer is None else outer
        trial = Trial(self._undo)
        try:
            yield trial
        finally:
            trial.roll_back()
            self._undo = outer

    def _announce(self, model: type, old: Named | None, new: Named | None) -> None:
        self._editions[model] += 1
        for on_change in self._followers[model]:
            on_change(old, new)

    def _change(self, uid: str, pod: Pod | None, load: NodeLoad) -> None:
        if self._undo is not None:
            before = self._pods.get(uid), self.load(load.node.name)
            self._undo.append(lambda: self._apply(uid, *before))
        self._apply(uid, pod, load)

    def _apply(self, uid: str, pod: Pod | None, load: NodeLoad) -> None:
        old = self._pods.pop(uid, None)
        if pod is not None:
            self._pods[uid] = pod
        self._store(load)
        self._reindex(old, pod)

    def _reindex(self, old: Pod | None, new: Pod | None) -> None:
        for index in self._indexes.values():
            if old is not None:
                index.remove(old)
            if new is not None:
                index.add(new)

    def _store(self, load: NodeLoad) -> None:
        name = load.node.name
        if name in self.rows:
            self.loads[self.rows[name]] = load
            self.by_load.touch(self.rows[name])
        elif load.pods:
            self._unlisted[name] = load
        else:
            self._unlisted.pop(name, None)

    def _resize(self) -> None:
        self._name_order = None
        self.by_node.resize(len(self.loads))
        self.by_load.resize(len(self.loads))
