"""dcgm-exporter's default names, for NVIDIA GPUs."""

import re
from collections.abc import Mapping

from kubexpu.agent.metrics.page import PERCENT, Gauge, Page, labels
from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.agent.metrics.views import ChipView, NodeView
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import Kind, Metric
from kubexpu.model.units import MIB
from kubexpu.vendors.sensors import MEGA


def _field(name: str, figure: str, text: str, unit: float = 1, kind: Kind = "gauge") -> Gauge:
    return Gauge(Metric(f"DCGM_FI_{name}", text, kind=kind), figure, unit)


_FIELDS = (
    _field("DEV_SM_CLOCK", "core_clock_hertz", "SM clock in MHz.", MEGA),
    _field("DEV_MEM_CLOCK", "memory_clock_hertz", "Memory clock in MHz.", MEGA),
    _field("DEV_GPU_TEMP", "temperature_celsius", "Temperature in Celsius."),
    _field("DEV_MEMORY_TEMP", "memory_temperature_celsius", "Memory temperature in Celsius."),
    _field("DEV_POWER_USAGE", "power_watts", "Power in W."),
    _field("DEV_TOTAL_ENERGY_CONSUMPTION", "energy_joules", "Energy in mJ.", 0.001, "counter"),
    _field("DEV_PCIE_REPLAY_COUNTER", "pcie_replays", "PCIe retries.", 1, "counter"),
    _field("DEV_GPU_UTIL", "utilization_ratio", "Busy time in percent.", PERCENT),
    _field("DEV_MEM_COPY_UTIL", "memory_bandwidth_ratio", "Memory activity in percent.", PERCENT),
    _field("DEV_ENC_UTIL", "encoder_ratio", "Encoder use in percent.", PERCENT),
    _field("DEV_DEC_UTIL", "decoder_ratio", "Decoder use in percent.", PERCENT),
    _field("DEV_FB_FREE", "memory_free_bytes", "Free memory in MiB.", MIB),
    _field("DEV_FB_USED", "memory_used_bytes", "Used memory in MiB.", MIB),
    _field("DEV_FB_RESERVED", "memory_reserved_bytes", "The driver's memory in MiB.", MIB),
    _field("DEV_CORRECTABLE_REMAPPED_ROWS", "rows_remapped_corrected", "Rows.", 1, "counter"),
    _field("DEV_UNCORRECTABLE_REMAPPED_ROWS", "rows_remapped_uncorrected", "Rows.", 1, "counter"),
    _field("DEV_ROW_REMAP_FAILURE", "remap_failed", "1 if a row could not be remapped."),
    _field("PROF_PCIE_TX_BYTES", "pcie_sent_bytes", "Bytes sent over PCIe each second."),
    _field("PROF_PCIE_RX_BYTES", "pcie_received_bytes", "Bytes received over PCIe each second."),
    _field("PROF_GR_ENGINE_ACTIVE", "engine_ratio", "Part of the time that an engine is active."),
    _field("PROF_PIPE_TENSOR_ACTIVE", "tensor_ratio", "The same for the tensor cores."),
    _field("PROF_DRAM_ACTIVE", "dram_ratio", "The same for the memory's interface."),
    _field("DEV_NVLINK_BANDWIDTH_TOTAL", "nvlink_traffic", "NVLink traffic.", 1, "counter"),
    _field("DEV_VGPU_LICENSE_STATUS", "is_licensed", "1 if a vGPU has a licence."),
)
_XID = Metric("DCGM_FI_DEV_XID_ERRORS", "The last Xid, or 0.")
_XID_PREFIX = "Xid "
_MEMORY = ("memory_used_bytes", "memory_free_bytes", "memory_reserved_bytes")

GAUGES = {Vendor.NVIDIA: _FIELDS}


def write(page: Page, node: NodeView) -> None:
    for view in node.of(Vendor.NVIDIA):
        device = _device(node, view)
        for own, figures in _instances(view) or [(_owner(_sole_tenant(view)), view.figures)]:
            common = labels(device, **own)
            page.add_figures(_FIELDS, common, figures)
            _write_xid(page, view, common)


def _instances(view: ChipView) -> list[tuple[dict[str, str], Mapping[str, float]]]:
    """Each GPU instance has memory of its own, and repeats the GPU's other figures."""
    common = {name: value for name, value in view.figures.items() if name not in _MEMORY}
    found = {}
    for partition, usage, holder in view.partitions():
        figures, instance = dict(common), str(partition.gpu_instance)
        if (used := usage.memory_used_mib) is not None:
            figures["memory_used_bytes"] = used * MIB
            figures["memory_free_bytes"] = (partition.takes.memory_mib - used) * MIB
        profile = re.sub(r"^\d+c\.", "", partition.template)
        found[instance] = {"GPU_I_PROFILE": profile, "GPU_I_ID": instance} | _owner(holder), figures
    return [*found.values()]


def _device(node: NodeView, view: ChipView) -> str:
    chip, address = view.chip, view.nameplate.pci_address
    return labels(
        gpu=chip.index,
        UUID=chip.uuid,
        pci_bus_id=address and address.upper().zfill(len("00000000:00:00.0")),
        device=f"nvidia{chip.index}",
        modelName=chip.model,
        # dcgm-exporter has spelt it both ways.
        Hostname=node.name,
        hostname=node.name,
        DCGM_FI_DRIVER_VERSION=view.nameplate.driver_version,
    )


def _sole_tenant(view: ChipView) -> Tenant | None:
    """A shared GPU names no pod, since a series for each would count it several times."""
    return view.tenants[0].tenant if len(view.tenants) == 1 else None


def _owner(tenant: Tenant | None) -> dict[str, str]:
    if tenant is None:
        return {}
    return {"container": tenant.container, "namespace": tenant.namespace, "pod": tenant.pod}


def _write_xid(page: Page, view: ChipView, common: str) -> None:
    meanings = {each.code: each.meaning for each in view.diagnoses}
    # The worst that it has at present, or else the newest kind that it has had.
    codes = (*meanings, *reversed([code for code, _ in view.fault_counts]))
    last = next((code for code in codes if code.startswith(_XID_PREFIX)), None)
    if not (last or view.sample):
        return
    number = int(last.removeprefix(_XID_PREFIX)) if last else 0
    message = meanings.get(last, last) if last else "No Error"
    page.add(_XID, labels(common, err_code=number, err_msg=message), number)
