"""Reads Volcano's Queue into the model."""

from msgspec import Struct

from kubexpu.kube.api import Json
from kubexpu.kube.custom import Int32, read_custom
from kubexpu.kube.gangs import VOLCANO_API
from kubexpu.kube.limits import read_limit
from kubexpu.model.meters import Limit, with_pairs
from kubexpu.model.queues import OPEN, ROOT_QUEUE, Queue

QUEUES = f"/apis/{VOLCANO_API}/queues"
QUEUE_FIELDS = (
    *(f"spec.{key}" for key in ("parent", "weight", "priority", "reclaimable", "dequeueStrategy")),
    *(f"spec.{key}" for key in ("capability", "guarantee", "deserved")),
    "status.state",
)


class _Guarantee(Struct):
    resource: Json | None = None


class _Spec(Struct, rename="camel"):
    parent: str | None = None
    weight: Int32 | None = None
    priority: Int32 | None = None
    capability: Json | None = None
    guarantee: _Guarantee | None = None
    deserved: Json | None = None
    reclaimable: bool | None = None
    dequeue_strategy: str | None = None


class _Status(Struct):
    state: str | None = None
    allocated: Json | None = None
    """The scheduler compares it with what it would write."""


class _Stored(Struct):
    spec: _Spec | None = None
    status: _Status | None = None


def read_queue(item: Json) -> Queue:
    """Volcano's own webhook may not be there to fill in defaults, or to refuse a weight of 0."""
    stored = read_custom(item, _Stored)
    spec, status = stored.spec or _Spec(), stored.status or _Status()
    return Queue(
        name=item["metadata"]["name"],
        uid=item["metadata"].get("uid", ""),
        parent=spec.parent or ROOT_QUEUE,
        weight=max(spec.weight or 1, 1),
        priority=spec.priority or 0,
        capability=with_pairs(_limits(spec.capability)),
        guarantee=_limits(spec.guarantee.resource if spec.guarantee else None),
        deserved=_limits(spec.deserved),
        reclaimable=spec.reclaimable is not False,
        strict=spec.dequeue_strategy == "fifo",
        state=status.state or OPEN,
    )


def _limits(quantities: Json | None) -> tuple[Limit, ...]:
    return tuple(read_limit(*each) for each in sorted((quantities or {}).items()))
