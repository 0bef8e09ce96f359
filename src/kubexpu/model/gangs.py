"""Pods that are of use only together."""

import enum

from msgspec import Struct

DEFAULT_QUEUE = "default"


class GangKind(enum.StrEnum):
    VOLCANO = "volcano"
    COSCHEDULING = "coscheduling"
    ANNOTATION = "annotation"
    """No object stands for the gang. Its pods say how many they are."""


class Framework(enum.StrEnum):
    """Whose variables a gang asks for."""

    PYTORCH = "pytorch"
    MINDSPORE = "mindspore"


class Membership(Struct, frozen=True, kw_only=True):
    """What a pod says about its gang."""

    kind: GangKind
    name: str
    """Of its PodGroup, or else of the workload that owns it."""
    size: int | None = None
    """For a gang with no PodGroup."""
    task: str = ""
    """Its role, such as `master` or `worker`."""
    index: int | None = None
    """Its number within the task, where its controller gives it one."""
    wanted_rank: int | None = None
    """As Ascend Operator has numbered it."""
    was_whole: bool = False
    """The gang has been placed in full, so members that it lacks were lost, not left behind."""


class Rank(Struct, frozen=True, kw_only=True):
    """A member's place in its gang, which the Binding carries and a replacement inherits."""

    number: int
    """From 0. Members with cards come first, and those of a block follow each other."""
    of: int
    """How many members with cards the gang had when this one was placed."""
    block: int | None = None
    """Its logical super pod."""


class Nearness(Struct, frozen=True, kw_only=True):
    """How close together a gang's members must, or would like to, be."""

    block_chips: int | None = None
    """`sp-block`: this many chips of consecutive ranks share a super pod."""
    idlest: bool = False
    """Blocks go to the emptiest super pod, and not to the fullest that holds them."""
    by_tier: bool = False
    """It goes to the lowest tier of the network that holds it."""
    highest_tier: int | str | None = None
    """By number or name. It waits rather than go above it; 0 is a single node."""


class Tier(Struct, frozen=True):
    """A level of the network. Nodes with the same value of the label are in one of its domains."""

    name: str
    label: str


DEFAULT_TIERS = (
    Tier("nvlink", "nvidia.com/gpu.clique"),
    Tier("rack", "kubexpu.io/rack"),
    Tier("switch", "kubexpu.io/switch"),
)
