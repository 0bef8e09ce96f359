"""The names of vNPU's xpu-exporter, for Ascend chips that are shared."""

from kubexpu.agent.metrics.page import PERCENT, Gauge, Page, in_unit, labels
from kubexpu.agent.metrics.views import NodeView
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import Metric
from kubexpu.model.readings import Holding
from kubexpu.model.request import WHOLE, Policy, Priority
from kubexpu.model.units import MIB

_POLICIES = {Policy.FIXED_SHARE: 1, Policy.ELASTIC: 2, Policy.BEST_EFFORT: 3}
_MIXED = -1

_COUNT = Metric("xpu_vnpu_num", "Slices or vNPUs on the chip.")
_PODS = Metric("xpu_vnpu_pod_num", "Pods that hold them.")
_MODE = Metric("xpu_vnpu_mode", "0 for slices, 1 for hard splits.")
_POLICY = Metric("xpu_vnpu_soft_scheduler_policy", "1 fixed-share, 2 elastic, 3 best-effort.")
_MEMORY = Metric("xpu_vnpu_mem_util", "The tenant's memory, in percent of the whole chip's.")
_PRIORITY = Metric("xpu_vnpu_priority", "1 for a tenant of high priority.")

GAUGES: dict[Vendor, tuple[Gauge, ...]] = {}


def write(page: Page, node: NodeView) -> None:
    for view in node.of(Vendor.ASCEND):
        parts = [each for each in view.tenants if each.tenant.holding is not Holding.WHOLE]
        if not parts:
            continue
        chip = labels(node_name=node.name, node_ip=node.address, npu_uuid=view.chip.uuid)
        is_hard = any(each.tenant.holding is Holding.SPLIT for each in parts)
        page.add(_COUNT, chip, len(parts))
        page.add(_PODS, chip, len({each.tenant.pod_uid for each in parts}))
        page.add(_MODE, chip, is_hard)
        if not is_hard:
            policy, *others = {_POLICIES[each.tenant.policy] for each in parts}
            page.add(_POLICY, chip, _MIXED if others else policy)
        whole_bytes = view.figures.get("memory_total_bytes") or view.chip.memory_mib * MIB
        for each in parts:
            tenant = each.tenant
            common = labels(
                chip,
                pod_uuid=tenant.pod_uid,
                container_name=tenant.container,
                vnpu_id=f"{view.chip.uuid}-{tenant.reference[:8]}",
                vnpu_core_limit=round((tenant.share or 0) * WHOLE),
                vnpu_mem_limit=tenant.memory_limit_bytes // MIB,
            )
            page.add(_MEMORY, common, in_unit(each.use.memory_bytes, whole_bytes * PERCENT))
            page.add(_PRIORITY, common, tenant.priority is Priority.HIGH)
