"""The sets of chips that are worth judging: every one on up to 16 chips, and beyond that a few."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations, islice

import numpy as np

from kubexpu.model.topology import Split
from kubexpu.placement.columns import Mask
from kubexpu.placement.wiring import Sets, Wiring

MOST_CELLS = math.comb(16, 8) * 16
MOST_ALIGNMENTS = 256

Group = list[int]


def candidates(wiring: Wiring, pool: Sequence[int], count: int) -> Sets:
    """Lawful sets out of the pool. Those with the pool's earlier chips come first."""
    if len(pool) < count:
        return np.zeros((0, wiring.size), np.float32)
    if math.comb(len(pool), count) * wiring.size <= MOST_CELLS:
        choices = _every_choice(len(pool), count)
        sets = np.zeros((len(choices), wiring.size), np.float32)
        sets[:, pool] = choices
    else:
        built = [pool[:count], *_by_groups(wiring, pool, count), *_by_links(wiring, pool, count)]
        sets = np.zeros((len(built), wiring.size), np.float32)
        np.put_along_axis(sets, np.array(built), 1, axis=1)
    return sets[wiring.lawful(sets, count)]


@lru_cache(maxsize=256)
def _every_choice(size: int, count: int) -> Mask:
    members = np.fromiter(chain.from_iterable(combinations(range(size), count)), int)
    choices = np.zeros((len(members) // count, size), bool)
    np.put_along_axis(choices, members.reshape(-1, count), True, axis=1)
    return choices


def _by_links(wiring: Wiring, pool: Sequence[int], count: int) -> list[list[int]]:
    """From each chip, the set that grows by always taking the best-linked next one."""
    if wiring.links is None:
        return []
    links, seeds = wiring.links[np.ix_(pool, pool)], np.arange(len(pool))
    pull, grown = np.zeros_like(links), [seeds]
    while len(grown) < count:
        pull += links[grown[-1]]
        pull[seeds, grown[-1]] = -np.inf
        grown.append(pull.argmax(axis=1))
    sets: list[list[int]] = np.array(pool)[np.transpose(grown)].tolist()
    return sets


def _by_groups(wiring: Wiring, pool: Sequence[int], count: int) -> Iterator[list[int]]:
    """Each share goes to the smallest group that holds it, and the last to every one in turn."""
    if not wiring.group_of:
        return
    members: dict[int, Group] = defaultdict(list)
    for chip in pool:
        members[wiring.group_of[chip]].append(chip)
    groups = sorted(members.values(), key=len)
    even = wiring.topology.split is Split.EVEN
    *shares, last = wiring.topology.shares(count) if even else _largest_shares(groups, count)
    if wiring.topology.aligned and shares:
        yield from _aligned(wiring, groups, [*shares, last])
        return
    taken: list[int] = []
    for share in shares:
        if (group := next((each for each in groups if len(each) >= share), None)) is None:
            return
        groups.remove(group)
        taken += group[:share]
    yield from (taken + group[:last] for group in groups if len(group) >= last)


def _largest_shares(groups: Sequence[Group], count: int) -> Iterator[int]:
    for group in reversed(groups):
        if count > 0:
            yield min(len(group), count)
        count -= len(group)


def _aligned(wiring: Wiring, groups: Sequence[Group], shares: list[int]) -> Iterator[list[int]]:
    seated = [
        {wiring.seat_of[chip]: chip for chip in group}
        for group in groups
        if len(group) >= shares[0]
    ]
    for chosen in islice(combinations(seated, len(shares)), MOST_ALIGNMENTS):
        common = [seat for seat in chosen[0] if all(seat in group for group in chosen)]
        if len(common) >= shares[0]:
            spans = zip(chosen, shares, strict=True)
            yield [group[seat] for group, share in spans for seat in common[:share]]
