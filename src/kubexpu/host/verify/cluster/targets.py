"""The nodes to check: what each offers, what keeps pods off it, and which image it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.doctor.cluster import card_resources
from kubexpu.host.doctor.metrics.exporters import AGENT, AGENT_LABELS, Instance
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.host.doctor.survey import has_agent
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.mirror import pages
from kubexpu.kube.nodes import CORDON, NODES, read_node
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Node
from kubexpu.model.regimes import Divided
from kubexpu.model.selectors import Taint
from kubexpu.model.units import counted

_CARD_TAINTS = ("nvidia.com/", "huawei.com/")
"""They keep off the pods that ask for no card."""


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
            return judged(False, detail)
        offered = (n for name, n in self.node.allocatable.items() if name.startswith(_CARD_TAINTS))
        if not any(offered) and (self.uncut_chips or self.partitions):
            return judged(False, f"kubelet offers none of its {detail}: is its agent running?")
        return judged(True, detail, chips=len(chips), out_of_service=len(out))

    def _in_service(self, inventory: Inventory) -> list[Chip]:
        return [chip for chip in inventory.chips if chip.id not in self.node.report.barred]


async def choose_nodes(api: Api, names: Sequence[str], selector: str) -> list[Json]:
    try:
        items = await _list(api, NODES, selector)
    except ApiError as error:
        if error.status == HTTPStatus.BAD_REQUEST:
            raise UsageError(f"--selector is not a label selector: {error}") from error
        raise
    if names:
        by_name = {item["metadata"]["name"]: item for item in items}
        if unknown := [name for name in names if name not in by_name]:
            raise UsageError(f"the cluster has no node {', '.join(map(repr, unknown))}")
        return [by_name[name] for name in dict.fromkeys(names)]
    if chosen := [item for item in items if has_agent(item) or _offers_cards(item)]:
        return chosen
    among = f"that {selector!r} selects" if selector else "in the cluster"
    raise KubexpuError(
        f"found no cards on the {counted(len(items), 'node')} {among}; run `kubexpu doctor`"
    )


async def find_agents(api: Api, namespace: str) -> dict[str, Item]:
    """By node. Only in kubexpu's own namespace, for any tenant can give a pod these labels."""
    selector = ",".join(f"{key}={value}" for key, value in AGENT_LABELS.items())
    pods = map(Item.read, await _list(api, f"/api/v1/namespaces/{namespace}/pods", selector))
    return {pod.spec.get("nodeName", ""): pod for pod in sorted(pods, key=lambda pod: pod.ready)}


def targets_on(item: Json, agent: Item | None) -> list[Target]:
    node, instance = read_node(item), Instance(exporter=AGENT, node=Item.read(item), pod=agent)
    return [Target(node=node, inventory=each, agent=instance) for each in node.report.inventories]


def obstacle(item: Json, *, named: bool) -> Finding | None:
    """Why no pod is sent to the node. Naming it overrides its cordon and its taints."""
    node = read_node(item)
    if not node.report.inventories and _offers_cards(item) and not node.invalid:
        return not_checked("another plugin serves its cards")
    if not named and (taints := [*filter(_keeps_off, node.taints)]) and not node.down:
        state = "is cordoned" if CORDON in taints else f"has the taint {taints[0]}"
        return not_checked(f"it {state}; to check it all the same, give its name")
    if node.down:
        return judged(False, "it is not ready; run `kubexpu doctor --local` there")
    if not node.report.inventories:
        return judged(False, f"{node.invalid or 'no agent reports cards'}; run `kubexpu doctor`")
    return None


def _keeps_off(taint: Taint) -> bool:
    return taint.effect != "PreferNoSchedule" and not taint.key.startswith(_CARD_TAINTS)


def _offers_cards(item: Json) -> bool:
    return any(amount != "0" for amount in card_resources(item).values())


async def _list(api: Api, path: str, selector: str) -> list[Json]:
    listed = pages(api, path, labelSelector=selector)
    return [item async for page in listed for item in page["items"]]
