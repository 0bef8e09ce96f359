"""The kinds of object, besides pods and nodes, that bear on where a pod may go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kubexpu.kube import gangs, preemption, storage
from kubexpu.kube.affinity import read_namespace
from kubexpu.kube.api import Json
from kubexpu.kube.queues import QUEUE_FIELDS, QUEUES, read_queue
from kubexpu.kube.quotas import QUOTA_FIELDS, QUOTAS, read_quota
from kubexpu.model.cluster import Named, Namespace
from kubexpu.model.groups import Budget, CoschedulingGroup, PriorityClass, VolcanoGroup
from kubexpu.model.queues import Queue
from kubexpu.model.quotas import Quota
from kubexpu.model.storage import (
    Attachment,
    Capacity,
    Claim,
    CsiDriver,
    CsiNode,
    StorageClass,
    Volume,
)

T = TypeVar("T", bound=Named)


@dataclass(frozen=True)
class Source(Generic[T]):
    """The scheduler watches each of these, and a snapshot holds each. Rules find the objects in
    `Cluster.objects(model)`, and waiting pods are tried again when one changes."""

    path: str
    model: type[T]
    read: Callable[[Json], T]
    kept: tuple[str, ...]
    """The dotted paths that `read` needs, besides the names and labels in `metadata`. A snapshot
    holds these and no more, so none may lead to a secret. A path runs through lists, and
    `metadata.annotations.` is followed by one whole key."""
    optional: bool = False
    """Its definition may not be installed, in which case there are none."""


STORAGE = "/apis/storage.k8s.io/v1"

SOURCES: tuple[Source[Any], ...] = (
    Source(QUEUES, Queue, read_queue, QUEUE_FIELDS, optional=True),
    Source(QUOTAS, Quota, read_quota, QUOTA_FIELDS),
    Source(
        f"/apis/{gangs.VOLCANO_API}/podgroups",
        VolcanoGroup,
        gangs.read_volcano_group,
        gangs.GROUP_FIELDS,
        optional=True,
    ),
    Source(
        f"/apis/{gangs.COSCHEDULING_API}/podgroups",
        CoschedulingGroup,
        gangs.read_coscheduling_group,
        gangs.GROUP_FIELDS,
        optional=True,
    ),
    Source(
        "/apis/scheduling.k8s.io/v1/priorityclasses",
        PriorityClass,
        preemption.read_priority_class,
        preemption.PRIORITY_FIELDS,
    ),
    Source(
        "/apis/policy/v1/poddisruptionbudgets",
        Budget,
        preemption.read_budget,
        preemption.BUDGET_FIELDS,
        optional=True,
    ),
    Source("/api/v1/namespaces", Namespace, read_namespace, ()),
    Source("/api/v1/persistentvolumeclaims", Claim, storage.read_claim, storage.CLAIM_FIELDS),
    Source("/api/v1/persistentvolumes", Volume, storage.read_volume, storage.VOLUME_FIELDS),
    Source(f"{STORAGE}/storageclasses", StorageClass, storage.read_class, storage.CLASS_FIELDS),
    Source(f"{STORAGE}/csidrivers", CsiDriver, storage.read_driver, ("spec.storageCapacity",)),
    Source(f"{STORAGE}/csinodes", CsiNode, storage.read_csi_node, storage.CSI_NODE_FIELDS),
    Source(
        f"{STORAGE}/csistoragecapacities",
        Capacity,
        storage.read_capacity,
        storage.CAPACITY_FIELDS,
        optional=True,
    ),
    Source(
        f"{STORAGE}/volumeattachments",
        Attachment,
        storage.read_attachment,
        storage.ATTACHMENT_FIELDS,
    ),
)
