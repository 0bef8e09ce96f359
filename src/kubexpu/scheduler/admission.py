"""What the webhook decides about an object. A refusal is raised, with its cause and fix."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from kubexpu.errors import KubexpuError
from kubexpu.kube import init_amounts
from kubexpu.kube.api import Json
from kubexpu.kube.ascend_marks import CONFIGURATION
from kubexpu.kube.declarations import declared, gang_problems, is_member
from kubexpu.kube.gangs import ALL_MEMBERS, marks_of
from kubexpu.kube.keys import (
    ASSIGNMENT,
    DEFAULT_SCHEDULER,
    FRAMEWORK,
    GANG,
    GANG_NAME,
    RANK,
    SCHEDULER_NAME,
    WEBHOOK_LABEL,
)
from kubexpu.kube.launch import variables_patch
from kubexpu.kube.manifests import PodTemplate, pod_templates
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Node
from kubexpu.model.coexistence import is_only_served_elsewhere
from kubexpu.model.dialects import InvalidRequest, rewrite, vet
from kubexpu.model.dialects.containers import GROUPS, SIDES
from kubexpu.model.dialects.hard_split import TEMPLATE_KEYS, ignored_split_marks
from kubexpu.model.dialects.marks import marks
from kubexpu.model.dialects.reading import read_pod
from kubexpu.model.dialects.rewriting import ResourceChange
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY
from kubexpu.model.request import Request
from kubexpu.placement.chips import refuse_count
from kubexpu.scheduler.owners import GANG_KEYS, Owner, Owners

OURS_TO_WRITE = (ASSIGNMENT, RANK, CONFIGURATION)

Warn = Callable[[str], None]
"""Takes a line for kubectl to print."""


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
    owners: Owners
    scheduler_names: Collection[str]
    agent_user: str

    async def patch_new_pod(
        self, pod: Json, namespace: str, nodes: Sequence[Node], warn: Warn = lambda _: None
    ) -> list[Json]:
        """The JSON patch that makes a card pod or a gang's member ours; empty for any other."""
        metadata, spec = pod.get("metadata", {}), pod["spec"]
        if not self._serves(metadata, spec):
            return []
        requests = _vet(metadata, spec, nodes)
        annotations = _annotations(metadata, await self.owners.of(namespace, metadata), requests)
        final = {**metadata, "annotations": annotations}
        template = PodTemplate(metadata=final, spec=spec, keys=("spec",))
        _check_gang({"kind": "Pod", "metadata": final}, template)
        if all(_is_foreign(each, spec, nodes) for each in requests) and not is_member(final):
            return []
        for mark in ignored_split_marks(metadata, requests):
            warn(str(mark))
        patch = list(_rewrite_resources(metadata, spec, nodes))
        if _scheduler_of(spec) == DEFAULT_SCHEDULER and not spec.get("nodeName"):
            patch.append({"op": "add", "path": "/spec/schedulerName", "value": SCHEDULER_NAME})
        if FRAMEWORK in marks_of(final) and not spec.get("nodeName"):
            patch += variables_patch(spec)
        if annotations != metadata.get("annotations", {}):
            patch.append({"op": "add", "path": "/metadata/annotations", "value": annotations})
        return patch

    def check_workload(self, workload: Json, old: Json | None, nodes: Sequence[Node]) -> None:
        """Refuses a Deployment or Job where its author sees it, and not one pod at a time."""
        # One that is already stored must stay open to being scaled down or deleted.
        stored = list(pod_templates(old)) if old else []
        for template in pod_templates(workload):
            metadata, spec = dict(template.metadata), dict(template.spec)
            if not self._serves(metadata, spec):
                continue
            if all(each.spec != spec for each in stored):
                _vet(metadata, spec, nodes)
            if all(declared(old or {}, each) != declared(workload, template) for each in stored):
                _check_gang(workload, template)

    def check_pod_update(self, pod: Json, old: Json, user: str) -> None:
        before, after = (each["metadata"].get("annotations", {}) for each in (old, pod))
        # The agent puts back an assignment that is removed. Nothing could put back a rank.
        if after.get(ASSIGNMENT) not in (None, before.get(ASSIGNMENT)) and user != self.agent_user:
            raise Denied(
                f"{ASSIGNMENT} is written by kubexpu alone; to get other chips, create a new pod"
            )
        if after.get(RANK) != before.get(RANK):
            raise Denied(f"{RANK} is written by kubexpu alone, when it places the pod; keep it")
        # The scheduler and the agent each work out the template, and must come to the same one.
        for key in TEMPLATE_KEYS if ASSIGNMENT in before else ():
            is_edited = list(marks(old["metadata"], key)) != list(marks(pod["metadata"], key))
            if is_edited and _template_wishes(old) != _template_wishes(pod):
                raise Denied(f"{key} chose this pod's template; for another, create a new pod")

    def _serves(self, metadata: Json, spec: Json) -> bool:
        opted_out = metadata.get("labels", {}).get(WEBHOOK_LABEL) == "ignore"
        return not opted_out and _scheduler_of(spec) in (DEFAULT_SCHEDULER, *self.scheduler_names)


