"""What the operator asks of `setup`."""

from msgspec import Struct


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Paths are as the host spells them."""

    nvidia_branch: int | None = None
    cuda: bool = False
    fabric_manager: bool = False
    ascend_driver: str | None = None
    ascend_firmware: str | None = None


class Manner(Struct, frozen=True, kw_only=True):
    """How to go about it, which may differ from one run of a plan to the next."""

    kubeconfig: str | None = None
    node: str | None = None
    drain: bool = True
    force: bool = False
    drain_seconds: int = 600
    reboot: bool = False
    afresh: bool = False
    cgroup_driver: str | None = None
