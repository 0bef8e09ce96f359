"""Why a pod fits no node, and the least that would change that."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct

from kubexpu.model.units import counted
from kubexpu.placement.cards import Cards, hardware_kinds
from kubexpu.placement.columns import Mask
from kubexpu.placement.filters import Resource
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View

NAMED_NODES = 3
NAMED_REASONS = 6
MOST_BLOCKERS = 50


class Blocker(Struct, frozen=True, kw_only=True):
    """One rule against the nodes of one kind."""

    rule: str
    hardware: str
    nodes: int
    examples: tuple[str, ...]
    """The nearest miss comes first, and the reason is about that one."""
    reason: str
    lasting: bool

    def __str__(self) -> str:
        nearest, *_ = self.examples
        others = f" and {self.nodes - 1} more" if self.nodes > 1 else ""
        return f"{nearest}{others}: {self.reason}"


class Explanation(Struct, frozen=True, kw_only=True):
    nodes: int
    blockers: tuple[Blocker, ...]
    change: str | None
    """The smallest change to the pod with which it would fit now."""

    @property
    def lasting(self) -> bool:
        return all(blocker.lasting for blocker in self.blockers)

    def refusal(self) -> Refusal:
        if not self.nodes:
            return Refusal("the cluster has no nodes", lasting=True)
        named = self.blockers[:NAMED_REASONS]
        parts = [f"0/{self.nodes} nodes fit {'even when empty' if self.lasting else 'now'}"]
        parts += filter(None, (self.change, *map(str, named)))
        if rest := self.nodes - sum(blocker.nodes for blocker in named):
            parts.append(f"{counted(rest, 'more node')} for other reasons")
        return Refusal(". ".join(parts), self.lasting)


def explain(rules: Sequence[Rule], cards: Cards, view: View) -> Explanation:
    """For a pod that has been found to fit none of the nodes."""
    verdicts = {position: rule.passes(view) for position, rule in enumerate(rules)}
    failures = np.sum([~passed for passed in verdicts.values()], axis=0)
    # Where nothing else objects, it was the pod's containers that did not fit together.
    verdicts[rules.index(cards)] &= failures > 0
    failures = np.maximum(failures, 1)
    # Too few chips are one objection, though kubelet's count of them falls short as well.
    for position, rule in enumerate(rules):
        if isinstance(rule, Resource) and rule.resource in cards.resources:
            failures -= ~verdicts[position] & ~verdicts[rules.index(cards)]

    groups = sorted(_groups(rules, verdicts, view), key=lambda each: (each[1], -len(each[2])))
    blockers = (_blocker(*group) for group in groups[:MOST_BLOCKERS])

    def only_objector(position: int) -> View:
        return view.where(~verdicts[position] & (failures == 1))

    return Explanation(
        nodes=len(view),
        blockers=tuple(blockers),
        change=_smallest_change(rules, cards, only_objector),
    )


def _groups(
    rules: Sequence[Rule], verdicts: dict[int, Mask], view: View
) -> Iterator[tuple[Rule, bool, View]]:
    """Each node goes to the first rule that it could never pass, or else to the first it fails."""
    kinds, left = hardware_kinds(view), view.everywhere()
    for lasting in (True, False):
        for position, rule in enumerate(rules):
            blocked = left & ~verdicts[position]
            if lasting and rule.name == Cards.name:
                blocked = left.copy()  # `passes` lets through counts that a server never allows.
            if lasting and blocked.any():
                blocked &= ~rule.could_pass_beside_residents(view)
            left &= ~blocked
            for kind in np.unique(kinds[blocked]):
                yield rule, lasting, view.where(blocked & (kinds == kind))


def _blocker(rule: Rule, lasting: bool, view: View) -> Blocker:
    miss = rule.explain(view)
    others = (view.load(position).node.name for position in view.best_first())
    examples = (miss.node, *islice((name for name in others if name != miss.node), NAMED_NODES - 1))
    hardware = " and ".join(
        f"{len(inventory.chips)} x {'/'.join(sorted({chip.model for chip in inventory.chips}))}"
        for inventory in view.load(0).node.report.inventories
    )
    return Blocker(
        rule=rule.name,
        hardware=hardware or "no cards",
        nodes=len(view),
        examples=examples,
        reason=miss.reason,
        lasting=lasting,
    )


def _smallest_change(
    rules: Sequence[Rule], cards: Cards, only_objector: Callable[[int], View]
) -> str | None:
    misses: list[Miss] = []
    for position, rule in enumerate(rules):
        view = only_objector(position)
        kinds = hardware_kinds(view)
        for kind in np.unique(kinds)[:MOST_BLOCKERS]:
            miss = rule.explain(view.where(kinds == kind))
            load = view.cluster.load(miss.node)
            if miss.change and (rule is cards or not isinstance(cards.assign(load), Refusal)):
                misses.append(miss)
    if not misses:
        return None
    least = min(misses, key=lambda miss: (miss.size, miss.node))
    return f"It would fit {least.node} with {least.change}"
