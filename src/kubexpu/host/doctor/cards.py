"""The cards on a host's PCI bus, and what the kernel has made of each."""

import posixpath
from typing import NamedTuple

from kubexpu.host.doctor.files import head
from kubexpu.host.pci import cards_on_bus
from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles, pci_directory

BUS = "/sys/bus/pci/devices"
NO_CARDS = "no NVIDIA or Ascend card"

_LENT = ("vfio-pci", "pci-stub")


class Card(NamedTuple):
    address: str
    vendor: Vendor
    kernel_driver: str | None
    is_dead: bool
    """Its configuration space reads as all ones."""


def read_cards(host: HostFiles) -> list[Card]:
    """Less those that are set aside for virtual machines."""
    cards = []
    for card in cards_on_bus(host):
        home = pci_directory(card.address)
        bound = posixpath.basename(host.resolve(f"{home}/driver"))
        if bound not in _LENT:
            is_dead = head(host, f"{home}/config", 2) == b"\xff\xff"
            cards.append(
                Card(card.address, card.vendor, None if bound == "driver" else bound, is_dead)
            )
    return cards
