"""The part of the seam that cuts chips into partitions: `Driver.partitioner`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from kubexpu.model.chips import Chip
from kubexpu.model.edits import ContainerEdits
from kubexpu.model.partitions import Capacity, Division, Partition, Usage
from kubexpu.vendors.driver import DriverError

UNDIVIDED = Division(total=Capacity(), free=Capacity(), shapes=(), partitions=())


class InUseError(DriverError):
    """A process holds the chip or the partition. The same call may succeed once it has ended."""


class NoRoomError(DriverError):
    """What is left of the chip, or of the slot, cannot hold the template."""


def refuse_if_used(chip: Chip, pids: Collection[int]) -> None:
    if pids:
        raise InUseError(f"{chip.id} is in use by process {', '.join(map(str, sorted(pids)))}")


class Partitioner(Protocol):
    """Each call asks the driver afresh, may raise DriverError, and on a sick chip may never return.

    Nothing here locks: one caller at a time may change a chip.
    """

    def can_split(self, chip: Chip) -> bool:
        """Whether the hardware has hard splits at all. It asks the chip nothing."""

    def is_split(self, chip: Chip) -> bool:
        """Whether the chip serves only through partitions: a GPU in MIG mode, even with no
        instance, or an Ascend chip with a vNPU. It is then of no use whole or in slices."""

    def prepare(self, chip: Chip) -> None:
        """Turns MIG mode on; turns Ascend's device sharing off and its container mode on.

        It changes nothing that is so already, and raises InUseError if a process is in the way.
        """

    def make_whole(self, chip: Chip) -> None:
        """Turns MIG mode off. The chip must have no partition left."""

    def division(self, chip: Chip) -> Division:
        """Empty for a chip that cannot be split. A GPU has shapes only in MIG mode."""

    def create(self, chip: Chip, template: str, slot: int | None = None) -> Partition:
        """On a prepared chip. Whoever notes a slot of `Shape.slots` first, and then dies, can
        tell afterwards whether the partition there is theirs. May raise NoRoomError."""

    def destroy(self, partition: Partition) -> None:
        """Raises InUseError rather than disturb a process. One that is gone is no error."""

    def in_use(self, partition: Partition) -> bool:
        """Whether a process has it open. A container that has not touched it yet does not show."""

    def usage(self, partition: Partition) -> Usage: ...

    def edits(self, partitions: Sequence[Partition]) -> ContainerEdits:
        """All that a container needs, in place of `Driver.edits`."""

    def device_files(self, partition: Partition) -> list[Path]:
        """The device nodes that belong to this partition alone."""

    def visibility(self, partitions: Sequence[Partition]) -> dict[str, str]:
        """The variables that narrow a process that can open everything to these, if any do."""
