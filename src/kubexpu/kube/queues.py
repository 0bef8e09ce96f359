"""Reads Volcano's Queue into the model."""

from kubexpu.kube.api import Json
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


def read_queue(item: Json) -> Queue:
    """Volcano's own webhook may not be there to fill in defaults, or to refuse a weight of 0."""
    spec = item.get("spec") or {}
    return Queue(
        name=item["metadata"]["name"],
        uid=item["metadata"].get("uid", ""),
        parent=spec.get("parent") or ROOT_QUEUE,
        weight=max(spec.get("weight") or 1, 1),
        priority=spec.get("priority") or 0,
        capability=with_pairs(_limits(spec.get("capability"))),
        guarantee=_limits((spec.get("guarantee") or {}).get("resource")),
        deserved=_limits(spec.get("deserved")),
        reclaimable=spec.get("reclaimable") is not False,
        strict=spec.get("dequeueStrategy") == "fifo",
        state=(item.get("status") or {}).get("state") or OPEN,
    )


def _limits(quantities: Json | None) -> tuple[Limit, ...]:
    return tuple(read_limit(*each) for each in sorted((quantities or {}).items()))
