"""A job that is larger than its queue's share runs only on borrowed room. So that busy neighbours
cannot starve it, it now and then gets a turn, during which that room is not reclaimed."""

import math
from typing import NamedTuple

from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.job import Job, seconds_of


class _Turn(NamedTuple):
    job_key: str
    pod_uids: list[str]
    until: float


class Turns:
    """A new leader knows of none, so they end with the term."""

    def __init__(self, cluster: Cluster, after_seconds: float) -> None:
        self._cluster = cluster
        self._after_seconds = after_seconds
        self._by_queue: dict[str, _Turn] = {}
        self._last_ended: dict[str, float] = {}

    def is_due(self, job: Job, now: float) -> bool:
        created = min(seconds_of(pod.created) for pod in job.waiting.values())
        since = max(created, self._last_ended.get(job.queue, -math.inf))
        return job.queue not in self._by_queue and now - since >= self._after_seconds

    def begin(self, job: Job, now: float) -> None:
        """It lasts as long as the job is old, so a gang that is evicted gets longer next time."""
        until = now + (now - seconds_of(job.created))
        self._by_queue[job.queue] = _Turn(job.key, list(job.waiting), until)

    def spares(self, job_key: str) -> bool:
        return any(turn.job_key == job_key for turn in self._by_queue.values())

    def end_those_over(self, now: float) -> bool:
        over = [
            queue
            for queue, turn in self._by_queue.items()
            if turn.until <= now or not any(map(self._cluster.pod, turn.pod_uids))
        ]
        for queue in over:
            del self._by_queue[queue]
            self._last_ended[queue] = now
        return bool(over)

    def next_time(self) -> float:
        return min((turn.until for turn in self._by_queue.values()), default=math.inf)
