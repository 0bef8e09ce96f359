"""Follows each gang's pods, and tells them of each other: by rank table, and by variables."""

import asyncio
import logging
from functools import partial
from typing import NoReturn

from kubexpu.kube.api import ApiError
from kubexpu.kube.keys import GANG_NAME
from kubexpu.kube.workloads import read_workload
from kubexpu.model.cluster import Pod
from kubexpu.model.frameworks import Lineup, line_up, variables_of
from kubexpu.model.gangs import GangKind
from kubexpu.model.rank_table import seats_of, table_requests
from kubexpu.placement.jobs.gang import Quorum
from kubexpu.placement.jobs.job import Job, job_key
from kubexpu.scheduler.picture import Item
from kubexpu.scheduler.rank_tables import OwnTables, SharedTables
from kubexpu.scheduler.term import Term
from kubexpu.scheduler.variables import VariableMaps

GATHERING_SECONDS = 0.05
GATHERING_SECONDS_PER_MEMBER = 0.001
"""A round costs time for each member, and each member's start is several changes."""
RETRY_SECONDS = 2
RECHECK_SECONDS = 30
"""For what is not watched: a chip's address, a kept place's end, a ConfigMap that was reset."""

log = logging.getLogger(__name__)


class Launcher:
    def __init__(self, term: Term, namespace: str) -> None:
        self._term = term
        self._shared = SharedTables(term, namespace)
        self._own = OwnTables(term)
        self._variables = VariableMaps(term)
        self._stirred: set[str] = set()
        self._served: set[str] = set()
        self._warned: dict[str, str] = {}
        self._members_since: dict[str, tuple[set[str], float]] = {}
        self._scaled_down: dict[str, set[str]] = {}
        """By gang: the uids of the members that were found to be all that it wants."""

    async def run(self) -> NoReturn:
        await self._shared.load()
        with self._term.picture.listening(self._on_change):
            while True:
                gangs = (key for key, job in self._term.roster.jobs.items() if job.sample.gang)
                for key in {*gangs, *self._shared.gangs()}:
                    self._stir(key)
                await asyncio.sleep(RECHECK_SECONDS)
                self._own.doubt()

    def _on_change(self, old: Item | None, new: Item | None) -> None:
        for pod in (old, new):
            if isinstance(pod, Pod) and pod.gang:
                self._stir(job_key(pod))

    def _stir(self, key: str) -> None:
        self._stirred.add(key)
        if key not in self._served:
            self._served.add(key)
            self._term.tasks.create_task(self._serve(key))

    async def _serve(self, key: str) -> None:
        while key in self._stirred:
            members = len(job.placed) if (job := self._job(key)) else 0
            await asyncio.sleep(GATHERING_SECONDS + members * GATHERING_SECONDS_PER_MEMBER)
            self._stirred.discard(key)
            for step in (self._update_size, self._update_tables, self._update_variables):
                try:
                    await step(key)
                except ApiError as error:
                    await self._failed(key, error)
        self._served.discard(key)
        if self._job(key) is None:
            self._warned.pop(key, None)
            self._scaled_down.pop(key, None)
            self._members_since.pop(key, None)

    async def _update_size(self, key: str) -> None:
        """A member that nobody has replaced while its place was kept may no longer be wanted."""
        job, roster = self._job(key), self._term.roster
        if job is None or job.waiting or self._is_scaled_down(job):
            return
        members = job.counted()
        uids = {pod.uid for pod in members}
        if key not in self._members_since or self._members_since[key][0] != uids:
            self._members_since[key] = uids, roster.clock()
        # A new leader knows of no kept places, so the clock is asked too.
        kept_until = self._members_since[key][1] + roster.terms.keep_place_seconds
        if roster.clock() < kept_until or key in roster.holds.by_job:
            return
        if len(members) < len(job.placed) or not any(map(_is_told, job.running())):
            return
        if self._has_quorum(job):
            # Without its PodGroup, nothing says how many it wants.
            fewer = Quorum.of(job, roster.cluster) and not line_up(members, [])
        else:
            fewer = await self._wants_only(members)
        if fewer:
            self._scaled_down[key] = uids

    async def _wants_only(self, members: list[Pod]) -> bool:
        """The pods of a plain workload carry the size that it had when they were created."""
        pod = members[0]
        if pod.gang is None or pod.gang.kind is not GangKind.ANNOTATION:
            return False
        workload = await self._term.writer.politely(partial(read_workload, self._term.api, pod))
        if workload is None or GANG_NAME in workload.own_marks:
            return False
        return workload.pods_at_once == len(members)

    async def _update_tables(self, key: str) -> None:
        job, cluster = self._job(key), self._term.roster.cluster
        pods = [*job.placed.values(), *job.waiting.values()] if job else []
        members = pods if any(map(table_requests, pods)) else []
        lineup = self._line_up(job) if job and members else None
        seats = lineup and seats_of(lineup.workers, lambda name: cluster.load(name).node)
        table = await self._shared.set(key, seats or None)
        await self._own.set(key, members, table)

    async def _update_variables(self, key: str) -> None:
        if (job := self._job(key)) is None:
            self._variables.forget(key)
        elif any(pod.launch and pod.launch.variables for pod in job.running()):
            lineup = self._line_up(job)
            if lineup and (self._has_quorum(job) or self._is_scaled_down(job)):
                await self._variables.set(key, list(job.running()), variables_of(lineup))

    def _job(self, key: str) -> Job | None:
        """A gang that Volcano placed before we took over its name keeps the table that it has."""
        roster = self._term.roster
        job = roster.jobs.get(key)
        if job is None or job.sample.scheduler not in roster.terms.schedulers:
            return None
        return job if all(pod.rank for pod in job.counted()) else None

    def _line_up(self, job: Job) -> Lineup | None:
        """A rank is final only once its Binding has been made."""
        if not self._term.roster.assumed.keys().isdisjoint(job.placed):
            return None
        waiting = list(job.waiting.values())
        return line_up(job.counted(), waiting, scaled_down=self._is_scaled_down(job))

    def _has_quorum(self, job: Job) -> bool:
        quorum = Quorum.of(job, self._term.roster.cluster)
        return quorum is None or quorum.is_met_by(job.counted())

    def _is_scaled_down(self, job: Job) -> bool:
        return self._scaled_down.get(job.key) == {pod.uid for pod in job.counted()}

    async def _failed(self, key: str, error: ApiError) -> None:
        log.warning("starting the gang %s: %s", key, error)
        if error.transient:
            self._stirred.add(key)
            await asyncio.sleep(RETRY_SECONDS)
        elif self._warned.get(key) != str(error) and (job := self._job(key)):
            self._warned[key] = str(error)
            for pod in [*job.running(), *job.waiting.values()]:
                self._term.tell(pod, "FailedLaunch", f"{job} lacks what it starts from: {error}")


def _is_told(pod: Pod) -> bool:
    return bool(table_requests(pod) or (pod.launch and pod.launch.variables))
