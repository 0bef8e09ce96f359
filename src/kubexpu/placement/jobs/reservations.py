"""Keeps room for the job that has waited longest, so that smaller ones cannot starve it."""

from collections.abc import Iterator
from functools import cache

from kubexpu.placement.jobs.claims import Patience
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.holds import Hold, Purpose
from kubexpu.placement.jobs.job import Job, seconds_of
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.line import Cure
from kubexpu.placement.jobs.precedence import is_ahead, yields

RESERVATION_SECONDS = 60
"""After this it is planned again, since other nodes may by then be nearer to empty."""
SECONDS_PER_MEMBER = 0.5
"""It keeps planning for a large gang to a small part of the time."""


class Reservations:
    """One for each vendor's cards, and one for jobs without cards. None is made until a later job
    is about to overtake, as up to then no room is lost."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._roster, self._shares = judge.roster, judge.roster.shares
        self._unreservable: dict[str, float] = {}

    def make_ahead_of(self, gang: Gang, now: float) -> None:
        job, holds = gang.job, self._roster.holds.by_job
        served: list[Job] = []

        @cache
        def overtakes() -> bool:
            with self._judge.own_room(job):
                return bool(self._judge.would_start(gang))

        for first in self._rivals_ahead_of(job):
            if any(map(first.wants_same_cards, served)):
                continue
            if first.key not in holds and self._is_due(first, now):
                if not overtakes():
                    return
                self._reserve(first, job, now)
            if (hold := holds.get(first.key)) and hold.purpose is Purpose.RESERVATION and hold.pods:
                if first.wants_same_cards(job):
                    return
                served.append(first)

    def _rivals_ahead_of(self, job: Job) -> Iterator[Job]:
        """Jobs without cards are everybody's rivals, for CPU and memory."""
        for first in self._roster.line.hopeful():
            if first.order >= job.order and not self._judge.has_queues():
                return
            are_rivals = not (first.vendors and job.vendors) or first.wants_same_cards(job)
            if are_rivals and is_ahead(first, job, self._shares):
                yield first

    def _is_due(self, job: Job, now: float) -> bool:
        return (
            now - seconds_of(job.created) >= self._roster.terms.reserve_after_seconds
            and self._unreservable.get(job.key, 0) <= now
            and not self._judge.barring(job)
        )

    def _reserve(self, job: Job, overtaker: Job, now: float) -> None:
        roster, gang = self._roster, self._judge.gang(job)
        until = now + max(RESERVATION_SECONDS, SECONDS_PER_MEMBER * len(job.waiting))
        later = [
            hold
            for hold in roster.holds.by_job.values()
            if hold.purpose is Purpose.RESERVATION and hold.pods
            if hold.job.wants_same_cards(job) and yields(hold, job, self._shares)
        ]
        with roster.holds.lifted(later):
            pods, awaited = (
                self._judge.would_start_instead(gang.in_no_queue(), Patience(gang, now))
                if isinstance(gang, Gang)
                else ([], [])
            )
        hold = Hold(job, Purpose.RESERVATION, pods, until, tuple(awaited))
        if pods and self._judge.has_queues():
            self._hold_to_limits(hold, overtaker, now)
        if not (hold.pods or hold.bars):
            self._unreservable = {key: end for key, end in self._unreservable.items() if end > now}
            self._unreservable[job.key] = until
            return
        for each in later if hold.pods else ():
            roster.drop_hold(each.job.key)
        roster.holds.keep(hold)
        roster.line.park(job, Cure.ROOM, job.key)
        roster.line.stir(Cure.ROOM)  # It may have been about to be tried.

    def _hold_to_limits(self, hold: Hold, overtaker: Job, now: float) -> None:
        """Where a cap or a share holds the job back, it is its queue that must drain, and room that
        the job could not use yet is not left idle."""
        job, shares, cluster = hold.job, self._shares, self._roster.cluster
        with cluster.trial():
            for pod in hold.pods:
                assert pod.node
                cluster.book(job.waiting[pod.uid].on(pod.node, pod.assignment), pod.node)
            hold.bars = self._over_a_cap(job.queue)
            for pod in hold.awaited:
                cluster.release(pod.uid)
            borrows = not shares.within_deserved(job.queue)
        if borrows and self._judge.is_contended(job, overtaker):
            is_too_large = not shares.is_share_enough(job.queue, hold.pods)
            if is_too_large and not self._roster.turns.is_due(job, now):
                hold.pods, hold.bars = [], frozenset()
            elif not shares.is_idle(job.queue):
                hold.pods, hold.bars = [], hold.bars | {job.queue}
        if hold.bars and not (hold.pods and hold.awaited):
            hold.pods, hold.awaited = [], ()

    def _over_a_cap(self, queue: str) -> frozenset[str]:
        shares = self._shares
        return frozenset(
            name
            for each in shares.tree.line(queue)
            if any(shares.used(each.name, cap.meter) > cap.amount for cap in each.capability)
            for name in shares.tree.family(each.name)
        )
