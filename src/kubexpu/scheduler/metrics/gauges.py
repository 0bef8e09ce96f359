"""The gauges of the cluster. They are worked out at a scrape, and not as pods are placed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from prometheus_client.core import GaugeMetricFamily

from kubexpu.model.gangs import DEFAULT_QUEUE
from kubexpu.model.meters import Amount, Limit, limit_on
from kubexpu.model.metrics import HAMI_ZONE, SCHEDULER, Metric
from kubexpu.model.quotas import Quota, resource_in
from kubexpu.placement.cards import Cards
from kubexpu.placement.jobs.gang import state_of_gang
from kubexpu.placement.jobs.job import Job, seconds_of
from kubexpu.placement.jobs.roster import Roster
from kubexpu.placement.quotas import Quotas
from kubexpu.placement.stock import all_chip_types
from kubexpu.scheduler.metrics.chips import STATES, Stocktaker, fragmentation
from kubexpu.scheduler.metrics.reasons import UNDECIDED, Reason

NO_SUCH_QUEUE = "(undefined)"
"""A pod can name any queue, and must not be able to add series by that."""

_QUOTA_LABELS = ("namespace", "quota_name", "zone")
_QUOTA_USED = Metric("hami_resource_quota_used", "Use of a quota's line.", _QUOTA_LABELS)
_QUOTA_LIMIT = Metric("hami_resource_quota_limit", "The line's limit.", _QUOTA_LABELS)


class ClusterGauges:
    def __init__(self, roster: Roster, *, hami_names: bool) -> None:
        self.reasons: WeakKeyDictionary[Job, Reason] = WeakKeyDictionary()
        self._roster = roster
        self._hami_names = hami_names
        self._stocktaker = Stocktaker()

    async def prepare(self) -> None:
        """Does the long part of `collect` beforehand, and lets the scheduler run meanwhile."""
        await self._stocktaker.catch_up(self._roster.cluster.loads)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._jobs()
        yield from self._queues()
        yield from self._chips()
        if self._hami_names:
            yield from self._quotas()

    def _jobs(self) -> Iterator[GaugeMetricFamily]:
        roster, now = self._roster, self._roster.clock()
        waiting = Counter({(DEFAULT_QUEUE, *Reason(Cards.name)): 0})
        gangs = Counter(waiting=0, partial=0, running=0)
        queues = {DEFAULT_QUEUE, *roster.shares.tree.queues}
        oldest = dict.fromkeys(sorted(queues), "")
        for job in roster.jobs.values():
            if job.waiting:
                queue = job.queue if job.queue in queues else NO_SUCH_QUEUE
                waiting[queue, *self.reasons.get(job, UNDECIDED)] += len(job.waiting)
                created = min(pod.created for pod in job.waiting.values())
                oldest[queue] = min(oldest.get(queue) or created, created)
            if job.sample.gang and (job.waiting or any(job.running())):
                gangs[state_of_gang(job, roster.cluster)] += 1
        ages = {(queue,): max(now - seconds_of(at), 0) if at else 0 for queue, at in oldest.items()}
        yield _gauge(SCHEDULER["waiting_pods"], waiting)
        yield _gauge(SCHEDULER["longest_wait_seconds"], ages)
        yield _gauge(SCHEDULER["gangs"], {(state,): count for state, count in gangs.items()})

    def _queues(self) -> Iterator[GaugeMetricFamily]:
        shares, cluster = self._roster.shares, self._roster.cluster
        cards = sorted({each.model.resource for each in all_chip_types(cluster)})
        common = [*map(limit_on, (*cards, "cpu", "memory"))]
        used: dict[tuple[str, str], float] = {}
        deserved, caps = used.copy(), used.copy()
        for name, queue in shares.tree.queues.items():
            standings = shares.describe(name).standings
            judged = {each.resource for each in standings if each.deserved is not None}
            limits = (*common, *queue.guarantee, *queue.deserved, *queue.capability)
            for limit in {each.name: each for each in limits}.values():
                key = name, limit.name
                used[key] = _in_units(limit, shares.used(name, limit.meter))
                if limit.name in judged:
                    deserved[key] = _in_units(limit, shares.deserved(name, limit.meter))
                elif not used[key]:
                    deserved[key] = 0
            caps |= {(name, cap.name): _in_units(cap, cap.amount) for cap in queue.capability}
        yield _gauge(SCHEDULER["queue_used"], used)
        yield _gauge(SCHEDULER["queue_deserved"], deserved)
        yield _gauge(SCHEDULER["queue_cap"], caps)

    def _chips(self) -> Iterator[GaugeMetricFamily]:
        stock = self._stocktaker.count(self._roster.cluster.loads).items()
        counts = {(*model, state): amounts[state] for model, amounts in stock for state in STATES}
        scattered = {
            (*model, scope): round(ratio, 4)
            for model, amounts in stock
            for scope, ratio in fragmentation(amounts).items()
        }
        yield _gauge(SCHEDULER["chips"], counts)
        yield _gauge(SCHEDULER["fragmentation_ratio"], scattered)

    def _quotas(self) -> Iterator[GaugeMetricFamily]:
        """HAMi names a line by its resource alone, so of a namespace's quotas the least counts."""
        cluster = self._roster.cluster
        used: dict[tuple[str, ...], float] = {}
        limits: dict[tuple[str, ...], float] = {}
        for quota in cluster.objects(Quota).values():
            for limit in quota.limits:
                key = quota.namespace, resource_in(limit.name), HAMI_ZONE
                amount = _in_units(limit, limit.amount)
                if amount <= limits.get(key, amount):
                    limits[key] = amount
                    used[key] = _in_units(limit, cluster.index(Quotas).used(quota, limit.meter))
        yield _gauge(_QUOTA_USED, used)
        yield _gauge(_QUOTA_LIMIT, limits)


def _in_units(limit: Limit, amount: Amount | float) -> float:
    return round(float(amount) / (1000 if limit.meter == "cpu" else limit.unit), 4)


def _gauge(metric: Metric, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(metric.name, metric.help, labels=metric.labels)
    for labels, value in values.items():
        family.add_metric(labels, value)
    return family
