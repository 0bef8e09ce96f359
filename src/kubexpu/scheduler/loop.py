"""Waits for the lease, and for as long as it is held carries out the planner's decisions."""

import asyncio
import gc
import logging
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

from kubexpu.kube.api import Api, Json
from kubexpu.kube.events import Events
from kubexpu.kube.lease import WRITE_SECONDS, Lease, LeaseLost
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.planner import Decision, Evict, LetGo, Settle, Start, Wait
from kubexpu.placement.jobs.roster import Roster, Terms
from kubexpu.placement.policies import SitePolicies
from kubexpu.scheduler.binder import Binder
from kubexpu.scheduler.evictor import evict, let_go
from kubexpu.scheduler.garbage import collect_garbage
from kubexpu.scheduler.group_status import GroupStatus
from kubexpu.scheduler.guard import GuardedPlanner
from kubexpu.scheduler.launcher import Launcher
from kubexpu.scheduler.limit_warnings import warn_of_unknown_names
from kubexpu.scheduler.metrics.recorder import Recorder
from kubexpu.scheduler.picture import Picture
from kubexpu.scheduler.queue_status import QueueStatus
from kubexpu.scheduler.quota_gate import QuotaGate
from kubexpu.scheduler.recovery import Recovery
from kubexpu.scheduler.site_policies import installed_policies
from kubexpu.scheduler.standby import tidy
from kubexpu.scheduler.strays import replace_strays
from kubexpu.scheduler.teller import Teller
from kubexpu.scheduler.term import Term
from kubexpu.scheduler.warnings import warn_of
from kubexpu.scheduler.writer import Writer
from kubexpu.waiting import at_most

LONGEST_SLEEP_SECONDS = 60
TIDY_SECONDS = 1
OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""More than a page of a list, which is gone again before the collector would have looked at it."""

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, api: Api, terms: Terms, lease: Lease, *, hami_names: bool = True) -> None:
        self._api = api
        self._lease = lease
        self._events = Events(api, "kubexpu-scheduler")
        self._term: Term | None = None
        self._malformed: dict[str, tuple[Json, Exception]] = {}
        self._policy_failures: dict[str, str] = {}
        policies = installed_policies()
        site = SitePolicies(policies, self._on_policy_failure) if policies else None
        self.roster = Roster(terms, time.time, site)
        self._planner = GuardedPlanner(self.roster, self._on_fault)
        self._picture = Picture(api, self.roster, self._on_malformed)
        self.gate = QuotaGate(self.roster)
        self._picture.listen(self.gate.on_change)
        self.recorder = Recorder(self.roster, hami_names=hami_names)
        self._picture.listen(self.recorder.on_change)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Returns once the picture is complete, whether or not this replica leads."""
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        await self._lease.look()
        await self._picture.start(tasks)
        self.roster.placer.warm_up()
        # The collector would otherwise stop everything for half a second to go through it all.
        gc.freeze()
        tasks.create_task(collect_garbage())
        tasks.create_task(self._run())
        tasks.create_task(self._stand_by())

    async def _stand_by(self) -> NoReturn:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            if self._term is None:
                tidy(self.roster)

    async def _run(self) -> NoReturn:
        while True:
            try:
                async with self._lease.held(), asyncio.TaskGroup() as tasks:
                    await self._lead(tasks)
            except* LeaseLost:
                log.warning("no longer leading")
            self._term, self.recorder.is_leading = None, False
            await asyncio.sleep(WRITE_SECONDS)  # Our last Bindings may still be on their way.

    async def _lead(self, tasks: asyncio.TaskGroup) -> NoReturn:
        await self._picture.catch_up()
        self._planner.take_over()
        # The writer's check holds back reads and events too, and ends the term. The API's comes as
        # a write's bytes leave, for a process that was frozen between the two.
        writer = Writer(self._lease.check)
        api = self._api.fenced(self._lease.check)
        term = Term(api, self._events, self._picture, self._planner, writer, tasks)
        self._term, binder, teller = term, Binder(term), Teller(term)
        teller.on_account = partial(self.recorder.explained, judge=self._planner.judge)
        self.recorder.is_leading = True
        leaders_jobs = (
            writer.run(),
            GroupStatus(term, teller).run(),
            QueueStatus(term).run(),
            Launcher(term, self._lease.namespace).run(),
            Recovery(term).run(),
            warn_of_unknown_names(term),
            replace_strays(term),
        )
        for job in leaders_jobs:
            tasks.create_task(job)
        for node in self._picture.nodes.items.values():
            warn_of(term, None, node)
        for pod in self._picture.pods.items.values():
            warn_of(term, None, pod)
        while self._malformed:
            self._on_malformed(*self._malformed.popitem()[1])
        log.info("scheduling")

        with self._picture.listening(partial(warn_of, term)):
            while True:
                await writer.wait_for_room()
                began = time.perf_counter()
                if decision := self._planner.step():
                    self.recorder.decided(decision, time.perf_counter() - began)
                    _carry_out(decision, term, binder, teller)
                    await asyncio.sleep(0)  # The watches and the webhook share this thread.
                else:
                    await self._sleep()

    async def _sleep(self) -> None:
        stirred = asyncio.Event()
        self.roster.line.on_work = stirred.set
        seconds = min(self._planner.next_time() - time.time(), LONGEST_SLEEP_SECONDS)
        with suppress(TimeoutError), self._picture.listening(lambda *_: stirred.set()):
            await at_most(max(seconds, 0.001), stirred.wait())

    def _on_malformed(self, item: Json, error: Exception) -> None:
        metadata = item["metadata"]
        if self._term is None:
            self._malformed[metadata["uid"]] = item, error
            return
        subject = {key: item[key] for key in ("apiVersion", "kind")}
        subject |= {key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata}
        message = f"kubexpu cannot read this object, and goes by its last good state: {error}"
        self._term.writer.later(partial(self._events.on_object, subject, "Malformed", message))

    def _on_fault(self, job: Job, message: str) -> None:
        if self._term:
            self._term.tell(next(iter(job.waiting.values())), "SchedulerError", message)

    def _on_policy_failure(self, pod: Pod, message: str) -> None:
        if self._term and pod.uid not in self._policy_failures:
            self._term.tell(pod, "PolicyFailed", message)
        # A gang's pod is scored many times in one decision, and one telling is enough.
        self._policy_failures = {pod.uid: message}


def _carry_out(decision: Decision, term: Term, binder: Binder, teller: Teller) -> None:
    match decision:
        case Start(job, pods):
            binder.start(job, pods)
        case Wait(job):
            teller.note(job)
        case Evict(job, victims):
            term.tasks.create_task(evict(term, job, victims))
            teller.note(job)
        case Settle(job):
            binder.mark_whole(job)
        case LetGo(job):
            reason = teller.reason(job) or binder.refusals.get(job, "")
            term.tasks.create_task(let_go(term, job, reason))
