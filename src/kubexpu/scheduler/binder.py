"""Writes the scheduler's decisions to the API server."""

import asyncio
import logging

from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.events import Events, timestamp
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import Pod
from kubexpu.placement.nodes import Placement

CONCURRENT_WRITES = 64
FIRST_RETRY_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


class Binder:
    def __init__(self, api: Api, events: Events) -> None:
        self._api = api
        self._events = events
        self._writes = asyncio.Semaphore(CONCURRENT_WRITES)

    async def bind(self, pod: Pod, placement: Placement) -> None:
        """One call sets the node and the assignment, so kubelet never sees one without the other.

        It is repeated until there is a clear answer: a call that timed out may have worked.
        """
        assignment = placement.assignment
        binding = {
            "metadata": {
                "name": pod.name,
                "uid": pod.uid,
                "annotations": assignment_annotation(pod.uid, assignment) if assignment else {},
            },
            "target": {"kind": "Node", "name": placement.node},
        }
        delay = FIRST_RETRY_SECONDS
        while True:
            try:
                async with self._writes:
                    await self._api.create(f"{pod_path(pod)}/binding", binding)
                break
            except ApiError as error:
                if not error.transient:
                    raise
                log.warning("binding %s: %s", pod, error)
            await asyncio.sleep(delay)
            delay = min(delay * 2, LONGEST_RETRY_SECONDS)

        chips = "".join(f"; {name} gets {', '.join(ids)}" for name, ids in assignment.items())
        message = f"Assigned {pod} to {placement.node}{chips}"
        await self._events.on_pod(pod, "Scheduled", message, warning=False)

    async def report_waiting(self, pod: Pod, reason: str) -> None:
        await self._events.on_pod(pod, "FailedScheduling", reason)
        # Autoscalers look for this condition.
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": reason,
            "lastTransitionTime": timestamp(),
        }
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        try:
            async with self._writes:
                await self._api.patch(f"{pod_path(pod)}/status", patch)
        except ApiError as error:
            log.warning("marking %s as unschedulable: %s", pod, error)
