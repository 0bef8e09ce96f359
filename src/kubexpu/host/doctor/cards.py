"""The cards on a host's PCI bus, and what the kernel has made of each."""

from typing import NamedTuple

from kubexpu.host.files import head
from kubexpu.host.pci import cards_on_bus
from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles, pci_directory

NO_CARDS = "no NVIDIA or Ascend card"


class Card(NamedTuple):
    address: str
    vendor: Vendor
    kernel_driver: str | None
    is_dead: bool
    """Its configuration space reads as all ones."""


def read_cards(host: HostFiles) -> list[Card]:
    cards = []
    for card in cards_on_bus(host):
        is_dead = head(host, f"{pci_directory(card.address)}/config", 2) == b"\xff\xff"
        cards.append(Card(card.address, card.vendor, card.kernel_driver, is_dead))
    return cards
