"""Chooses a pod's node and chips."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from kubexpu.model.assignment import Assignment
from kubexpu.model.cluster import Pod
from kubexpu.placement.affinity import pod_rules
from kubexpu.placement.cards import Cards, hardware_kinds
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask, Rows
from kubexpu.placement.explanation import Explanation, explain
from kubexpu.placement.filters import node_rules, room_rules
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.packing import Packer
from kubexpu.placement.policies import SitePolicies
from kubexpu.placement.preferences import liking
from kubexpu.placement.queues import queue_rules
from kubexpu.placement.quotas import quota_rules
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.rules import Rule
from kubexpu.placement.stock import all_chip_types
from kubexpu.placement.topology_cost import topology_cost
from kubexpu.placement.view import View
from kubexpu.placement.volumes import volume_rules


class Placement(Struct, frozen=True):
    node: str
    assignment: Assignment


class Placer:
    """Pods that ask for the same share one ranking of the nodes, which is mended where nodes have
    changed. So a decision costs little more in a large cluster than in a small one."""

    def __init__(self, cluster: Cluster, policies: SitePolicies | None = None) -> None:
        self.cluster = cluster
        self.packer = Packer()
        self._policies = policies

    def observe(self, pod: Pod) -> None:
        """Teaches the packer the mix. Call it once for each pod that arrives."""
        if not pod.unjudged:  # Its rules would be judged again and again, however many they are.
            self.packer.observe(pod, self.cluster)

    def place(self, pod: Pod) -> Placement | Refusal:
        return self.find(pod) or refuse_pod(pod) or self.explain(pod).refusal()

    def find(self, pod: Pod, among: Mask | None = None) -> Placement | None:
        """The best place, if need be among some of the cluster's rows. It books nothing."""
        if refuse_pod(pod):
            return None
        cards = cards_of(pod)
        view, (costs, first_chips) = self._candidates(pod, cards, among)
        if not len(view):
            return None
        for position in self._best_first(pod, view, costs):
            load, row = view.load(position), view.rows[position]
            first = [list(load.chips)[int(first_chips[row])]] if first_chips[row] >= 0 else []
            assignment = cards.assign(load, first)
            if not isinstance(assignment, Refusal):
                return Placement(load.node.name, assignment)
            costs[row] = np.inf  # It is not asked again until it changes.
        return None

    def ranked_rows(self, pod: Pod) -> Rows:
        """Of the `candidates`, best first."""
        view, (costs, _) = self._candidates(pod, cards_of(pod), None)
        return view.rows[list(self._best_first(pod, view, costs))] if len(view) else view.rows

    def candidates(self, pod: Pod) -> View:
        """The nodes that pass every rule, though a few may not fit all containers together."""
        return self._candidates(pod, cards_of(pod), None)[0]

    def open_rows(self, pod: Pod) -> Mask:
        """The nodes that pass the rules on a single node."""
        is_open: Mask = self._ranking(pod, cards_of(pod), self._local_rules(pod))[0] < np.inf
        return is_open

    def could_fit(self, pod: Pod) -> bool:
        """Whether some node would take the pod once other pods had ended."""
        cards, local = cards_of(pod), self._local_rules(pod)

        def could_pass(rules: Iterable[Rule], view: View) -> Mask:
            passed = view.everywhere()
            for rule in rules:
                passed &= rule.could_pass(view) if passed.any() else False
            return passed

        suited = self.cluster.by_node.get(
            ("suited", cards, local),
            lambda rows: could_pass((*local, cards), View(self.cluster, rows)),
        )
        others = (rule for rule in self.rules(pod, cards) if not rule.local)
        return bool(could_pass(others, View(self.cluster).where(suited)).any())

    def shape(self, pod: Pod) -> Hashable:
        """Pods of one shape pass the rules on a single node alike."""
        return cards_of(pod), self._local_rules(pod)

    def minds_neighbours(self, pod: Pod) -> bool:
        return bool(pod.mounts) or any(True for _ in pod_rules(pod, self.cluster))

    def warm_up(self) -> None:
        """Works out now what the first decision would otherwise wait for."""
        view = View(self.cluster)
        _ = ChipTable(view).fields, hardware_kinds(view), view.free("cpu"), view.free("memory")
        all_chip_types(self.cluster)

    def book(self, pod: Pod, placement: Placement) -> Pod:
        booked = pod.on(placement.node, placement.assignment)
        self.cluster.book(booked, placement.node)
        return booked

    def explain(self, pod: Pod) -> Explanation:
        """For a pod that `find` has no place for."""
        cards = cards_of(pod)
        return explain(self.rules(pod, cards), cards, View(self.cluster))

    def rules(self, pod: Pod, cards: Cards) -> list[Rule]:
        return [
            *quota_rules(pod, self.cluster),
            *queue_rules(pod, self.cluster),
            *node_rules(pod),
            cards,
            *room_rules(pod),
            *volume_rules(pod, self.cluster),
            *pod_rules(pod, self.cluster),
        ]

    def _candidates(self, pod: Pod, cards: Cards, among: Mask | None) -> tuple[View, Floats]:
        rules = self.rules(pod, cards)
        local = tuple(rule for rule in rules if rule.local and rule is not cards)
        ranking = self._ranking(pod, cards, local)
        open_rows = ranking[0] < np.inf
        view = View(self.cluster, (open_rows if among is None else open_rows & among).nonzero()[0])
        for rule in rules:
            if not rule.local and len(view):
                view = view.where(rule.passes(view))
        return view, ranking

    def _best_first(self, pod: Pod, view: View, costs: Floats) -> Iterator[int]:
        marks = liking(pod, view)
        if self._policies:
            marks += self._policies.liking(pod, view)
        return view.best_first(-marks, view.pick(costs))

    def _local_rules(self, pod: Pod) -> tuple[Rule, ...]:
        return *node_rules(pod), *room_rules(pod)

    def _ranking(self, pod: Pod, cards: Cards, local: tuple[Rule, ...]) -> Floats:
        return self.cluster.by_load.get(
            (cards, local), lambda rows: self._rank(pod, cards, local, rows), self.packer.edition
        )

    def _rank(self, pod: Pod, cards: Cards, rules: Sequence[Rule], rows: Rows) -> Floats:
        """For each node a cost, infinite where a rule fails, and the chip to take first."""
        ranking = np.full((2, len(rows)), np.inf)
        view = View(self.cluster, rows)
        passed = view.everywhere()
        for rule in rules:
            passed &= rule.passes(view)
            if not passed.any():
                return ranking
        chips = ChipTable(view.where(passed))
        rooms = cards.rooms(chips)
        enough = cards.has_enough(rooms, chips.view)
        if not enough.all():
            passed[passed] = enough
            chips, rooms = ChipTable(chips.view.where(enough)), [room[:, enough] for room in rooms]
        if len(chips.view):
            costs, first_chips = self.packer.rank(pod, chips, rooms)
            ranking[:, passed] = costs + topology_cost(cards.requests, chips, rooms), first_chips
        return ranking


