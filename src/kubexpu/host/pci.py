"""The cards on a host's PCI bus, which shows them with or without a driver."""

import posixpath
from dataclasses import dataclass

from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles, pci_directory

BUS = "/sys/bus/pci/devices"

_LENT = ("vfio-pci", "pci-stub")
_NVIDIA, _HUAWEI = 0x10DE, 0x19E5
_DISPLAY_CLASS, _BRIDGE_SUBCLASS = 0x03, 0x0680
# Network cards and management controllers have Huawei's vendor id too.
_ASCEND_DEVICES = (0xD100, 0xD105, 0xD500, 0xD801, 0xD802, 0xD803, 0xD806)


@dataclass(frozen=True)
class PciCard:
    address: str
    vendor: Vendor
    device: int
    kernel_driver: str | None = None


def cards_on_bus(host: HostFiles) -> list[PciCard]:
    """Less those that are set aside for virtual machines."""
    return [card for card in _cards(host) if card.kernel_driver not in _LENT]


def lent_cards(host: HostFiles) -> list[PciCard]:
    return [card for card in _cards(host) if card.kernel_driver in _LENT]


def has_nvswitch(host: HostFiles) -> bool:
    functions = _functions(host)
    return any(
        vendor == _NVIDIA and kind >> 8 == _BRIDGE_SUBCLASS for _, vendor, _, kind in functions
    )


def _cards(host: HostFiles) -> list[PciCard]:
    cards = []
    for address, maker, device, kind in _functions(host):
        is_gpu = maker == _NVIDIA and kind >> 16 == _DISPLAY_CLASS
        if is_gpu or (maker == _HUAWEI and device in _ASCEND_DEVICES):
            bound = posixpath.basename(host.resolve(f"{pci_directory(address)}/driver"))
            vendor = Vendor.NVIDIA if is_gpu else Vendor.ASCEND
            cards.append(PciCard(address, vendor, device, None if bound == "driver" else bound))
    return cards


def _functions(host: HostFiles) -> list[tuple[str, int, int, int]]:
    functions = []
    for path in host.glob(BUS, "*"):
        texts = (host.text(f"{path}/{name}") for name in ("vendor", "device", "class"))
        vendor, device, kind = (int(text or "0", 16) for text in texts)
        functions.append((path.rpartition("/")[2], vendor, device, kind))
    return functions
