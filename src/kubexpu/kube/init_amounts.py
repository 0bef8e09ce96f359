"""Keeps an init container's card amounts out of an old kubelet's sight.

Kubelet passes over resources that its node does not advertise, such as a slice's memory. Before
1.31 it does so only in app containers, and fails for good a pod whose init container names one.
So the webhook moves them to a variable, which can no more be edited than resources can.
"""

from collections.abc import Container

import msgspec

from kubexpu.kube.api import Json
from kubexpu.model.dialects.containers import SIDES
from kubexpu.model.dialects.table import ADVERTISABLE, HAMI_PRIORITY, VENDOR_OF, WHOLE_RESOURCES

FIRST_SOUND_KUBELET = 31
VARIABLE = "KUBEXPU_AMOUNTS"

_MOVABLE = {*VENDOR_OF, HAMI_PRIORITY} - ADVERTISABLE


def hidden(container: Json, advertised: Container[str]) -> Json:
    """The container with only such card names in its resources as kubelet may know."""
    limits = container.get("resources", {}).get("limits", {})
    moved = {name: str(limits[name]) for name in limits if name in _MOVABLE}
    # A synonym says nothing that the name which carries it does not.
    whole = WHOLE_RESOURCES.intersection(limits)
    synonyms = {name for name in whole if name not in advertised}
    gone = moved.keys() | (synonyms if synonyms != whole else set())
    if not gone:
        return container
    resources = container["resources"]
    kept = {
        side: {name: amount for name, amount in resources[side].items() if name not in gone}
        for side in SIDES
        if side in resources
    }
    others = [each for each in container.get("env", ()) if each["name"] != VARIABLE]
    value = msgspec.json.encode(_amounts_in(container) | moved).decode()
    environment = [*others, {"name": VARIABLE, "value": value}]
    return container | {"resources": resources | kept, "env": environment}


def revealed(spec: Json) -> Json:
    """The spec with the amounts where its author wrote them."""
    if not any(map(_amounts_in, spec.get("initContainers", ()))):
        return spec
    return spec | {"initContainers": [_revealed(each) for each in spec["initContainers"]]}


def _revealed(container: Json) -> Json:
    resources, amounts = container.get("resources", {}), _amounts_in(container)
    sides = {side: amounts | resources.get(side, {}) for side in SIDES}
    return container | {"resources": resources | sides}


def _amounts_in(container: Json) -> Json:
    """A tenant who writes the variable asks for nothing that resources could not ask for."""
    for entry in container.get("env", ()):
        if entry["name"] == VARIABLE:
            try:
                amounts = msgspec.json.decode(entry.get("value", ""), type=dict[str, str])
            except msgspec.DecodeError:
                return {}
            return {name: amount for name, amount in amounts.items() if name in _MOVABLE}
    return {}
