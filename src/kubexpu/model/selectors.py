"""Kubernetes' ways of matching labels and taints."""

from collections.abc import Mapping

from msgspec import Struct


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
                try:
                    difference = int(value) - int(self.values[0])
                except ValueError:
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False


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


class LabelSelector(Struct, frozen=True, rename="camel"):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            rule.holds(labels) for rule in self.match_expressions
        )


class PodTerm(Struct, frozen=True, rename="camel"):
    """The pods that a required anti-affinity keeps out of its holder's topology domain."""

    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None

    def may_match(self, own_namespace: str, namespace: str, labels: Mapping[str, str]) -> bool:
        # Namespaces' labels are not watched, so a selector on them is taken to match.
        in_scope = self.namespace_selector is not None or namespace in (
            self.namespaces or (own_namespace,)
        )
        return in_scope and self.label_selector is not None and self.label_selector.matches(labels)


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
