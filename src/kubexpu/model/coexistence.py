"""Nodes on which another device plugin serves the cards, or has left pods behind."""

import re
from collections.abc import Iterable

from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Fault, Node, NodeReport
from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.request import Request

FOREIGN = "foreign"
"""The hold on all of a vendor's chips while another plugin serves them."""
INHERITED = "inherited"
"""The hold on what a pod has from another plugin."""

OWN_SOCKET_PREFIX = "kubexpu-"

# HAMi's and Volcano's vGPU plugins name theirs as NVIDIA's does; xpu.sock is vNPU's.
_SOCKETS = {
    Vendor.NVIDIA: re.compile(r"(nvidia(-(gpu|mig|vgpu).*|GPU.*)?|volcano)\.sock"),
    Vendor.ASCEND: re.compile(r"(Ascend.*|npu-core|npu|xpu)\.sock"),
}


def vendor_of_socket(name: str) -> Vendor | None:
    """Whose cards a well-known plugin serves at that socket."""
    return next((vendor for vendor, known in _SOCKETS.items() if known.fullmatch(name)), None)


def ceded(report: NodeReport) -> dict[Vendor, Fault]:
    """The vendors for which the node's agent stands by."""
    return {
        inventory.vendor: hold
        for inventory in report.inventories
        for chip in inventory.chips
        if (hold := report.holds.get(chip.id)) and hold.code == FOREIGN
    }


def has_own_cards(node: Node, vendor: Vendor) -> bool:
    """Whether kubexpu's agent hands out that vendor's cards."""
    found = any(inventory.vendor is vendor for inventory in node.report.inventories)
    return found and vendor not in ceded(node.report)


def foreign_resources(node: Node, vendor: Vendor) -> list[str]:
    """The names under which another plugin offers that vendor's cards."""
    if node.invalid or has_own_cards(node, vendor):
        return []
    return [name for name, count in node.allocatable.items() if count and vendor_of(name) is vendor]


def is_only_served_elsewhere(request: Request, nodes: Iterable[Node]) -> bool:
    """Whether another plugin offers these cards on some of the nodes, and kubexpu on none."""
    offered: set[str] = set()
    for node in nodes:
        if has_own_cards(node, request.vendor):
            return False
        offered.update(foreign_resources(node, request.vendor))
    return (request.time_sliced or not request.limited) and not offered.isdisjoint(request.names)
