"""A gang that a workload declares by annotation: its size, and what would keep it from starting."""

import reprlib
from collections.abc import Iterator, Sequence

from kubexpu.kube.gangs import (
    ALL_MEMBERS,
    COSCHEDULING_GROUP,
    MOST_MEMBERS,
    VOLCANO_GROUP,
    read_number,
)
from kubexpu.kube.keys import FRAMEWORK, GANG, GANG_NAME
from kubexpu.kube.manifests import PodTemplate
from kubexpu.model.dialects.containers import Fields, section
from kubexpu.model.dialects.marks import unknown_value
from kubexpu.model.dialects.problems import Keys, Problem
from kubexpu.model.gangs import Framework

COUNTED_KINDS = ("Job", "CronJob", "StatefulSet", "Deployment", "ReplicaSet")
"""The webhook can count their pods, and hands their annotations down to them."""

Found = dict[str, tuple[Keys, object]]
"""By key: where it is written, and its value."""


def is_member(metadata: Fields) -> bool:
    return not _find([((), metadata)]).keys().isdisjoint((GANG, VOLCANO_GROUP, COSCHEDULING_GROUP))


def pods_at_once(workload: Fields) -> int | None:
    """What `all` stands for. None for a kind that does not say."""
    kind, spec = workload.get("kind"), _own_spec(workload)
    if kind not in COUNTED_KINDS:
        return None
    if kind in ("Job", "CronJob"):
        return min(_amount(spec, "parallelism", 1), _amount(spec, "completions", MOST_MEMBERS))
    return _amount(spec, "replicas", 1)


def declared(workload: Fields, template: PodTemplate) -> Found:
    """What the template's pods will say about their gang. The innermost word holds."""
    levels: list[tuple[Keys, Fields]] = []
    if workload.get("kind") in COUNTED_KINDS:
        own = section(workload, "metadata")
        if workload["kind"] == "Deployment":  # Its ReplicaSets get none of its labels.
            own = {"annotations": section(own, "annotations")}
        levels.append((("metadata",), own))
        job = ("spec", "jobTemplate", "metadata")
        levels.append((job, section(workload, *job)))
    return _find([*levels, (template.keys_of(("metadata",)), template.metadata)])


def gang_problems(workload: Fields, template: PodTemplate) -> Iterator[Problem]:
    """Their keys start at the workload, which may be a pod."""
    found, kind = declared(workload, template), workload.get("kind")
    own = _find([(("metadata",), section(workload, "metadata"))])
    for key in (GANG, FRAMEWORK):
        if key in own and key not in found:
            cause = f"{key} on a {kind} reaches none of its pods"
            yield Problem(cause=cause, fix="move it to the pod template", keys=own[key][0])
    if FRAMEWORK in found:
        keys, value = found[FRAMEWORK]
        if value not in tuple(Framework):
            yield unknown_value(keys, str(value), Framework)
        # An operator gives its pods their group only as it creates them.
        if kind in ("Pod", *COUNTED_KINDS) and found.keys() <= {FRAMEWORK, GANG_NAME}:
            yield Problem(cause=f"{FRAMEWORK} is for gangs", fix=f"add {GANG}", keys=keys)
    if GANG in found:
        keys, value = found[GANG]
        for cause, fix in _obstacles(workload, value, shared=GANG_NAME in found):
            yield Problem(cause=cause, fix=fix, keys=keys)


def _obstacles(workload: Fields, value: object, *, shared: bool) -> Iterator[tuple[str, str]]:
    """A `shared` gang may have further members in other workloads."""
    kind, spec, pods = workload.get("kind"), _own_spec(workload), pods_at_once(workload)
    said = f"{GANG} is {reprlib.repr(value)}"
    if value == ALL_MEMBERS:
        if pods is None or shared:
            yield f"{said}, which counts the pods of one Job or StatefulSet", "write a number"
            return
        size = pods
    elif not (size := read_number(str(value)) or 0):
        yield said, f"write {ALL_MEMBERS}, or a whole number from 1 to {MOST_MEMBERS}"
        return
    elif not isinstance(value, str):
        yield f"{said}, and Kubernetes takes only text there", f'write "{size}", in quotes'

    if kind == "Pod" and not shared and not _has_controller(workload):
        yield f"a pod with {GANG} has no controller to name its gang", f"add {GANG_NAME}"
    if not pods or size == 1:
        return
    if pods < size and not shared:
        fields = "parallelism and completions" if kind in ("Job", "CronJob") else "replicas"
        yield (
            f"{said}, but the {kind} runs only {pods} at a time, so the gang would never be whole",
            f"raise {fields} to {size}, or write {ALL_MEMBERS}",
        )
    if kind == "StatefulSet" and pods > 1 and spec.get("podManagementPolicy") != "Parallel":
        yield (
            "this StatefulSet creates a pod only once the last is ready, and a gang needs all",
            "set podManagementPolicy: Parallel",
        )
    if kind == "Deployment" and pods > 1 and section(spec, "strategy").get("type") != "Recreate":
        yield (
            "a rolling update creates a few pods at a time, and a gang needs all",
            "set strategy.type: Recreate",
        )


def _find(levels: Sequence[tuple[Keys, Fields]]) -> Found:
    return {
        key: ((*keys, place, key), section(metadata, place)[key])
        for keys, metadata in levels
        for place in ("labels", "annotations")
        for key in (GANG, GANG_NAME, FRAMEWORK, VOLCANO_GROUP, COSCHEDULING_GROUP)
        if key in section(metadata, place)
    }


def _own_spec(workload: Fields) -> Fields:
    inner = ("jobTemplate", "spec") if workload.get("kind") == "CronJob" else ()
    return section(workload, "spec", *inner)


def _amount(spec: Fields, key: str, default: int) -> int:
    return value if isinstance(value := spec.get(key), int) else default


def _has_controller(pod: Fields) -> bool:
    owners = section(pod, "metadata").get("ownerReferences")
    return isinstance(owners, list) and any(section(each).get("controller") for each in owners)
