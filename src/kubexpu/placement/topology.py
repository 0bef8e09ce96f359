"""Narrows the sets of chips that a server allows down to the best, one concern after another."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kubexpu.model.topology import Topology
from kubexpu.placement.candidates import candidates
from kubexpu.placement.columns import Mask
from kubexpu.placement.wiring import Scores, Sets, Wiring, wiring_of


class Shortlist:
    """Chips are known by their position in the wiring. A set never mixes two pools."""

    def __init__(self, wiring: Wiring, pools: Sequence[Sequence[int]], count: int) -> None:
        self._wiring = wiring
        self.sets = np.concatenate([candidates(wiring, pool, count) for pool in pools])

    def __bool__(self) -> bool:
        return len(self.sets) > 0

    def first(self) -> list[int]:
        return [int(chip) for chip in self.sets[0].nonzero()[0]]

    def keep_any_of(self, chips: Sequence[int]) -> None:
        """The sets that have one of these chips, if there are such sets."""
        self._keep_least(lambda sets: -sets[:, chips].max(axis=1, initial=0))

    def keep_lightest(self, weights: Sequence[float]) -> None:
        # Whole numbers, so that equal chips give equal sums in whichever order they are added.
        self._keep_least(lambda sets: sets @ np.rint(np.multiply(weights, 1e6)))

    def keep_best_connected(self) -> None:
        self._keep_least(self._wiring.groups_spanned)
        self._keep_least(lambda sets: -self._wiring.strength(sets))

    def keep_best_remainder(self, idle: Mask) -> None:
        self._keep_least(lambda sets: self._wiring.steps_down(sets, idle))
        self._keep_least(lambda sets: self._wiring.scatter(sets, idle))
        self._keep_least(lambda sets: self._wiring.links_cut(sets, idle))

    def _keep_least(self, judge: Callable[[Sets], Scores]) -> None:
        if len(self.sets) > 1:
            scores = judge(self.sets)
            self.sets = self.sets[scores == scores.min()]


class Price(NamedTuple):
    """Of a server's best set, in cards."""

    to_the_pod: float
    """For being worse connected than on the empty server. Infinite where there is no set."""
    to_later_pods: float
    """For the groups that it breaks and the links that it cuts."""


@lru_cache(maxsize=16384)
def price(topology: Topology, indexes: tuple[int, ...], idle: bytes, count: int) -> Price:
    """`idle` has a 1 or a 0 for each of the indexes."""
    wiring, free = wiring_of(topology, indexes), np.frombuffer(idle, bool)
    if not topology.allows(count) or (best := _best_set(wiring, free, count)) is None:
        return Price(math.inf, 0)
    fewest_groups, strongest = _ideal(wiring, count)
    extra_groups = float(wiring.groups_spanned(best)[0]) - fewest_groups
    weakness = 1 - float(wiring.strength(best)[0]) / strongest if strongest else 0
    return Price(
        max(extra_groups * topology.group_size + count * weakness, 0),
        float((wiring.steps_down(best, free) + wiring.links_cut(best, free))[0]),
    )


def _best_set(wiring: Wiring, idle: Mask, count: int) -> Sets | None:
    shortlist = Shortlist(wiring, [idle.nonzero()[0].tolist()], count)
    shortlist.keep_best_connected()
    shortlist.keep_best_remainder(idle)
    return shortlist.sets[:1] if shortlist else None


@lru_cache(maxsize=512)
def _ideal(wiring: Wiring, count: int) -> tuple[float, float]:
    if (best := _best_set(wiring, np.ones(wiring.size, bool), count)) is None:
        return 0, 0
    return float(wiring.groups_spanned(best)[0]), float(wiring.strength(best)[0])
