"""What a gang's members must learn of each other before they can start."""

from msgspec import Struct

from kubexpu.model.gangs import Framework

DEFAULT_PORT = 2222


class Launch(Struct, frozen=True, kw_only=True):
    """One member's part in that."""

    host_ip: str | None = None
    pod_ip: str | None = None
    chips_given: bool = False
    """Its agent has confirmed that the assignment is what kubelet gave it."""

    framework: Framework | None = None
    variables: str | None = None
    """The ConfigMap from which its containers take the framework's variables."""
    port: int = DEFAULT_PORT
    """Where the others meet it, if it leads."""
    host_network: bool = False

    rings_config: str | None = None
    """The ConfigMap in which its job would want the rank table. It may not exist."""
    mounts_rings_config: bool = False
