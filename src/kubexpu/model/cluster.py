"""Pods and nodes, cut down to what placement needs."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.assignment import Assignment
from kubexpu.model.chips import Inventory
from kubexpu.model.gangs import DEFAULT_QUEUE, Membership, Nearness, Rank
from kubexpu.model.launch import Launch
from kubexpu.model.mounts import Mounts
from kubexpu.model.neighbours import PodTerm, Spread
from kubexpu.model.request import Request, Role
from kubexpu.model.scopes import Scopes
from kubexpu.model.selectors import LikedNodes, NodeTerm, Taint, Toleration
from kubexpu.model.usage import Usage

Amounts = dict[str, int]
"""By resource name: millicores for `cpu`, bytes or a count for the rest."""


class Named(Struct, frozen=True, kw_only=True):
    """Any other object that placement reads."""

    name: str
    namespace: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Namespace(Named, frozen=True, kw_only=True):
    labels: dict[str, str] = {}


class HostPort(Struct, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"

    def collides_with(self, other: "HostPort") -> bool:
        return (self.port, self.protocol) == (other.port, other.protocol) and (
            self.address == other.address or "0.0.0.0" in (self.address, other.address)
        )


class Pod(Struct, frozen=True, kw_only=True):
    uid: str
    name: str
    namespace: str = "default"
    labels: dict[str, str] = {}
    created: str = ""
    priority: int = 0
    scheduler: str = "default-scheduler"
    node: str | None = None
    finished: bool = False
    """Every container has stopped for good, so it holds nothing."""
    succeeded: bool = False
    held_back: bool = False
    """It has scheduling gates or is being deleted, so it must not be bound."""

    requests: tuple[Request, ...] = ()
    invalid: str | None = None
    """Why its card requests cannot be read."""
    assignment: Assignment | None = None
    demand: Amounts = {}
    scopes: Scopes = Scopes()
    """Read only for a pod that asks for cards."""

    server_shape: tuple[int, int] | None = None
    """The servers it was written for, and prefers: chips in a group, and chips in all."""
    node_selector: dict[str, str] = {}
    node_terms: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    liked_nodes: tuple[LikedNodes, ...] = ()
    attracts: tuple[PodTerm, ...] = ()
    repels: tuple[PodTerm, ...] = ()
    liked_pods: tuple[tuple[PodTerm, int], ...] = ()
    """With weights, which are negative for anti-affinity."""
    spreads: tuple[Spread, ...] = ()
    mounts: Mounts | None = None
    unjudged: tuple[str, ...] = ()
    """Its hard constraints that placement cannot evaluate."""

    queue: str = DEFAULT_QUEUE
    """Empty for a pod that another scheduler places."""
    gang: Membership | None = None
    rank: Rank | None = None
    nearness: Nearness | None = None
    launch: Launch | None = None

    preempts: bool = True
    preemptable: bool = True
    resident: bool = False
    """It belongs to its node, as a DaemonSet's does, and is neither evicted nor waited for."""
    endless: bool = False
    """It is restarted whenever it ends, as a service is."""
    grace_seconds: int = 30
    lifetime: int | None = None
    """Its `activeDeadlineSeconds`."""
    ends_by: float | None = None
    """When that runs out, in seconds since the epoch."""

    @property
    def terminating(self) -> bool:
        return self.held_back and self.node is not None

    @property
    def card_requests(self) -> tuple[Request, ...]:
        """Those for chips, whole or in slices, and not for partitions by name."""
        return tuple(request for request in self.requests if request.partition is None)

    def on(self, node: str, assignment: Assignment | None) -> "Pod":
        """As the API server will show it once it is bound."""
        return replace(self, node=node, assignment=assignment or None)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Fault(Struct, frozen=True, kw_only=True):
    code: str
    """As its vendor spells it: `80E18402`, `Xid 79`; or `lost`."""
    meaning: str
    network_only: bool = False
    """The chip computes, but cannot reach chips on other nodes."""

    def __str__(self) -> str:
        return f"{self.code} ({self.meaning})"


class NodeReport(Struct, frozen=True, kw_only=True):
    """What an agent publishes on its Node."""

    version: Literal[1] = 1
    inventories: tuple[Inventory, ...] = ()
    withheld: tuple[str, ...] = ()
    """Chips that kubelet does not offer whole. A whole-card pod bound to one would fail."""
    departing: dict[str, Usage] = {}
    """What pods that were deleted by force still hold, by chip."""
    faults: dict[str, Fault] = {}
    """By chip. A faulty chip stays in its inventory, and is given to nobody."""
    holds: dict[str, Fault] = {}
    """Why a chip takes no new pod, though those on it may stay: a cordon, or a quarantine."""
    partitions: tuple[Inventory, ...] = ()
    """Those that exist, by resource. Their ids stand beside chips' ids in the other fields."""

    @property
    def offers(self) -> tuple[Inventory, ...]:
        return self.inventories + self.partitions

    @property
    def has_regimes(self) -> bool:
        return any(chip.regime for inventory in self.offers for chip in inventory.chips)

    @property
    def barred(self) -> dict[str, Fault]:
        """All that placement must keep off. Of a fault and a hold, the one that forbids more."""
        if not self.holds:
            return self.faults
        outages = {key: fault for key, fault in self.faults.items() if not fault.network_only}
        return self.faults | self.holds | outages


class Node(Struct, frozen=True, kw_only=True):
    name: str
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    down: bool = False
    """Its kubelet says that it is not ready, or has fallen silent."""
    allocatable: Amounts = {}
    report: NodeReport = NodeReport()
    invalid: str | None = None
    """Why its report cannot be read."""
    kubelet_minor: int | None = None


def chips_of(pod: Pod) -> int:
    return sum(request.cards for request in pod.requests if request.role is not Role.INIT)
