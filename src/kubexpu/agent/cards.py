"""The node's chips, as the drivers find them and as the operator wants them shared."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubexpu.agent.sharing import Sharing
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip, Inventory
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
        self.examined = asyncio.Event()
        """Set once the health of every chip is known."""
        self._unshareable: set[str] = set()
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

    def labels(self) -> dict[str, str]:
        return {
            key: value for driver in self.drivers.values() for key, value in driver.labels().items()
        }

    def share(self, sharing: Sharing) -> None:
        self.sharing = sharing
        self.refresh()

    def set_fault(self, chip_id: str, fault: Fault | None) -> None:
        if fault != self.faults.get(chip_id):
            others = {key: each for key, each in self.faults.items() if key != chip_id}
            self.faults = others | ({chip_id: fault} if fault else {})
            self.refresh()

    def set_port(self, chip_id: str, port: Port) -> None:
        if port != self._ports.get(chip_id):
            self._ports[chip_id] = port
            self.refresh()

    def set_shareable(self, chip_id: str, shareable: bool) -> None:
        if shareable == (chip_id in self._unshareable):
            self._unshareable ^= {chip_id}
            self.refresh()

    def set_examined(self, chip_id: str) -> None:
        self._unexamined.discard(chip_id)
        if not self._unexamined:
            self.examined.set()

    def refresh(self) -> None:
        found = [self._as_of_now(driver.inventory) for driver in self.drivers.values()]
        self.inventories = self.sharing.apply(found)
        self.chips = chips_by_id(self.inventories)
        # In the chips' order, so that equal faults make an equal report.
        self.faults = {key: self.faults[key] for key in self.chips if key in self.faults}
        self.outages = {key: fault for key, fault in self.faults.items() if not fault.network_only}
        for follower in self._followers:
            follower()

    def _as_of_now(self, inventory: Inventory) -> Inventory:
        ports = (self._ports[chip.id] for chip in inventory.chips if chip.id in self._ports)
        return replace(
            inventory,
            chips=tuple(map(self._chip_as_of_now, inventory.chips)),
            super_pod=next((port.super_pod for port in ports), inventory.super_pod),
        )

    def _chip_as_of_now(self, chip: Chip) -> Chip:
        if port := self._ports.get(chip.id):
            chip = replace(chip, address=port.address, super_device_id=port.super_device_id)
        return replace(chip, max_slices=1 if chip.id in self._unshareable else self.slices_per_card)
