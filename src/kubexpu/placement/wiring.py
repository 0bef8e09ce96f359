"""A server's groups and links as matrices, which judge many sets of its chips at once."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from kubexpu.model.topology import MOST_CHIPS, Split, Topology
from kubexpu.placement.columns import Mask

Sets = NDArray[np.float32]
"""A row for each set and a column for each chip, which holds 1 where the set has the chip."""
Scores = NDArray[np.float32]
"""One for each set."""


class Wiring:
    def __init__(self, topology: Topology, indexes: tuple[int, ...]) -> None:
        self.topology = topology
        self.size = len(indexes)
        group_size = topology.group_size
        places = [divmod(index, group_size) for index in indexes] if group_size else []
        self.group_of = [group for group, _ in places]
        self.seat_of = [seat for _, seat in places]
        self.links = _link_matrix(topology, indexes)
        self._groups, self._seats = _one_hot(self.group_of), _one_hot(self.seat_of)

    def lawful(self, sets: Sets, count: int) -> Mask:
        """Where the server's hard rule holds."""
        topology = self.topology
        if not topology.group_size or topology.split is Split.ANY or count == 1:
            return np.ones(len(sets), bool)
        shares, taken = topology.shares(count), sets @ self._groups
        lawful: Mask = _nonzero(taken) == len(shares)
        if topology.split is Split.EVEN:
            # Of all ways to split a number, the even one has the least sum of squares.
            lawful &= _squares(taken) == sum(share**2 for share in shares)
        if topology.aligned:
            lawful &= _nonzero(sets @ self._seats) == shares[0]
        return lawful

    def groups_spanned(self, sets: Sets) -> Scores:
        return _nonzero(sets @ self._groups) if self.group_of else _zeros(sets)

    def strength(self, sets: Sets) -> Scores:
        """The sum of the links within each set, counted from both ends."""
        return _zeros(sets) if self.links is None else _dot(sets @ self.links, sets)

    def steps_down(self, sets: Sets, idle: Mask) -> Scores:
        """How far down the order of preference the group is whose idle chips it takes. For a set
        over several groups, the chips that it leaves idle in them."""
        if not self.group_of:
            return _zeros(sets)
        taken, free = (sets * idle) @ self._groups, idle @ self._groups
        steps: Scores = _dot(np.minimum(taken, 1), free - taken)
        for wanted, order in enumerate(self.topology.preference, 1):
            in_one_group = (_nonzero(taken) == 1) & (taken.sum(axis=1) == wanted)
            had = steps + wanted
            for place, number in enumerate(order):
                steps[in_one_group & (had == number)] = place
        return steps

    def scatter(self, sets: Sets, idle: Mask) -> Scores:
        """Lower where the chips left idle lie together in fewer groups."""
        return -_squares(((1 - sets) * idle) @ self._groups) if self.group_of else _zeros(sets)

    def links_cut(self, sets: Sets, idle: Mask) -> Scores:
        """Between the idle chips that it takes and those that it leaves, in chips' worth of links.

        What every pair has does not count, so behind an NVSwitch one chip is much like another.
        """
        if self.links is None:
            return _zeros(sets)
        above_least, of_one_chip = self._advantages
        return _dot((sets * idle) @ above_least, (1 - sets) * idle) / of_one_chip

    @cached_property
    def _advantages(self) -> tuple[Sets, np.float32]:
        assert self.links is not None
        least = min(link for row in self.topology.links for link in row)
        return np.maximum(self.links - least, 0), np.float32(max(self.links.sum(axis=1).max(), 1))


@lru_cache(maxsize=512)
def wiring_of(topology: Topology, indexes: tuple[int, ...]) -> Wiring:
    return Wiring(topology, indexes)


def _link_matrix(topology: Topology, indexes: tuple[int, ...]) -> Sets | None:
    known = len(topology.links)
    if known < 2 or not 0 < len(indexes) <= MOST_CHIPS:
        return None
    # The last row and column stand for the chips that the report gives no links for.
    lower = np.zeros((known + 1, known + 1), np.float32)
    for index, row in enumerate(topology.links):
        lower[index, :index] = row
    rows = [index if 0 <= index < known else known for index in indexes]
    return (lower + lower.T)[np.ix_(rows, rows)]


def _one_hot(values: list[int]) -> Sets:
    columns = {value: column for column, value in enumerate(dict.fromkeys(values))}
    return np.eye(len(columns), dtype=np.float32)[[columns[value] for value in values]]


def _dot(one: Sets, other: Sets) -> Scores:
    products: Scores = np.einsum("ij,ij->i", one, other)
    return products


def _squares(counts: Sets) -> Scores:
    return _dot(counts, counts)


def _nonzero(counts: Sets) -> Scores:
    return _squares(np.minimum(counts, 1))


def _zeros(sets: Sets) -> Scores:
    return np.zeros(len(sets), np.float32)
