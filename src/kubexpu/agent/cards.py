"""The node's chips, as the drivers found them and as the operator wants them shared."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubexpu.agent.sharing import Sharing
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import Driver, DriverError


class NodeCards:
    def __init__(self, drivers: Sequence[Driver], slices_per_card: int) -> None:
        self.drivers = {driver.inventory.vendor: driver for driver in drivers}
        self.problems: list[str] = []
        self._found = [
            replace(
                driver.inventory,
                chips=tuple(
                    self._open(driver, chip, slices_per_card) for chip in driver.inventory.chips
                ),
            )
            for driver in drivers
        ]
        self.share(Sharing())

    def share(self, sharing: Sharing) -> None:
        self.sharing = sharing
        self.inventories = sharing.apply(self._found)
        self.chips = chips_by_id(self.inventories)

    def labels(self) -> dict[str, str]:
        return {
            key: value for driver in self.drivers.values() for key, value in driver.labels().items()
        }

    def _open(self, driver: Driver, chip: Chip, slices: int) -> Chip:
        try:
            if slices > 1:
                driver.enable_sharing(chip)
        except DriverError as error:
            self.problems.append(f"{chip.id} takes one container at a time: {error}")
            slices = 1
        return replace(chip, max_slices=slices)
