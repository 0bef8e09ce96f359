"""Pods that are of use only together."""

import enum

from msgspec import Struct

DEFAULT_QUEUE = "default"


class GangKind(enum.StrEnum):
    VOLCANO = "volcano"
    COSCHEDULING = "coscheduling"
    ANNOTATION = "annotation"
    """No object stands for the gang. Its pods say how many they are."""


class Membership(Struct, frozen=True, kw_only=True):
    """What a pod says about its gang."""

    kind: GangKind
    name: str
    """Of its PodGroup, or else of the Job or StatefulSet that owns it."""
    size: int | None = None
    """For a gang with no PodGroup."""
    task: str = ""
    """Its role, such as `master` or `worker`."""
    index: int | None = None
    """Its number within the task, where its controller gives it one."""


class Rank(Struct, frozen=True, kw_only=True):
    """A member's place in its gang, which the Binding carries and a replacement inherits."""

    number: int
    """From 0. Members with cards come first, and those of a block follow each other."""
    of: int
    """How many members with cards the gang had when this one was placed."""
    block: int | None = None
    """Its logical super pod."""
