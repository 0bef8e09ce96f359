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


def read_demand(spec: Json) -> Amounts:
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += _requests(container)
        else:
            peak |= sidecars + _requests(container)
    peak |= sum(map(_requests, spec.get("containers", ())), sidecars)
    # Requests for the pod as a whole stand in for its containers' sum.
    demand = Counter({**peak, **_requests(spec)}) + read_amounts(spec.get("overhead"))
    return {**demand, "pods": 1}


def _requests(holder: Json) -> Counter[str]:
    return read_amounts(holder.get("resources", {}).get("requests"))
