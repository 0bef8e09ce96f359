"""The rules that a pod's volumes set. None is local: each pod has claims of its own, and would
get a ranking of its own."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from kubexpu.model.cluster import Node, Pod
from kubexpu.model.mounts import Disk
from kubexpu.model.selectors import ANYWHERE, Reach, Requirement, reaches
from kubexpu.model.storage import Claim, Volume
from kubexpu.model.units import format_amount
from kubexpu.placement.attachments import attach_rules
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Mask
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View
from kubexpu.placement.volume_stock import VolumeStock, waits_for_pod

ZONE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
"""A volume's label, and the one that stands in for it on a node."""


def volume_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    if not (mounts := pod.mounts):
        return
    waiting = []
    for key in mounts.all_claims:
        if fault := claim_fault(pod, key, cluster):
            yield Unusable(key.partition("/")[2], fault)
            return
        claim = cluster.objects(Claim)[key]
        if claim.volume is None:
            waiting.append(claim)
        else:
            volume = cluster.objects(Volume)[claim.volume]
            if volume.reach != ANYWHERE:
                yield VolumeAffinity(claim.name, volume.name, volume.reach)
            if key in mounts.claims:
                yield from (VolumeZone(claim.name, volume.name, each) for each in _zones(volume))
        if key in mounts.claims and "ReadWriteOncePod" in claim.modes:
            yield SoleUser(claim)
    yield from map(DiskConflict, mounts.disks)
    if waiting:
        yield Unbound(tuple(waiting))
    yield from attach_rules(pod, cluster)


def claim_fault(pod: Pod, key: str, cluster: Cluster) -> str | None:
    """Why no node could mount the claim. It follows "which"."""
    claim = cluster.objects(Claim).get(key)
    ephemeral = pod.mounts is not None and key in pod.mounts.ephemeral
    if claim is None:
        return "has yet to be made for the ephemeral volume" if ephemeral else "does not exist"
    if claim.deleting:
        return "is being deleted"
    if ephemeral and claim.owner != pod.uid:
        return "was not made for this pod"
    if claim.lost or (claim.bound and claim.volume not in cluster.objects(Volume)):
        return f"has lost its volume {claim.volume}"
    if not claim.bound and not waits_for_pod(claim, cluster):
        return "is not bound to a volume yet"
    return None


class Unusable(Rule, frozen=True):
    name: ClassVar[str] = "volume claim"
    local: ClassVar[bool] = False
    lasting: ClassVar[bool] = True
    claim: str
    fault: str

    def passes(self, view: View) -> Mask:
        return view.everywhere(False)

    def explain(self, view: View) -> Miss:
        reason = f"cannot mount the claim {self.claim}, which {self.fault}"
        return Miss(view.nearest().node.name, reason)


class VolumeAffinity(Rule, frozen=True):
    name: ClassVar[str] = "volume node affinity"
    local: ClassVar[bool] = False
    lasting: ClassVar[bool] = True
    claim: str
    volume: str
    reach: Reach

    def passes(self, view: View) -> Mask:
        return view.within(self.reach)

    def explain(self, view: View) -> Miss:
        reason = f"cannot reach the volume {self.volume} of the claim {self.claim}"
        return Miss(view.nearest().node.name, f"{reason}, which needs {self._needs()}")

    def _needs(self) -> str:
        return " or ".join(",".join(map(str, each)) for each in self.reach) or "no node at all"


class VolumeZone(VolumeAffinity, frozen=True):
    name: ClassVar[str] = "volume zone"

    def _needs(self) -> str:
        return str(self.reach[0][0])


def _zones(volume: Volume) -> Iterator[Reach]:
    """A node with none of the labels is taken to be in a cluster of one zone."""
    unzoned = tuple(Requirement(key, "DoesNotExist") for key in ZONE_LABELS)
    for key, successor in ZONE_LABELS.items():
        zones = tuple(volume.labels.get(key, "").split("__"))
        if all(zones):
            renamed = Requirement(key, "DoesNotExist"), Requirement(successor, "In", zones)
            yield (Requirement(key, "In", zones),), renamed, unzoned


