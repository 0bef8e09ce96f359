"""Has each Ascend chip its own RoCE address, and a link?"""

import re
from functools import partial

from kubexpu.host.doctor.answers import ChipAnswer
from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Step, judged, not_checked
from kubexpu.host.drivers import ascend_home
from kubexpu.model.chips import Vendor
from kubexpu.vendors.patience import in_background


def check(node: Node) -> Step:
    if Vendor.ASCEND not in node.vendors:
        return judged(Layer.NETWORK, detail="no chip has a port of its own")
    chips = [chip for chip in node.answers[Vendor.ASCEND].chips if not chip.silent]
    if not chips:
        return not_checked(Layer.NETWORK, "no Ascend chip answers")
    asked = {chip.index: in_background(partial(_is_up, node, chip)) for chip in chips}
    links = {index: link.result() for index, link in asked.items()}
    if not any(chip.address for chip in chips) and not any(links.values()):
        return judged(
            Layer.NETWORK, detail="no chip has an address or a link; jobs stay on one node"
        )

    holders: dict[str | None, list[str]] = {}
    for chip in chips:
        holders.setdefault(chip.address, []).append(f"chip {chip.index}")
    unaddressed = holders.pop(None, [])
    shared = (f"{' and '.join(own)} have {at}" for at, own in holders.items() if len(own) > 1)
    findings = [
        *found("no-address", *(f"{name} has none" for name in unaddressed)),
        *found("same-address", *shared),
        *found("link-down", *(f"chip {n} is DOWN" for n, up in links.items() if up is False)),
    ]
    detail = f"{len(holders)} addresses, {sum(map(bool, links.values()))} links up"
    if unknown := sum(up is None for up in links.values()):
        detail += f", {unknown} that hccn_tool does not tell of"
    return judged(Layer.NETWORK, findings, detail)


def _is_up(node: Node, chip: ChipAnswer) -> bool | None:
    if chip.link_down:
        return False
    tool = node.host.find("hccn_tool", (f"{ascend_home(node.host)}/driver/tools", "/usr/bin"))
    output = node.run(tool, "-i", str(chip.index), "-link", "-g").output if tool else ""
    status = re.search(r"link status: *(UP|DOWN)", output)
    return status[1] == "UP" if status else None
