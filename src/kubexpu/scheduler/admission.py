"""What the webhook decides about an object. A refusal is raised, with its cause and fix."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, Json
from kubexpu.kube.keys import ASSIGNMENT, DEFAULT_SCHEDULER, SCHEDULER_NAME, WEBHOOK_LABEL
from kubexpu.kube.manifests import pod_templates
from kubexpu.model.chips import Topology, Vendor
from kubexpu.model.cluster import Node
from kubexpu.model.dialects import rewrite, vet
from kubexpu.model.dialects.containers import GROUPS, SIDES
from kubexpu.model.request import Request
from kubexpu.placement.chips import refuse_count
from kubexpu.scheduler.owners import inherited_annotations


class Denied(KubexpuError):
    """A refusal that takes the cluster to see, unlike an InvalidRequest."""


@dataclass(frozen=True)
class Advertised:
    """The resource names that some node offers, looked up only when a pod raises the question."""

    nodes: Sequence[Node]

    def __contains__(self, name: object) -> bool:
        # A node whose chips are all sliced has none to allocate whole, and still offers the name.
        return any(
            node.allocatable.get(str(name))
            or any(inventory.resource == name for inventory in node.report.inventories)
            for node in self.nodes
        )


@dataclass(frozen=True)
class Admission:
    api: Api
    scheduler_names: Collection[str]
    agent_user: str

    async def patch_new_pod(self, pod: Json, namespace: str, nodes: Sequence[Node]) -> list[Json]:
        """The JSON patch that makes a card pod ours; empty for any other."""
        metadata, spec = pod.get("metadata", {}), pod["spec"]
        requests = self._vet(metadata, spec, nodes)
        # Hard splits come from other plugins, which the stock scheduler serves well.
        if all(request.partition for request in requests):
            return []
        patch = list(_rewrite_resources(metadata, spec, Advertised(nodes)))
        if _scheduler_of(spec) == DEFAULT_SCHEDULER and not spec.get("nodeName"):
            patch.append({"op": "add", "path": "/spec/schedulerName", "value": SCHEDULER_NAME})
        annotations = {
            key: value
            for key, value in metadata.get("annotations", {}).items()
            if key != ASSIGNMENT
        }
        if any(request.vendor is Vendor.ASCEND for request in requests):
            annotations = await inherited_annotations(self.api, namespace, metadata) | annotations
        if annotations != metadata.get("annotations", {}):
            patch.append({"op": "add", "path": "/metadata/annotations", "value": annotations})
        return patch

    def check_workload(self, workload: Json, old: Json | None, nodes: Sequence[Node]) -> None:
        """Refuses a Deployment or Job where its author sees it, and not one pod at a time."""
        # One that is already stored must stay open to being scaled down or deleted.
        stored = [template.spec for template in pod_templates(old)] if old else []
        for template in pod_templates(workload):
            if template.spec not in stored:
                self._vet(dict(template.metadata), dict(template.spec), nodes)

    def check_pod_update(self, pod: Json, old: Json, user: str) -> None:
        before, after = (
            each["metadata"].get("annotations", {}).get(ASSIGNMENT) for each in (old, pod)
        )
        if after is not None and after != before and user != self.agent_user:
            raise Denied(
                f"{ASSIGNMENT} is written by kubexpu alone; to get other chips, create a new pod"
            )

    def _vet(self, metadata: Json, spec: Json, nodes: Sequence[Node]) -> tuple[Request, ...]:
        opted_out = metadata.get("labels", {}).get(WEBHOOK_LABEL) == "ignore"
        if opted_out or _scheduler_of(spec) not in (DEFAULT_SCHEDULER, *self.scheduler_names):
            return ()
        requests = vet(metadata, spec, advertised=Advertised(nodes))
        for request in requests:
            _check_pairs(request, [node for node in nodes if _may_use(spec, node)])
        return requests


def _check_pairs(request: Request, nodes: Sequence[Node]) -> None:
    """`huawei.com/Ascend910: 3` is fine on a 910B, so only the nodes can tell that it is wrong."""
    topologies: list[Topology] = [
        inventory.topology
        for node in nodes
        for inventory in node.report.inventories
        if inventory.vendor is request.vendor and any(map(request.chips.accepts, inventory.chips))
    ]
    # A count past every server's size is no mistake of this kind: it waits for a larger one.
    refusals = [
        refuse_count(request, topology) if request.cards < max(topology.counts, default=0) else None
        for topology in topologies
    ]
    if request.partition is None and refusals and all(refusals):
        raise Denied(f"container {request.container} {refusals[0]}")


def _may_use(spec: Json, node: Node) -> bool:
    selector: Json = spec.get("nodeSelector") or {}
    return (
        spec.get("nodeName") or node.name
    ) == node.name and selector.items() <= node.labels.items()


def _scheduler_of(spec: Json) -> str:
    return spec.get("schedulerName") or DEFAULT_SCHEDULER


def _rewrite_resources(metadata: Json, spec: Json, advertised: Advertised) -> Iterator[Json]:
    changes = rewrite(metadata, spec, advertised=advertised)
    for group in GROUPS:
        for position, container in enumerate(spec.get(group, ())):
            if not (own := [each for each in changes if each.container == container["name"]]):
                continue
            for side in SIDES:
                amounts = dict(container["resources"].get(side, {}))
                for change in own:
                    amounts.pop(change.resource, None)
                    if change.amount is not None:
                        amounts[change.resource] = str(change.amount)
                path = f"/spec/{group}/{position}/resources/{side}"
                yield {"op": "add", "path": path, "value": amounts}
