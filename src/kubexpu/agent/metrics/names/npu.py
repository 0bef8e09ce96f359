"""npu-exporter's names, for Ascend chips."""

import re
from collections.abc import Mapping

from kubexpu.agent.metrics.page import PERCENT, Gauge, Page, in_unit, labels
from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.agent.metrics.views import ChipView, NodeView
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import Metric
from kubexpu.model.units import MIB
from kubexpu.vendors.sensors import MEGA

SHARED = "not_displayed_for_multi_pod"
UNKNOWN = -1


def _info(name: str, text: str) -> Metric:
    return Metric(f"npu_chip_info_{name}", text)


_FIELDS = tuple(
    Gauge(_info(name, text), figure, unit)
    for name, figure, unit, text in (
        ("utilization", "utilization_ratio", PERCENT, "AI Core use in percent."),
        ("overall_utilization", "overall_ratio", PERCENT, "Use of the whole chip in percent."),
        ("vector_utilization", "vector_ratio", PERCENT, "Vector core use in percent."),
        ("cube_utilization", "cube_ratio", PERCENT, "Cube core use in percent."),
        ("temperature", "temperature_celsius", 1, "Temperature in Celsius."),
        ("power", "card_power_watts", 1, "Power in W, of the card where chips share a meter."),
        ("voltage", "voltage_volts", 1, "Voltage in V."),
        ("aicore_current_freq", "core_clock_hertz", MEGA, "AI Core clock in MHz."),
        ("total_memory", "ddr_total_bytes", MIB, "DDR in MiB."),
        ("used_memory", "ddr_used_bytes", MIB, "Used DDR in MiB."),
        ("network_status", "network_up", 1, "1 if the chip's network is healthy."),
        ("bandwidth_rx", "port_received_bytes", MIB, "MiB that the port receives each second."),
        ("bandwidth_tx", "port_sent_bytes", MIB, "MiB that the port sends each second."),
        ("hccs_bandwidth_info_total_rx", "hccs_received_bytes", 1024 * MIB, "GiB each second."),
        ("hccs_bandwidth_info_total_tx", "hccs_sent_bytes", 1024 * MIB, "GiB each second."),
        ("hbm_total_memory", "hbm_memory_total_bytes", MIB, "HBM in MiB."),
        ("hbm_used_memory", "hbm_memory_used_bytes", MIB, "Used HBM in MiB."),
        ("hbm_utilization", "hbm_ratio", PERCENT, "Used HBM in percent."),
        ("hbm_temperature", "memory_temperature_celsius", 1, "HBM temperature in Celsius."),
        ("hbm_bandwidth_utilization", "hbm_memory_bandwidth_ratio", PERCENT, "In percent."),
        ("hbm_ecc_single_bit_error_cnt", "hbm_ecc_corrected", 1, "Corrected errors."),
        ("hbm_ecc_double_bit_error_cnt", "hbm_ecc_uncorrected", 1, "Uncorrected errors."),
        ("hbm_ecc_double_bit_isolated_pages_cnt", "hbm_isolated_pages", 1, "Isolated pages."),
    )
)
_NAME = _info("name", "Always 1.")
_HEALTH = _info("health_status", "1 healthy, 0 not, -1 unknown.")
_LINK = _info("link_status", "1 if the chip's port is up.")
_CODES = [_info(f"error_code{f'_{n}' if n else ''}", "A fault's code.") for n in range(10)]
_PROCESS = _info("process_info", "A process's memory in MiB.")
_PROCESSES = _info("process_info_num", "Processes on the chip.")
_VERSION = Metric("npu_exporter_version_info", "Always 1.")
_CHIPS = Metric("machine_npu_nums", "Chips on the node.")
_CARDS = Metric("machine_card_nums", "Cards on the node.")
_BY_HEALTH = {
    status: Metric(f"machine_{word}_npu_nums", f"Chips that are {word}.")
    for status, word in ((1, "healthy"), (0, "unhealthy"), (UNKNOWN, "unknown"))
}
_CONTAINER = Metric("npu_container_info", "1 for each container on a chip.")
_CONTAINER_BUSY = Metric("container_npu_utilization", "The container's use in percent.")
_CONTAINER_LIMIT = Metric("container_npu_total_memory", "The container's limit in MiB.")
_CONTAINER_USED = Metric("container_npu_used_memory", "The container's memory in MiB.")
_VNPU_BUSY = Metric("vnpu_pod_aicore_utilization", "The vNPU's use of its cores in percent.")
_VNPU_SIZE = Metric("vnpu_pod_total_memory", "The vNPU's memory in KiB.")
_VNPU_USED = Metric("vnpu_pod_used_memory", "Its used memory in KiB.")

