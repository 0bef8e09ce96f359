"""What is on the host: its cards, whether a program can open them, and the versions."""

import logging
import os
import platform
import re
from collections import Counter
from contextlib import suppress
from importlib import metadata
from logging.handlers import BufferingHandler
from pathlib import Path

from kubexpu.host.verify.report import Finding, judged
from kubexpu.host.verify.tenants import Tenants
from kubexpu.model.chips import Inventory, Vendor
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.hostfiles import HostFiles

_VERSION_LABELS = {
    "nvidia.com/cuda.driver-version.full": "NVIDIA driver",
    "nvidia.com/cuda.runtime-version.full": "CUDA",
    "huawei.com/driver.version": "Ascend driver",
}
_CANN_VERSION_FILES = ("share/info/runtime/version.info", "runtime/version.info")
_RUNTIME_ADVICE = {
    Vendor.ASCEND: "install CANN and source its set_env.sh",
    Vendor.NVIDIA: "install the driver's CUDA library",
}
_MOST_COMPLAINTS = 1000


def discover(root: Path) -> tuple[list[Driver], list[Finding]]:
    """The drivers, and a failure for each vendor or chip that had to be left out."""
    log, complaints = logging.getLogger("kubexpu.vendors"), BufferingHandler(_MOST_COMPLAINTS)
    log.addHandler(complaints)
    try:
        drivers = find_drivers(root)
    finally:
        log.removeHandler(complaints)
    problems = [
        record.getMessage()
        for record in complaints.buffer
        if record.levelno >= logging.ERROR or "left out" in record.getMessage()
    ]
    if not drivers:
        problems.append("found no NVIDIA or Ascend cards on this host")
    return drivers, [judged(False, problem) for problem in problems]


def describe_cards(inventory: Inventory) -> Finding:
    kinds = Counter(f"{chip.model} with {chip.memory_mib} MiB" for chip in inventory.chips)
    cards = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
    return judged(True, f"{cards}; server profile {inventory.server}", cards=len(inventory.chips))


def open_whole_card(tenants: Tenants) -> Finding:
    with tenants.start('"$@" libraries info alloc 2 wait') as tenant:
        libraries, info, allocation = tenant.reports()
        index = tenant.card_index()
    if libraries.missing and info.devices == 0:
        advice = _RUNTIME_ADVICE[tenants.inventory.vendor]
        return judged(False, f"{libraries.missing[0]} does not load; {advice}")
    if allocation.code:
        return judged(False, f"card {index} refused a program with code {allocation.code}")
    return judged(
        info.devices == 1,
        f"a program given card {index} sees {info.devices} of the host's "
        f"{len(tenants.inventory.chips)} cards, with {info.total_mib} MiB",
        cards=info.devices,
        total_mib=info.total_mib,
    )


def versions(root: Path, drivers: list[Driver]) -> dict[str, str]:
    system = "Linux"
    with suppress(OSError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    found = {
        "kubexpu": metadata.version("kubexpu"),
        "Python": platform.python_version(),
        "System": f"{system}, {platform.machine()}, {' '.join(platform.libc_ver())}",
        "Kernel": platform.release(),
        "User": "root" if os.geteuid() == 0 else "not root",
    }
    for driver in drivers:
        labels = driver.labels()
        found |= {name: labels[key] for key, name in _VERSION_LABELS.items() if key in labels}
        if driver.inventory.vendor is Vendor.ASCEND:
            found["CANN"] = _cann_version(HostFiles(root))
    return found


def _cann_version(host: HostFiles) -> str:
    if home := os.environ.get("ASCEND_HOME_PATH"):
        for name in _CANN_VERSION_FILES:
            if version := re.search(r"^Version=(\S+)", host.text(f"{home}/{name}"), re.MULTILINE):
                return version[1]
    return "unknown"
