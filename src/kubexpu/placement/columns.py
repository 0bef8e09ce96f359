"""Arrays with an entry for each node, which are recomputed only where a node has changed."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
Array = TypeVar("Array", bound=NDArray[Any])

MOST_BYTES = 128 * 1024**2
MOST_COLUMNS = 4096


@dataclass(slots=True)
class _Column:
    values: Any
    edition: Hashable
    time: int


class Columns:
    """A cache. Nodes run along each array's last axis, and the least used arrays go first."""

    def __init__(self) -> None:
        self.time = 0
        """Moves on with every change."""
        self._size = 0
        self._changed_at = np.zeros(0, np.int64)
        self._columns: OrderedDict[Hashable, _Column] = OrderedDict()
        self._bytes = 0

    def resize(self, size: int) -> None:
        """New rows must then be touched."""
        self.time += 1
        self._size = size
        if size > len(self._changed_at):
            self._changed_at = np.resize(self._changed_at, 2 * size)

    def touch(self, row: int) -> None:
        self.time += 1
        self._changed_at[row] = self.time

    def changed_since(self, time: int) -> Rows:
        return (self._changed_at[: self._size] > time).nonzero()[0]

    def get(self, key: Hashable, compute: Callable[[Rows], Array], edition: Hashable = 0) -> Array:
        """A node's entry may depend on the key, the edition and that node, and on nothing else."""
        column = self._columns.get(key)
        if column is None or column.edition != edition:
            column = self._store(key, compute(np.arange(self._size)), edition)
        elif column.time != self.time:
            stale = self.changed_since(column.time)
            if column.values.shape[-1] != self._size:
                column = self._store(key, self._resized(column.values), edition)
            if len(stale):
                column.values[..., stale] = compute(stale)
            column.time = self.time
        # Computing one column reads others, which may have pushed this one out.
        if key in self._columns:
            self._columns.move_to_end(key)
        values: Array = column.values
        return values

    def _resized(self, values: NDArray[Any]) -> NDArray[Any]:
        resized = np.zeros((*values.shape[:-1], self._size), values.dtype)
        kept = min(self._size, values.shape[-1])
        resized[..., :kept] = values[..., :kept]
        return resized

    def _store(self, key: Hashable, values: NDArray[Any], edition: Hashable) -> _Column:
        if old := self._columns.pop(key, None):
            self._bytes -= old.values.nbytes
        while self._bytes > MOST_BYTES or len(self._columns) >= MOST_COLUMNS:
            self._bytes -= self._columns.popitem(last=False)[1].values.nbytes
        self._bytes += values.nbytes
        column = self._columns[key] = _Column(values, edition, self.time)
        return column