class Unbound(Rule, frozen=True):
    """The claims that wait for their first pod. They are judged together, as they may compete."""

    name: ClassVar[str] = "volume binding"
    local: ClassVar[bool] = False
    claims: tuple[Claim, ...]

    def passes(self, view: View) -> Mask:
        return view.cluster.index(VolumeStock).serves(self.claims, view)

    def could_pass(self, view: View) -> Mask:
        """A bound volume stays with its claim when the pod ends, but a promise may lapse."""
        return self.passes(view) | view.cluster.index(VolumeStock).has_promises()

    def explain(self, view: View) -> Miss:
        stock = view.cluster.index(VolumeStock)
        greatest = max(self.claims, key=lambda claim: claim.size)
        node = view.nearest(-stock.largest_offer(greatest, view)).node
        claim = next(each for each in stock.choose(self.claims, node) if isinstance(each, Claim))
        return Miss(node.name, _why_unserved(claim, node, stock))


def _why_unserved(claim: Claim, node: Node, stock: VolumeStock) -> str:
    if (selected := stock.selected_node(claim)) not in (None, node.name):
        return f"is not {selected}, for which the claim {claim.name} is being provisioned"
    storage_class = stock.class_of(claim)
    lack = (
        f"has no free volume for the claim {claim.name} "
        f"({format_amount('memory', claim.size)} of class {storage_class.name})"
    )
    if storage_class.provisioner is None:
        return lack
    if not reaches(storage_class.reach, node.labels):
        return f"{lack}, and is outside the class's allowedTopologies"
    room = format_amount("memory", stock.largest_room(storage_class, node) or 0)
    return f"{lack}, and room to provision only {room}"


class Users:
    """The booked pods that mount each claim or disk."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods: dict[str, dict[str, Pod]] = {}

    def of(self, name: str) -> list[Pod]:
        """A pod whose node is gone holds nothing."""
        users = self._pods.get(name, {}).values()
        return sorted((pod for pod in users if pod.node in self._cluster.rows), key=str)

    def add(self, pod: Pod) -> None:
        for name in _mounted(pod):
            self._pods.setdefault(name, {})[pod.uid] = pod

    def remove(self, pod: Pod) -> None:
        for name in _mounted(pod):
            del self._pods[name][pod.uid]
            if not self._pods[name]:
                del self._pods[name]


def _mounted(pod: Pod) -> set[str]:
    return {*pod.mounts.claims, *map(str, pod.mounts.disks)} if pod.mounts else set()


class SoleUser(Rule, frozen=True):
    name: ClassVar[str] = "ReadWriteOncePod"
    local: ClassVar[bool] = False
    claim: Claim

    def passes(self, view: View) -> Mask:
        return view.everywhere(not view.cluster.index(Users).of(self.claim.key))

    def explain(self, view: View) -> Miss:
        user, *_ = view.cluster.index(Users).of(self.claim.key)
        reason = f"cannot mount the ReadWriteOncePod claim {self.claim.name} while {user} has it"
        return Miss(view.nearest().node.name, reason)


class DiskConflict(Rule, frozen=True):
    name: ClassVar[str] = "disk conflict"
    local: ClassVar[bool] = False
    disk: Disk

    def passes(self, view: View) -> Mask:
        rows = [view.cluster.rows[str(pod.node)] for pod in self._rivals(view.cluster)]
        return ~np.isin(view.rows, rows)

    def explain(self, view: View) -> Miss:
        node = view.nearest().node.name
        rival = next(pod for pod in self._rivals(view.cluster) if pod.node == node)
        return Miss(node, f"has the {self.disk} in use by {rival}")

    def _rivals(self, cluster: Cluster) -> Iterator[Pod]:
        for pod in cluster.index(Users).of(str(self.disk)):
            if pod.mounts and any(map(self.disk.collides_with, pod.mounts.disks)):
                yield pod
