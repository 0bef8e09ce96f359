"""Are the cards there, and does each answer?"""

from collections import Counter
from collections.abc import Iterator

from kubexpu.host.doctor.cards import NO_CARDS
from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Finding, Step, judged, not_checked
from kubexpu.host.pci import BUS, lent_cards
from kubexpu.model.chips import Vendor

_SILENCE = {Vendor.NVIDIA: "N14"}


def check(node: Node) -> Step:
    if not node.vendors and not node.host.exists(BUS):
        return not_checked(Layer.PCI, f"{BUS} is not there")
    findings = [finding for vendor in Vendor for finding in _chips(node, vendor)]
    cards = ", ".join(_summary(node, vendor) for vendor in node.vendors)
    return judged(Layer.PCI, findings, cards or NO_CARDS)


def _chips(node: Node, vendor: Vendor) -> Iterator[Finding]:
    answer = node.answers[vendor]
    lends = any(card.vendor is vendor for card in lent_cards(node.host))
    if vendor in node.libraries and vendor not in node.vendors and not lends:
        yield from found("no-card", f"{node.libraries[vendor]} exists, and {BUS} has no such card")

    # A display card may be left to nouveau while the others work.
    cards = [card for card in node.cards(vendor) if card.kernel_driver != "nouveau"]
    silent = [f"{card.address} reads as all ones" for card in cards if card.is_dead]
    silent += (f"chip {chip.index} does not answer" for chip in answer.chips if chip.silent)
    if (answer.chips or answer.remarks) and len(answer.chips) < len(cards):
        count = f"the bus has {len(cards)} chips, and the driver {len(answer.chips)}"
        silent += (count, *answer.remarks)
    yield from found(_SILENCE.get(vendor, "chip-silent"), *silent)

    faults = (f"chip {chip.index}: {fault}" for chip in answer.chips for fault in chip.faults)
    yield from found("chip-fault", *faults)


def _summary(node: Node, vendor: Vendor) -> str:
    models = Counter(chip.model for chip in node.answers[vendor].chips)
    counts = models or {f"{vendor} card": len(node.cards(vendor))}
    return ", ".join(f"{count} x {model}" for model, count in counts.items())
