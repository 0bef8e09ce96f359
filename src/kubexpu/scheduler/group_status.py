"""Writes the status of Volcano's PodGroups. Its Job controller and Kubeflow create no pods until
a group is `Inqueue`."""

import asyncio
import logging
from functools import partial
from typing import NoReturn

from kubexpu.kube.api import ApiError, Json
from kubexpu.kube.events import timestamp
from kubexpu.kube.gangs import VOLCANO_API, group_reference
from kubexpu.kube.keys import VOLCANO_SCHEDULER
from kubexpu.model.cluster import Pod
from kubexpu.model.gangs import GangKind
from kubexpu.model.groups import VolcanoGroup
from kubexpu.model.queues import Queue
from kubexpu.placement.jobs.gang import Quorum
from kubexpu.placement.jobs.job import Job, group_job_key
from kubexpu.placement.queues import refuse_queue
from kubexpu.scheduler.picture import Item
from kubexpu.scheduler.teller import Teller
from kubexpu.scheduler.term import Term

GATHERING_SECONDS = 0.2
RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class GroupStatus:
    def __init__(self, term: Term, teller: Teller) -> None:
        self._term = term
        self._roster = term.roster
        self._groups = term.roster.cluster.objects(VolcanoGroup)
        self._teller = teller
        self._written: dict[str, Json] = {}
        self._stale = set(self._groups)
        self._work = asyncio.Event()
        teller.on_told = lambda job: self._on_change(None, job.sample)

    async def run(self) -> NoReturn:
        with self._term.picture.listening(self._on_change):
            while True:
                stale, self._stale = self._stale, set()
                groups = filter(None, map(self._groups.get, stale))
                done = await asyncio.gather(*map(self._write, groups))
                await asyncio.sleep(GATHERING_SECONDS if all(done) else RETRY_SECONDS)
                if not self._stale:
                    self._work.clear()
                    await self._work.wait()

    def _on_change(self, old: Item | None, new: Item | None) -> None:
        match new or old:
            case Pod(gang=gang, namespace=namespace) if gang and gang.kind is GangKind.VOLCANO:
                self._stale.add(f"{namespace}/{gang.name}")
            case VolcanoGroup() as group:
                self._stale.add(group.key)
                if new is None:
                    self._written.pop(group.uid, None)
            case Queue():
                self._stale.update(self._groups)
            case _:
                return
        self._work.set()

    async def _write(self, group: VolcanoGroup) -> bool:
        job, served = self._roster.jobs.get(group_job_key(group)), self._roster.terms.schedulers
        if (job.sample.scheduler if job else VOLCANO_SCHEDULER) not in served:
            return True
        status = self._status(group, job)
        if status == self._written.get(group.uid) and status["phase"] == group.phase:
            return True
        conditions = [each | {"lastTransitionTime": timestamp()} for each in status["conditions"]]
        path = f"/apis/{VOLCANO_API}/namespaces/{group.namespace}/podgroups/{group.name}"
        # Its definition has no status subresource.
        patch = {"metadata": {"uid": group.uid}, "status": status | {"conditions": conditions}}
        try:
            await self._term.writer.now(partial(self._term.api.merge, path, patch))
        except ApiError as error:
            log.warning("writing the status of the PodGroup %s: %s", group.key, error)
            if group.key in self._groups:
                self._stale.add(group.key)
            return False
        if status["phase"] == "Pending" and status != self._written.get(group.uid):
            message = conditions[0]["message"]
            self._term.tell_object(group_reference(group), "Unschedulable", message)
        self._written[group.uid] = status
        return True

    def _status(self, group: VolcanoGroup, job: Job | None) -> Json:
        placed = job.placed.values() if job else ()
        bound = [pod for pod in placed if not (pod.uid in self._roster.assumed or pod.terminating)]
        running = sum(not pod.finished for pod in bound)
        succeeded = sum(pod.succeeded for pod in bound)
        failed = sum(pod.finished for pod in bound) - succeeded
        reason = self._teller.reason(job) if job else ""
        if running + succeeded + failed >= group.minimum and not (job and job.waiting and reason):
            phase = "Running" if running else "Completed"
        elif running + succeeded >= group.minimum:
            phase = "Running"
        elif running and reason:
            phase = "Unknown"
        elif group.phase in ("", "Pending") and (objection := self._objection(group)):
            phase, reason = "Pending", objection
        elif group.phase == "Completed" and not (running or (job and job.waiting)):
            phase = "Completed"  # Its pods are being cleared away.
        else:
            phase = "Inqueue"

        conditions = []
        if phase in ("Running", "Completed"):
            conditions = [
                {"type": "Scheduled", "reason": "tasks in gang are ready to be scheduled"}
            ]
        elif reason:
            cause = "NotEnoughTasks" if job and self._lacks_pods(job) else "NotEnoughResources"
            conditions = [{"type": "Unschedulable", "reason": cause, "message": reason}]
        return {
            "phase": phase,
            "running": running,
            "succeeded": succeeded,
            "failed": failed,
            "conditions": [each | {"status": "True"} for each in conditions],
        }

    def _lacks_pods(self, job: Job) -> bool:
        quorum = Quorum.of(job, self._roster.cluster)
        return bool(quorum and not quorum.is_met_by([*job.counted(), *job.waiting.values()]))

    def _objection(self, group: VolcanoGroup) -> str | None:
        """Being admitted takes nothing from the queue, so only a group without hope is kept out."""
        queue = group.queue or ""
        if refusal := refuse_queue(queue, self._roster.cluster):
            return refusal.reason
        if not self._roster.shares.could_ever_hold(queue, group.min_resources):
            return f"its minResources are above the cap of {self._roster.shares.describe(queue)}"
        return group.invalid
