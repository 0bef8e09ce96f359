"""Kubernetes' ways of matching labels and taints."""

import re
from collections.abc import Mapping

from msgspec import Struct

_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


class Requirement(Struct, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                found, bound = _integer(value), _integer(self.values[0])
                if found is not None and bound is not None:
                    return found > bound if self.operator == "Gt" else found < bound
        return False

    def __str__(self) -> str:
        match self.operator, self.values:
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case operator, (value,) if operator in _SIGNS:
                return f"{self.key}{_SIGNS[operator]}{value}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


def _integer(text: str) -> int | None:
    """As Go reads one. Python would also take `1_000`, and any size."""
    if re.fullmatch(r"[+-]?[0-9]{1,63}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


class NodeTerm(Struct, frozen=True, rename="camel"):
    """One alternative of a required node affinity."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)
            and all(rule.holds(labels) for rule in self.match_expressions)
            and all(rule.holds({"metadata.name": name}) for rule in self.match_fields)
        )


class LikedNodes(Struct, frozen=True):
    """One term of a preferred node affinity."""

    weight: int
    preference: NodeTerm = NodeTerm()


Selector = tuple[Requirement, ...]
"""All of them must hold."""

Reach = tuple[Selector, ...]
"""The nodes that any of the selectors matches."""

ANYWHERE: Reach = ((),)


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(rule.holds(labels) for rule in selector)


def reaches(reach: Reach, labels: Mapping[str, str]) -> bool:
    return any(selects(selector, labels) for selector in reach)


class LabelSelector(Struct, frozen=True, rename="camel"):
    """As the API spells a `Selector`."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def selector(self) -> Selector:
        exact = (Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return tuple(dict.fromkeys((*exact, *self.match_expressions)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and selects(
            self.match_expressions, labels
        )


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (
                self.operator == "Exists"
                or (self.operator in ("", "Equal") and self.value == taint.value)
            )
        )
