"""The objects that say what a gang needs, and which pods may be evicted for it."""

from msgspec import field

from kubexpu.model.cluster import Amounts, Named
from kubexpu.model.gangs import DEFAULT_QUEUE, GangKind, Nearness
from kubexpu.model.selectors import LabelSelector


class Group(Named, frozen=True, kw_only=True):
    uid: str = ""
    created: str = ""
    minimum: int = 1
    task_minimums: dict[str, int] = field(default_factory=dict)
    min_resources: Amounts = field(default_factory=dict)
    queue: str | None = None
    priority_class: str | None = None
    preemptable: bool = True
    nearness: Nearness | None = None
    recovery: dict[str, str] = field(default_factory=dict)
    """Its labels that say what to do about a fault, as they are written."""
    phase: str = ""
    invalid: str | None = None
    """Why it cannot be served."""


class VolcanoGroup(Group, frozen=True, kw_only=True):
    queue: str | None = DEFAULT_QUEUE


class CoschedulingGroup(Group, frozen=True, kw_only=True):
    pass


GROUP_MODELS: dict[GangKind, type[Group]] = {
    GangKind.VOLCANO: VolcanoGroup,
    GangKind.COSCHEDULING: CoschedulingGroup,
}


class PriorityClass(Named, frozen=True, kw_only=True):
    value: int
    preempts: bool = True


class Budget(Named, frozen=True, kw_only=True):
    """A PodDisruptionBudget."""

    selector: LabelSelector | None
    allowed: int
    """How many more of its pods may be evicted now."""
