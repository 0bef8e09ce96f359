"""Follows one job from its trouble until it is whole again. The caller carries out each verdict."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from kubexpu.model.cluster import Pod
from kubexpu.model.recovery import FAULT_SCHEDULING, RETRY_TIMES, Manner, Policy, Record
from kubexpu.model.units import counted
from kubexpu.placement.jobs.gang import Quorum, task_of
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.ranks import LEADING_TASKS
from kubexpu.placement.recovery.moves import members_to_move
from kubexpu.placement.recovery.troubles import (
    PATIENCE_SECONDS,
    Cause,
    Trouble,
    has_failed,
    is_blackout,
    troubles_of,
)

LONGEST_GRACE_SECONDS = 900
OVERDUE_SECONDS = 5
"""Past its grace period, for a member whose node or chip may never let it end."""
MOVE_AFTER_SECONDS = 30
"""How long a replacement waits for room near the others."""
RECHECK_SECONDS = 10


@dataclass(frozen=True)
class Notice:
    reason: str
    message: str
    pods: Sequence[Pod]


@dataclass
class Verdict:
    record: Record
    """To be stored before any pod is removed."""
    removals: list[tuple[Pod, int]] = field(default_factory=list)
    """Each with its grace period."""
    notices: list[Notice] = field(default_factory=list)
    review_at: float = math.inf
    """Or sooner, if the job or one of its nodes changes."""
    closed: bool = False


class Case:
    def __init__(self, key: str, judge: Judge) -> None:
        self.key = key
        self._judge = judge
        self._roster = judge.roster
        self._since: dict[Hashable, float] = {}
        self._lasting: dict[Hashable, float] = {}

    def members(self) -> list[Pod]:
        """A pod with no gang is a job of one."""
        if job := self._roster.jobs.get(self.key):
            return list(job.placed.values())
        pod = self._roster.pods.get(self.key)
        return [pod] if pod and pod.node else []

    def troubles(self) -> list[Trouble]:
        return troubles_of(self.members(), self._roster.cluster)

    def review(self, policy: Policy, record: Record) -> Verdict:
        self._since, self._lasting = self._lasting, {}
        verdict, troubles = Verdict(record), self.troubles()
        if fresh := [each for each in troubles if each.member.uid not in record.doomed]:
            self._answer(fresh, policy, verdict)
        if policy.manner is not Manner.OFF:
            self._remove_doomed(troubles, policy, verdict)
        underway = any(pod.uid in verdict.record.doomed for pod in self.members())
        if not underway and verdict.record.singly and (job := self._short_gang()):
            underway = policy.manner is not Manner.OFF
            if underway and job.waiting:
                self._move_others(job, policy, verdict)
        if not underway:
            verdict.record = Record(retries=verdict.record.retries)
            verdict.closed = not fresh
        return verdict

    def _answer(self, troubles: list[Trouble], policy: Policy, verdict: Verdict) -> None:
        members, worst, record = self.members(), troubles[0], verdict.record
        what = worst.words + (f"; in all, {len(troubles)} members are hit" if troubles[1:] else "")
        objection = _objection(worst, policy, record)
        if not objection and worst.cause is Cause.NODE and is_blackout(self._roster.cluster):
            objection = "most nodes are not ready, so the fault may lie with the control plane"
            self._recheck(verdict)
        if objection:
            # Whoever has not heard of recovery needs no telling that a pod has merely failed.
            if policy != Policy() or (worst.member.gang and worst.cause is not Cause.WORKLOAD):
                message = f"{what}. Nothing is evicted: {objection}"
                verdict.notices.append(Notice("NotRecovered", message, [worst.member]))
            return
        # Members that fail beside a fault are its doing, and show that it is no passing one.
        is_due = [self._has_lasted(each, verdict) or has_failed(each.member) for each in troubles]
        if not any(is_due):
            return

        hit = [each.member for each in troubles]
        leader = next((pod for pod in hit if task_of(pod).lower() in LEADING_TASKS), None)
        singly = worst.member.gang is None or (policy.singly and not leader)
        doomed = hit if singly else [pod for pod in members if not pod.succeeded]
        retries = record.retries + (worst.cause is Cause.WORKLOAD)
        deed = "Replacing " + ("it" if len(hit) == 1 else "them")
        if not singly:
            deed = f"Restarting the gang's {counted(len(doomed), 'member')}"
            if policy.singly and leader:
                deed += f", which cannot go on without their {task_of(leader)}"
        deed += f" ({FAULT_SCHEDULING}: {policy.manner})"
        if retries > record.retries:
            deed += f", retry {retries} of {policy.retries}"
        verdict.record = replace(record, retries=retries)
        self._doom(doomed, singly, f"{what}. {deed}", verdict)

    def _doom(self, pods: list[Pod], singly: bool, message: str, verdict: Verdict) -> None:
        earlier = verdict.record.doomed.intersection(pod.uid for pod in self.members())
        doomed = earlier.union(pod.uid for pod in pods)
        verdict.record = replace(verdict.record, doomed=doomed, singly=singly)
        verdict.notices.append(Notice("Recovering", message, pods))

    def _remove_doomed(self, troubles: list[Trouble], policy: Policy, verdict: Verdict) -> None:
        stuck = {each.member.uid: each for each in troubles}
        for pod in (pod for pod in self.members() if pod.uid in verdict.record.doomed):
            grace = min(pod.grace_seconds, LONGEST_GRACE_SECONDS)
            if policy.manner is Manner.FORCE:
                verdict.removals.append((pod, 0))
            elif not pod.terminating:
                verdict.removals.append((pod, grace))
            elif pod.uid in stuck and self._after(grace + OVERDUE_SECONDS, pod.uid, verdict):
                message = f"{stuck[pod.uid].words}. It has not ended in time, so it is forced out"
                verdict.removals.append((pod, 0))
                verdict.notices.append(Notice("Recovering", message, [pod]))

    def _move_others(self, job: Job, policy: Policy, verdict: Verdict) -> None:
        if not self._after(MOVE_AFTER_SECONDS, "no room", verdict):
            return
        if movers := members_to_move(job, self._judge):
            whole = len(movers) == len(list(job.running()))
            message = (
                f"The replacement has found no room near the other members in {MOVE_AFTER_SECONDS}"
                f" s. Restarting the {counted(len(movers), 'member')} of its "
                f"{'gang' if whole else 'block'}, which fits elsewhere"
            )
            self._doom(movers, not whole, message, verdict)
            self._remove_doomed([], policy, verdict)
            del self._lasting["no room"]
        else:
            self._recheck(verdict)

    def _short_gang(self) -> Job | None:
        job = self._roster.jobs.get(self.key)
        quorum = Quorum.of(job, self._roster.cluster) if job and any(job.running()) else None
        return job if job and quorum and not quorum.is_met_by(job.counted()) else None

    def _has_lasted(self, trouble: Trouble, verdict: Verdict) -> bool:
        state = trouble.member.uid, trouble.cause
        return self._after(PATIENCE_SECONDS[trouble.cause], state, verdict)

    def _after(self, seconds: float, state: Hashable, verdict: Verdict) -> bool:
        """Whether every review for that long has found this state."""
        now = self._roster.clock()
        self._lasting[state] = self._since.get(state, now)
        if (due := self._lasting[state] + seconds) > now:
            verdict.review_at = min(verdict.review_at, due)
        return due <= now

    def _recheck(self, verdict: Verdict) -> None:
        verdict.review_at = min(verdict.review_at, self._roster.clock() + RECHECK_SECONDS)


def _objection(worst: Trouble, policy: Policy, record: Record) -> str | None:
    mistakes = "; ".join(policy.mistakes)
    if policy.manner is Manner.OFF:
        return mistakes or f"the job does not ask for recovery with {FAULT_SCHEDULING}"
    if worst.cause is not Cause.WORKLOAD or record.retries < policy.retries:
        return None
    if policy.retries:
        return f"the job has used up its {RETRY_TIMES} of {policy.retries}"
    return mistakes or f"the job does not ask for retries with {RETRY_TIMES}"
