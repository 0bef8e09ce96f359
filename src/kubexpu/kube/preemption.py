"""Reads the objects that say who may evict whom: PriorityClasses and disruption budgets."""

import msgspec

from kubexpu.kube.api import Json
from kubexpu.model.groups import Budget, PriorityClass
from kubexpu.model.selectors import LabelSelector

PRIORITY_FIELDS = ("value", "preemptionPolicy")
BUDGET_FIELDS = ("apiVersion", "spec.selector", "status.disruptionsAllowed")


def read_priority_class(item: Json) -> PriorityClass:
    return PriorityClass(
        name=item["metadata"]["name"],
        value=item.get("value", 0),
        preempts=item.get("preemptionPolicy") != "Never",
    )


def read_budget(item: Json) -> Budget:
    selector = msgspec.convert(item.get("spec", {}).get("selector"), LabelSelector | None)
    # On Kubernetes 1.20 an empty selector guards no pod. Since then it guards them all.
    if item.get("apiVersion") == "policy/v1beta1" and selector == LabelSelector():
        selector = None
    return Budget(
        name=item["metadata"]["name"],
        namespace=item["metadata"]["namespace"],
        selector=selector,
        allowed=item.get("status", {}).get("disruptionsAllowed", 0),
    )
