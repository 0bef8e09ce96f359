"""Storage that some nodes can reach, in arrays: a cluster may have several disks for each node."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from kubexpu.model.cluster import Node
from kubexpu.model.selectors import Reach, Requirement, reaches
from kubexpu.model.storage import Capacity, Volume
from kubexpu.placement.cluster import Numbering
from kubexpu.placement.columns import Floats, Rows
from kubexpu.placement.view import View

T = TypeVar("T", Volume, Capacity)
Kind = TypeVar("Kind", bound=Hashable)

_ROW = np.dtype([("kind", np.intp), ("size", np.float64), ("place", np.intp)])


class Offers(Generic[T, Kind]):
    """A place is a reach with a number. Most are pinned: to one value of each of some labels."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._table = np.zeros(0, _ROW)
        self._slots: dict[str, int] = {}
        self._kinds: Numbering[Kind] = Numbering()
        self._places: Numbering[Reach] = Numbering()
        self._at: dict[int, dict[str, T]] = defaultdict(dict)
        self._pinning_keys: set[tuple[str, ...]] = set()
        self._unpinned: set[int] = set()

    def put(self, item: T, kind: Kind) -> None:
        self.drop(item.key)
        place, slot = self._place(item.reach), len(self._items)
        if slot == len(self._table):
            self._table = np.resize(self._table, 2 * slot + 1)
        self._table[slot] = self._kinds(kind), item.size, place
        self._items.append(item)
        self._slots[item.key] = slot
        self._at[place][item.key] = item

    def drop(self, key: str) -> None:
        if (slot := self._slots.pop(key, None)) is None:
            return
        place = int(self._table["place"][slot])
        del self._at[place][key]
        if not self._at[place]:
            self._unpinned.discard(place)
        last = self._items.pop()
        if last.key != key:
            self._items[slot], self._slots[last.key] = last, slot
            self._table[slot] = self._table[len(self._items)]

    def count(
        self,
        view: View,
        size: int,
        wanted: Callable[[Kind], bool],
        also: Callable[[T], bool] | None = None,
    ) -> Floats:
        """How many offers each node reaches that have at least the size, and a wanted kind."""
        rows = self._select(size, wanted, also)
        return self._gather(view, rows, np.ones(len(rows)), np.add)

    def largest(self, view: View, wanted: Callable[[Kind], bool]) -> Floats:
        rows = self._select(0, wanted)
        return self._gather(view, rows, rows["size"], np.maximum)

    def at(self, node: Node) -> Iterator[T]:
        for keys in self._pinning_keys:
            yield from self._at.get(self._places(_pinned_to(node, keys)), {}).values()
        for place in self._unpinned:
            if reaches(self._places.values[place], node.labels):
                yield from self._at[place].values()

    def _select(
        self, size: int, wanted: Callable[[Kind], bool], also: Callable[[T], bool] | None = None
    ) -> NDArray[np.void]:
        table = self._table[: len(self._items)]
        kinds = np.fromiter(map(wanted, self._kinds.values), bool)
        slots = (kinds[table["kind"]] & (table["size"] >= float(size))).nonzero()[0]
        if also:
            slots = slots[np.fromiter((also(self._items[slot]) for slot in slots.tolist()), bool)]
        rows: NDArray[np.void] = table.take(slots)
        return rows

    def _gather(
        self, view: View, rows: NDArray[np.void], amounts: Floats, combine: np.ufunc
    ) -> Floats:
        """For each node, the amounts of the rows that it reaches, combined."""
        total = np.zeros(len(view))
        if not len(rows):
            return total
        pins = [self._pins(view, keys) for keys in self._pinning_keys]
        by_place = np.zeros(len(self._places.values))
        combine.at(by_place, rows["place"], amounts)
        for places in pins:
            total = combine(total, by_place[places])
        for place in self._unpinned:
            if by_place[place]:
                total = combine(total, by_place[place] * view.within(self._places.values[place]))
        return total

    def _place(self, reach: Reach) -> int:
        rules = reach[0] if len(reach) == 1 else ()
        pinned = rules and all(rule.operator == "In" and len(rule.values) == 1 for rule in rules)
        if pinned:
            self._pinning_keys.add(tuple(rule.key for rule in rules))
        else:
            self._unpinned.add(self._places(reach))
        return self._places(reach)

    def _pins(self, view: View, keys: tuple[str, ...]) -> Rows:
        return view.of_node(
            (self, keys), lambda node: self._places(_pinned_to(node, keys)), np.intp
        )


def _pinned_to(node: Node, keys: tuple[str, ...]) -> Reach:
    """No offer has the reach that a node without one of the labels gets."""
    labels = node.labels
    if not all(key in labels for key in keys):
        return ((Requirement("", "Exists"),),)
    return (tuple(Requirement(key, "In", (labels[key],)) for key in keys),)
