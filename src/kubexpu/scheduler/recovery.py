"""Replaces a member or restarts a gang when it fails, if its job has asked for that."""

import asyncio
import logging
from typing import NoReturn

from kubexpu.kube.api import ApiError
from kubexpu.kube.gangs import group_reference
from kubexpu.kube.keys import VOLCANO_SCHEDULER
from kubexpu.kube.recovery_records import jobs_underway
from kubexpu.model.cluster import Node, Pod
from kubexpu.model.groups import Group
from kubexpu.model.recovery import Policy
from kubexpu.placement.jobs.job import group_job_key, job_key
from kubexpu.placement.recovery.case import Case
from kubexpu.placement.recovery.troubles import may_be_in_trouble
from kubexpu.scheduler.attendant import RETRY_SECONDS, Attendant
from kubexpu.scheduler.picture import Item
from kubexpu.scheduler.term import Term

log = logging.getLogger(__name__)


class Recovery:
    """Opens a case for each job in trouble."""

    def __init__(self, term: Term) -> None:
        self._term = term
        self._roster = term.roster
        self._attendants: dict[str, Attendant] = {}

    async def run(self) -> NoReturn:
        with self._term.picture.listening(self._on_change):
            for pod in self._roster.pods.values():
                self._examine(pod)
            while not await self._resume():
                await asyncio.sleep(RETRY_SECONDS)
            while True:
                await asyncio.Event().wait()

    async def _resume(self) -> bool:
        try:
            keys = await jobs_underway(self._term.api)
        except ApiError as error:
            log.warning("looking for unfinished recoveries: %s", error)
            return False
        for key in keys:
            if (job := self._roster.jobs.get(key)) and self._is_ours(job.sample):
                self._attend(key)
        return True

    def _on_change(self, old: Item | None, new: Item | None) -> None:
        match new or old:
            case Node(name=name):
                if _health(old) != _health(new):
                    for pod in self._roster.cluster.load(name).pods:
                        self._examine(pod)
                    # A node's load has no failed pods, and a fault may explain their failure.
                    for attendant in self._attendants.values():
                        attendant.stirred.set()
            case Pod() as pod:
                if old is None and self._is_ours(pod):
                    for mistake in Policy.of(pod.labels).mistakes:
                        self._term.tell(pod, "BadRecoveryLabel", mistake)
                self._examine(pod)
            case Group() as group if new and group.recovery != getattr(old, "recovery", {}):
                self._on_labels(group)

    def _on_labels(self, group: Group) -> None:
        job = self._roster.jobs.get(group_job_key(group))
        if (job.sample.scheduler if job else VOLCANO_SCHEDULER) in self._roster.terms.schedulers:
            for mistake in Policy.of(group.recovery).mistakes:
                self._term.tell_object(group_reference(group), "BadRecoveryLabel", mistake)
        if attendant := self._attendants.get(group_job_key(group)):
            attendant.stirred.set()

    def _examine(self, pod: Pod) -> None:
        if attendant := self._attendants.get(job_key(pod)):
            attendant.stirred.set()
        elif self._is_ours(pod) and may_be_in_trouble(pod, self._roster.cluster):
            self._attend(job_key(pod))

    def _is_ours(self, pod: Pod) -> bool:
        served = pod.scheduler in self._roster.terms.schedulers
        return served and bool(pod.gang or pod.requests) and not pod.resident

    def _attend(self, key: str) -> None:
        async def attend() -> None:
            await self._attendants[key].run()
            del self._attendants[key]

        if key not in self._attendants:
            self._attendants[key] = Attendant(self._term, Case(key, self._term.planner.judge))
            self._term.tasks.create_task(attend())


def _health(node: Item | None) -> object:
    return (node.down, node.report.faults) if isinstance(node, Node) else None
