"""What a host has, as far as that shows without loading a driver."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles, pci_directory
from kubexpu.vendors.support import support_for

_DEVICE_NAMES = {vendor: re.compile(support_for(vendor).device_name) for vendor in Vendor}
# Vendors make network cards, bridges and more, so the class counts too.
_PCI_KINDS = {support_for(vendor).pci_kind: vendor for vendor in Vendor}

Edition = tuple[str | int | None, ...]


class Survey:
    def __init__(self, root: Path) -> None:
        self._host = HostFiles(root)
        self._dev, self._bus = map(self._host.locate, ("/dev", pci_directory("")))
        self._functions: dict[str, Vendor | None] = {}

    def editions(self) -> dict[Vendor, Edition]:
        """For each driver that is installed, something that changes when it is replaced."""
        editions: dict[Vendor, Edition] = {}
        for vendor in Vendor:
            support = support_for(vendor)
            with suppress(OSError):  # It is being removed.
                if file := support.library(self._host):
                    status, version = file.stat(), support.version(self._host)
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
