"""What a node advertises to kubelet."""

from collections.abc import Collection, Iterable

from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.request import SLICE_RESOURCES


def advertised_devices(
    inventories: Iterable[Inventory], withheld: Collection[str] = ()
) -> dict[str, list[pb.Device]]:
    """Whole chips go under their real ids. Slots belong to no chip, so they are always healthy."""
    resources = {}
    for inventory in inventories:
        slots = sum(chip.max_slices for chip in inventory.chips)
        resources[inventory.resource] = [_whole(chip, withheld) for chip in inventory.chips]
        resources[SLICE_RESOURCES[inventory.vendor]] = [
            pb.Device(id=f"slot-{number}", health="Healthy") for number in range(slots)
        ]
    return resources


def _whole(chip: Chip, withheld: Collection[str]) -> pb.Device:
    device = pb.Device(id=chip.id, health="Unhealthy" if chip.id in withheld else "Healthy")
    if chip.numa is not None:
        device.topology.nodes.add(id=chip.numa)
    return device
