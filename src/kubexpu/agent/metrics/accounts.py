"""Turns each sample of a chip into its tenants' figures, and keeps their totals."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from kubexpu.agent.health.processes import Process
from kubexpu.agent.metrics.attribution import Evidence, divide
from kubexpu.agent.metrics.history import History
from kubexpu.agent.metrics.splits import Splits
from kubexpu.agent.metrics.tallies import UNUSED, Tally, growth
from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.model.readings import SAMPLE_SECONDS
from kubexpu.vendors.sensors import Measurement


class Sample(Struct, frozen=True, kw_only=True):
    time: float
    """When the driver was asked, on the monotonic clock."""
    measurement: Measurement
    tenants: Sequence[Tenant]
    tallies: Mapping[str, Tally | None]
    """By claim."""
    processes: Sequence[Process] | None
    """None if the driver does not list them."""
    splits: Splits | None = None

    @property
    def is_attributable(self) -> bool:
        """One process without a name has just ended. If all are so, the host's /proc is hidden."""
        if not self.processes:
            return self.processes is not None
        return any(each.name is not None for each in self.processes)

    def strangers(self) -> list[Process]:
        claims = {tenant.reference for tenant in self.tenants}
        return [each for each in self.processes or () if each.reference not in claims]


class Use(Struct, frozen=True, kw_only=True):
    memory_bytes: int | None = None
    compute_ratio: float | None = None
    compute_seconds: float | None = None
    throttled_seconds: float | None = None
    refusals: int | None = None


class Account:
    """One tenant's."""

    __slots__ = ("_compute", "_held", "_last", "_refusals", "history", "use")

    def __init__(self) -> None:
        self.history = History()
        self.use = Use()
        self._last: tuple[float, Tally] | None = None
        self._compute = self._held = 0.0
        self._refusals = 0

    def weigh(self, tenant: Tenant, tally: Tally | None, now: float, active: bool) -> Evidence:
        """Takes in the limiter's totals."""
        if tally is None:
            return Evidence(active)
        last, self._last = self._last, (now, tally)
        # The first totals may be as old as the node's boot, and go on across the agent's restarts.
        then, before = last or (0, UNUSED)
        grown = growth(before, tally, seconds := now - then)
        self._held += grown.held_seconds
        self._refusals += grown.refusals
        if last is None or tally is UNUSED or tenant.share == 1:
            return Evidence(active)
        timed, estimated = grown.timed_seconds / seconds, grown.estimated_seconds / seconds
        return Evidence(active, timed, estimated, is_always_timed=tenant.share is not None)

    def enter(self, now: float, seconds: float, memory: int | None, compute: float | None) -> None:
        self.history.add(now, seconds, memory, compute)
        self._compute += (compute or 0) * seconds
        has_tally = self._last is not None and self._last[0] == now
        self.use = Use(
            memory_bytes=memory,
            compute_ratio=None if compute is None else round(compute, 4),
            compute_seconds=None if compute is None else round(self._compute, 3),
            throttled_seconds=round(self._held, 3) if has_tally else None,
            refusals=self._refusals if has_tally else None,
        )


class Accounts:
    """One chip's."""

    def __init__(self) -> None:
        self.history = History()
        self.by_claim: dict[str, Account] = {}
        self._time: float | None = None

    def enter(self, sample: Sample) -> None:
        now, figures = sample.time, sample.measurement.figures
        seconds = min(now - (self._time or now), 2 * SAMPLE_SECONDS)
        self._time = now
        used = figures.get("memory_used_bytes")
        busy = figures.get("utilization_ratio")
        self.history.add(now, seconds, None if used is None else int(used), busy)

        known = self.by_claim
        self.by_claim = {
            each.reference: known.get(each.reference) or Account() for each in sample.tenants
        }
        memory: Mapping[str, int | None]
        compute: Mapping[str, float | None]
        if splits := sample.splits:
            memory = {each.reference: splits.memory_of(each) for each in sample.tenants}
            compute = {each.reference: splits.compute_of(each) for each in sample.tenants}
        else:
            memory, compute = _memory_by_claim(sample), self._compute_by_claim(sample)
        for claim, account in self.by_claim.items():
            watched = seconds if claim in known else 0
            account.enter(now, watched, memory.get(claim), compute.get(claim))

    def miss(self, now: float) -> None:
        for history in (self.history, *(each.history for each in self.by_claim.values())):
            history.add(now, 0, None, None)

    def _compute_by_claim(self, sample: Sample) -> dict[str, float]:
        active = {each.reference for each in sample.processes or ()}
        is_sure = sample.is_attributable
        evidence = {
            (claim := each.reference): self.by_claim[claim].weigh(
                each, sample.tallies.get(claim), sample.time, claim in active or not is_sure
            )
            for each in sample.tenants
        }
        by_process = sample.measurement.process_compute
        if by_process is None or not is_sure:
            busy = sample.measurement.figures.get("utilization_ratio")
            return divide(busy, evidence, has_strangers=is_sure and bool(sample.strangers()))
        parts = dict.fromkeys(evidence, 0.0)
        for each in sample.processes or ():
            if (owner := each.reference) is not None and owner in parts:
                parts[owner] = min(parts[owner] + by_process.get(each.pid, 0), 1)
        return parts


def _memory_by_claim(sample: Sample) -> dict[str, int]:
    held: Counter[str | None] = Counter()
    for process in sample.processes or ():
        held[process.reference] += process.memory_bytes
    tenants = sample.tenants if sample.is_attributable else ()
    return {tenant.reference: held[tenant.reference] for tenant in tenants}
