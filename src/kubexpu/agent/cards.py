"""The node's chips, as the drivers find them and as the operator wants them shared."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubexpu.agent.sharing import Sharing
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Fault
from kubexpu.vendors.driver import Driver, Port


class NodeCards:
    def __init__(self, drivers: Sequence[Driver], slices_per_card: int) -> None:
        self.drivers = {driver.inventory.vendor: driver for driver in drivers}
        self.slices_per_card = slices_per_card
        self.sharing = Sharing()
        self.faults: dict[str, Fault] = {}
        self.outages: dict[str, Fault] = {}
        """The faults that keep new containers off a chip."""
        self.holds: dict[str, Fault] = {}
        """Why a chip takes no new pod, though those on it may stay and restart."""
        self.ceded: dict[Vendor, Fault] = {}
        """The vendors whose chips another device plugin serves."""
        self.foreign: dict[str, Fault] = {}
        """The holds on those, and on the chips and partitions that its pods have. The agent
        changes nothing on them."""
        self.barred: frozenset[str] = frozenset()
        """The chips with an outage or a hold."""
        self.split: frozenset[str] = frozenset()
        """The UUIDs of the chips that have partitions or make them, and whose sharing stays off."""
        self.examined = asyncio.Event()
        """Set once the health of every chip is known."""
        # By UUID, since a profile can change a chip's id.
        self._faults: dict[str, Fault | None] = {}
        self._holds: dict[str, Fault] = {}
        self._inherited: dict[str, Fault] = {}
        self._shareable: dict[str, bool] = {}
        self._ports: dict[str, Port] = {}
        self._followers: list[Callable[[], None]] = []
        self.refresh()
        self._unexamined = set(self.chips)
        if not self._unexamined:
            self.examined.set()

    def follow(self, follower: Callable[[], None]) -> None:
        """Calls it now, and after every change."""
        self._followers.append(follower)
        follower()

    def driver_of(self, chip_id: str) -> Driver:
        owners = {chip.id: each.vendor for each in self.inventories for chip in each.chips}
        return self.drivers[owners[chip_id]]

    def is_split(self, chip: Chip) -> bool:
        return chip.uuid in self.split

    def labels(self) -> dict[str, str]:
        return {
            key: value for driver in self.drivers.values() for key, value in driver.labels().items()
        }

    def share(self, sharing: Sharing) -> None:
        self.sharing = sharing
        self.refresh()

    def set_fault(self, chip: Chip, fault: Fault | None) -> None:
        if fault != self._faults.get(chip.uuid):
            self._faults[chip.uuid] = fault
            self.refresh()

    def set_holds(self, holds: dict[str, Fault]) -> None:
        """By UUID."""
        if holds != self._holds:
            self._holds = holds
            self.refresh()

    def cede(self, ceded: dict[Vendor, Fault]) -> None:
        if ceded != self.ceded:
            self.ceded = ceded
            self.refresh()

    def set_inherited(self, holds: dict[str, Fault]) -> None:
        """By the id of a chip or a partition."""
        if holds != self._inherited:
            self._inherited = holds
            self.refresh()

    def set_port(self, chip: Chip, port: Port) -> None:
        if port != self._ports.get(chip.uuid):
            self._ports[chip.uuid] = port
            self.refresh()

    def set_shareable(self, chip: Chip, shareable: bool) -> None:
        if shareable != self._shareable.get(chip.uuid, True):
            self._shareable[chip.uuid] = shareable
            self.refresh()

    def set_examined(self, chip: Chip) -> None:
        self._unexamined.discard(chip.id)
        if not self._unexamined:
            self.examined.set()

    def refresh(self) -> None:
        found = [self._as_of_now(driver.inventory) for driver in self.drivers.values()]
        self.inventories = self.sharing.apply(found)
        self.chips = chips_by_id(self.inventories)
        self.faults = {
            key: fault for key, chip in self.chips.items() if (fault := self._faults.get(chip.uuid))
        }
        self.outages = {key: fault for key, fault in self.faults.items() if not fault.network_only}
        own = {
            key: hold for key, chip in self.chips.items() if (hold := self._holds.get(chip.uuid))
        }
        ceded = {
            chip.id: self.ceded[each.vendor]
            for each in self.inventories
            if each.vendor in self.ceded
            for chip in each.chips
        }
        self.foreign, self.holds = self._inherited | ceded, self._inherited | own | ceded
        self.barred = frozenset((*self.outages, *self.holds))
        for follower in self._followers:
            follower()

    def _as_of_now(self, inventory: Inventory) -> Inventory:
        ports = filter(None, (self._ports.get(chip.uuid) for chip in inventory.chips))
        return replace(
            inventory,
            chips=tuple(map(self._chip_as_of_now, inventory.chips)),
            super_pod=next((port.super_pod for port in ports), inventory.super_pod),
        )

    def _chip_as_of_now(self, chip: Chip) -> Chip:
        if port := self._ports.get(chip.uuid):
            chip = replace(chip, address=port.address, super_device_id=port.super_device_id)
        shareable = self._shareable.get(chip.uuid, True)
        return replace(chip, max_slices=self.slices_per_card if shareable else 1)
