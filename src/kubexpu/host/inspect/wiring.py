"""What the words of a topology mean, and the groups that they make."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from kubexpu.host.inspect.matrix import Device
from kubexpu.model.topology import NVLINK_STRENGTH


class Kind(NamedTuple):
    pattern: str
    meaning: str
    strength: int
    """For PCIe and for one NVLink, the scores that the agent gives."""


FABRIC = NVLINK_STRENGTH
"""From this strength on, a link bypasses PCIe."""

_KINDS = (
    Kind("SIO", "one package", 300),
    Kind("HCCS", "HCCS", 200),
    Kind("HCCS_SW", "an HCCS switch", FABRIC),
    Kind("UB.*", "UnifiedBus", FABRIC),
    Kind("NV[0-9]{1,2}", "NVLink", FABRIC),
    Kind("PIX", "one PCIe switch", 50),
    Kind("PXB", "several PCIe switches", 40),
    Kind("PHB", "a PCIe host bridge", 30),
    Kind("NODE", "one NUMA node", 20),
    Kind("SYS|SOC", "across NUMA nodes", 10),
)
UNKNOWN = Kind("", "unknown", 0)


@lru_cache
def kind_of(link: str | None) -> Kind:
    return next((kind for kind in _KINDS if re.fullmatch(kind.pattern, link or "")), UNKNOWN)


class Group(NamedTuple):
    """Chips that reach each other by links of some strength. A lone chip has no parts."""

    devices: list[Device]
    parts: list["Group"]

    def links(self) -> set[str | None]:
        """Those between its parts."""
        return {
            one.links[other.name]
            for left, right in combinations(self.parts, 2)
            for one in left.devices
            for other in right.devices
        }


def levels(devices: Sequence[Device]) -> dict[int, list[Group]]:
    """For each strength at which groups merge, strongest first, the groups that there are then."""
    groups = [Group([device], []) for device in devices]
    strengths = {kind_of(link).strength for device in devices for link in device.links.values()}
    found = {}
    for strength in sorted(strengths, reverse=True):
        if len(merged := _merge(groups, strength)) < len(groups):
            groups = found[strength] = merged
    return found


def _merge(groups: list[Group], strength: int) -> list[Group]:
    def touches(left: Group, right: Group) -> bool:
        links = (one.links[other.name] for one in left.devices for other in right.devices)
        return any(kind_of(link).strength >= strength for link in links)

    clusters: list[list[Group]] = []
    for group in groups:
        near = [each for each in clusters if any(touches(group, part) for part in each)]
        clusters = [each for each in clusters if each not in near]
        clusters.append([*(part for each in near for part in each), group])
    return sorted(map(_joined, clusters), key=_first_index)


def _joined(parts: list[Group]) -> Group:
    if len(parts) == 1:
        return parts[0]
    devices = sorted((each for part in parts for each in part.devices), key=lambda d: d.index)
    return Group(devices, sorted(parts, key=_first_index))


def _first_index(group: Group) -> int:
    return group.devices[0].index
