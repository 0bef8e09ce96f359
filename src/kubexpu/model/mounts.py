"""The volumes of a pod that bear on where it may run."""

from msgspec import Struct


class Handle(Struct, frozen=True):
    """A volume as a CSI driver knows it, which counts against the driver's limit on a node."""

    driver: str
    id: str


class Disk(Struct, frozen=True):
    """Named in the pod itself. Two pods on a node may have it only if both only read."""

    kind: str
    name: str
    read_only: bool = False
    monitors: frozenset[str] | None = None
    """Ceph's. They tell its clusters apart."""

    def collides_with(self, other: "Disk") -> bool:
        return (
            (self.kind, self.name) == (other.kind, other.name)
            and not (self.read_only and other.read_only)
            and (self.monitors is None or not self.monitors.isdisjoint(other.monitors or ()))
        )

    def __str__(self) -> str:
        return f"{self.kind} disk {self.name}"


class Mounts(Struct, frozen=True, kw_only=True):
    claims: tuple[str, ...] = ()
    """By `Named.key`."""
    ephemeral: tuple[str, ...] = ()
    """The claims that a controller makes for this pod alone."""
    disks: tuple[Disk, ...] = ()
    handles: tuple[Handle, ...] = ()
    settled: bool = False
    """The API server shows the pod on a node, so no scheduler will bind its claims any more."""

    @property
    def all_claims(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.claims, *self.ephemeral)))
