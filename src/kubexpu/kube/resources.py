"""Adds up a pod's requests the way kubelet and kube-scheduler do."""

import math
from collections import Counter
from contextlib import suppress

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Json
from kubexpu.model.cluster import Amounts
from kubexpu.model.quantity import parse_quantity

BEYOND_ANY_NODE = 2**63


def read_amounts(quantities: Json | None) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for resource, quantity in (quantities or {}).items():
        # The API server has checked the spelling, so only an absurd size can fail here.
        amounts[resource] = BEYOND_ANY_NODE
        with suppress(KubexpuError):
            scale = 1000 if resource == "cpu" else 1
            amounts[resource] = math.ceil(parse_quantity(quantity) * scale)
    return amounts


def read_demand(spec: Json, status: Json | None = None) -> Amounts:
    """With a status, a container that is being resized counts at the larger of its two sizes."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        if is_sidecar(container):
            sidecars += _held(container, status, "initContainerStatuses")
        else:
            peak |= sidecars + _requests(container)
    running = (_held(each, status, "containerStatuses") for each in spec.get("containers", ()))
    peak |= sum(running, sidecars)
    # Requests for the pod as a whole stand in for its containers' sum.
    demand = Counter({**peak, **_requests(spec)}) + read_amounts(spec.get("overhead"))
    return {**demand, "pods": 1}


def is_sidecar(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _requests(holder: Json) -> Counter[str]:
    return read_amounts(holder.get("resources", {}).get("requests"))


def _held(container: Json, status: Json | None, listing: str) -> Counter[str]:
    wanted = container.get("resources", {}).get("requests")
    for state in status.get(listing, ()) if status else ():
        if state["name"] == container["name"] and "resources" in state:
            applied, granted = state["resources"].get("requests"), state.get("allocatedResources")
            if status and not wanted == applied == granted:
                held = read_amounts(applied) | read_amounts(granted)
                return held if _resize_refused(status) else held | read_amounts(wanted)
    return read_amounts(wanted)


def _resize_refused(status: Json) -> bool:
    return any(
        (condition["type"], condition.get("reason")) == ("PodResizePending", "Infeasible")
        for condition in status.get("conditions", ())
    )
