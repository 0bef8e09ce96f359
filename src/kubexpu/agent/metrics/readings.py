"""A node's view as `kubexpu top` and the dashboard fetch it."""

import time

import msgspec

from kubexpu.agent.metrics.views import ChipView, NodeView, TenantView
from kubexpu.model.readings import (
    LARGEST_RATIO,
    MOST_BYTES,
    ChipReading,
    NodeReadings,
    Telemetry,
    TenantReading,
    if_credible,
)
from kubexpu.model.request import WHOLE
from kubexpu.model.units import MIB


def readings_of(node: NodeView, points: int) -> NodeReadings:
    chips = tuple(_chip(view, points) for view in node.chips)
    return NodeReadings(node=node.name, time=round(time.time(), 3), chips=chips)


def _chip(view: ChipView, points: int) -> ChipReading:
    chip = view.chip
    sizes = {
        name: if_credible(view.figures.get(name), MOST_BYTES)
        for name in ("memory_used_bytes", "memory_total_bytes")
    }
    return ChipReading(
        id=chip.id,
        index=chip.index,
        uuid=chip.uuid,
        vendor=view.vendor,
        model=chip.model,
        memory_bytes=chip.memory_mib * MIB,
        booked_memory_bytes=view.booked.memory_mib * MIB,
        booked_compute_ratio=view.booked.core_percent / WHOLE,
        fault=view.fault,
        age_seconds=view.age_seconds,
        problem=view.problem,
        telemetry=msgspec.convert({**view.figures, **sizes}, Telemetry),
        unsupported=tuple(filter(view.lacks, Telemetry.__struct_fields__)),
        recent=view.history.recent(points),
        window=view.history.window(),
        tenants=tuple(_tenant(each, points) for each in view.tenants),
    )


def _tenant(view: TenantView, points: int) -> TenantReading:
    tenant, use = view.tenant, view.use
    return TenantReading(
        namespace=tenant.namespace,
        pod=tenant.pod,
        pod_uid=tenant.pod_uid,
        container=tenant.container,
        holding=tenant.holding,
        split=tenant.split,
        memory_limit_bytes=tenant.memory_limit_bytes,
        compute_share_ratio=tenant.share,
        memory_used_bytes=if_credible(use.memory_bytes, MOST_BYTES),
        compute_used_ratio=if_credible(use.compute_ratio, LARGEST_RATIO),
        compute_seconds=use.compute_seconds,
        throttled_seconds=use.throttled_seconds,
        allocations_refused=use.refusals,
        recent=view.history.recent(points),
        window=view.history.window(),
    )
