"""Holds to their quota the pods that get a node without our scheduler."""

import asyncio

from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.line import Cure
from kubexpu.placement.jobs.roster import Roster
from kubexpu.placement.quotas import Quotas
from kubexpu.placement.refusal import Refusal
from kubexpu.scheduler.picture import Item

ARRIVAL_SECONDS = 5
"""A pod that the watch has not shown by then was refused by a later step of admission."""


class QuotaGate:
    """Such a pod counts from the moment it is admitted, so that a burst cannot overshoot. Every
    replica has a gate, as every replica answers the webhook."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._quotas = roster.cluster.index(Quotas)
        self._arriving: dict[str, asyncio.TimerHandle] = {}

    def admit(self, pod: Pod, *, dry_run: bool) -> Refusal | None:
        bypasses = bool(pod.node) or self._is_foreign(pod)
        refusal = self._quotas.refuse(pod, can_wait=not bypasses)
        if bypasses and pod.requests and not refusal and not dry_run:
            self._quotas.expect(pod)
            loop = asyncio.get_running_loop()
            self._arriving[pod.uid] = loop.call_later(ARRIVAL_SECONDS, self.on_change, pod, None)
        return refusal

    def on_change(self, old: Item | None, new: Item | None) -> None:
        pod = new or old
        if not isinstance(pod, Pod) or not pod.requests:
            return
        if timer := self._arriving.pop(pod.uid, None):
            timer.cancel()
        if new and self._is_foreign(pod) and not (pod.node or pod.finished):
            self._quotas.expect(pod)
        elif self._quotas.forget(pod):
            self._roster.line.stir(Cure.ROOM)

    def _is_foreign(self, pod: Pod) -> bool:
        return pod.scheduler not in self._roster.terms.schedulers
