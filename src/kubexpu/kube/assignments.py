"""The annotation that carries a pod's assignment from the scheduler to the agent."""

from typing import Literal

import msgspec

from kubexpu.inputs import decode_json
from kubexpu.kube.api import Json
from kubexpu.kube.keys import ASSIGNMENT
from kubexpu.model.assignment import Assignment


class _Stored(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    pod: str
    containers: dict[str, tuple[str, ...]]
    given: bool = False


def assignment_annotation(
    pod_uid: str, assignment: Assignment, *, given: bool = False
) -> dict[str, str]:
    stored = _Stored(1, pod_uid, dict(assignment), given)
    return {ASSIGNMENT: msgspec.json.encode(stored).decode()}


def read_assignment(metadata: Json) -> Assignment | None:
    return stored.containers if (stored := _read(metadata)) else None


def is_given(metadata: Json) -> bool:
    """Whether the agent has confirmed it. It does so for pods with whole Ascend chips."""
    return stored.given if (stored := _read(metadata)) else False


def _read(metadata: Json) -> _Stored | None:
    """None unless it names this very pod. A manifest cannot know its uid, nor can a copy."""
    try:
        stored = decode_json(metadata["annotations"][ASSIGNMENT], _Stored)
    except (KeyError, TypeError, msgspec.DecodeError):
        return None
    return stored if stored.pod == metadata.get("uid") else None