def _vet(metadata: Json, spec: Json, nodes: Sequence[Node]) -> tuple[Request, ...]:
    requests = vet(metadata, spec, advertised=Advertised(nodes))
    for request in requests:
        _check_pairs(request, (node for node in nodes if _may_use(spec, node)))
    return requests


def _template_wishes(pod: Json) -> list[tuple[bool, bool | None]]:
    readings, _ = read_pod(pod.get("metadata", {}), pod["spec"])
    return [(each.request.more_cpus, each.request.media) for each in readings]


def _is_foreign(request: Request, spec: Json, nodes: Sequence[Node]) -> bool:
    """Another plugin serves it, and the stock scheduler serves that well: a partition anywhere,
    or cards wherever the pod may go."""
    if request.partition is None:
        usable = (node for node in nodes if _may_use(spec, node))
        return is_only_served_elsewhere(request, usable)
    return any(
        part.resource == request.partition and not part.chip
        for node in nodes
        for inventory in node.report.partitions
        for chip in inventory.chips[:1]
        if (part := chip.part_of)
    )


def _annotations(metadata: Json, owner: Owner | None, requests: Sequence[Request]) -> Json:
    """The pod's own, less those that only we may write, and what it inherits from its workload."""
    own, offered = marks_of(metadata), owner.marks if owner else {}
    inherited = list(GANG_KEYS) if GANG in offered or is_member(metadata) else []
    if any(request.vendor is Vendor.ASCEND for request in requests):
        inherited.append(SCHEDULE_POLICY)
    annotations = {key: offered[key] for key in inherited if key in offered and key not in own}
    annotations |= metadata.get("annotations", {})
    final = {**own, **annotations}
    if final.get(GANG) == ALL_MEMBERS and owner and owner.pods_at_once and GANG_NAME not in final:
        annotations[GANG] = str(owner.pods_at_once)
    return {key: value for key, value in annotations.items() if key not in OURS_TO_WRITE}


def _check_gang(workload: Json, template: PodTemplate) -> None:
    if problems := list(gang_problems(workload, template)):
        raise InvalidRequest(problems)


def _check_pairs(request: Request, nodes: Iterable[Node]) -> None:
    """`huawei.com/Ascend910: 3` is fine on a 910B, so only the nodes can tell that it is wrong."""
    if request.partition:
        return
    topologies = (
        inventory.topology
        for node in nodes
        for inventory in node.report.inventories
        if inventory.vendor is request.vendor and any(map(request.chips.accepts, inventory.chips))
    )
    first = None
    for topology in topologies:
        refusal = refuse_count(request, topology)
        # A count past a server's size is no mistake of this kind: it waits for a larger one.
        if refusal is None or request.cards >= max(topology.counts, default=0):
            return
        first = first or refusal
    if first:
        raise Denied(f"container {request.container} {first}")


def _may_use(spec: Json, node: Node) -> bool:
    selector: Json = spec.get("nodeSelector") or {}
    return (
        spec.get("nodeName") or node.name
    ) == node.name and selector.items() <= node.labels.items()


def _scheduler_of(spec: Json) -> str:
    return spec.get("schedulerName") or DEFAULT_SCHEDULER


def _rewrite_resources(metadata: Json, spec: Json, nodes: Sequence[Node]) -> Iterator[Json]:
    changes = rewrite(metadata, spec, advertised=Advertised(nodes))
    for group in GROUPS:
        for position, container in enumerate(spec.get(group, ())):
            own = [each for each in changes if each.container == container["name"]]
            changed = _with_changes(container, own) if own else container
            if group == "initContainers" and any(map(_has_old_kubelet, nodes)):
                changed = init_amounts.hidden(changed, Advertised(nodes))
            for key in ("resources", "env"):
                if changed.get(key) != container.get(key):
                    path = f"/spec/{group}/{position}/{key}"
                    yield {"op": "add", "path": path, "value": changed[key]}


def _with_changes(container: Json, changes: Sequence[ResourceChange]) -> Json:
    resources = dict(container["resources"])
    for side in SIDES:
        resources[side] = amounts = dict(resources.get(side, {}))
        for change in changes:
            amounts.pop(change.resource, None)
            if change.amount is not None:
                amounts[change.resource] = str(change.amount)
    return container | {"resources": resources}


def _has_old_kubelet(node: Node) -> bool:
    minor = node.kubelet_minor
    return bool(node.report.inventories and minor and minor < init_amounts.FIRST_SOUND_KUBELET)
