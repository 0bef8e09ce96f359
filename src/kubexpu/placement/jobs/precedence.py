"""Which of two jobs goes first. A job's priority counts only within its queue, or a queue could
raise its own to pass the others."""

from kubexpu.placement.jobs.holds import Hold, Purpose
from kubexpu.placement.jobs.job import SYSTEM_PRIORITY, Job
from kubexpu.placement.shares import Shares


def outranks(job: Job, other: Job, shares: Shares) -> bool:
    """Whether the job may take room that is reserved for the other."""
    if job.queue == other.queue or max(job.priority, other.priority) >= SYSTEM_PRIORITY:
        return job.order < other.order

    def right(queue: str) -> tuple[bool, int]:
        return shares.lacks_guarantee(queue), shares.tree[queue].priority

    return right(job.queue) > right(other.queue)


def is_ahead(job: Job, other: Job, shares: Shares) -> bool:
    """Whether the other would overtake the job by starting first."""
    if outranks(other, job, shares):
        return False
    if outranks(job, other, shares) or job.created < other.created:
        return True
    return job.queue != other.queue and shares.order(job.queue) < shares.order(other.queue)


def yields(hold: Hold, job: Job, shares: Shares) -> bool:
    if hold.purpose is Purpose.RESERVATION:
        return outranks(job, hold.job, shares)
    counts = job.queue == hold.job.queue or job.priority >= SYSTEM_PRIORITY
    return counts and job.priority > hold.job.priority
