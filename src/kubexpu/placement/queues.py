"""The rules that a pod's queue sets: its cap, and other queues' guarantees."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from kubexpu.model.cluster import Pod
from kubexpu.model.meters import CardMeter
from kubexpu.model.queues import Queue
from kubexpu.placement.allowance import Allowance, Charged
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Mask
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.shares import SLACK, Shares
from kubexpu.placement.stock import capacity, idle
from kubexpu.placement.view import View

__all__ = ["Shares", "queue_rules", "refuse_queue"]

NAMED_QUEUES = 3


def refuse_queue(name: str, cluster: Cluster) -> Refusal | None:
    objection = cluster.index(Shares).tree.objection(name)
    return Refusal(objection, lasting=True) if objection else None


def queue_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    if not cluster.objects(Queue) or not (name := pod.queue):
        return
    shares = cluster.index(Shares)
    for queue in shares.tree.line(name):
        for cap in queue.capability:
            yield Cap(pod, cap, shares.used(queue.name, cap.meter), f"queue {queue.name}")
    for limit in shares.tree.guarantors.values():
        if limit.meter in pod.demand or (pod.requests and isinstance(limit.meter, CardMeter)):
            yield Guarantees(pod, limit, name)


class Cap(Allowance, frozen=True):
    name: ClassVar[str] = "queue cap"


class Guarantees(Charged, frozen=True):
    """The pod leaves idle what other queues are guaranteed and do not use."""

    name: ClassVar[str] = "queue guarantees"
    queue: str

    def passes(self, view: View) -> Mask:
        shares, meter = view.cluster.index(Shares), self.limit.meter
        if not (kept := sum(self._kept(shares).values())):
            return view.everywhere()
        own = self._own_guarantee(shares) - float(shares.used(self.queue, meter))
        return self.within(max(idle(view.cluster, meter) - kept, own) * SLACK, view)

    def could_pass(self, view: View) -> Mask:
        shares, meter = view.cluster.index(Shares), self.limit.meter
        kept = sum(shares.tree.unused_guarantees(self.queue, meter, lambda _: 0).values())
        if not kept:
            return view.everywhere()
        most = max(capacity(view.cluster, meter) - kept, self._own_guarantee(shares))
        return self.within(most * SLACK, view)

    def explain(self, view: View) -> Miss:
        node, charge = self.cheapest(view)
        kept, figure = self._kept(view.cluster.index(Shares)), self.limit.figure
        names = sorted(filter(kept.__getitem__, kept), key=lambda name: (-kept[name], name))
        whom = ", ".join(names[:NAMED_QUEUES]) + (" and more" if names[NAMED_QUEUES:] else "")
        return Miss(
            node,
            f"{figure(idle(view.cluster, self.limit.meter))} {self.limit.name} are idle in the "
            f"cluster, {figure(sum(kept.values()))} are guaranteed to queue {whom or 'none'}, "
            f"and the pod needs {figure(charge)}",
        )

    def _kept(self, shares: Shares) -> dict[str, float]:
        used = partial(shares.used_alone, meter=self.limit.meter)
        return shares.tree.unused_guarantees(self.queue, self.limit.meter, used)

    def _own_guarantee(self, shares: Shares) -> float:
        return shares.tree.guarantees[self.limit.meter].get(self.queue, 0)
