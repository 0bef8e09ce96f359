"""Reads how strongly each GPU is linked to each other one."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import pynvml

from kubexpu.model.topology import MOST_CHIPS, NVLINK_STRENGTH, Links
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import pci_address
from kubexpu.vendors.nvidia.gpus import Gpu, handle_of, if_known
from kubexpu.vendors.patience import unless_hung
from kubexpu.vendors.recall import BootNote

log = logging.getLogger(__name__)

# The scores of NVIDIA's own device plugin.
_PCIE = {
    pynvml.NVML_TOPOLOGY_INTERNAL: 60,
    pynvml.NVML_TOPOLOGY_SINGLE: 50,
    pynvml.NVML_TOPOLOGY_MULTIPLE: 40,
    pynvml.NVML_TOPOLOGY_HOSTBRIDGE: 30,
    pynvml.NVML_TOPOLOGY_NODE: 20,
    pynvml.NVML_TOPOLOGY_SYSTEM: 10,
}
_SWITCH = "switch"


class _Wired(NamedTuple):
    gpu: Gpu
    handle: Any
    far_ends: Counter[str | None]
    """Of its active NVLinks: a PCI address, or a switch."""


def find_links(gpus: Sequence[Gpu], notes: Path | None) -> Links:
    """Empty where all pairs are alike, or the driver does not answer."""
    # Read once in a boot, because a GPU that is lost or hangs hides its links.
    note = BootNote(notes / "links.json", tuple[list[str], Links]) if notes else None
    uuids = [gpu.chip.uuid for gpu in gpus]
    if note and (known := note.read()) and known[0] == uuids:
        return known[1]
    try:
        links = _triangle(gpus, unless_hung(partial(_strengths, gpus)))
    except DriverError as error:
        log.warning("the links between GPUs are unknown, so any will go together: %s", error)
        return ()
    if note:
        note.write((uuids, links))
    return links


def _triangle(gpus: Sequence[Gpu], strengths: dict[tuple[int, int], int]) -> Links:
    size = max(gpu.chip.index for gpu in gpus) + 1
    if len(set(strengths.values())) < 2 or size > MOST_CHIPS:
        return ()
    least = min(strengths.values())
    return tuple(
        tuple(strengths.get((lower, index), least) for lower in range(index))
        for index in range(size)
    )


def _strengths(gpus: Sequence[Gpu]) -> dict[tuple[int, int], int]:
    handles = ((gpu, if_known(handle_of, gpu.chip.uuid)) for gpu in gpus)
    wired = [_Wired(gpu, handle, _far_ends(handle)) for gpu, handle in handles if handle]
    return {
        (one.gpu.chip.index, other.gpu.chip.index): NVLINK_STRENGTH * _nvlinks(one, other)
        + _pcie(one, other)
        for one, other in combinations(wired, 2)
    }


def _far_ends(handle: Any) -> Counter[str | None]:
    links = range(pynvml.NVML_NVLINK_MAX_LINKS)
    active = (link for link in links if if_known(pynvml.nvmlDeviceGetNvLinkState, handle, link))
    return Counter(filter(None, (_far_end(handle, link) for link in active)))


def _far_end(handle: Any, link: int) -> str | None:
    # A switch may have no PCI address to give, so its kind is asked first.
    kind = if_known(pynvml.nvmlDeviceGetNvLinkRemoteDeviceType, handle, link)
    if kind == pynvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
        return _SWITCH
    pci = if_known(pynvml.nvmlDeviceGetNvLinkRemotePciInfo, handle, link)
    return pci_address(pci.domain, pci.bus, pci.device, 0) if pci else None


def _nvlinks(one: _Wired, other: _Wired) -> int:
    return one.far_ends[other.gpu.pci_address] + min(one.far_ends[_SWITCH], other.far_ends[_SWITCH])


def _pcie(one: _Wired, other: _Wired) -> int:
    level = if_known(pynvml.nvmlDeviceGetTopologyCommonAncestor, one.handle, other.handle)
    if level not in _PCIE:
        together = one.gpu.chip.numa == other.gpu.chip.numa
        level = pynvml.NVML_TOPOLOGY_NODE if together else pynvml.NVML_TOPOLOGY_SYSTEM
    return _PCIE[level]
