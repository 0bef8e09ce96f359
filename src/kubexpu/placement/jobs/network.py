"""The parts of the network that a gang could keep to, best first."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kubexpu.model.cluster import Node
from kubexpu.model.gangs import Nearness, Tier
from kubexpu.placement.columns import Floats, Integers, Mask
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.view import ABSENT, View

MOST_DOMAINS_TRIED = 32
SPARE_NODES = 2
"""A super pod keeps this many free for its jobs' recovery, unless nothing else has room."""


@dataclass(frozen=True)
class Room:
    """For each node, at least as many members as it can take."""

    at_most: Floats
    now: Floats
    """Without evicting anybody."""


@dataclass(frozen=True)
class Level:
    name: str
    domains: Integers
    """For each node, the number of its domain, or ABSENT."""
    spare: int = 0
    """Members' worth of room that a domain would like to keep."""

    def suitable(
        self,
        room: Room,
        members: int,
        *,
        within: Mask | None = None,
        fixed: Collection[int] = (),
        former: Collection[int] = (),
        idlest: bool = False,
    ) -> Iterator[Mask]:
        """Domains with all the `fixed` rows: those with `former` rows first, then the tightest."""
        inside = self.domains > ABSENT
        if within is not None:
            inside &= within
        if not inside.any():
            return
        at_most, now = (
            np.bincount(self.domains[inside], each[inside]) for each in (room.at_most, room.now)
        )
        able = (at_most >= members).nonzero()[0]
        for domain in set(self.domains[list(fixed)]):
            able = able[able == domain]
        left = now[able] - members
        costs = (
            ~np.isin(able, self.domains[list(former)]),
            np.maximum(-left, 0),
            left < self.spare,
            -left if idlest else left,
        )
        for position in np.lexsort(costs[::-1])[:MOST_DOMAINS_TRIED]:
            yield inside & (self.domains == able[position])


def super_pods(view: View) -> Level:
    def super_pod(node: Node) -> int:
        numbers = [each.super_pod for each in node.report.inventories if each.super_pod is not None]
        return view.cluster.words(("super pod", numbers[0])) if numbers else ABSENT

    return Level("super pod", view.of_node("super pod", super_pod, np.int32), SPARE_NODES)


def levels(nearness: Nearness, tiers: Sequence[Tier], view: View) -> list[Level]:
    """From a single node up to the highest tier allowed."""
    highest = nearness.highest_tier
    if isinstance(highest, str):
        highest = 1 + [tier.name for tier in tiers].index(highest)
    nodes = Level("node", view.cluster.name_order().astype(np.int32))
    return [nodes, *(Level(tier.name, view.label(tier.label)) for tier in tiers[:highest])]


def refuse_tier(nearness: Nearness, tiers: Sequence[Tier]) -> Refusal | None:
    names = [tier.name for tier in tiers]
    if isinstance(nearness.highest_tier, str) and nearness.highest_tier not in names:
        problem = f"there is no network tier {nearness.highest_tier}; there are {', '.join(names)}"
        return Refusal(problem, lasting=True)
    return None


def describe(nearness: Nearness, tiers: Sequence[Tier]) -> str:
    """The gang's hard rules, as words that follow "members fit"."""
    rules = []
    if nearness.block_chips:
        rules.append(f" with each block of {nearness.block_chips} chips in one super pod")
    if (highest := nearness.highest_tier) is not None:
        named = [tier for tier in tiers if tier.name == highest]
        allowed = tiers[:highest] if isinstance(highest, int) else named
        where = f"{allowed[-1].name} (the label {allowed[-1].label})" if allowed else "node"
        rules.append(f" in one {where}")
    return ",".join(rules)
