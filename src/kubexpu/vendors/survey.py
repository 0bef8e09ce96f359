"""What a host has, as far as that shows without loading a driver.

As a program, `python -m kubexpu.vendors.survey ROOT` prints the chips that answer a new process.
"""

import logging
import os
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from kubexpu.model.chips import Vendor
from kubexpu.vendors.ascend.installation import Installation
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles, pci_directory
from kubexpu.vendors.nvidia.installation import NVML, search_path, with_driver
from kubexpu.vendors.patience import unless_hung

ANSWER_SECONDS = 3
CHIP_PREFIX = "chip "
"""Vendors' libraries print lines of their own."""

_DEVICE_NAMES = {Vendor.NVIDIA: re.compile(r"nvidia\d+"), Vendor.ASCEND: re.compile(r"davinci\d+")}
# Both make network cards, bridges and more, so the class counts too.
_PCI_KINDS = {("0x10de", "0x03"): Vendor.NVIDIA, ("0x19e5", "0x12"): Vendor.ASCEND}

Edition = tuple[str | int | None, ...]


class Survey:
    def __init__(self, root: Path) -> None:
        self._host = HostFiles(root)
        self._dev, self._bus = map(self._host.locate, ("/dev", pci_directory("")))
        self._functions: dict[str, Vendor | None] = {}

    def editions(self) -> dict[Vendor, Edition]:
        """For each driver that is installed, something that changes when it is replaced."""
        nvidia, ascend = with_driver(self._host), Installation(self._host)
        libraries = {
            Vendor.NVIDIA: (nvidia, nvidia.find(NVML, search_path(nvidia)), None),
            Vendor.ASCEND: (
                self._host,
                self._host.find("libdcmi.so", ascend.search_path()),
                ascend.version(),
            ),
        }
        editions: dict[Vendor, Edition] = {}
        for vendor, (host, library, version) in libraries.items():
            with suppress(OSError):  # It is being removed.
                if library:
                    status = (file := host.locate(library)).stat()
                    editions[vendor] = file.name, version, status.st_size, status.st_mtime_ns
        return editions

    def chip_counts(self) -> dict[Vendor, int]:
        """The least that there are, by the bus and by the device nodes."""
        known, devices = self._functions, _names_in(self._dev)
        self._functions = {
            address: known[address] if address in known else self._vendor_at(address)
            for address in _names_in(self._bus)
        }
        on_bus = list(self._functions.values())
        return {
            vendor: max(on_bus.count(vendor), len(list(filter(name.fullmatch, devices))))
            for vendor, name in _DEVICE_NAMES.items()
        }

    def _vendor_at(self, address: str) -> Vendor | None:
        host, directory = self._host, pci_directory(address)
        kind = host.text(f"{directory}/vendor"), host.text(f"{directory}/class")[:4]
        is_passed_through = host.resolve(f"{directory}/driver").endswith("/vfio-pci")
        return None if is_passed_through else _PCI_KINDS.get(kind)


def _names_in(directory: Path) -> list[str]:
    try:
        return os.listdir(directory)  # noqa: PTH208 - a Path for each would cost ten times as much.
    except OSError:
        return []


def _print_answering(root: str) -> None:
    logging.disable()
    for driver in find_drivers(Path(root)):
        for chip in driver.inventory.chips:
            with suppress(DriverError):
                if unless_hung(partial(driver.examine, chip), ANSWER_SECONDS).answered:
                    print(f"\n{CHIP_PREFIX}{chip.uuid}", flush=True)


if __name__ == "__main__":
    _print_answering(*sys.argv[1:])
