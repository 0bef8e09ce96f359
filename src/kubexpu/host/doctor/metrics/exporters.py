"""The programs that export cards' metrics, and where each runs."""

import re
from collections.abc import Sequence

from msgspec import Struct

from kubexpu.host.doctor.metrics.survey import Item, command_line, program_names
from kubexpu.kube.api import Json
from kubexpu.kube.installation import AGENT_LABELS
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.nodes import read_node
from kubexpu.model.metrics import AGENT_PORT

_PORT_FLAG = re.compile(r"(?:^|\s)--?(?:port|metrics-port|address|a)[= ](?:\S*:)?(\d{1,5})(?!\S)")


class Exporter(Struct, frozen=True, kw_only=True):
    name: str
    port: int
    prefix: str
    """Of the names of its series about cards."""
    resources: tuple[str, ...] = ()
    """How its cards' resources begin, in lower case."""

    def container_in(self, pod: Item) -> Json | None:
        containers: list[Json] = pod.spec["containers"]
        if self is AGENT:
            return containers[0] if AGENT_LABELS.items() <= pod.labels.items() else None
        return next(
            (each for each in containers if any(self.name in name for name in program_names(each))),
            None,
        )

    def cards_of(self, node: Item) -> int:
        if self is AGENT:
            report = read_node({"metadata": {"name": node.name, "annotations": node.annotations}})
            return sum(len(inventory.chips) for inventory in report.report.inventories)
        amounts = (
            int(amount)
            for resource, amount in node.status.get("capacity", {}).items()
            if resource.lower().startswith(self.resources) and amount.isdecimal()
        )
        return next(filter(None, amounts), 0)

    def is_meant_by(self, item: Item) -> bool:
        """A guess by name, which serves only to choose what to explain."""
        words = item.name + " " + " ".join(item.labels.values())
        return self.name.partition("-")[0] in re.split(r"[-_. ]", words) and (
            self is not AGENT or "scheduler" not in words
        )


AGENT = Exporter(name="kubexpu-agent", port=AGENT_PORT, prefix="kubexpu_chip_")
DCGM = Exporter(
    name="dcgm-exporter",
    port=9400,
    prefix="DCGM_FI_",
    resources=("nvidia.com/gpu", "nvidia.com/mig-"),
)
NPU = Exporter(
    name="npu-exporter",
    port=8082,
    prefix="npu_chip_info_",
    resources=("huawei.com/ascend", "huawei.com/npu", "huawei.com/vnpu"),
)
EXPORTERS = (AGENT, DCGM, NPU)


class Instance(Struct, frozen=True, kw_only=True):
    """An exporter on one node, or the lack of one."""

    exporter: Exporter
    node: Item
    pod: Item | None = None
    """An agent may also be a process of its host."""

    @property
    def container(self) -> Json:
        return (self.pod and self.exporter.container_in(self.pod)) or {}

    @property
    def port(self) -> int:
        variables = {each["name"]: each.get("value") for each in self.container.get("env", ())}
        if address := re.search(r":(\d{1,5})$", variables.get("DCGM_EXPORTER_LISTEN") or ""):
            return int(address[1])
        if flag := _PORT_FLAG.search(command_line(self.container)):
            return int(flag[1])
        return self.exporter.port

    @property
    def declared_port(self) -> Json:
        ports = self.container.get("ports", ())
        return next((each for each in ports if each["containerPort"] == self.port), {})

    @property
    def addresses(self) -> set[tuple[str, int]]:
        """Every host and port at which it can be scraped."""
        hosts = {self.node.name, *(a["address"] for a in self.node.status.get("addresses", ()))}
        if not self.pod or self.pod.spec.get("hostNetwork"):
            hosts |= self._pod_addresses
            return {(host, self.port) for host in hosts}
        outer = self.declared_port.get("hostPort")
        on_host = {(host, outer) for host in hosts if outer}
        return on_host | {(address, self.port) for address in self._pod_addresses}

    @property
    def _pod_addresses(self) -> set[str]:
        return {each["ip"] for each in self.pod.status.get("podIPs", ())} if self.pod else set()

    @property
    def proxy_path(self) -> str:
        if self.pod:
            return f"/api/v1/namespaces/{self.pod.namespace}/pods/{self.pod.name}:{self.port}/proxy"
        return f"/api/v1/nodes/{self.node.name}:{self.port}/proxy"

    def __str__(self) -> str:
        return f"{self.pod} on {self.node.name}" if self.pod else f"the agent on {self.node.name}"


def expected_instances(
    exporter: Exporter, nodes: Sequence[Item], pods: Sequence[Item]
) -> list[Instance]:
    """One for each node with its cards. Where an agent runs, no vendor's exporter is missed."""
    own = sorted((pod for pod in pods if exporter.container_in(pod)), key=lambda pod: pod.ready)
    pod_on = {pod.spec.get("nodeName"): pod for pod in own}
    return [
        Instance(exporter=exporter, node=node, pod=pod_on.get(node.name))
        for node in nodes
        if exporter.cards_of(node)
        and (exporter is AGENT or node.name in pod_on or NODE_REPORT not in node.annotations)
    ]
