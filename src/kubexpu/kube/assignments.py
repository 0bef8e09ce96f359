"""The annotation that carries a pod's assignment from the scheduler to the agent."""

from typing import Literal

import msgspec

from kubexpu.kube.api import Json
from kubexpu.kube.keys import ASSIGNMENT
from kubexpu.model.assignment import Assignment


class _Stored(msgspec.Struct):
    version: Literal[1]
    pod: str
    containers: dict[str, tuple[str, ...]]


def assignment_annotation(pod_uid: str, assignment: Assignment) -> dict[str, str]:
    return {ASSIGNMENT: msgspec.json.encode(_Stored(1, pod_uid, dict(assignment))).decode()}


def read_assignment(metadata: Json) -> Assignment | None:
    """None unless it names this very pod. A manifest cannot know its uid, nor can a copy."""
    try:
        stored = msgspec.json.decode(metadata["annotations"][ASSIGNMENT], type=_Stored)
    except (KeyError, TypeError, msgspec.DecodeError, RecursionError):
        return None
    return stored.containers if stored.pod == metadata.get("uid") else None
