"""The view itself, as `kubexpu top --json` prints it. None is "not known", and never zero."""

import enum
from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct

from kubexpu.model.readings import Holding
from kubexpu.placement.standings import Standing

NodeState = Literal["ready", "cordoned", "down", "unknown"]
Outlook = Literal["fits", "later", "never", "held"]
Points = tuple[int | None, ...]
"""Percent of a chip's compute, oldest first."""


class Gauge(Struct, frozen=True, gc=False):
    total: int | None = None
    booked: int | None = None
    used: int | None = None

    @classmethod
    def sum(cls, gauges: Iterable[Self]) -> Self:
        """Of the figures that are known."""
        rows = ((each.total, each.booked, each.used) for each in gauges)
        known = ([n for n in column if n is not None] for column in zip(*rows, strict=True))
        return cls(*(sum(column) if column else None for column in known))


class Use(Struct, frozen=True, kw_only=True, gc=False):
    memory_mib: Gauge = Gauge()
    core_percent: Gauge = Gauge()
    """100 for each chip."""

    @classmethod
    def sum(cls, uses: Iterable[Self]) -> Self:
        uses = list(uses)
        return cls(
            memory_mib=Gauge.sum(each.memory_mib for each in uses),
            core_percent=Gauge.sum(each.core_percent for each in uses),
        )


class Tenant(Struct, frozen=True, kw_only=True, gc=False):
    """One container on one chip."""

    namespace: str
    pod: str
    container: str
    holding: Holding
    split: str | None = None
    state: Literal["starting", "running", "leaving"]
    use: Use
    refused: int | None = None
    """Allocations beyond its limit."""
    recent: Points = ()


class Trouble(Struct, frozen=True, kw_only=True):
    kind: Literal["fault", "network", "hold"]
    """A hold keeps new pods off a chip that works: it is cordoned, quarantined or occupied."""
    code: str
    meaning: str


class ChipView(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    index: int | None = None
    model: str | None = None
    group: str | None = None
    """`card 2`, `ring 0`, `NUMA 1`."""
    use: Use
    tenants: tuple[Tenant, ...] = ()
    others: Use | None = None
    """What is booked by pods that this view does not name."""
    partitions: tuple[str, ...] = ()
    """The templates of the MIG instances or vNPUs that an operator has made of it."""
    trouble: Trouble | None = None
    problem: str | None = None
    """Why its driver's figures are missing."""
    temperature_celsius: float | None = None
    power_watts: float | None = None
    recent: Points = ()

    @property
    def is_booked(self) -> bool:
        return bool(self.tenants or self.others)


class NodeView(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    state: NodeState
    unread: str | None = None
    """Why its agent's figures are missing, as the kind of a gap."""
    use: Use
    chips: tuple[ChipView, ...]
    nvlinks: tuple[tuple[int, int, int], ...] = ()
    """Two chips' indexes, and the number of links between them."""


class ChipFault(Struct, frozen=True, kw_only=True):
    node: str
    chip: str
    index: int | None
    trouble: Trouble
    pods: tuple[str, ...]


class Waiting(Struct, frozen=True, kw_only=True):
    """A pod, or the waiting members of a gang."""

    namespace: str
    name: str
    gang: bool
    pods: int
    queue: str
    seconds: int
    outlook: Outlook | None
    explanation: str | None


class GangView(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    queue: str
    state: Literal["waiting", "partial", "running"]
    minimum: int | None
    placed: int
    waiting: int
    nodes: tuple[str, ...]


class QueueView(Struct, frozen=True, kw_only=True):
    name: str
    parent: str
    state: str
    weight: int
    waiting: int
    standings: tuple[Standing, ...] | None


class Idle(Struct, frozen=True, kw_only=True):
    """A container that books much more than it has used."""

    pod: str
    container: str
    node: str
    cards: int
    watched_seconds: int
    memory_mib: Gauge
    """Over all its cards, and `used` is the peak. So for the compute."""
    core_percent: Gauge
    enough: dict[str, int]
    """The limits that would have been enough."""
    spare_memory_mib: int
    spare_core_percent: int


class Space(Struct, frozen=True, kw_only=True):
    name: str
    pods: int
    use: Use
    spare_memory_mib: int
    spare_core_percent: int
    idle: tuple[Idle, ...]


class Lack(enum.StrEnum):
    FORBIDDEN = "forbidden"
    """Kinds of object that may not be listed."""
    STALE = "stale"
    """Kinds that the API server has stopped answering for."""
    AGENTS_FORBIDDEN = "agents-forbidden"
    UNREACHABLE = "unreachable"
    UNASKED = "unasked"
    DOWN = "down"
    MALFORMED = "malformed"
    SCHEDULER = "scheduler"


class Gap(Struct, frozen=True):
    """A part of the picture that is missing."""

    kind: Lack
    names: tuple[str, ...]
    """Of nodes, or of kinds of object."""
    detail: str = ""
    """About the first of them."""


class Totals(Struct, frozen=True, kw_only=True):
    nodes: int
    chips: int
    booked_chips: int
    faults: int | None
    pods_on_faults: int
    waiting_pods: int
    longest_wait_seconds: int
    use: Use


class Overview(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    taken: float
    """In seconds since the epoch."""
    only: tuple[str, ...] | None
    """The namespaces whose pods are named and counted. None for all."""
    totals: Totals
    gaps: tuple[Gap, ...]
    faults: tuple[ChipFault, ...]
    waiting: tuple[Waiting, ...]
    gangs: tuple[GangView, ...]
    queues: tuple[QueueView, ...]
    namespaces: tuple[Space, ...]
    nodes: tuple[NodeView, ...]
