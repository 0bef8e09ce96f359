"""Which running members would have to move, for a replacement that fits nowhere near them."""

import dataclasses

from msgspec.structs import replace

from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.refusal import Refusal


def members_to_move(job: Job, judge: Judge) -> list[Pod]:
    """Those of the replacement's block, or else all. None, unless the gang then fits."""
    gang = judge.gang(job)
    if isinstance(gang, Refusal) or _would_start(job, [], judge):
        return []
    blocks = {pod.rank.block for pod in gang.waiting if pod.rank} - {None}
    running = list(job.running())
    neighbours = [pod for pod in running if pod.rank and pod.rank.block in blocks]
    choices = filter(None, (neighbours, running))
    return next((movers for movers in choices if _would_start(job, movers, judge)), [])


def _would_start(job: Job, movers: list[Pod], judge: Judge) -> bool:
    cluster = judge.roster.cluster
    anew = {pod.uid: replace(pod, node=None, assignment=None, rank=None) for pod in movers}
    staying = {uid: pod for uid, pod in job.placed.items() if uid not in anew}
    with judge.own_room(job), cluster.trial():
        for uid in anew:
            cluster.release(uid)
        gang = judge.gang(dataclasses.replace(job, waiting=job.waiting | anew, placed=staying))
        return not isinstance(gang, Refusal) and bool(judge.would_start(gang))
