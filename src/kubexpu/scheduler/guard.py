"""Keeps a fault in deciding for one job from stopping the scheduler, and then each successor."""

import logging
from collections.abc import Callable
from weakref import WeakSet

from kubexpu.placement.jobs.job import Job
from kubexpu.placement.jobs.line import Cure
from kubexpu.placement.jobs.planner import Decision, Planner, Wait
from kubexpu.placement.jobs.roster import Roster

log = logging.getLogger(__name__)


def fault_message(job: Job, error: Exception) -> str:
    return f"A fault in kubexpu keeps it from judging {job}; please report it: {error!r}"


class GuardedPlanner(Planner):
    def __init__(self, roster: Roster, on_fault: Callable[[Job, str], None]) -> None:
        super().__init__(roster)
        self._on_fault = on_fault
        self._reported: WeakSet[Job] = WeakSet()

    def _decide(self, job: Job, now: float) -> Decision:
        waiting = list(job.waiting)
        try:
            return super()._decide(job, now)
        except Exception as error:
            self.roster.give_back(waiting)
            for uid in waiting:
                self.roster.cluster.release(uid)
            self.roster.line.park(job, Cure.ROOM, job.key)
            if job not in self._reported:
                self._reported.add(job)
                log.exception("deciding for %s", job)
                self._on_fault(job, fault_message(job, error))
            return Wait(job)
