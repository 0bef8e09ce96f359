"""Why a job waits, as its events and `kubexpu explain` tell it."""

import enum
from itertools import islice, takewhile

from msgspec import Struct

from kubexpu.model.units import counted
from kubexpu.placement.explanation import Explanation
from kubexpu.placement.jobs import network
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.holds import Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.refusal import Refusal

NAMED_JOBS = 3


class Outlook(enum.StrEnum):
    FITS = "fits"
    LATER = "later"
    """When other pods end, or its other members come."""
    NEVER = "never"
    """Not until it or the cluster is changed."""


class Account(Struct, frozen=True, kw_only=True):
    outlook: Outlook
    summary: str
    members_needed: int = 1
    members_fitting: int = 0
    explanation: Explanation | None = None
    """For the first member that does not fit."""
    queue: str | None = None
    """What the job's queue uses and may use, where there are queues."""
    ahead: tuple[str, ...] = ()
    """The first few jobs that wait before it in its queue."""


def account_for(job: Job, judge: Judge) -> Account:
    gang, roster = judge.gang(job), judge.roster
    if isinstance(gang, Refusal):
        return Account(outlook=Outlook.NEVER if gang.lasting else Outlook.LATER, summary=str(gang))
    with judge.own_room(job):
        if fits := judge.would_start(gang):
            outlook, summary, fitting, why = Outlook.FITS, "It fits now", len(fits), None
        else:
            outlook, summary, fitting, why = _shortage(gang, judge)
    earlier = takewhile(lambda each: each.order < job.order, roster.line.hopeful())
    ahead = tuple(islice((str(each) for each in earlier if each.queue == job.queue), NAMED_JOBS))
    if outlook is not Outlook.NEVER and (first := judge.barring(job)):
        turn = f"It waits its turn behind {first} in the queue {job.queue}"
        outlook, summary = Outlook.LATER, turn if fits else f"{turn}. {summary}"
    return Account(
        outlook=outlook,
        summary=summary,
        members_needed=max(gang.needed.missing, 1),
        members_fitting=fitting,
        explanation=why,
        queue=str(roster.shares.describe(job.queue)) if judge.has_queues() else None,
        ahead=ahead,
    )


def _shortage(gang: Gang, judge: Judge) -> tuple[Outlook, str, int, Explanation | None]:
    job, roster = gang.job, judge.roster
    ever = judge.could_ever_start(gang)
    # A gang that can never start is told how near it would come on an empty cluster.
    placer = roster.vacant.placer() if job.sample.gang and not ever else roster.placer
    with placer.cluster.trial():
        seated, misfit = judge.seating(gang, placer).seat_some()
        why = placer.explain(misfit) if misfit and not placer.find(misfit) else None
    parts = [*_holds(gang, judge)] if ever else []
    if job.sample.gang:
        needed = counted(max(gang.needed.missing, 1), "more member" if gang.placed else "member")
        rules = network.describe(gang.nearness, roster.terms.tiers)
        when = "now" if ever else "even when the cluster is empty, so it holds nothing"
        parts.append(f"{_sentence(str(job))} needs {needed}{rules}; {len(seated)} would fit {when}")
    if why and misfit:
        parts.append(
            f"For {misfit.name}, {why.refusal()}" if job.sample.gang else str(why.refusal())
        )
    lasting = not ever or (why is not None and why.lasting and not job.sample.gang)
    return Outlook.NEVER if lasting else Outlook.LATER, ". ".join(parts), len(seated), why


def _holds(gang: Gang, judge: Judge) -> list[str]:
    holds = judge.roster.holds
    own = holds.by_job.get(gang.job.key)
    if own and own.awaited:
        left = sum(1 for pod in own.awaited if judge.roster.cluster.pod(pod.uid))
        kind = "evicted pod" if own.purpose is Purpose.PREEMPTION else "pod"
        nodes = sorted({pod.node or "" for pod in own.pods})
        more = f" and {len(nodes) - 1} more" if nodes[1:] else ""
        return [f"Room on {nodes[0]}{more} is kept for it, until {counted(left, kind)} there end"]
    others = [hold for hold in holds.by_job.values() if hold is not own]
    with holds.lifted(others):
        wanted = {pod.node for pod in judge.would_start(gang)} if others else set()
    return [
        f"It would fit, but room on {min(needed)} is {hold}"
        for hold in others
        if (needed := {pod.node for pod in hold.pods if pod.node and pod.node in wanted})
    ][:NAMED_JOBS]


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