GAUGES = {Vendor.ASCEND: _FIELDS}


def write(page: Page, node: NodeView) -> None:
    if not (views := node.of(Vendor.ASCEND)):
        return
    page.add(_VERSION, labels(exporterVersion=node.version), 1)
    page.add(_CHIPS, "", len(views))
    cards = {view.nameplate.card for view in views}
    page.add(_CARDS, "", None if None in cards else len(cards))
    for status, metric in _BY_HEALTH.items():
        page.add(metric, "", sum(_health(view) == status for view in views))
    for view in views:
        identity = labels(
            model_name=view.nameplate.model,
            vdie_id=view.chip.uuid,
            pcie_bus_info=view.nameplate.pci_address.upper(),
        )
        chip = labels(identity, id=view.chip.index)
        _write_chip(page, view, labels(chip, _owner(view)))
        _write_tenants(page, view, identity, _write_processes(page, view, chip))
        _write_vnpus(page, view)


def _write_chip(page: Page, view: ChipView, common: str) -> None:
    page.add(_NAME, labels(common, name=view.nameplate.model), 1)
    page.add(_HEALTH, common, _health(view))
    page.add_figures(_FIELDS, common, view.figures)
    page.add(_LINK, common, view.figures.get("network_up"))
    codes = (each.code for each in view.diagnoses if re.fullmatch("[0-9A-F]{8}", each.code))
    for metric, code in zip(_CODES, codes, strict=False):
        page.add(metric, common, int(code, 16))
    if view.sample and view.sample.processes is not None:
        page.add(_PROCESSES, common, len(view.sample.processes))


def _write_processes(page: Page, view: ChipView, chip: str) -> dict[str | None, str]:
    """Returns the runtime's id of each claim's container."""
    owners: dict[str | None, Tenant] = {each.tenant.reference: each.tenant for each in view.tenants}
    containers = {}
    for process in (view.sample and view.sample.processes) or ():
        container = containers[process.reference] = process.container_id or ""
        who = _who(owners.get(process.reference))
        common = labels(chip, who, process_id=process.pid, container_id=container)
        page.add(_PROCESS, common, in_unit(process.memory_bytes, MIB))
    return containers


def _write_tenants(
    page: Page, view: ChipView, identity: str, containers: Mapping[str | None, str]
) -> None:
    for each in view.tenants:
        tenant, who = each.tenant, labels(identity, _who(each.tenant))
        known_as = labels(
            who,
            npuID=view.chip.index,
            containerID=containers.get(tenant.reference, ""),
            containerName=f"{tenant.namespace}_{tenant.pod}_{tenant.container}",
        )
        page.add(_CONTAINER, known_as, 1)
        common = labels(who, id=view.chip.index)
        page.add(_CONTAINER_BUSY, common, in_unit(each.use.compute_ratio, PERCENT))
        page.add(_CONTAINER_LIMIT, common, tenant.memory_limit_bytes // MIB)
        page.add(_CONTAINER_USED, common, in_unit(each.use.memory_bytes, MIB))


def _write_vnpus(page: Page, view: ChipView) -> None:
    for partition, usage, holder in view.partitions():
        if holder is None:
            continue
        common = labels(
            _who(holder),
            id=view.chip.index,
            model_name=view.nameplate.model,
            v_dev_id=partition.slot,
            aicore_count=f"{partition.takes.cores:.2f}",
            is_virtual="true",
        )
        used_mib = usage.memory_used_mib
        page.add(_VNPU_BUSY, common, usage.core_percent)
        page.add(_VNPU_SIZE, common, partition.takes.memory_mib * 1024)
        page.add(_VNPU_USED, common, None if used_mib is None else used_mib * 1024)


def _health(view: ChipView) -> int:
    return UNKNOWN if view.is_healthy and not view.sample else int(view.is_healthy)


def _owner(view: ChipView) -> str:
    if len(view.tenants) > 1:
        return labels(namespace=SHARED, pod_name=SHARED, container_name=SHARED)
    return _who(view.tenants[0].tenant if view.tenants else None)


def _who(tenant: Tenant | None) -> str:
    if tenant is None:
        return labels(namespace="", pod_name="", container_name="")
    return labels(namespace=tenant.namespace, pod_name=tenant.pod, container_name=tenant.container)
