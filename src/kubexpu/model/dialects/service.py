"""How a slice wants its share of the cores served: its policy and its priority."""

import enum
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from kubexpu.model.dialects.containers import Fields, PodContainer, section
from kubexpu.model.dialects.marks import marks, unknown_value
from kubexpu.model.dialects.problems import Problem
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
    for kind, names in _KEYS.items():
        for keys, value in marks(metadata, *names):
            if value not in list(kind):
                yield unknown_value(keys, value, kind)


def _chosen(metadata: Fields, kind: type[Choice]) -> Choice | None:
    values = (value for _, value in marks(metadata, *_KEYS[kind]))
    return next((kind(value) for value in values if value in list(kind)), None)
