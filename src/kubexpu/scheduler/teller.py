"""Tells waiting pods why they wait, when that has changed."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from weakref import WeakKeyDictionary

from kubexpu.kube.api import ApiError
from kubexpu.kube.pod_writes import condition_patch
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.account import Account, Outlook, account_for
from kubexpu.placement.jobs.holds import Purpose
from kubexpu.placement.jobs.job import Job
from kubexpu.scheduler.guard import fault_message
from kubexpu.scheduler.term import Term

GATHERING_SECONDS = 1
"""A gang's members come one by one, and it is not worth telling each that the rest have not."""
QUIET_SECONDS = 5
QUIET_SECONDS_PER_WAITING_POD = 0.02
"""The figures in a reason change all the time, and each telling is two writes for each pod."""

log = logging.getLogger(__name__)


@dataclass
class _Record:
    not_before: float
    pending: bool = False
    summary: str = ""
    told: dict[str, str] = field(default_factory=dict)


class Teller:
    def __init__(self, term: Term) -> None:
        self._term = term
        self._records: WeakKeyDictionary[Job, _Record] = WeakKeyDictionary()
        self.on_told: Callable[[Job], None] = lambda job: None
        self.on_account: Callable[[Job, Account], None] = lambda job, account: None

    def reason(self, job: Job) -> str:
        """As last told. Empty if the job has not had to wait."""
        return self._records[job].summary if job.waiting and job in self._records else ""

    def note(self, job: Job) -> None:
        loop = asyncio.get_running_loop()
        first = loop.time() + (GATHERING_SECONDS if job.sample.gang else 0)
        record = self._records.setdefault(job, _Record(first))
        if not record.pending:
            record.pending = True
            loop.call_at(record.not_before, self._term.writer.later, partial(self._tell, job))

    async def _tell(self, job: Job) -> None:
        record, roster = self._records[job], self._term.roster
        record.pending = False
        if not job.waiting:
            return
        quiet = max(QUIET_SECONDS, roster.waiting * QUIET_SECONDS_PER_WAITING_POD)
        record.not_before = asyncio.get_running_loop().time() + quiet
        try:
            account = account_for(job, self._term.planner.judge)
            self.on_account(job, account)
        except Exception as error:
            log.exception("explaining why %s waits", job)
            account = Account(outlook=Outlook.LATER, summary=fault_message(job, error))
        if account.outlook is Outlook.FITS:
            return
        record.summary = account.summary
        record.told = {uid: record.told.get(uid, "") for uid in job.waiting}
        hold = roster.holds.by_job.get(job.key)
        freed = hold.pods if hold and hold.purpose is Purpose.PREEMPTION else ()
        nominated = {pod.uid: pod.node for pod in freed}
        self.on_told(job)
        for pod in job.waiting.values():
            if record.told[pod.uid] != account.summary:
                self._term.writer.later(partial(self._write, job, pod, nominated.get(pod.uid)))

    async def _write(self, job: Job, pod: Pod, nominated: str | None) -> None:
        term, record = self._term, self._records[job]
        summary, version = record.summary, term.picture.pods.versions.get(pod.uid)
        if pod.uid not in job.waiting or record.told.get(pod.uid) == summary:
            return
        # Autoscalers look for this condition. The version keeps it off a pod that is bound by now.
        patch = condition_patch(pod, "PodScheduled", False, "Unschedulable", summary)
        patch["metadata"]["resourceVersion"] = version
        patch["status"]["nominatedNodeName"] = nominated
        if record.told.get(pod.uid):  # Other words are no transition: it has waited since then.
            del patch["status"]["conditions"][0]["lastTransitionTime"]
        try:
            await term.writer.politely(partial(term.api.patch, f"{pod_path(pod)}/status", patch))
        except ApiError as error:
            if error.transient or error.status == HTTPStatus.CONFLICT:
                self.note(job)
                return
            log.warning("marking %s as unschedulable: %s", pod, error)
        record.told[pod.uid] = summary
        await term.events.on_pod(pod, "FailedScheduling", summary)
