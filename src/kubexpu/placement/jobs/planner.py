"""Decides for one job after another. It books what it decides, and the caller carries that out."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.claims import Preemption, Priorities
from kubexpu.placement.jobs.gang import Gang, Quorum
from kubexpu.placement.jobs.holds import Hold, Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.line import Cure
from kubexpu.placement.jobs.precedence import yields
from kubexpu.placement.jobs.reservations import Reservations
from kubexpu.placement.jobs.roster import LET_GO_SECONDS, Roster
from kubexpu.placement.refusal import Refusal

EVICTION_SECONDS = 30
"""Freed room is kept for this long past the victims' grace period."""


@dataclass(frozen=True)
class Start:
    job: Job
    pods: Sequence[Pod]


@dataclass(frozen=True)
class Evict:
    job: Job
    victims: Sequence[Pod]


@dataclass(frozen=True)
class Wait:
    job: Job


@dataclass(frozen=True)
class Settle:
    """The gang is whole, and its pods do not say so yet."""

    job: Job


@dataclass(frozen=True)
class LetGo:
    """Part of the gang was bound, and the rest could not be."""

    job: Job


Decision = Start | Evict | Wait | Settle | LetGo


class Planner:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.judge = Judge(roster)
        self._line, self._holds = roster.line, roster.holds
        self._priorities = roster.cluster.index(Priorities)
        self._reservations = Reservations(self.judge)

    def step(self) -> Decision | None:
        """None when there is nothing to decide until something changes, or `next_time` comes."""
        now = self.roster.clock()
        self.roster.drop_expired_holds(now)
        if self.roster.turns.end_those_over(now):
            self._line.stir(Cure.ROOM)
        if decision := self._next_unsettled(now):
            return decision
        job = self._line.take(now)
        return self._decide(job, now) if job else None

    def next_time(self) -> float:
        holds = (hold.until for hold in self._holds.by_job.values())
        deadlines = (*holds, self.roster.turns.next_time(), *self.roster.unsettled.values())
        return min((self._line.next_time(), *deadlines))

    def take_over(self) -> None:
        """Forgets what an earlier term had begun. Half-placed gangs get their full time anew."""
        roster = self.roster
        roster.give_back(list(roster.assumed))
        for hold in list(self._holds.by_job.values()):
            if hold.purpose is not Purpose.REPLACEMENT:
                roster.drop_hold(hold.job.key)
        for job in roster.jobs.values():
            if job.waiting:
                self._line.add(job)
        roster.unsettled = dict.fromkeys(roster.unsettled, roster.clock() + LET_GO_SECONDS)

    def abandon(self, job: Job, delay: float) -> None:
        """For an eviction that was refused."""
        self.roster.drop_hold(job.key)
        if job.waiting:
            self._line.add(job, at=self.roster.clock() + delay)

    def _decide(self, job: Job, now: float) -> Decision:
        gang = self.judge.gang(job)
        if isinstance(gang, Refusal):
            return self._give_up(job, job.key, hopeless=gang.lasting)
        self._reservations.make_ahead_of(gang, now)
        if self.judge.barring(job):
            self._line.park(job, Cure.NEIGHBOURS, ("behind", job.queue))
            return Wait(job)
        with self.judge.own_room(job):
            if pods := self.judge.seating(gang).seat():
                return self._start(job, pods)
            if not self.judge.could_ever_start(gang):
                return self._give_up(job, self._bench(gang)[1], hopeless=True)
            self.roster.set_hopeless(job, False)
            yielding = list(self._yielding(job, now))
            with self._holds.lifted(yielding):
                pods = self.judge.seating(gang).seat() if yielding else []
                if pods:
                    self._override(yielding, job, pods, now)
                    return self._start(job, pods)
                pods, victims = self._preempt(gang)
                self._override(yielding, job, pods, now)
        if victims:
            return self._evict(job, pods, victims, now)
        self._line.park(job, *self._bench(gang))
        return Wait(job)

    def _start(self, job: Job, pods: list[Pod]) -> Start:
        self._line.note_start(job)
        turns, now = self.roster.turns, self.roster.clock()
        if (
            self.judge.has_queues()
            and turns.is_due(job, now)
            and self.judge.is_contended(job)
            and not self.roster.shares.is_share_enough(job.queue, pods)
        ):
            turns.begin(job, now)
        if hold := self._holds.by_job.get(job.key):
            filled = {pod.rank.number for pod in pods if pod.rank}
            hold.pods = [pod for pod in hold.pods if pod.rank and pod.rank.number not in filled]
            if hold.purpose is not Purpose.REPLACEMENT or not hold.pods:
                self.roster.drop_hold(job.key)
        self.roster.assume(pods)
        self.roster.set_hopeless(job, False)
        return Start(job, pods)

    def _evict(self, job: Job, pods: list[Pod], victims: list[Pod], now: float) -> Evict:
        until = now + EVICTION_SECONDS + max(pod.grace_seconds for pod in victims)
        self._holds.keep(Hold(job, Purpose.PREEMPTION, pods, until, tuple(victims)))
        self._line.park(job, Cure.ROOM, job.key)
        victims = [pod for pod in victims if not pod.terminating]
        for pod in victims:
            self.roster.set_pod(replace(pod, held_back=True))
        return Evict(job, victims)

    def _give_up(self, job: Job, likeness: Hashable, *, hopeless: bool) -> Wait:
        self.roster.set_hopeless(job, hopeless)
        hold = self._holds.by_job.get(job.key)
        if hold and hold.purpose is not Purpose.REPLACEMENT:
            self.roster.drop_hold(job.key)
        self._line.park(job, Cure.NODES, likeness)
        self._line.stir(Cure.NEIGHBOURS)  # Some may have been waiting their turn behind it.
        return Wait(job)

    def _bench(self, gang: Gang) -> tuple[Cure, Hashable]:
        job, placer, pod = gang.job, self.roster.placer, gang.waiting[0]
        if any(map(placer.minds_neighbours, gang.waiting)):
            return Cure.NEIGHBOURS, job.key
        if job.sample.gang or job.key in self._holds.by_job:
            return Cure.ROOM, job.key
        standing = pod.namespace, pod.scopes, pod.lifetime, job.queue, job.priority, job.preempts
        return Cure.ROOM, (placer.shape(pod), standing)

    def _yielding(self, job: Job, now: float) -> Iterator[Hold]:
        others = (hold for key, hold in self._holds.by_job.items() if key != job.key and hold.pods)
        for hold in others:
            if yields(hold, job, self.roster.shares) or hold.is_unharmed_by(job, now):
                yield hold

    def _override(self, holds: Sequence[Hold], job: Job, pods: Sequence[Pod], now: float) -> None:
        taken = {pod.node for pod in pods}
        for hold in holds:
            if any(pod.node in taken for pod in hold.pods) and not hold.is_unharmed_by(job, now):
                self.roster.drop_hold(hold.job.key)

    def _preempt(self, gang: Gang) -> tuple[list[Pod], list[Pod]]:
        """What other queues have borrowed is taken back before the job's own queue gives way."""
        job, roster = gang.job, self.roster
        hold = self._holds.by_job.get(job.key)
        evicted = hold.awaited if hold and hold.purpose is Purpose.PREEMPTION else ()
        if not job.preempts or any(roster.cluster.pod(pod.uid) for pod in evicted):
            return [], []
        others = self._priorities.queues() - {job.queue}
        if others and roster.shares.within_deserved(job.queue):
            borrowers = frozenset(
                each for each in others if not roster.shares.within_deserved(each)
            )
            if borrowers:
                pods, victims = self.judge.would_start_instead(
                    gang, Preemption(gang, roster, borrowers)
                )
                if pods:
                    return pods, victims
        if not self._priorities.any_below(job.priority, job.queue):
            return [], []
        return self.judge.would_start_instead(gang, Preemption(gang, roster, frozenset()))

    def _next_unsettled(self, now: float) -> Decision | None:
        roster = self.roster
        while roster.unsettled:
            key, deadline = next(iter(roster.unsettled.items()))
            if deadline > now:
                break
            del roster.unsettled[key]
            job = roster.jobs[key]
            quorum = Quorum.of(job, roster.cluster)
            binding = not roster.assumed.keys().isdisjoint(job.placed)
            is_whole = roster.was_whole(job) or not quorum or quorum.is_met_by(job.counted())
            if is_whole and not binding:
                roster.settle(job)
                return Settle(job)
            if any(job.running()):
                roster.unsettled[key] = now + LET_GO_SECONDS  # Deleting them may fail.
                if not binding and not self._line.is_untried(job):
                    return LetGo(job)
        return None
