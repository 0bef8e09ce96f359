"""Questions about a job that leave the cluster as it was."""

from contextlib import AbstractContextManager
from itertools import islice

from kubexpu.model.cluster import Pod
from kubexpu.model.queues import Queue
from kubexpu.placement.jobs.claims import Claim
from kubexpu.placement.jobs.clearing import Clearing
from kubexpu.placement.jobs.gang import Gang, read_gang
from kubexpu.placement.jobs.holds import Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.network import refuse_tier
from kubexpu.placement.jobs.roster import Roster
from kubexpu.placement.jobs.seating import Seating
from kubexpu.placement.nodes import Placer
from kubexpu.placement.queues import refuse_queue
from kubexpu.placement.refusal import Refusal


class Judge:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._cluster, self._holds, self._tiers = roster.cluster, roster.holds, roster.terms.tiers

    def gang(self, job: Job) -> Gang | Refusal:
        hold = self._holds.by_job.get(job.key)
        lost = hold.pods if hold and hold.purpose is not Purpose.RESERVATION else ()
        gang = read_gang(job, self._cluster, lost)
        if isinstance(gang, Refusal):
            return gang
        # Closing a queue lets its running jobs finish, for which they may need a replacement.
        underway = any(job.running()) or (hold and hold.purpose is Purpose.REPLACEMENT)
        closed = None if underway else refuse_queue(job.queue, self._cluster)
        return closed or refuse_tier(gang.nearness, self._tiers) or gang

    def seating(self, gang: Gang, placer: Placer | None = None) -> Seating:
        return Seating(gang, placer or self.roster.placer, self._tiers)

    def own_room(self, job: Job) -> AbstractContextManager[None]:
        """While it lasts, the room that is kept for the job is free."""
        return self._holds.lifted(filter(None, [self._holds.by_job.get(job.key)]))

    def would_start(self, gang: Gang) -> list[Pod]:
        with self._cluster.trial():
            return self.seating(gang).seat()

    def would_start_instead(self, gang: Gang, claim: Claim) -> tuple[list[Pod], list[Pod]]:
        """Where its members would go, and the pods that would have to be gone."""
        roster = self.roster
        with self._cluster.trial():
            clearing = Clearing(gang, roster.placer, self._tiers, roster.vacant.placer(), claim)
            seated, gone = clearing.clear()
            return (seated, gone) if seated and claim.is_fair() else ([], [])

    def could_ever_start(self, gang: Gang) -> bool:
        if gang.job.sample.gang is None:
            return self.roster.placer.could_fit(gang.waiting[0])
        if gang.job.could_start_in == self.roster.edition:
            return True
        vacant = self.roster.vacant.placer()
        with vacant.cluster.trial():
            for pod in gang.placed:
                vacant.cluster.book(pod, pod.node or "")
            seated = self.seating(gang.without_neighbours(), vacant).seat()
        gang.job.could_start_in = self.roster.edition if seated else None
        return bool(seated)

    def barring(self, job: Job) -> Job | None:
        """The job that must start first."""
        holds = self._holds.by_job.values()
        firsts = [
            each.job for each in holds if job.queue in each.bars and each.job.wants_same_cards(job)
        ]
        if self.roster.shares.is_strict(job.queue):
            waiting = (each for each in self.roster.line.hopeful() if each.queue == job.queue)
            firsts += islice(waiting, 1)
        first = min(firsts, key=lambda each: each.order, default=None)
        if not first or first.order >= job.order:
            return None
        # A running gang takes nobody's turn, nor does a job for whose room the queue already pays.
        own = self._holds.by_job.get(job.key)
        is_charged = own is not None and own.purpose is not Purpose.RESERVATION
        return None if is_charged or any(job.running()) else first

    def is_contended(self, job: Job, *also: Job) -> bool:
        """Whether another queue waits for the same cards."""
        waiting = (*also, *self.roster.line.hopeful())
        return any(each.queue != job.queue and each.wants_same_cards(job) for each in waiting)

    def has_queues(self) -> bool:
        return bool(self._cluster.objects(Queue))
