"""What a node offers to be checked, and which image it has."""

from dataclasses import dataclass

from kubexpu.host.doctor.metrics.exporters import AGENT, Instance
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Json
from kubexpu.kube.nodes import read_node
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Node
from kubexpu.model.coexistence import FOREIGN, INHERITED
from kubexpu.model.regimes import Divided

VENDOR_PREFIXES = ("nvidia.com/", "huawei.com/")


@dataclass(frozen=True, kw_only=True)
class Target:
    """One vendor's cards on one node."""

    node: Node
    inventory: Inventory
    agent: Instance

    @property
    def agent_image(self) -> str | None:
        return self.agent.container.get("image")

    @property
    def pull_secrets(self) -> list[Json]:
        return list(self.agent.pod.spec.get("imagePullSecrets", ())) if self.agent.pod else []

    @property
    def uncut_chips(self) -> list[Chip]:
        """Those in service that an operator has not split."""
        chips = self._in_service(self.inventory)
        return [chip for chip in chips if not isinstance(chip.regime, Divided)]

    @property
    def partitions(self) -> Inventory | None:
        """The most numerous kind of those that exist."""
        own = (
            each
            for each in self.node.report.partitions
            if each.vendor is self.inventory.vendor and self._in_service(each)
        )
        return max(own, key=lambda each: len(each.chips), default=None)

    @property
    def has_whole_cards(self) -> bool:
        """Under MIG's strategy `single`, their resource name belongs to the instances."""
        taken = {each.resource for each in self.node.report.partitions}
        return bool(self.uncut_chips) and self.inventory.resource not in taken

    def judge(self) -> Finding:
        chips, barred = self.inventory.chips, self.node.report.barred
        out = [f"chip {chip.index}, {barred[chip.id]}" for chip in chips if chip.id in barred]
        models = "/".join(sorted({chip.model for chip in chips}))
        detail = f"{len(chips)} x {models}" + (f"; out of service: {'; '.join(out)}" if out else "")
        if len(out) == len(chips):
            if all(barred[chip.id].code in (FOREIGN, INHERITED) for chip in chips):
                return not_checked("another plugin serves its cards, or has given them all away")
            return judged(False, detail)
        offered = (
            n for name, n in self.node.allocatable.items() if name.startswith(VENDOR_PREFIXES)
        )
        if not any(offered) and (self.uncut_chips or self.partitions):
            return judged(False, f"kubelet offers none of its {detail}: is its agent running?")
        return judged(True, detail, chips=len(chips), out_of_service=len(out))

    def _in_service(self, inventory: Inventory) -> list[Chip]:
        return [chip for chip in inventory.chips if chip.id not in self.node.report.barred]


def targets_on(item: Json, agent: Item | None) -> list[Target]:
    node, instance = read_node(item), Instance(exporter=AGENT, node=Item.read(item), pod=agent)
    return [Target(node=node, inventory=each, agent=instance) for each in node.report.inventories]
