"""Writes a job's Bindings: all of them, or if it can help it none."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Sequence
from functools import partial
from http import HTTPStatus
from weakref import WeakKeyDictionary

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import ApiError, Json
from kubexpu.kube.ascend_marks import chosen_marks
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.gangs import rank_annotation
from kubexpu.kube.keys import GANG_PLACED
from kubexpu.kube.lease import WRITE_SECONDS
from kubexpu.kube.pod_writes import condition_patch
from kubexpu.kube.pods import pod_path
from kubexpu.model.assignment import describe_place
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.job import Job, job_key
from kubexpu.placement.room import still_fits
from kubexpu.scheduler.term import Term
from kubexpu.scheduler.volumes import bind_volumes

FIRST_RETRY_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 2
REFUSED_SECONDS = 5

log = logging.getLogger(__name__)


class Overtaken(Exception):
    """Another scheduler's pod, or a change to the node, came between decision and Binding."""


class Binder:
    def __init__(self, term: Term) -> None:
        self._term = term
        self._roster = term.roster
        self.refusals: WeakKeyDictionary[Job, str] = WeakKeyDictionary()
        """The last for each job."""

    def start(self, job: Job, pods: Sequence[Pod]) -> None:
        seen = [self._roster.surprises[pod.node] for pod in pods]

        def check() -> None:
            for pod, surprises in zip(pods, seen, strict=True):
                surprised = self._roster.surprises[pod.node] != surprises
                if surprised and not still_fits(pod.uid, self._roster.placer):
                    raise Overtaken

        self._term.tasks.create_task(self._start(job, pods, check))

    def mark_whole(self, job: Job) -> None:
        """Tells the next leader that this gang is not half placed, whatever it loses later."""
        self._roster.settle(job)
        for pod in job.running():
            if pod.gang and not pod.gang.was_whole:
                self._term.writer.later(partial(self._mark, pod))

    async def _start(self, job: Job, pods: Sequence[Pod], check: Callable[[], None]) -> None:
        try:
            if len(pods) == 1:
                bound = await self._prepare(pods[0]) and await self._bind(pods[0], check)
            else:
                bound = await self._bind_gang(pods, check)
        except Overtaken:
            self._roster.give_back(pod.uid for pod in pods)
            return
        if bound and job.sample.gang:
            self.mark_whole(job)

    async def _bind_gang(self, pods: Sequence[Pod], check: Callable[[], None]) -> bool:
        """A Binding cannot be undone, so all are rehearsed before the first is made."""
        for step in (self._rehearse, self._prepare):
            if not all(await asyncio.gather(*map(step, pods))):
                self._roster.give_back((pod.uid for pod in pods), delay=REFUSED_SECONDS)
                return False
        check()
        return all(await asyncio.gather(*map(self._bind, pods)))

    async def _prepare(self, pod: Pod) -> bool:
        """What must be in place before the pod is bound."""
        try:
            await bind_volumes(self._term.api, self._roster.cluster, pod, pod.node or "")
        except KubexpuError as error:
            return self._refused(pod, str(error))
        return True

    async def _rehearse(self, pod: Pod) -> bool:
        try:
            await self._send(pod, lambda: None, dryRun="All")
        except ApiError as error:
            return self._refused(pod, f"Binding was refused: {error}")
        return True

    async def _bind(self, pod: Pod, check: Callable[[], None] = lambda: None) -> bool:
        try:
            await self._send(pod, check)
        except ApiError as error:
            # An earlier try may have worked, or somebody else may have bound it.
            node = await self._node_of(pod)
            if node is None:
                return self._refused(pod, f"Binding was refused: {error}")
            if node != pod.node:
                return False
        place = describe_place(pod.node, pod.assignment)
        self._term.tell(pod, "Scheduled", f"Assigned {pod} to {place}", warning=False)
        return True

    async def _send(self, pod: Pod, check: Callable[[], None], **query: str) -> None:
        """The same call is repeated until there is a clear answer: one that timed out may have
        worked, and from then on its chips must stay booked."""
        path, binding, unsure = f"{pod_path(pod)}/binding", _binding(pod), False

        async def send() -> None:
            # Before 1.23, and in early 1.25 and 1.26, the API server ignores the Binding's uid, and
            # would bind a successor of the same name.
            if pod.uid not in self._term.picture.pods.items:
                raise ApiError("the pod is gone", HTTPStatus.NOT_FOUND)
            if not unsure:
                check()
            await self._term.api.create(path, binding, timeout=f"{WRITE_SECONDS}s", **query)

        for attempt in itertools.count():
            try:
                await self._term.writer.now(send)
                break
            except ApiError as error:
                if not error.transient:
                    raise
                unsure = unsure or error.status != HTTPStatus.TOO_MANY_REQUESTS
                log.warning("binding %s: %s", pod, error)
            await _back_off(attempt)

    async def _node_of(self, pod: Pod) -> str | None:
        """Being refused is no answer: an API server that has just started refuses everybody."""
        for attempt in itertools.count():
            try:
                stored = await self._term.writer.now(partial(self._term.api.get, pod_path(pod)))
            except ApiError as error:
                if error.status == HTTPStatus.NOT_FOUND:
                    break
                log.warning("asking whether %s is bound: %s", pod, error)
                await _back_off(attempt)
            else:
                node: str | None = stored["spec"].get("nodeName")
                return node if stored["metadata"]["uid"] == pod.uid else None
        return None

    def _refused(self, pod: Pod, message: str) -> bool:
        if pod.uid in self._roster.assumed:
            self._term.tell(pod, "FailedScheduling", message)
            self._roster.give_back([pod.uid], delay=REFUSED_SECONDS)
            if job := self._roster.jobs.get(job_key(pod)):
                self.refusals[job] = f"For {pod.name}: {message}"
        return False

    async def _mark(self, pod: Pod) -> None:
        patch = condition_patch(pod, GANG_PLACED, True)
        try:
            await self._term.api.patch(f"{pod_path(pod)}/status", patch)
        except ApiError as error:
            log.warning("marking the gang of %s as placed: %s", pod, error)


def _binding(pod: Pod) -> Json:
    """One call sets the node and the assignment, so kubelet never sees one without the other."""
    annotations = assignment_annotation(pod.uid, pod.assignment) if pod.assignment else {}
    annotations |= chosen_marks(pod)
    if pod.rank:
        annotations |= rank_annotation(pod.uid, pod.rank)
    return {
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
        "target": {"kind": "Node", "name": pod.node},
    }


async def _back_off(attempt: int) -> None:
    await asyncio.sleep(min(FIRST_RETRY_SECONDS * 2 ** min(attempt, 10), LONGEST_RETRY_SECONDS))
