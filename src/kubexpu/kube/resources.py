"""Adds up a pod's requests the way kubelet and kube-scheduler do."""

import math
from collections import Counter
from fractions import Fraction

from kubexpu.kube.api import Json
from kubexpu.model.cluster import Amounts
from kubexpu.model.quantity import InvalidQuantity, parse_quantity

BEYOND_ANY_NODE = 2**63


def read_stored_quantity(quantity: object) -> Fraction:
    """The API server has checked the spelling, so only an absurd size can fail to parse."""
    try:
        return parse_quantity(quantity)
    except InvalidQuantity:
        has_minus = "-" in str(quantity)  # Below zero, or all but zero.
        return Fraction(0 if has_minus else BEYOND_ANY_NODE)


def read_amounts(quantities: Json | None) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for resource, quantity in (quantities or {}).items():
        scale = 1000 if resource == "cpu" else 1
        amounts[resource] = math.ceil(read_stored_quantity(quantity) * scale)
    return amounts


def read_demand(spec: Json, status: Json | None = None) -> Amounts:
    """With a status, a container that is being resized counts at the larger of its two sizes."""
    held = _Holdings(status or {})
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    # Each step touches only the container's own resources: a pod may have thousands of both.
    for container in spec.get("initContainers", ()):
        if is_sidecar(container):
            running.update(held.by(container, "initContainerStatuses"))
        else:
            for resource, amount in _requests(container).items():
                peak[resource] = max(peak[resource], running[resource] + amount)
    for container in spec.get("containers", ()):
        running.update(held.by(container, "containerStatuses"))
    peak |= running
    # Requests for the pod as a whole stand in for its containers' sum.
    demand = Counter({**peak, **_requests(spec)}) + read_amounts(spec.get("overhead"))
    return {**demand, "pods": 1}


def is_sidecar(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _requests(holder: Json) -> Counter[str]:
    return read_amounts(holder.get("resources", {}).get("requests"))


class _Holdings:
    def __init__(self, status: Json) -> None:
        self._states = {
            (listing, state["name"]): state
            for listing in ("initContainerStatuses", "containerStatuses")
            for state in status.get(listing, ())
            if "resources" in state
        }
        self._resize_refused = any(
            (condition["type"], condition.get("reason")) == ("PodResizePending", "Infeasible")
            for condition in status.get("conditions", ())
        )

    def by(self, container: Json, listing: str) -> Counter[str]:
        wanted = container.get("resources", {}).get("requests")
        if state := self._states.get((listing, container.get("name"))):
            applied, granted = state["resources"].get("requests"), state.get("allocatedResources")
            if not wanted == applied == granted:
                held = read_amounts(applied) | read_amounts(granted)
                return held if self._resize_refused else held | read_amounts(wanted)
        return read_amounts(wanted)
