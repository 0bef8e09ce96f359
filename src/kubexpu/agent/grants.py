"""Decides what a pod is granted, from what kubelet gave it and what the scheduler chose."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kubexpu.agent.ledger import ContainerGrant, Grant
from kubexpu.agent.resources import SLOT_PREFIX
from kubexpu.agent.table_places import TablePlaces, read_places
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Json
from kubexpu.kube.pods import read_pod
from kubexpu.limiter import CardLimit
from kubexpu.model.assignment import Assignment, booking_of, chips_by_id
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Pod
from kubexpu.model.cuts import cut_for
from kubexpu.model.dialects.containers import containers_of
from kubexpu.model.partitions import Partition
from kubexpu.model.request import Policy, Request
from kubexpu.model.usage import Booking, Usage
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.refusal import Refusal


class GrantRefused(KubexpuError):
    """The container must not start."""


@dataclass(frozen=True)
class LocalPod:
    pod: Pod
    mounts: Mapping[str, tuple[str, ...]]
    """Each container's own mount paths."""
    table: TablePlaces | None = None
    host_ip: str | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)
    rejection: str | None = None
    """Kubelet's words, if it has failed the pod for want of its devices."""


@dataclass(frozen=True)
class Allocated:
    """What kubelet gave one container: real chip ids, or anonymous slots."""

    reference: str
    ids: frozenset[str]

    def are_real(self, request: Request) -> bool:
        """A template's name counts partitions on one node, and slots on another."""
        if request.partition:
            return not any(each.startswith(SLOT_PREFIX) for each in self.ids)
        return not request.in_slots


def read_local_pod(item: Json) -> LocalPod:
    mounts = {
        container.name: tuple(path for path, _ in container.mount_paths())
        for container in containers_of(item["spec"], problems=[])
    }
    pod, host_ip = read_pod(item), item.get("status", {}).get("hostIP")
    annotations = item["metadata"].get("annotations", {})
    rejection = _rejection(item.get("status", {}))
    return LocalPod(pod, mounts, read_places(item, pod), host_ip, annotations, rejection)


def _rejection(status: Json) -> str | None:
    reason: str = status.get("reason", "")
    refused = reason == "UnexpectedAdmissionError" or (reason.startswith("OutOf") and "/" in reason)
    return status.get("message", reason) if refused and status.get("phase") == "Failed" else None


def decide_grant(
    local: LocalPod,
    allocated: Mapping[str, Allocated],
    chosen: Assignment | None,
    inventories: Sequence[Inventory],
    usage: Booking,
    policy: Policy | None = None,
    faulty: Collection[str] = (),
    static: Mapping[str, Partition] | None = None,
) -> Grant:
    """`chosen` says where slices go, and is only a claim: how many chips, and how much of each,
    comes from the pod's resources, which nobody can edit. Without it the agent chooses,
    among the chips that are not `faulty`. `static` has the partitions of the inventories."""
    pod = local.pod
    if pod.invalid:
        raise GrantRefused(pod.invalid)
    requests = [request for request in pod.requests if request.container in allocated]
    if unread := allocated.keys() - {each.container for each in requests}:
        raise GrantRefused(f"container {min(unread)} has no card request that kubexpu serves")

    held = {chip_id for each in allocated.values() for chip_id in each.ids}
    inventories = [
        each
        for each in inventories
        if not each.is_partitions or any(chip.id in held for chip in each.chips)
    ]
    assignment = _assign(requests, allocated, chosen or {}, inventories, usage, faulty)
    chips = chips_by_id(inventories)

    def container_grant(request: Request) -> ContainerGrant:
        own = [chips[each] for each in assignment[request.container]]
        partitions = tuple((static or {})[chip.id] for chip in own if chip.part_of)
        cut = cut_for(request, own[0].cutter) if own[0].cutter else None
        return ContainerGrant(
            reference=allocated[request.container].reference,
            vendor=request.vendor,
            chips=tuple(dict.fromkeys(each.chip for each in partitions))
            or assignment[request.container],
            limits=_limits(request, own),
            policy=policy or request.policy,
            priority=request.priority,
            own_mounts=local.mounts[request.container],
            table_mounts=local.table.mounts.get(request.container) if local.table else None,
            partitions=partitions,
            cut=cut,
            resource=min(request.names) if partitions or cut else None,
            privileged=request.privileged,
        )

    containers = {request.container: container_grant(request) for request in requests}
    # A partition's chip is in use as well.
    parents = {
        part.chip: Usage(slices=1) for each in containers.values() for part in each.partitions
    }
    return Grant(
        version=2 if any(each.resource for each in containers.values()) else 1,
        pod_uid=pod.uid,
        pod=str(pod),
        containers=containers,
        booking=parents | booking_of(requests, assignment, chips),
    )


def given_chips(pod: Pod, allocated: Mapping[str, Allocated]) -> Assignment:
    """The whole chips and partitions that kubelet really gave, whatever the scheduler chose."""
    return {
        request.container: tuple(sorted(allocated[request.container].ids))
        for request in pod.requests
        if request.container in allocated and allocated[request.container].are_real(request)
    }


def _assign(
    requests: Sequence[Request],
    allocated: Mapping[str, Allocated],
    chosen: Assignment,
    inventories: Sequence[Inventory],
    usage: Booking,
    faulty: Collection[str],
) -> Assignment:
    held = {chip_id for each in allocated.values() for chip_id in each.ids}

    def as_given(request: Request, chip: Chip) -> bool:
        if allocated[request.container].are_real(request):
            return chip.id in allocated[request.container].ids
        if request.container in chosen:
            return chip.id in chosen[request.container]
        return chip.id not in faulty

    # Kubelet hands an init container's chips on at random, without asking for advice, and may
    # split a pair. They are all this pod's, so they can be dealt again.
    def dealt_again(request: Request, chip: Chip) -> bool:
        is_real = allocated[request.container].are_real(request)
        return chip.id in held if is_real else as_given(request, chip)

    for offered in (as_given, dealt_again):
        outcome = assign_chips(requests, inventories, usage, offered=offered)
        if not isinstance(outcome, Refusal):
            return outcome
    named = [
        chip.id
        for chip in chips_by_id(inventories).values()
        if any(as_given(request, chip) for request in requests)
    ]
    raise GrantRefused(f"on the chips open to it ({', '.join(named) or 'none'}), {outcome}")


def _limits(request: Request, chips: Sequence[Chip]) -> tuple[CardLimit, ...]:
    if not request.limited or all(chip.cutter or chip.part_of for chip in chips):
        return ()
    return tuple(
        CardLimit(
            uuid=chip.uuid,
            index=chip.index,
            memory_mib=request.memory_on(chip),
            core_percent=request.core_percent,
        )
        for chip in chips
    )
