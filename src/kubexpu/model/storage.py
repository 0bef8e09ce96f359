"""Claims, volumes and what Kubernetes knows of their drivers, cut down to what placement needs."""

from msgspec import Struct, field

from kubexpu.model.cluster import Named
from kubexpu.model.mounts import Handle
from kubexpu.model.selectors import ANYWHERE, Reach, Selector, selects


class Grade(Struct, frozen=True):
    """What a claim and its volume must have in common."""

    storage_class: str = ""
    block: bool = False
    attributes_class: str = ""


class Claim(Named, frozen=True, kw_only=True):
    uid: str = ""
    owner: str | None = None
    """The uid of its controller."""
    grade: Grade = Grade()
    size: int = 0
    modes: frozenset[str] = frozenset()
    selector: Selector = ()
    volume: str | None = None
    bound: bool = False
    """A claim may name its volume before the two are bound."""
    selected_node: str | None = None
    """A provisioner has been asked for a volume that this node can reach."""
    lost: bool = False
    deleting: bool = False


class Volume(Named, frozen=True, kw_only=True):
    labels: dict[str, str] = field(default_factory=dict)
    grade: Grade = Grade()
    size: int = 0
    modes: frozenset[str] = frozenset()
    reach: Reach = ANYWHERE
    handle: Handle | None = None
    in_tree: bool = False
    claim: str | None = None
    """The key of the claim that it is bound to or kept for."""
    claim_uid: str | None = None
    available: bool = True
    deleting: bool = False

    def is_kept_for(self, claim: Claim) -> bool:
        return self.claim == claim.key and self.claim_uid in (None, claim.uid)

    def can_hold(self, claim: Claim) -> bool:
        """All that is asked of a volume that is kept for the claim."""
        return self.grade == claim.grade and self.size >= claim.size and not self.deleting

    def suits(self, claim: Claim) -> bool:
        return (
            self.can_hold(claim)
            and claim.modes <= self.modes
            and selects(claim.selector, self.labels)
        )


class StorageClass(Named, frozen=True, kw_only=True):
    provisioner: str | None = None
    """None where an administrator makes the volumes."""
    driver: str = ""
    """The provisioner, or the CSI driver that has taken over from it."""
    waits_for_pod: bool = False
    reach: Reach = ANYWHERE


class CsiDriver(Named, frozen=True, kw_only=True):
    reports_capacity: bool = False


class Capacity(Named, frozen=True, kw_only=True):
    """The largest volume of a class that can still be made for some nodes."""

    storage_class: str
    size: int
    reach: Reach


class CsiNode(Named, frozen=True, kw_only=True):
    limits: dict[str, int]
    """By driver, the most volumes that can be attached."""


class Attachment(Named, frozen=True, kw_only=True):
    """It may outlast the pod that it was made for."""

    node: str
    driver: str
    volume: str | None
