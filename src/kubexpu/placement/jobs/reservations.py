"""Keeps room for the job that has waited longest, so that smaller ones cannot starve it."""

import math
from collections.abc import Sequence
from datetime import datetime

from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.claims import Patience
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.holds import Hold, Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.line import Cure

RESERVATION_SECONDS = 60
"""After this it is planned again, since other nodes may by then be nearer to empty."""


class Reservations:
    """One for each vendor's cards. None is made until a later job is about to overtake, as up to
    then no room is lost."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._roster = judge.roster
        self._unreservable: dict[str, float] = {}

    def make_ahead_of(self, gang: Gang, now: float) -> None:
        roster, vendors = self._roster, _vendors(gang.job)
        for first in roster.line.hopeful():
            if first.order >= gang.job.order:
                return
            if self._unreservable.get(first.key, 0) > now or not vendors & _vendors(first):
                continue
            if hold := roster.holds.by_job.get(first.key):
                if hold.purpose is Purpose.RESERVATION and hold.pods:
                    return
            elif now - _seconds(first.created) >= roster.terms.reserve_after_seconds:
                with self._judge.own_room(gang.job):
                    overtakes = self._judge.would_start(gang)
                if not overtakes or self._reserve(first, now):
                    return

    def _reserve(self, job: Job, now: float) -> bool:
        roster, until = self._roster, now + RESERVATION_SECONDS
        gang = self._judge.gang(job)
        later = [
            hold
            for hold in roster.holds.by_job.values()
            if hold.purpose is Purpose.RESERVATION and hold.yields_to(job)
            if _vendors(hold.job) & _vendors(job)
        ]
        with roster.holds.lifted(later):
            pods, awaited = (
                self._judge.would_start_instead(gang.in_no_queue(), Patience())
                if isinstance(gang, Gang)
                else ([], [])
            )
        if not pods or not isinstance(gang, Gang):
            self._unreservable = {key: end for key, end in self._unreservable.items() if end > now}
            self._unreservable[job.key] = until
            return False
        for hold in later:
            roster.drop_hold(hold.job.key)
        capped = self._is_capped(job, pods)
        # Room that is free, and that its queue's cap keeps it from using, is not left idle.
        kept = [] if capped and not awaited else pods
        roster.holds.keep(Hold(job, Purpose.RESERVATION, kept, until, tuple(awaited), capped))
        roster.line.park(job, Cure.ROOM, job.key)
        return bool(kept)

    def _is_capped(self, job: Job, pods: Sequence[Pod]) -> bool:
        cluster, shares = self._roster.cluster, self._roster.shares
        caps = [(queue, cap) for queue in shares.tree.line(job.queue) for cap in queue.capability]
        with cluster.trial():
            for pod in pods if caps else ():
                cluster.book(
                    job.waiting[pod.uid].on(pod.node or "", pod.assignment), pod.node or ""
                )
            return any(shares.used(queue.name, cap.meter) > cap.amount for queue, cap in caps)


def _vendors(job: Job) -> set[str]:
    pods = job.waiting.values()
    return {request.vendor for pod in pods for request in pod.requests} or {"none"}


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else -math.inf
