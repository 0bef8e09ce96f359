"""Carries out the verdicts on one job in trouble, one after the other."""

import asyncio
import logging
import math
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from msgspec.structs import replace

from kubexpu.kube.api import ApiError, Json
from kubexpu.kube.gangs import group_reference
from kubexpu.kube.pod_writes import remove_member
from kubexpu.kube.recovery_records import StoredRecord
from kubexpu.kube.workloads import read_workload
from kubexpu.model.cluster import Pod
from kubexpu.model.recovery import Manner, Policy, Record
from kubexpu.placement.jobs.job import group_of
from kubexpu.placement.recovery.case import Case, Notice
from kubexpu.placement.recovery.troubles import Cause
from kubexpu.scheduler.term import Term
from kubexpu.waiting import at_most

GATHERING_SECONDS = 0.2
"""A large gang changes a pod at a time, and each review goes through all its members."""
RETRY_SECONDS = 2
REREAD_SECONDS = 30
"""Workloads are not watched, so a label that is added after a fault is seen this much later."""

log = logging.getLogger(__name__)


class Attendant:
    def __init__(self, term: Term, case: Case) -> None:
        self.stirred = asyncio.Event()
        self._term = term
        self._case = case
        self._policy = Policy()
        self._record = Record()
        self._store: StoredRecord | None = None
        self._subject: Json | None = None
        self._read_for: tuple[object, ...] = ()
        self._told: set[str] = set()
        self._removed: set[tuple[str, int]] = set()

    async def run(self) -> None:
        while True:
            self.stirred.clear()
            try:
                seconds = await self._review()
            except ApiError as error:
                log.warning("recovering %s: %s", self._case.key, error)
                if not error.transient and (members := self._case.members()):
                    message = f"The job cannot be recovered for now: {error}"
                    self._tell(Notice("FailedRecovery", message, members[:1]))
                seconds = RETRY_SECONDS
            if seconds is None and not self.stirred.is_set():
                return
            await asyncio.sleep(GATHERING_SECONDS)
            timeout = None if seconds == math.inf else (seconds or 0) - GATHERING_SECONDS
            with suppress(TimeoutError):
                await at_most(timeout, self.stirred.wait())

    async def _review(self) -> float | None:
        """The seconds until the next review. None once the case is closed."""
        term, roster = self._term, self._term.roster
        if not await self._read_workload():
            return None
        verdict = self._case.review(self._policy, self._record)
        if verdict.record != self._record and self._store:
            await term.writer.now(partial(self._store.save, verdict.record))
        self._record = verdict.record
        for notice in verdict.notices:
            self._tell(notice)
        await self._remove([each for each in verdict.removals if self._is_new(*each)])
        if verdict.closed:
            return None
        on_hardware = any(each.cause is not Cause.WORKLOAD for each in self._case.troubles())
        return min(verdict.review_at - roster.clock(), REREAD_SECONDS if on_hardware else math.inf)

    async def _read_workload(self) -> bool:
        """Returns whether there is a job left to recover."""
        roster, members = self._term.roster, self._case.members()
        fresh = [
            each for each in self._case.troubles() if each.member.uid not in self._record.doomed
        ]
        if not members or (self._read_for and not fresh):
            return True
        pod = fresh[0].member if fresh else members[0]
        group = group_of(pod, roster.cluster)
        group_marks = group.recovery if group else {}
        state = (pod, group_marks, roster.clock() // REREAD_SECONDS)
        # Nothing is deleted on an old reading: the workload may have ended since.
        if state == self._read_for and self._policy.manner is Manner.OFF:
            return True
        workload = await self._term.writer.now(partial(read_workload, self._term.api, pod))
        if workload is None:
            raise ApiError(f"{pod} is gone, and its watch has yet to say so")
        self._policy = Policy.of({**workload.marks, **group_marks, **workload.own_marks})
        if workload.is_over:
            return False
        owner = workload.reference or (group_reference(group) if group else None)
        self._subject = owner and owner | {"namespace": pod.namespace}
        if pod.gang and not self._store:
            store = StoredRecord(self._term.api, pod.namespace, self._case.key, owner)
            self._record = await self._term.writer.now(store.load)
            self._store = store
        self._read_for = state
        return True

    async def _remove(self, removals: list[tuple[Pod, int]]) -> None:
        term, roster = self._term, self._term.roster
        job = roster.jobs.get(self._case.key)
        if job and not all(pod.terminating for pod, _ in removals):
            roster.expect_restart(job)
        # All count as leaving from now on, lest the first replacement join members that are doomed.
        for pod, _ in removals:
            if (current := roster.pods.get(pod.uid)) and pod.uid not in roster.assumed:
                roster.set_pod(replace(current, held_back=True))

        async def remove(pod: Pod, grace: int) -> ApiError | None:
            try:
                await term.writer.now(partial(remove_member, term.api, pod, grace))
            except ApiError as error:
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                    term.picture.restore(pod.uid)
                    return error
            self._removed.add((pod.uid, grace))
            return None

        for error in filter(None, await asyncio.gather(*(remove(*each) for each in removals))):
            raise error

    def _is_new(self, pod: Pod, grace: int) -> bool:
        """A finalizer may keep a pod in sight for long after it was removed."""
        return (pod.uid, grace) not in self._removed

    def _tell(self, notice: Notice) -> None:
        identity = f"{notice.pods[0].uid} {notice.message}"
        if identity in self._told:
            return
        self._told.add(identity)
        log.info("%s: %s", self._case.key, notice.message)
        if self._subject:
            self._term.tell_object(self._subject, notice.reason, notice.message)
        for pod in notice.pods:
            self._term.tell(pod, notice.reason, notice.message)
