"""The seam between kubexpu and a vendor. Drivers never lock, score or talk to Kubernetes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.edits import ContainerEdits
from kubexpu.vendors.faults import FaultTable, Reading, Symptom
from kubexpu.vendors.resets import ResetPlan
from kubexpu.vendors.sensors import Sensors

if TYPE_CHECKING:
    from kubexpu.vendors.partitioning import Partitioner
    from kubexpu.vendors.profile_file import ProfileFile

Listener = Callable[[Symptom | None], None]
"""Is told of a symptom that no reading may show, or with None that it is time for a reading."""


class DriverError(KubexpuError):
    """A vendor's library is there, but refused or failed."""


class Port(Struct, frozen=True, kw_only=True):
    """How chips on other nodes reach a chip. None where the driver does not say."""

    address: str | None = None
    super_device_id: int | None = None
    super_pod: int | None = None


class Driver(Protocol):
    inventory: Inventory
    fault_table: FaultTable
    sensors: Sensors

    @property
    def partitioner(self) -> "Partitioner": ...

    def use_profile(self, own: "ProfileFile | None") -> None:
        """Puts these rows before all others, or raises DriverError and changes nothing.

        It asks the chips nothing, and leaves shallow copies of the driver as they were.
        """

    def labels(self) -> dict[str, str]:
        """The node labels that this vendor's own tools would set."""

    def enable_sharing(self, chip: Chip) -> None:
        """Lets several containers use the chip, or raises DriverError with the reason."""

    def edits(self, chips: Sequence[Chip]) -> ContainerEdits:
        """Reads the host afresh: device numbers and driver files change with the driver."""

    def process_memory(self, chip: Chip) -> dict[int, int]:
        """Bytes by host pid. It may raise DriverError, and on a sick chip may never return."""

    def examine(self, chip: Chip) -> Reading:
        """It may never return. DriverError is no fault of the chip: the driver is out of reach."""

    def listen(self, chip: Chip, listener: Listener) -> None:
        """Has the chip's events delivered, in another thread, if it sends any. It may never
        return. Calling it again costs little, and renews a subscription that has broken."""

    def plan_reset(self, chip: Chip) -> ResetPlan:
        """It changes nothing. On a sick chip it may never return."""

    def port(self, chip: Chip) -> Port:
        """Asks the chip afresh. It may raise DriverError, and on a sick chip may never return."""

    def device_files(self, chip: Chip) -> list[Path]:
        """The device nodes that belong to this chip alone."""

    def visibility(self, chips: Sequence[Chip]) -> dict[str, str]:
        """The variables that narrow a process that can open every chip to these."""
