"""Holds the chips' samplers, and answers from what they have last seen. It never calls a driver."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.processes import Census
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.metrics.accounts import Account, Use
from kubexpu.agent.metrics.names import dcgm, hami, npu, own, xpu
from kubexpu.agent.metrics.page import Page
from kubexpu.agent.metrics.readings import readings_of
from kubexpu.agent.metrics.sampler import ChipSampler
from kubexpu.agent.metrics.tenants import Tenants
from kubexpu.agent.metrics.views import ChipView, NodeView, TenantView
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.metrics import FOREIGN_NAMES
from kubexpu.model.readings import NodeReadings
from kubexpu.model.request import WHOLE
from kubexpu.model.units import MIB
from kubexpu.model.usage import IDLE, Usage
from kubexpu.vendors.faults import Diagnosis, Effect
from kubexpu.vendors.sensors import Nameplate

_FOREIGN = dict(zip(FOREIGN_NAMES, (dcgm, npu, xpu, hami), strict=True))
_UNSEEN = Account()


class Findings(Protocol):
    """What the agent's watch on health knows, by the chips' UUIDs."""

    @property
    def census(self) -> Census: ...

    @property
    def diagnoses(self) -> Mapping[str, Sequence[Diagnosis]]: ...

    @property
    def fault_counts(self) -> Mapping[tuple[str, str, Effect], int]: ...


class Exporter:
    def __init__(
        self,
        node: str,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mapping[str, LocalPod],
        health: Findings,
        claims: Path,
        names: Collection[str] = FOREIGN_NAMES,
    ) -> None:
        self.address = ""
        """The node's."""
        self._node = node
        self._cards = cards
        self._ledger = ledger
        self._health = health
        self._claims = claims
        self._foreign = [module for name, module in _FOREIGN.items() if name in names]
        self._foreign_gauges = {
            vendor: [gauge for each in self._foreign for gauge in each.GAUGES.get(vendor, ())]
            for vendor in Vendor
        }
        self._tenants = Tenants(ledger, pods)
        self._samplers: dict[str, ChipSampler] = {}
        self._version = metadata.version("kubexpu")

    async def watch(self, chip: Chip) -> None:
        sampler = ChipSampler(chip, self._cards, self._tenants, self._health.census, self._claims)
        self._samplers[chip.uuid] = sampler
        await sampler.run()

    def metrics(self) -> bytes:
        page, view = Page(), self._view()
        own.write(page, view, self._foreign_gauges)
        for names in self._foreign:
            names.write(page, view)
        return page.encode()

    def readings(self, points: int) -> NodeReadings:
        return readings_of(self._view(), points)

    def _view(self) -> NodeView:
        booked = self._ledger.usage()
        chips = [
            self._view_of(chip, inventory.vendor, booked.get(chip.id, IDLE))
            for inventory in self._cards.inventories
            for chip in inventory.chips
            if chip.uuid in self._samplers
        ]
        return NodeView(name=self._node, address=self.address, version=self._version, chips=chips)

    def _view_of(self, chip: Chip, vendor: Vendor, booked: Usage) -> ChipView:
        now, sampler, cards = time.monotonic(), self._samplers[chip.uuid], self._cards
        last, problem = sampler.last, sampler.problem(now)
        counts = self._health.fault_counts.items()
        tenants = list(self._tenants_of(chip, sampler, is_fresh=not problem))
        return ChipView(
            chip=chip,
            vendor=vendor,
            nameplate=sampler.nameplate or Nameplate(),
            booked=_booked_by_splits(tenants) or booked,
            is_healthy=chip.id not in cards.outages,
            fault=cards.faults.get(chip.id),
            hold=cards.holds.get(chip.id),
            diagnoses=self._health.diagnoses.get(chip.uuid, ()),
            fault_counts={(code, effect): n for (at, code, effect), n in counts if at == chip.uuid},
            age_seconds=round(now - last.time, 3) if last else None,
            problem=problem,
            sample=None if problem else last,
            supported=last.measurement.supported if last else None,
            history=sampler.accounts.history,
            tenants=tenants,
        )

    def _tenants_of(
        self, chip: Chip, sampler: ChipSampler, *, is_fresh: bool
    ) -> Iterator[TenantView]:
        splits = sampler.last.splits if sampler.last else None
        for tenant in self._tenants.named_on(chip):
            if tenant.split and splits and splits.cores:
                tenant = replace(tenant, share=round(tenant.split_cores / splits.cores, 4))
            account = sampler.accounts.by_claim.get(tenant.reference, _UNSEEN)
            # Else a pod would seem to have booked the chip twice, for all its life.
            if not tenant.is_init or account.use.memory_bytes:
                yield TenantView(tenant, account.use if is_fresh else Use(), account.history)


def _booked_by_splits(views: Sequence[TenantView]) -> Usage | None:
    """The ledger books a static partition under its own id, and not under its chip's."""
    if not (tenants := [each.tenant for each in views if each.tenant.split]):
        return None
    return Usage(
        memory_mib=sum(each.memory_limit_bytes for each in tenants) // MIB,
        core_percent=round(WHOLE * sum(each.share or 0 for each in tenants)),
        slices=len(tenants),
    )
