"""Picks a set of chips that a server's interconnect allows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

from kubexpu.model.chips import Chip, Topology

Rank = Callable[[Chip], tuple[float, ...]]
"""Lower is better."""


def pick(
    chips: Sequence[Chip], count: int, topology: Topology, rank: Rank
) -> tuple[Chip, ...] | None:
    ranked = sorted(chips, key=lambda chip: (rank(chip), chip.index))
    size = topology.group_size
    if not size:
        return _by_index(ranked[:count]) if len(ranked) >= count else None

    spanned, each = spread(count, topology)
    groups: dict[int, list[Chip]] = defaultdict(list)
    for chip in ranked:
        groups[chip.index // size].append(chip)
    # Among equals the group with the least to spare goes first, which keeps the others whole.
    usable = sorted(
        (group for group in groups.values() if len(group) >= each),
        key=lambda group: ([rank(chip) for chip in group[:each]], len(group), group[0].index),
    )
    for chosen in combinations(usable, spanned):
        if topology.aligned:
            chosen = _at_common_positions(chosen, size)
        picked = [chip for group in chosen for chip in group[:each]]
        if len(picked) == count:
            return _by_index(picked)
    return None


def spread(count: int, topology: Topology) -> tuple[int, int]:
    """How many groups a request spans, and how many chips it takes from each."""
    spanned = -(-count // topology.group_size)
    return spanned, count // spanned


def _at_common_positions(groups: Sequence[list[Chip]], size: int) -> tuple[list[Chip], ...]:
    at = [{chip.index % size: chip for chip in group} for group in groups]
    common = [position for position in at[0] if all(position in group for group in at)]
    return tuple([group[position] for position in common] for group in at)


def _by_index(chips: Sequence[Chip]) -> tuple[Chip, ...]:
    return tuple(sorted(chips, key=lambda chip: chip.index))
