"""Reads what pods and PodGroups say about gangs. All of it is the tenant's to write."""

import reprlib
from collections.abc import Mapping
from typing import Generic, Literal, TypedDict, TypeVar

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.inputs import decode_json
from kubexpu.kube.api import Json
from kubexpu.kube.custom import Int32, read_custom
from kubexpu.kube.keys import GANG, GANG_NAME, GANG_PLACED, QUEUE, RANK
from kubexpu.kube.references import controller_of
from kubexpu.kube.resources import read_amounts
from kubexpu.model.gangs import DEFAULT_QUEUE, GangKind, Membership, Nearness, Rank
from kubexpu.model.groups import CoschedulingGroup, Group, VolcanoGroup
from kubexpu.model.recovery import recovery_marks

MOST_MEMBERS = 100_000

VOLCANO_API = "scheduling.volcano.sh/v1beta1"
COSCHEDULING_API = "scheduling.x-k8s.io/v1alpha1"

VOLCANO_GROUP = "scheduling.k8s.io/group-name"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
ASCEND_RANK = "hccl/rankIndex"
PREEMPTABLE = "volcano.sh/preemptable"
ALL_MEMBERS = "all"

QUEUE_KEYS = (QUEUE, "scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
TASK_KEYS = (
    "volcano.sh/task-spec",
    "training.kubeflow.org/replica-type",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/node-type",
)
INDEX_KEYS = (
    "volcano.sh/task-index",
    "training.kubeflow.org/replica-index",
    "batch.kubernetes.io/job-completion-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "apps.kubernetes.io/pod-index",
)
SP_BLOCK, SP_FIT = "sp-block", "sp-fit"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
HIGHEST_TIER = "volcano.sh/network-topology-highest-tier"
NEARNESS_KEYS = (SP_BLOCK, SP_FIT, TOPOLOGY_MODE, HIGHEST_TIER, "duo", "distributed")

GROUP_FIELDS = (
    *(f"spec.{key}" for key in ("minMember", "minTaskMember", "minResources", "queue")),
    *(f"spec.{key}" for key in ("priorityClassName", "networkTopology", "subGroupPolicy")),
    *(f"metadata.annotations.{key}" for key in (*NEARNESS_KEYS, PREEMPTABLE)),
    "status.phase",
)

Marks = Mapping[str, str]


class InvalidGang(KubexpuError):
    pass


class _StoredRank(msgspec.Struct):
    version: Literal[1]
    pod: str
    rank: Rank


class NetworkTopology(TypedDict, total=False):
    mode: str | None
    highestTierAllowed: Int32 | None
    highestTierName: str | None


class _Spec(msgspec.Struct, rename="camel"):
    min_member: Int32 | None = None
    min_resources: Json | None = None


class _VolcanoSpec(_Spec):
    min_task_member: dict[str, Int32] | None = None
    queue: str | None = None
    priority_class_name: str | None = None
    network_topology: NetworkTopology | None = None
    sub_group_policy: object = None


class _Status(msgspec.Struct):
    phase: str | None = None


SpecT = TypeVar("SpecT", bound=_Spec)


class _StoredGroup(msgspec.Struct, Generic[SpecT]):
    spec: SpecT | None = None
    status: _Status | None = None


def marks_of(metadata: Json) -> Marks:
    """Operators differ on whether a key is a label or an annotation."""
    return {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}


def read_queue(marks: Marks) -> str:
    return _first(marks, QUEUE_KEYS) or DEFAULT_QUEUE


def is_preemptable(marks: Marks) -> bool:
    return marks.get(PREEMPTABLE) != "false"


def read_membership(item: Json, marks: Marks) -> Membership | None:
    size = None
    if GANG in marks:
        kind, name, size = GangKind.ANNOTATION, _gang_name(item["metadata"], marks), _size(marks)
    elif name := marks.get(VOLCANO_GROUP, ""):
        kind = GangKind.VOLCANO
    elif name := marks.get(COSCHEDULING_GROUP, ""):
        kind = GangKind.COSCHEDULING
    else:
        return None
    conditions = item.get("status", {}).get("conditions") or ()
    return Membership(
        kind=kind,
        name=name,
        size=size,
        task=_first(marks, TASK_KEYS) or "",
        index=read_number(_first(marks, INDEX_KEYS)),
        wanted_rank=read_number(marks.get(ASCEND_RANK)) if RANK not in marks else None,
        was_whole=any(condition["type"] == GANG_PLACED for condition in conditions),
    )


def read_nearness(marks: Marks, topology: NetworkTopology | None = None) -> Nearness | None:
    if not topology and marks.keys().isdisjoint(NEARNESS_KEYS):
        return None
    topology = topology or {}
    mode = topology.get("mode") or marks.get(TOPOLOGY_MODE)
    if mode not in (None, "hard", "soft"):
        raise InvalidGang(f"the network topology is {reprlib.repr(mode)}; write hard or soft")
    tier = topology.get("highestTierName") or topology.get("highestTierAllowed")
    if isinstance(tier, int) and tier < 0:
        raise InvalidGang(f"its highestTierAllowed is {tier}; write 0 or more")
    if tier is None and HIGHEST_TIER in marks:
        tier = read_number(marks[HIGHEST_TIER])
        tier = marks[HIGHEST_TIER][:63] if tier is None else tier
    by_tier = bool(topology) or mode is not None or tier is not None
    highest = (1 if tier is None else tier) if by_tier and mode != "soft" else None
    # Chips of Duo cards reach each other only inside a server.
    if marks.get("duo") == marks.get("distributed") == "true":
        by_tier, highest = True, 0
    nearness = Nearness(
        block_chips=_count(marks, SP_BLOCK) if SP_BLOCK in marks else None,
        idlest=marks.get(SP_FIT) == "idlest",
        by_tier=by_tier,
        highest_tier=highest,
    )
    return None if nearness == Nearness() else nearness


def rank_annotation(pod_uid: str, rank: Rank) -> dict[str, str]:
    return {RANK: msgspec.json.encode(_StoredRank(1, pod_uid, rank)).decode()}


def read_rank(metadata: Json) -> Rank | None:
    """None unless it names this very pod, as with an assignment."""
    try:
        stored = decode_json(metadata["annotations"][RANK], _StoredRank)
    except (KeyError, TypeError, msgspec.DecodeError):
        return None
    rank = stored.rank
    plausible = all(0 <= each <= MOST_MEMBERS for each in (rank.number, rank.of, rank.block or 0))
    return rank if plausible and stored.pod == metadata.get("uid") else None


def read_volcano_group(item: Json) -> VolcanoGroup:
    stored = read_custom(item, _StoredGroup[_VolcanoSpec])
    spec, nearness, invalid = stored.spec or _VolcanoSpec(), None, None
    try:
        nearness = read_nearness(marks_of(item["metadata"]), spec.network_topology)
    except InvalidGang as error:
        invalid = str(error)
    if spec.sub_group_policy:
        invalid = "kubexpu cannot judge its subGroupPolicy; use sp-block or networkTopology"
    return VolcanoGroup(
        **_common_fields(item["metadata"], stored),
        task_minimums={task: max(n, 0) for task, n in (spec.min_task_member or {}).items()},
        queue=spec.queue or DEFAULT_QUEUE,
        priority_class=spec.priority_class_name or None,
        nearness=nearness,
        invalid=invalid,
    )


def read_coscheduling_group(item: Json) -> CoschedulingGroup:
    stored = read_custom(item, _StoredGroup[_Spec])
    return CoschedulingGroup(**_common_fields(item["metadata"], stored))


def group_reference(group: Group) -> Json:
    """As an event names it."""
    version = VOLCANO_API if isinstance(group, VolcanoGroup) else COSCHEDULING_API
    names = {"namespace": group.namespace, "name": group.name, "uid": group.uid}
    return {"apiVersion": version, "kind": "PodGroup", **names}


def _common_fields(metadata: Json, stored: _StoredGroup[SpecT]) -> Json:
    spec, status = stored.spec or _Spec(), stored.status or _Status()
    return {
        "name": metadata["name"],
        "namespace": metadata["namespace"],
        "uid": metadata["uid"],
        "created": metadata["creationTimestamp"],
        "minimum": max(spec.min_member or 1, 1),
        "min_resources": dict(read_amounts(spec.min_resources)),
        "preemptable": is_preemptable(marks_of(metadata)),
        "recovery": recovery_marks(marks_of(metadata)),
        "phase": status.phase or "",
    }


def _gang_name(metadata: Json, marks: Marks) -> str:
    if name := marks.get(GANG_NAME) or (controller_of(metadata) or {}).get("name", ""):
        return name[:253]
    raise InvalidGang(f"a pod with {GANG} needs a controller, or a {GANG_NAME} that it shares")


def _size(marks: Marks) -> int:
    if marks[GANG] == ALL_MEMBERS:
        raise InvalidGang(
            f"{GANG} is {ALL_MEMBERS}, and kubexpu's webhook did not see this pod to count the "
            "members; create it again"
        )
    return _count(marks, GANG)


def _count(marks: Marks, key: str) -> int:
    if count := read_number(marks[key]):
        return count
    raise InvalidGang(
        f"{key} is {reprlib.repr(marks[key])}; write a whole number from 1 to {MOST_MEMBERS}"
    )


def read_number(text: str | None) -> int | None:
    text = str(text).strip()
    digits = text.isascii() and text.isdigit() and len(text) < 10
    return int(text) if digits and int(text) <= MOST_MEMBERS else None


def _first(marks: Marks, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if value := marks.get(key):
            return value[:253]
    return None
