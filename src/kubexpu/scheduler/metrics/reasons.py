"""Sorts the reasons why jobs wait into a few kinds."""

from typing import NamedTuple

from kubexpu.placement.jobs.account import Account, Outlook
from kubexpu.placement.jobs.holds import Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.queues import refuse_queue
from kubexpu.placement.refusal import Refusal


class Reason(NamedTuple):
    name: str
    outlook: str = Outlook.LATER


UNDECIDED = Reason("undecided")
"""It has just come, or is about to be placed."""


def reason_of(job: Job, account: Account, judge: Judge) -> Reason:
    if account.outlook is Outlook.FITS:
        return UNDECIDED
    return Reason(_name(job, account, judge), account.outlook)


def _name(job: Job, account: Account, judge: Judge) -> str:
    roster, is_lasting = judge.roster, account.outlook is Outlook.NEVER
    hold = roster.holds.by_job.get(job.key)
    if hold and hold.purpose is Purpose.PREEMPTION:
        return "preemption"
    if not is_lasting and judge.barring(job):
        return "queue order"
    if why := account.explanation:
        # The first is the rule that turns down most of the nodes that could ever take it.
        return why.blockers[0].rule if why.blockers else "no nodes"
    if not isinstance(judge.gang(job), Refusal):
        return "gang placement"
    if refuse_queue(job.queue, roster.cluster):
        return "queue closed"
    return "invalid" if is_lasting else "gang members"
