"""Holds a namespace's pods to the lines of its ResourceQuotas that are about cards."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from kubexpu.model.charges import Bill
from kubexpu.model.cluster import Pod
from kubexpu.model.meters import Amount, Meter
from kubexpu.model.quotas import Quota
from kubexpu.model.scopes import Scopes
from kubexpu.placement.accounts import Accounts, bill_of
from kubexpu.placement.allowance import Allowance
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.stock import all_chip_types


class QuotaLine(Allowance, frozen=True):
    name: ClassVar[str] = "quota"


class Quotas:
    """An index. It counts the booked pods, and those that will get a node without asking us."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._accounts: dict[str, Accounts[Scopes]] = defaultdict(Accounts)
        self._expected: dict[str, Bill] = {}
        self._edition = 0
        self._by_namespace: dict[str, list[Quota]] = {}

    def add(self, pod: Pod) -> None:
        if pod.requests:
            self._accounts[pod.namespace].put(pod.scopes, bill_of(pod, self._cluster))

    def remove(self, pod: Pod) -> None:
        if pod.requests:
            self._restore(pod)

    def expect(self, pod: Pod) -> None:
        """Counts a pod from now until `forget`, and only once if it is booked meanwhile."""
        self._expected[pod.uid] = self._prospect(pod)
        if not self._cluster.pod(pod.uid):
            self._restore(pod)

    def forget(self, pod: Pod) -> bool:
        """Returns whether that made room."""
        if not self._expected.pop(pod.uid, None) or self._cluster.pod(pod.uid):
            return False
        self._restore(pod)
        return True

    def rules(self, pod: Pod) -> Iterator[QuotaLine]:
        for quota in self._of(pod.namespace):
            for limit in quota.limits if quota.selects(pod.scopes) else ():
                yield QuotaLine(pod, limit, self.used(quota, limit.meter), f"quota {quota.name}")

    def used(self, quota: Quota, meter: Meter) -> Amount:
        accounts = self._accounts[quota.namespace]
        return sum(accounts.total(each, meter) for each in accounts.in_use() if quota.selects(each))

    def refuse(self, pod: Pod, *, can_wait: bool) -> Refusal | None:
        """For a pod that is being created. One that our scheduler will place can wait for room."""
        if not (rules := list(self.rules(pod))):
            return None
        dearest = self._prospect(pod)
        cheapest = replace(dearest, cheapest=True)
        for rule in rules:
            if (least := cheapest.charge(rule.limit.meter)) > rule.limit.amount:
                return Refusal(rule.excess(least), lasting=True)
        for rule in () if can_wait else rules:
            if (most := dearest.charge(rule.limit.meter)) and most > rule.limit.amount - rule.used:
                return Refusal(rule.excess(most))
        return None

    def _prospect(self, pod: Pod) -> Bill:
        if pod.node:
            return bill_of(pod, self._cluster)
        return Bill(pod, choice=all_chip_types(self._cluster))

    def _restore(self, pod: Pod) -> None:
        """Counts a pod that is not booked."""
        accounts = self._accounts[pod.namespace]
        if expected := self._expected.get(pod.uid):
            accounts.put(pod.scopes, expected)
        else:
            accounts.drop(pod.uid)
            if not accounts.in_use():
                del self._accounts[pod.namespace]

    def _of(self, namespace: str) -> list[Quota]:
        if self._edition != (edition := self._cluster.edition(Quota)):
            self._edition, self._by_namespace = edition, {}
            for _, quota in sorted(self._cluster.objects(Quota).items()):
                if quota.limits:
                    self._by_namespace.setdefault(quota.namespace, []).append(quota)
        return self._by_namespace.get(namespace, [])


def quota_rules(pod: Pod, cluster: Cluster) -> Iterator[QuotaLine]:
    if pod.requests and cluster.objects(Quota):
        yield from cluster.index(Quotas).rules(pod)
