"""The `kubexpu_*` names."""

from collections.abc import Iterable, Mapping

from kubexpu.agent.metrics.page import Gauge, Page, labels
from kubexpu.agent.metrics.views import ChipView, NodeView, TenantView
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import AGENT, CHIP, CONTAINER
from kubexpu.model.readings import Telemetry
from kubexpu.model.request import WHOLE
from kubexpu.model.units import MIB
from kubexpu.vendors.faults import Effect

GAUGES = (
    *(Gauge(CHIP[name], name) for name in Telemetry.__struct_fields__ if name in CHIP),
    Gauge(CHIP["energy_joules_total"], "energy_joules"),
    Gauge(CHIP["ecc_corrected_errors_total"], "ecc_corrected"),
    Gauge(CHIP["ecc_uncorrected_errors_total"], "ecc_uncorrected"),
)


def write(page: Page, node: NodeView, others: Mapping[Vendor, Iterable[Gauge]]) -> None:
    """`others` are served under other names, and are listed too where they are unsupported."""
    here = labels(node=node.name)
    page.add(AGENT["info"], labels(here, version=node.version), 1)
    page.add(AGENT["chips"], here, len(node.chips))
    for view in node.chips:
        chip = view.chip
        common = labels(here, vendor=view.vendor, model=chip.model, chip=chip.id, index=chip.index)
        _write_state(page, view, common)
        _write_measures(page, view, common)
        for name in _unsupported(view, (*GAUGES, *others.get(view.vendor, ()))):
            page.add(CHIP["unsupported"], labels(common, metric=name), 1)
        for tenant in view.tenants:
            _write_tenant(page, tenant, common)


def _write_state(page: Page, view: ChipView, common: str) -> None:
    plate = view.nameplate
    details = {"pci_address": plate.pci_address, "driver_version": plate.driver_version}
    page.add(CHIP["info"], labels(common, uuid=view.chip.uuid, **details), 1)
    page.add(CHIP["healthy"], common, view.is_healthy)
    if view.hold:
        page.add(CHIP["held"], labels(common, reason=view.hold.code), 1)
    for each in view.diagnoses:
        page.add(CHIP["fault_active"], labels(common, code=each.code, effect=each.effect), 1)
    outages = 0
    for (code, effect), count in view.fault_counts.items():
        page.add(CHIP["faults_total"], labels(common, code=code, effect=effect), count)
        outages += count if effect is Effect.OUTAGE else 0
    page.add(CHIP["outages_total"], common, outages)
    page.add(CHIP["memory_bookable_bytes"], common, view.chip.bookable_mib * MIB)
    page.add(CHIP["memory_booked_bytes"], common, view.booked.memory_mib * MIB)
    page.add(CHIP["compute_booked_ratio"], common, view.booked.core_percent / WHOLE)
    page.add(CHIP["tenants"], common, len(view.tenants))


def _write_measures(page: Page, view: ChipView, common: str) -> None:
    page.add(CHIP["reading_fresh"], common, view.sample is not None)
    page.add(CHIP["reading_age_seconds"], common, view.age_seconds)
    page.add_figures(GAUGES, common, view.figures)
    if sample := view.sample:
        page.add(CHIP["attribution_working"], common, sample.is_attributable)
        if sample.is_attributable:
            loose = sum(process.memory_bytes for process in sample.strangers())
            page.add(CHIP["unattributed_memory_bytes"], common, loose)


def _unsupported(view: ChipView, gauges: Iterable[Gauge]) -> list[str]:
    names = [gauge.metric.name for gauge in gauges if view.lacks(gauge.figure)]
    if any(usage.core_percent is None for _, usage, _ in view.partitions()):
        names += (CONTAINER[name].name for name in ("compute_used_ratio", "compute_seconds_total"))
    return names


def _write_tenant(page: Page, view: TenantView, chip: str) -> None:
    tenant, use = view.tenant, view.use
    common = labels(
        chip,
        workload_namespace=tenant.namespace,
        workload_pod=tenant.pod,
        workload_container=tenant.container,
        holding=tenant.holding,
    )
    page.add(CONTAINER["memory_used_bytes"], common, use.memory_bytes)
    page.add(CONTAINER["memory_limit_bytes"], common, tenant.memory_limit_bytes)
    page.add(CONTAINER["compute_used_ratio"], common, use.compute_ratio)
    page.add(CONTAINER["compute_share_ratio"], common, tenant.share)
    page.add(CONTAINER["compute_seconds_total"], common, use.compute_seconds)
    page.add(CONTAINER["throttled_seconds_total"], common, use.throttled_seconds)
    page.add(CONTAINER["allocations_refused_total"], common, use.refusals)