def place(pod: Pod, loads: Iterable[NodeLoad]) -> Placement | Refusal:
    """For a single decision. A `Placer` keeps what it has worked out for the next."""
    return Placer(Cluster.of(loads)).place(pod)


def cards_of(pod: Pod) -> Cards:
    return Cards(pod.requests, multi_node=pod.rank is not None and pod.rank.of > 1)


def refuse_pod(pod: Pod) -> Refusal | None:
    """What no node could mend."""
    if pod.invalid:
        return Refusal(pod.invalid, lasting=True)
    if mark := next((each for each in pod.unjudged if each.endswith("/vgpu-mode=mig")), None):
        return Refusal(
            f"{mark} is not served, since no MIG instance is made on demand. Remove it for a soft "
            "slice, or remove it and ask for an instance by name, such as nvidia.com/mig-1g.10gb",
            lasting=True,
        )
    if pod.unjudged:
        return Refusal(
            f"kubexpu cannot judge {' or '.join(pod.unjudged)}, so it will not place this pod. "
            "Remove that, or for whole cards label the pod kubexpu.io/webhook=ignore and leave it "
            "to the default scheduler",
            lasting=True,
        )
    for request in pod.requests:
        if not request.names:
            return Refusal(
                f"container {request.container} asks for cards under names that kubexpu's webhook "
                "must translate, and the webhook did not see this pod; create it again",
                lasting=True,
            )
    return None
