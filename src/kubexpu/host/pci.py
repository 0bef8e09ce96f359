"""The cards on a host's PCI bus, which shows them with or without a driver."""

from dataclasses import dataclass

from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles

_NVIDIA, _HUAWEI = 0x10DE, 0x19E5
_DISPLAY_CLASS, _BRIDGE_SUBCLASS = 0x03, 0x0680
# Network cards and management controllers have Huawei's vendor id too.
_ASCEND_DEVICES = (0xD100, 0xD105, 0xD500, 0xD801, 0xD802, 0xD803, 0xD806)


@dataclass(frozen=True)
class PciCard:
    address: str
    vendor: Vendor
    device: int


def cards_on_bus(host: HostFiles) -> list[PciCard]:
    cards = []
    for address, vendor, device, kind in _functions(host):
        if vendor == _NVIDIA and kind >> 16 == _DISPLAY_CLASS:
            cards.append(PciCard(address, Vendor.NVIDIA, device))
        elif vendor == _HUAWEI and device in _ASCEND_DEVICES:
            cards.append(PciCard(address, Vendor.ASCEND, device))
    return cards


def has_nvswitch(host: HostFiles) -> bool:
    functions = _functions(host)
    return any(
        vendor == _NVIDIA and kind >> 8 == _BRIDGE_SUBCLASS for _, vendor, _, kind in functions
    )


def _functions(host: HostFiles) -> list[tuple[str, int, int, int]]:
    functions = []
    for path in host.glob("/sys/bus/pci/devices", "*"):
        texts = (host.text(f"{path}/{name}") for name in ("vendor", "device", "class"))
        vendor, device, kind = (int(text or "0", 16) for text in texts)
        functions.append((path.rpartition("/")[2], vendor, device, kind))
    return functions
