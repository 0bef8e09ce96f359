"""How a slice wants its share of the cores served: its policy and its priority."""

import enum
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from kubexpu.model.dialects.containers import Fields, PodContainer, section
from kubexpu.model.dialects.problems import Keys, Problem
from kubexpu.model.dialects.table import HAMI_PRIORITY
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.model.request import Policy, Priority

Choice = TypeVar("Choice", bound=enum.StrEnum)

POLICY = "kubexpu.io/compute-policy"

_KEYS: dict[type[enum.StrEnum], tuple[str, ...]] = {
    Policy: (
        POLICY,
        "huawei.com/vnpu-soft-scheduler-policy",
        "huawei.com/scheduler.softShareDev.policy",
    ),
    Priority: ("kubexpu.io/priority",),
}


def policy_of(metadata: Fields) -> Policy:
    return _chosen(metadata, Policy) or Policy.FIXED_SHARE


def priority_of(metadata: Fields, container: PodContainer) -> Priority:
    with suppress(InvalidQuantity):
        written = section(container.fields, "resources", "limits").get(HAMI_PRIORITY)
        if written is not None:
            return Priority.HIGH if parse_quantity(written) == 0 else Priority.LOW
    return _chosen(metadata, Priority) or Priority.LOW


def unknown_choices(metadata: Fields) -> Iterator[Problem]:
    """Only for a new pod. Marks can be edited, and a running pod must stay readable."""
    for kind in _KEYS:
        for keys, value in _marks(metadata, kind):
            if value not in list(kind):
                cause = f"{keys[-1]} is {reprlib.repr(value)}"
                yield Problem(cause=cause, fix=f"write one of {', '.join(kind)}", keys=keys)


def _chosen(metadata: Fields, kind: type[Choice]) -> Choice | None:
    return next((kind(value) for _, value in _marks(metadata, kind) if value in list(kind)), None)


def _marks(metadata: Fields, kind: type[enum.StrEnum]) -> Iterator[tuple[Keys, str]]:
    # vNPU uses an annotation, and MindCluster a label.
    for key in _KEYS[kind]:
        for place in ("annotations", "labels"):
            if (value := section(metadata, place).get(key)) is not None:
                yield ("metadata", place, key), str(value)
