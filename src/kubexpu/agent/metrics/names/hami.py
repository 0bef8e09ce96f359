"""HAMi's names, those of its scheduler and of its monitor. Its ratios of time run to 100."""

from kubexpu.agent.metrics.page import PERCENT, Gauge, Page, in_unit, labels
from kubexpu.agent.metrics.views import ChipView, NodeView, TenantView
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import HAMI_ZONE, Metric
from kubexpu.model.request import WHOLE
from kubexpu.model.units import MIB

_M = {
    name: Metric(f"hami_{name}", text)
    for name, text in {
        "gpu_memory_limit_bytes": "Memory that containers can book.",
        "gpu_memory_allocated_bytes": "Memory that they have booked.",
        "gpu_core_limit_ratio": "Cores that containers can book, in percent.",
        "gpu_core_allocated_ratio": "Cores that they have booked, in percent.",
        "gpu_shared_count": "Containers on the chip.",
        "node_gpu_overview": "Booked memory in bytes, with the chip's sizes as labels.",
        "node_gpu_memory_allocated_ratio": "Booked part of the memory, from 0 to 1.",
        "host_gpu_memory_used_bytes": "Memory in use.",
        "host_gpu_utilization_ratio": "Busy time in percent.",
        "host_gpu_memory_controller_utilization_ratio": "Memory activity in percent.",
        "vgpu_memory_allocated_bytes": "Memory that the container has booked.",
        "vgpu_core_allocated_ratio": "Cores that it has booked, in percent.",
        "vgpu_memory_limit_bytes": "The container's limit.",
        "vgpu_memory_used_bytes": "The container's memory.",
        "container_device_memory_bytes": "The container's memory.",
        "container_device_utilization_ratio": "The container's busy time in percent.",
        "container_last_kernel_elapsed_seconds": "Time since it was last seen to compute.",
        "vgpu_memory_context_bytes": "The part of its memory that contexts hold.",
        "vgpu_memory_module_bytes": "The part that modules hold.",
        "vgpu_memory_buffer_bytes": "The part that it has allocated.",
        "mig_device_info": "1 for each MIG instance of the container.",
    }.items()
}
_FIELDS = (
    Gauge(_M["host_gpu_memory_used_bytes"], "memory_used_bytes"),
    Gauge(_M["host_gpu_utilization_ratio"], "utilization_ratio", PERCENT),
    Gauge(_M["host_gpu_memory_controller_utilization_ratio"], "memory_bandwidth_ratio", PERCENT),
)
_NO_DRIVER_TELLS = tuple(
    Gauge(_M[f"vgpu_memory_{part}_bytes"], part) for part in ("context", "module", "buffer")
)

GAUGES = dict.fromkeys(Vendor, (*_FIELDS, *_NO_DRIVER_TELLS))


def write(page: Page, node: NodeView) -> None:
    for view in node.chips:
        device = labels(zone=HAMI_ZONE, node=node.name, device_uuid=view.chip.uuid)
        _write_chip(page, view, labels(device, device_index=view.chip.index))
        for tenant in view.tenants:
            _write_tenant(page, tenant, device)


def _write_chip(page: Page, view: ChipView, device: str) -> None:
    chip, booked_bytes = view.chip, view.booked.memory_mib * MIB
    common = labels(device, device_type=chip.model)
    with_cores = labels(common, device_cores=chip.bookable_cores)
    with_sizes = labels(with_cores, device_memory_limit=chip.bookable_mib)
    booked_ratio = round(view.booked.memory_mib / chip.bookable_mib, 4)
    page.add(_M["gpu_memory_limit_bytes"], common, chip.bookable_mib * MIB)
    page.add(_M["gpu_memory_allocated_bytes"], with_cores, booked_bytes)
    page.add(_M["gpu_core_limit_ratio"], common, chip.bookable_cores)
    page.add(_M["gpu_core_allocated_ratio"], common, view.booked.core_percent)
    page.add(_M["gpu_shared_count"], common, len(view.tenants))
    page.add(_M["node_gpu_overview"], with_sizes, booked_bytes)
    page.add(_M["node_gpu_memory_allocated_ratio"], device, booked_ratio)
    page.add_figures(_FIELDS, common, view.figures)


def _write_tenant(page: Page, view: TenantView, device: str) -> None:
    tenant, use = view.tenant, view.use
    pod = labels(device, namespace=tenant.namespace, pod=tenant.pod)
    booked = labels(pod, container_index=tenant.ordinal)
    page.add(_M["vgpu_memory_allocated_bytes"], booked, tenant.memory_limit_bytes)
    page.add(_M["vgpu_core_allocated_ratio"], booked, round((tenant.share or 0) * WHOLE))
    common = labels(pod, container=tenant.container, vdevice_index=tenant.position)
    page.add(_M["vgpu_memory_limit_bytes"], common, tenant.memory_limit_bytes)
    page.add(_M["vgpu_memory_used_bytes"], common, use.memory_bytes)
    page.add(_M["container_device_memory_bytes"], common, use.memory_bytes)
    page.add(_M["container_device_utilization_ratio"], common, in_unit(use.compute_ratio, PERCENT))
    if use.compute_ratio is not None:
        page.add(_M["container_last_kernel_elapsed_seconds"], common, view.history.idle_seconds)
    for each in tenant.partitions:
        if each.gpu_instance is not None:
            instance = labels(
                common,
                mig_uuid=each.id,
                profile=each.template,
                gpu_instance_id=each.gpu_instance,
                compute_instance_id=each.compute_instance,
            )
            page.add(_M["mig_device_info"], instance, 1)
