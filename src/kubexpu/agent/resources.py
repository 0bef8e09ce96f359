"""What a node advertises to kubelet."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence

from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.request import SLICE_RESOURCES

SLOT_PREFIX = "slot-"


class DeviceLists:
    def __init__(self) -> None:
        self._sources: object = None
        self._lists: dict[str, list[pb.Device]] = {}
        self._changed = asyncio.Event()

    def update(
        self, inventories: Sequence[Inventory], withheld: Collection[str], slots: Mapping[str, int]
    ) -> None:
        if (inventories, withheld, slots) == self._sources:
            return
        self._sources = inventories, withheld, slots
        if (lists := advertised_devices(inventories, withheld, slots)) != self._lists:
            self._lists = lists
            self._changed.set()
            self._changed = asyncio.Event()

    async def states(self) -> AsyncIterator[Mapping[str, Sequence[pb.Device]]]:
        """By resource: the present lists, and then those after each change."""
        while True:
            changed = self._changed
            yield self._lists
            await changed.wait()

    async def watch(self, resource: str) -> AsyncIterator[Sequence[pb.Device]]:
        sent = None
        async for lists in self.states():
            if (devices := lists.get(resource, [])) != sent:
                yield (sent := devices)


def advertised_devices(
    inventories: Iterable[Inventory],
    withheld: Collection[str] = (),
    slots: Mapping[str, int] | None = None,
) -> dict[str, list[pb.Device]]:
    """Whole chips and partitions go under their real ids. Slots belong to no chip, so they are
    always healthy. `slots` has their numbers by resource, where the chips do not tell them."""
    resources: dict[str, list[pb.Device]] = {}
    counts = {}
    for inventory in inventories:
        devices = resources.setdefault(inventory.resource, [])
        devices += (_whole(chip, withheld) for chip in inventory.chips)
        if not inventory.is_partitions:
            count = sum(chip.max_slices for chip in inventory.chips)
            counts[SLICE_RESOURCES[inventory.vendor]] = count
    for name, count in {**counts, **(slots or {})}.items():
        resources[name] = [
            pb.Device(id=f"{SLOT_PREFIX}{number}", health="Healthy") for number in range(count)
        ]
    return resources


def _whole(chip: Chip, withheld: Collection[str]) -> pb.Device:
    device = pb.Device(id=chip.id, health="Unhealthy" if chip.id in withheld else "Healthy")
    if chip.numa is not None:
        device.topology.nodes.add(id=chip.numa)
    return device
