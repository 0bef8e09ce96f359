"""What each queue uses, wants and deserves, and so whose turn it is and who must give way."""

import math
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction

from kubexpu.model.charges import Bill, ChipTypes, least_charge
from kubexpu.model.cluster import Pod
from kubexpu.model.meters import Amount, CardMeter, Limit, Meter, limit_on
from kubexpu.model.queues import Queue
from kubexpu.placement.accounts import Accounts, bill_of
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.queue_tree import QueueTree
from kubexpu.placement.standings import Description, Standing
from kubexpu.placement.stock import all_chip_types, capacity

NO_QUEUE = ""
"""The account of other schedulers' pods."""
STAND_IN = "held/"
"""Before a pod's uid: it stands for that pod in room that is kept."""
SLACK = 1 + 1e-9
"""Charges and caps are exact, but shares of the cluster are floats."""

_HOST = (limit_on("cpu"), limit_on("memory"))


class Shares:
    """An index. Use follows trials, and demand does not: were a victim's demand to vanish with
    it, its queue would deserve the room back as soon as its pods were made again."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._booked: Accounts[str] = Accounts()
        self._leaving: Accounts[str] = Accounts()
        self._demand: Accounts[str] = Accounts()
        self._waiting: dict[str, tuple[str, Bill]] = {}
        self._unsettled: set[str] = set()
        self._tree = cluster.edition(Queue), QueueTree(cluster.objects(Queue))
        self._chips: tuple[int, ChipTypes] = -1, frozenset()
        self._basis: tuple[int, ...] = ()
        self._deserved: dict[Meter, dict[str, float]] = {}
        self._judged: dict[str, list[Limit]] = {}

    def add(self, pod: Pod) -> None:
        queue, bill = pod.queue, bill_of(pod, self._cluster)
        if queue == NO_QUEUE and pod.uid.startswith(STAND_IN):
            return  # A reservation makes the cluster no smaller.
        self._booked.put(queue, bill)
        if pod.terminating:
            self._leaving.put(queue, bill)
        self._changed(pod.uid.removeprefix(STAND_IN))

    def remove(self, pod: Pod) -> None:
        self._booked.drop(pod.uid)
        self._leaving.drop(pod.uid)
        self._changed(pod.uid.removeprefix(STAND_IN))

    def want(self, pod: Pod) -> None:
        """It waits. Call again if its queue changes. Booked as well, it still counts once."""
        bill = Bill(pod, choice=self._chip_types())
        self._waiting[pod.uid] = pod.queue, bill
        self._changed(pod.uid)

    def unwant(self, pod: Pod) -> None:
        if self._waiting.pop(pod.uid, None):
            self._changed(pod.uid)

    @property
    def tree(self) -> QueueTree:
        if self._tree[0] != (edition := self._cluster.edition(Queue)):
            self._tree = edition, QueueTree(self._cluster.objects(Queue))
            self._judged = {}
        return self._tree[1]

    def used(self, queue: str, meter: Meter) -> Amount:
        """With its children."""
        return sum(self._booked.total(name, meter) for name in self.tree.family(queue))

    def used_alone(self, queue: str, meter: Meter) -> float:
        return float(self._booked.total(queue, meter))

    def deserved(self, queue: str, meter: Meter) -> float:
        self._chip_types()
        self._settle()
        cluster, demand = self._cluster, self._demand
        basis = cluster.edition(Queue), cluster.by_node.time, demand.edition
        if basis != self._basis:
            self._basis, self._deserved = basis, {}
        if meter not in self._deserved:
            demands = {name: float(demand.total(name, meter)) for name in demand.in_use()}
            pool = capacity(cluster, meter) - demands.pop(NO_QUEUE, 0)
            demands = {name: amount for name, amount in demands.items() if amount}
            self._deserved[meter] = self.tree.divide(pool, meter, demands)
        return self._deserved[meter].get(queue, 0)

    def order(self, queue: str) -> tuple[int, float]:
        """Lower goes first: by priority, then by the largest part of a deserved share in use."""
        priority = -self.tree[queue].priority
        if all(name in (queue, NO_QUEUE) for name in self._demand.in_use()):
            return priority, 0
        return priority, max(self._saturation(queue, each.meter) for each in self._limits(queue))

    def within_deserved(self, queue: str) -> bool:
        return all(self._saturation(queue, each.meter) <= SLACK for each in self._limits(queue))

    def is_share_enough(self, queue: str, pods: Iterable[Pod]) -> bool:
        """For these placed pods, were they the queue's only ones."""
        bills = [bill_of(pod, self._cluster) for pod in pods]
        return all(
            sum(bill.charge(each.meter) for bill in bills)
            <= self.deserved(queue, each.meter) * SLACK
            for each in self._limits(queue)
        )

    def is_idle(self, queue: str) -> bool:
        return queue not in self._booked.in_use()

    def lacks_guarantee(self, queue: str) -> bool:
        promises = ((each, limit) for each in self.tree.line(queue) for limit in each.guarantee)
        return any(self.used(each.name, limit.meter) < limit.amount for each, limit in promises)

    def may_give_up(self, queue: str, victims: Iterable[Pod], claimants: Collection[Pod]) -> bool:
        """The victims are still booked. Ask for one pod or gang at a time, releasing each in a
        trial before the next, so that none is taken from a queue that is no longer above."""
        tree = self.tree
        shared = {each.name for pod in claimants for each in tree.line(pod.queue)}
        losers = [each for each in tree.line(queue) if each.name not in shared]
        if queue == NO_QUEUE or not losers or not all(each.reclaimable for each in losers):
            return False
        lost = [entry[1] for pod in victims if (entry := self._booked.entry(pod.uid))]
        asked = [Bill(pod, choice=self._chip_types()) for pod in claimants]

        def staying(name: str, meter: Meter) -> Amount:
            leaving = sum(self._leaving.total(each, meter) for each in tree.family(name))
            return self.used(name, meter) - leaving

        def is_owed(meter: Meter) -> bool:
            return staying(queue, meter) > self.deserved(queue, meter) * SLACK and all(
                any(bill.charge(meter) for bill in bills) for bills in (lost, asked)
            )

        def keeps(loser: str, guarantee: Limit) -> bool:
            loss = sum(bill.charge(guarantee.meter) for bill in lost)
            return not loss or staying(loser, guarantee.meter) - loss >= guarantee.amount

        return any(is_owed(each.meter) for each in self._limits(queue)) and all(
            keeps(loser.name, guarantee) for loser in losers for guarantee in loser.guarantee
        )

    def is_strict(self, queue: str) -> bool:
        return self.tree[queue].strict

    def could_ever_hold(self, queue: str, amounts: Mapping[str, int]) -> bool:
        """Whether a PodGroup's `minResources` are within the caps of the queue and its parents."""
        caps = (cap for each in self.tree.line(queue) for cap in each.capability)
        return all(least_charge(cap.meter, amounts) <= cap.amount for cap in caps)

    def describe(self, queue: str) -> Description:
        """Every resource that the queue uses, wants or has a cap on."""
        judged, caps = self._limits(queue), self.tree[queue].capability
        standings = []
        for limit in {each.meter: each for each in (*judged, *caps)}.values():
            used, cap = self.used(queue, limit.meter), self.tree.caps[limit.meter].get(queue)
            is_judged = any(each.meter == limit.meter for each in judged)
            deserved = self.deserved(queue, limit.meter) if is_judged else None
            if used or deserved or cap is not None:
                standings.append(
                    Standing(
                        limit.name,
                        limit.figure(used),
                        None if deserved is None else limit.figure(deserved),
                        None if cap is None else limit.figure(cap),
                    )
                )
        return Description(queue, tuple(standings))

    def allocated(self, queue: str) -> dict[str, Amount]:
        """Under the names that the nodes offer and those that the queue uses, in their units."""
        own = self.tree[queue]
        limits = *_HOST, limit_on("pods"), *self._cards(), *own.guarantee, *own.deserved
        return {
            limit.name: used if limit.unit == 1 else Fraction(used, limit.unit)
            for limit in (*limits, *own.capability)
            if (used := self.used(queue, limit.meter))
        }

    def _saturation(self, queue: str, meter: Meter) -> float:
        if not (used := float(self.used(queue, meter))):
            return 0
        deserved = self.deserved(queue, meter)
        return used / deserved if deserved else math.inf

    def _limits(self, queue: str) -> list[Limit]:
        """The resources in which the queue's share is judged."""
        stated = [limit for each in self.tree.line(queue) for limit in each.deserved]
        self._chip_types()
        if queue not in self._judged:
            cards = [each.meter for each in stated if isinstance(each.meter, CardMeter)]
            # A share by weight must not undo a stated share of the same cards, or of their hosts.
            unstated = [
                each
                for each in self._cards()
                if not any(_overlap(each.meter, meter) for meter in cards)
            ]
            self._judged[queue] = [*stated, *unstated, *(() if cards else _HOST)]
        return self._judged[queue]

    def _cards(self) -> list[Limit]:
        return [*map(limit_on, sorted({each.model.resource for each in self._chip_types()}))]

    def _chip_types(self) -> ChipTypes:
        """When they change, so may what the waiting pods would cost."""
        time, known = self._chips
        if time != self._cluster.by_node.time:
            if (found := all_chip_types(self._cluster)) != known:
                known, self._judged = found, {}
                for uid, (queue, bill) in self._waiting.items():
                    self._waiting[uid] = queue, Bill(bill.pod, choice=known)
                    self._changed(uid)
            self._chips = self._cluster.by_node.time, known
        return known

    def _changed(self, uid: str) -> None:
        self._unsettled.add(uid)
        self._settle()

    def _settle(self) -> None:
        while self._unsettled and not self._cluster.in_trial:
            uid = self._unsettled.pop()
            booked = self._booked.entry
            if entry := booked(uid) or self._waiting.get(uid) or booked(STAND_IN + uid):
                self._demand.put(*entry, uid)
            else:
                self._demand.drop(uid)


def _overlap(one: Meter, other: CardMeter) -> bool:
    """`Ascend910` and `Ascend910B3-memory` are about the same chips."""
    if isinstance(one, str) or one.vendor is not other.vendor:
        return False
    kind, family = other.kind or "", one.kind or ""
    return not kind or kind == family or (family == "Ascend910" and kind.startswith(family))
