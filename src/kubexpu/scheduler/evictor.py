"""Removes pods: to make room, or because their gang could not be completed."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus

from kubexpu.kube.api import ApiError
from kubexpu.kube.pod_writes import evict_pod, remove_member
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.job import Job
from kubexpu.scheduler.term import Term

REFUSED_SECONDS = 5
TRIES = 5

log = logging.getLogger(__name__)


async def evict(term: Term, job: Job, victims: Sequence[Pod]) -> None:
    """Through the Eviction API, so that the API server has the last word on disruption budgets.
    Several are rehearsed first, lest some go for nothing."""
    for rehearsal in (True, False) if len(victims) > 1 else (False,):
        problems = await asyncio.gather(*(_evict(term, pod, rehearsal) for pod in victims))
        for pod, problem in zip(victims, problems, strict=True):
            if not rehearsal and problem is None:
                term.tell(pod, "Preempted", _reason(job, pod), warning=False)
            elif any(problems):
                term.picture.restore(pod.uid)
        if problem := next(filter(None, problems), None):
            for pod in job.waiting.values():
                term.tell(pod, "FailedPreemption", problem)
            term.planner.abandon(job, REFUSED_SECONDS)
            return


async def let_go(term: Term, job: Job, reason: str) -> None:
    message = f"Deleted, because only part of {job} was bound and the rest cannot be. {reason}"

    async def delete(pod: Pod) -> None:
        try:
            await term.writer.now(partial(remove_member, term.api, pod))
        except ApiError as error:
            log.warning("deleting %s: %s", pod, error)
        else:
            term.tell(pod, "GangIncomplete", message)

    await asyncio.gather(*map(delete, list(job.running())))


async def _evict(term: Term, pod: Pod, rehearsal: bool) -> str | None:
    for tries_left in reversed(range(TRIES)):
        try:
            # A 429 here is a budget's answer, and no reason for other writes to pause.
            await term.writer.now(partial(_evict_or_object, term, pod, rehearsal))
            break
        except _Protected as error:
            return f"{pod} could not be evicted: {error}"
        except ApiError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                break
            if not (error.transient and tries_left):
                return f"{pod} could not be evicted: {error}"
            await asyncio.sleep(1)
    return None


class _Protected(Exception):
    pass


async def _evict_or_object(term: Term, pod: Pod, rehearsal: bool) -> None:
    try:
        await evict_pod(term.api, pod, rehearsal=rehearsal)
    except ApiError as error:
        if is_a_budgets_refusal(error):
            raise _Protected(error) from error
        raise


def is_a_budgets_refusal(error: ApiError) -> bool:
    """A 404 or a 409 quotes the name of the pod, which may have the word in it."""
    if error.status == HTTPStatus.CONFLICT:
        # The API server gives up on a budget that keeps changing under it, and the pod stays.
        return " on poddisruptionbudgets" in str(error)
    return error.transient and "budget" in str(error).lower()


def _reason(job: Job, victim: Pod) -> str:
    if victim.queue in ("", job.queue):
        return f"Evicted for {job}, whose priority is {job.priority} against {victim.priority}"
    return f"Evicted for {job}: the queue {victim.queue} had borrowed from the queue {job.queue}"
