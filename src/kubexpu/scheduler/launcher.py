"""Follows each gang's pods, and tells them of each other: by rank table, and by variables."""

import asyncio
import logging
from typing import NoReturn

from kubexpu.kube.api import ApiError
from kubexpu.model.cluster import Pod
from kubexpu.model.frameworks import Lineup, line_up, variables_of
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
"""For what is not watched: a chip's address, and a ConfigMap that its owner has reset."""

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
            for step in (self._update_tables, self._update_variables):
                try:
                    await step(key)
                except ApiError as error:
                    await self._failed(key, error)
        self._served.discard(key)
        if self._job(key) is None:
            self._warned.pop(key, None)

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
            quorum, lineup = Quorum.of(job, self._term.roster.cluster), self._line_up(job)
            if lineup and (quorum is None or quorum.is_met_by(job.counted())):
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
        return line_up(job.counted(), list(job.waiting.values()))

    async def _failed(self, key: str, error: ApiError) -> None:
        log.warning("starting the gang %s: %s", key, error)
        if error.transient:
            self._stirred.add(key)
            await asyncio.sleep(RETRY_SECONDS)
        elif self._warned.get(key) != str(error) and (job := self._job(key)):
            self._warned[key] = str(error)
            for pod in [*job.running(), *job.waiting.values()]:
                self._term.tell(pod, "FailedLaunch", f"{job} lacks what it starts from: {error}")
