"""Whose room a job may count on: by evicting them, or by waiting for them to end."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kubexpu.model.cluster import Pod, chips_of
from kubexpu.model.groups import Budget
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.holds import is_stand_in
from kubexpu.placement.jobs.job import SYSTEM_PRIORITY, group_of, job_key, seconds_of
from kubexpu.placement.jobs.roster import Roster

SETTLED_SECONDS = 3600
"""A service that has run for this long is taken to stay."""
_JOBS_END, _SERVICES_END = 1e11, 2e11
"""In seconds since the epoch, for pods with no deadline: after all that have one."""


class Cost(NamedTuple):
    """Compared field by field."""

    priority: float = -math.inf
    pods: float = 0
    chips: float = 0


@dataclass(frozen=True, eq=False)
class Unit:
    """Pods that go together or not at all."""

    key: str
    pods: Sequence[Pod]
    cost: Cost
    haste: float
    """Among units of one cost, the highest goes first."""


def cost_of(units: Iterable[Unit]) -> Cost:
    priorities, pods, chips = zip(Cost(), *(unit.cost for unit in units), strict=True)
    return Cost(max(priorities), sum(pods), sum(chips))


class Claim(Protocol):
    key: Hashable
    """Claims with the same key give the same `standing` to a booked pod."""

    def standing(self, pod: Pod) -> float:
        """The lower, the sooner it goes. Infinite for a pod that must stay."""

    def unit_of(self, pod: Pod) -> Unit | None: ...

    def allows(self, unit: Unit, taken: Iterable[Unit]) -> bool:
        """`taken` are already released from the cluster, and `unit` is not."""

    def is_fair(self) -> bool:
        """Asked at the end, with the gang booked in the others' place."""


class Patience:
    """A reservation's claim. It would rather wait for a near deadline than for a far one or none,
    for jobs than for services, and for old pods than for new ones, or each new plan would move to
    where a pod has just started."""

    def __init__(self, gang: Gang, now: float) -> None:
        self._own = gang.job.key
        self._settled = now - now % 60 - SETTLED_SECONDS
        self.key: Hashable = ("patience", self._settled)

    def standing(self, pod: Pod) -> float:
        if pod.resident or is_stand_in(pod):
            return math.inf
        if pod.terminating:
            return 0
        if not pod.endless:
            return pod.ends_by or _JOBS_END
        return math.inf if seconds_of(pod.created) < self._settled else _SERVICES_END

    def unit_of(self, pod: Pod) -> Unit | None:
        if job_key(pod) == self._own:
            return None
        cost = Cost(self.standing(pod), 1, chips_of(pod))
        return Unit(pod.uid, [pod], cost, -seconds_of(pod.created))

    def allows(self, unit: Unit, taken: Iterable[Unit]) -> bool:
        return True

    def is_fair(self) -> bool:
        return True


class Preemption:
    """Against lower priority in its own queue or in none, and against queues that have borrowed."""

    def __init__(self, gang: Gang, roster: Roster, borrowers: frozenset[str]) -> None:
        self._gang = gang
        self._roster = roster
        self._borrowers = borrowers
        self._budgets = _budgets_by_namespace(roster.cluster)
        self._units: dict[str, Unit | None] = {}
        self._charges: dict[Unit, Counter[str]] = {}
        self.key: Hashable = ("preemption", gang.job.priority, gang.job.queue, borrowers)

    def standing(self, pod: Pod) -> float:
        job = self._gang.job
        if pod.resident or is_stand_in(pod):
            return math.inf
        if pod.terminating:
            return -math.inf
        outranked = pod.priority < job.priority and pod.queue in ("", job.queue)
        borrowing = pod.queue in self._borrowers and pod.priority < SYSTEM_PRIORITY
        return pod.priority if pod.preemptable and (outranked or borrowing) else math.inf

    def unit_of(self, pod: Pod) -> Unit | None:
        if pod.terminating:
            return Unit(pod.uid, [pod], Cost(), seconds_of(pod.created))
        if (key := job_key(pod)) == self._gang.job.key:
            return None
        if key not in self._units:
            pods = list(self._roster.jobs[key].running()) if pod.gang else [pod]
            cost = Cost(max(map(self.standing, pods)), len(pods), sum(map(chips_of, pods)))
            being_bound = any(each.uid in self._roster.assumed for each in pods)
            has_turn = pod.queue in self._borrowers and self._roster.turns.spares(key)
            group = group_of(pod, self._roster.cluster)
            protected = cost.priority == math.inf or (group and not group.preemptable)
            unit = Unit(key, pods, cost, seconds_of(pod.created))
            self._units[key] = None if being_bound or has_turn or protected else unit
        return self._units[key]

    def allows(self, unit: Unit, taken: Iterable[Unit]) -> bool:
        if not unit.cost.pods:
            return True
        queue = unit.pods[0].queue
        if queue in self._borrowers and not self._roster.shares.may_give_up(
            queue, unit.pods, self._gang.waiting
        ):
            return False
        if not (charge := self._charge(unit)):
            return True
        spent = sum(map(self._charge, taken), charge)
        budgets = self._roster.cluster.objects(Budget)
        return all(spent[key] <= budgets[key].allowed for key in charge)

    def is_fair(self) -> bool:
        """A queue takes back no more than its share, or the other would take it back in turn."""
        return not self._borrowers or self._roster.shares.within_deserved(self._gang.job.queue)

    def _charge(self, unit: Unit) -> Counter[str]:
        """How many disruptions it takes from each budget."""
        if unit not in self._charges:
            pods = unit.pods if unit.cost.pods else ()
            self._charges[unit] = Counter(key for pod in pods for key in self._budgets_of(pod))
        return self._charges[unit]

    def _budgets_of(self, pod: Pod) -> Iterator[str]:
        for budget in self._budgets.get(pod.namespace, ()):
            if budget.selector is not None and budget.selector.matches(pod.labels):
                yield budget.key


def _budgets_by_namespace(cluster: Cluster) -> dict[str, list[Budget]]:
    budgets: dict[str, list[Budget]] = {}
    for budget in cluster.objects(Budget).values():
        budgets.setdefault(budget.namespace, []).append(budget)
    return budgets


class Priorities:
    """Tells at once whether there is anybody to evict."""

    def __init__(self, cluster: Cluster) -> None:
        self._counts: Counter[tuple[str, int]] = Counter()

    def add(self, pod: Pod) -> None:
        if _is_evictable(pod):
            self._counts[pod.queue, pod.priority] += 1

    def remove(self, pod: Pod) -> None:
        if _is_evictable(pod):
            self._counts[pod.queue, pod.priority] -= 1
            if not self._counts[pod.queue, pod.priority]:
                del self._counts[pod.queue, pod.priority]

    def any_below(self, priority: int, queue: str) -> bool:
        return any(theirs < priority and where in ("", queue) for where, theirs in self._counts)

    def queues(self) -> set[str]:
        return {queue for queue, _ in self._counts if queue}


def _is_evictable(pod: Pod) -> bool:
    return pod.preemptable and not pod.resident and not is_stand_in(pod)
