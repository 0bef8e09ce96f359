"""Narrows the sets of chips that a server allows down to the best, one concern after another."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from kubexpu.model.topology import Topology
from kubexpu.placement.candidates import candidates
from kubexpu.placement.wiring import Scores, Sets, Wiring, wiring_of

Positions = tuple[int, ...]
"""Chips, by their place in the wiring."""


class Wish(NamedTuple):
    cards: int
    pools: tuple[Positions, ...]
    """The chips with room. A set never mixes pools, and among equals takes the earlier chips."""
    idle: bytes
    """A 1 for each chip that has no tenant, and a 0 for each other."""
    preferred: Positions = ()
    hinted: Positions = ()
    """Any one of these is enough."""
    dislikes: tuple[int, ...] = ()
    """For each chip, or empty where all are alike."""
    links_first: bool = True
    """Before the hint and the dislikes."""


class Price(NamedTuple):
    """Of a server's best set, in cards."""

    to_the_pod: float
    """For being worse connected than on the empty server. Infinite where there is no set."""
    to_later_pods: float
    """For the groups that it breaks and the links that it cuts."""


@lru_cache(maxsize=4096)
def best_set(wiring: Wiring, wish: Wish) -> Positions:
    """Empty where the server's rule allows none."""
    sets = np.concatenate([candidates(wiring, pool, wish.cards) for pool in wish.pools])
    for concern in _concerns(wiring, wish):
        if len(sets) <= 1:
            break
        scores = concern(sets)
        sets = sets[scores == scores.min()]
    return tuple(sets[:1].nonzero()[1].tolist())


def _concerns(wiring: Wiring, wish: Wish) -> Iterator[Callable[[Sets], Scores]]:
    """The weightiest first. Lower scores are better."""
    connection = (wiring.groups_spanned, lambda sets: -wiring.strength(sets))
    yield from (partial(_lacks_all_of, (chip,)) for chip in wish.preferred)
    if wish.links_first:
        yield from connection
    if wish.hinted:
        yield partial(_lacks_all_of, wish.hinted)
    if wish.dislikes:
        yield lambda sets: sets @ np.array(wish.dislikes, float)
    if not wish.links_first:
        yield from connection
    for harm in (wiring.steps_down, wiring.scatter, wiring.links_cut):
        yield partial(harm, idle=np.frombuffer(wish.idle, bool))


def _lacks_all_of(chips: Positions, sets: Sets) -> Scores:
    held: Scores = sets[:, chips].max(axis=1)
    return -held


@lru_cache(maxsize=16384)
def price(topology: Topology, indexes: tuple[int, ...], idle: bytes, count: int) -> Price:
    wiring = wiring_of(topology, indexes)
    best = _best_of_idle(wiring, idle, count)
    if not topology.allows(count) or not best.any():
        return Price(math.inf, 0)
    both = np.concatenate([best, _best_of_idle(wiring, b"\1" * len(idle), count)])
    groups, fewest_groups = wiring.groups_spanned(both).tolist()
    strength, strongest = wiring.strength(both).tolist()
    weakness = 1 - strength / strongest if strongest else 0
    free = np.frombuffer(idle, bool)
    return Price(
        max((groups - fewest_groups) * topology.group_size + count * weakness, 0),
        float((wiring.steps_down(best, free) + wiring.links_cut(best, free))[0]),
    )


def _best_of_idle(wiring: Wiring, idle: bytes, count: int) -> Sets:
    pool = tuple(chip for chip, is_idle in enumerate(idle) if is_idle)
    best = np.zeros((1, wiring.size), np.float32)
    best[0, list(best_set(wiring, Wish(count, (pool,), idle)))] = 1
    return best
