"""Room that is kept for a job. It is booked like any pod, so every rule respects it."""

import enum
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from kubexpu.model.cluster import Pod
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.job import Job
from kubexpu.placement.shares import STAND_IN


class Purpose(enum.StrEnum):
    RESERVATION = "which has waited longest"
    PREEMPTION = "for which it was freed"
    REPLACEMENT = "which is short of a member"


@dataclass(eq=False)
class Hold:
    job: Job
    purpose: Purpose
    pods: list[Pod]
    """On the nodes and chips that are kept. Other pods may still be running there."""
    until: float
    awaited: tuple[Pod, ...] = ()
    """Those other pods."""
    bars: frozenset[str] = frozenset()
    """The queues whose later jobs wait too, because a cap or a share holds this one back."""

    def is_unharmed_by(self, job: Job, now: float) -> bool:
        """The job's deadline comes before that of a pod that the hold is waiting for anyway."""
        lifetime = max(pod.lifetime or math.inf for pod in job.waiting.values())
        return self.purpose is Purpose.RESERVATION and any(
            pod.ends_by and now + lifetime <= pod.ends_by for pod in self.awaited
        )

    def __str__(self) -> str:
        return f"kept for {self.job}, {self.purpose}"


class Holds:
    def __init__(self, cluster: Cluster) -> None:
        self.by_job: dict[str, Hold] = {}
        self._cluster = cluster

    def keep(self, hold: Hold) -> None:
        self.drop(hold.job.key)
        self.by_job[hold.job.key] = hold
        self._book(hold, hold.pods)

    def extend(self, hold: Hold, pod: Pod) -> None:
        hold.pods.append(pod)
        self._book(hold, [pod])

    def drop(self, key: str) -> Hold | None:
        if hold := self.by_job.pop(key, None):
            self._release(hold)
        return hold

    @contextmanager
    def lifted(self, holds: Iterable[Hold]) -> Iterator[None]:
        holds = list(holds)
        for hold in holds:
            self._release(hold)
        try:
            yield
        finally:
            for hold in holds:
                if self.by_job.get(hold.job.key) is hold:
                    self._book(hold, hold.pods)

    def _book(self, hold: Hold, pods: Iterable[Pod]) -> None:
        for pod in pods:
            assert pod.node
            # No pod may take a stand-in for the neighbour that its affinity asks for, and a
            # reservation lies on top of running pods, so a queue would pay for the room twice.
            queue = "" if hold.purpose is Purpose.RESERVATION else pod.queue
            stand_in = replace(
                pod, uid=STAND_IN + pod.uid, labels={}, queue=queue, gang=None, finished=False
            )
            self._cluster.book(stand_in, pod.node)

    def _release(self, hold: Hold) -> None:
        for pod in hold.pods:
            self._cluster.release(STAND_IN + pod.uid)


def is_stand_in(pod: Pod) -> bool:
    return pod.uid.startswith(STAND_IN)
