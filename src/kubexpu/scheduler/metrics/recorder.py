"""Counts and times what one replica does, and serves that with the leader's gauges."""

import time
from collections.abc import Iterator, Sequence
from importlib import metadata

from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubexpu.model.cluster import Pod
from kubexpu.model.metrics import CONTENT_TYPE, METRICS_PATH, SCHEDULER
from kubexpu.placement.jobs.account import Account
from kubexpu.placement.jobs.job import Job, seconds_of
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.planner import Decision, Evict, LetGo, Start, Wait
from kubexpu.placement.jobs.roster import Roster
from kubexpu.scheduler.metrics.gauges import ClusterGauges
from kubexpu.scheduler.metrics.reasons import reason_of
from kubexpu.scheduler.picture import Item

_QUICK = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SLOW = (1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
_OUTCOMES = {Start: "start", Wait: "wait", Evict: "evict"}


class Recorder(Collector):
    def __init__(self, roster: Roster, *, hami_names: bool = True) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.is_leading = False
        self._roster = roster
        self._gauges = ClusterGauges(roster, hami_names=hami_names)
        self._decided_at: dict[str, float] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._gauge("info").labels(metadata.version("kubexpu")).set(1)
        self._gauge("leader").set_function(lambda: self.is_leading)
        self._bound = self._counter("bound_pods_total")
        self._abandoned = self._counter("abandoned_gangs_total")
        preemptions, victims = map(self._counter, ("preemptions_total", "preempted_pods_total"))
        self._evictions = {
            cause: (preemptions.labels(cause), victims.labels(cause))
            for cause in ("priority", "reclaim")
        }
        decisions = self._histogram("decision_duration_seconds", _QUICK)
        self._decisions = {kind: decisions.labels(name) for kind, name in _OUTCOMES.items()}
        self._bindings = self._histogram("binding_duration_seconds", _QUICK)
        self._waits = self._histogram("wait_duration_seconds", _SLOW)
        admissions = self._histogram("admission_duration_seconds", _QUICK)
        self._admissions = {True: admissions.labels("allowed"), False: admissions.labels("denied")}

    def app(self) -> web.Application:
        async def metrics(_: web.Request) -> web.Response:
            if self.is_leading:
                await self._gauges.prepare()
            return web.Response(body=self.page(), headers={"Content-Type": CONTENT_TYPE})

        app = web.Application()
        app.router.add_get(METRICS_PATH, metrics)
        return app

    def page(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """A standby has none, so that a sum over the replicas is right."""
        if self.is_leading:
            yield from self._gauges.collect()

    def decided(self, decision: Decision, seconds: float) -> None:
        if timer := self._decisions.get(type(decision)):
            timer.observe(seconds)
        match decision:
            case Start(_, pods):
                now = time.monotonic()
                for pod in pods:
                    self._decided_at[pod.uid] = now
            case Evict(job, victims) if victims:
                is_reclaim = any(pod.queue not in ("", job.queue) for pod in victims)
                decisions, evicted = self._evictions["reclaim" if is_reclaim else "priority"]
                decisions.inc()
                evicted.inc(len(victims))
            case LetGo():
                self._abandoned.inc()

    def explained(self, job: Job, account: Account, judge: Judge) -> None:
        self._gauges.reasons[job] = reason_of(job, account, judge)

    def admitted(self, allowed: bool, seconds: float) -> None:
        self._admissions[allowed].observe(seconds)

    def on_change(self, old: Item | None, new: Item | None) -> None:
        if not isinstance(old, Pod) or old.uid not in self._decided_at:
            return
        if not isinstance(new, Pod):
            del self._decided_at[old.uid]
        elif new.node:
            self._bound.inc()
            self._bindings.observe(time.monotonic() - self._decided_at.pop(old.uid))
            self._waits.observe(max(self._roster.clock() - seconds_of(new.created), 0))

    def _gauge(self, name: str) -> Gauge:
        metric = SCHEDULER[name]
        return Gauge(metric.name, metric.help, metric.labels, registry=self._registry)

    def _counter(self, name: str) -> Counter:
        metric = SCHEDULER[name]
        return Counter(metric.name, metric.help, metric.labels, registry=self._registry)

    def _histogram(self, name: str, buckets: Sequence[float]) -> Histogram:
        metric, registry = SCHEDULER[name], self._registry
        return Histogram(
            metric.name, metric.help, metric.labels, registry=registry, buckets=buckets
        )
