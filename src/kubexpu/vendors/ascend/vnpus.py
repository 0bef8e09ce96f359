"""Cuts Ascend chips into vNPUs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from kubexpu.model.chips import Chip, Inventory, Template
from kubexpu.model.edits import ContainerEdits
from kubexpu.model.partitions import Capacity, Division, Partition, Shape, Usage
from kubexpu.vendors.ascend.chips import Npu, if_known, if_supported
from kubexpu.vendors.ascend.dcmi import NOT_PERMITTED, OCCUPIED, Address, Dcmi, DcmiError
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.ascend.vnpu_calls import Vnpu, VnpuCalls
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.partitioning import UNDIVIDED, InUseError, NoRoomError, refuse_if_used

_FIRST_ID, _IDS_PER_CHIP = 100, 16

T = TypeVar("T")


@dataclass(frozen=True)
class VnpuPartitioner:
    driver: Driver
    host: HostFiles
    dcmi: Dcmi
    npus: Mapping[int, Npu]
    family: Family
    charges: dict[tuple[int, str], Capacity]
    """What each template was seen to take of each chip. It outlasts this object."""

    def can_split(self, chip: Chip) -> bool:
        return bool(self._inventory.templates)

    def is_split(self, chip: Chip) -> bool:
        """A caller that may not ask, as in some virtual machines, cannot make vNPUs either."""
        return bool(_if_permitted(self._ids, chip))

    def prepare(self, chip: Chip) -> None:
        """Some drivers keep these settings for the host's root. Making a vNPU is then tried with
        them as they are."""
        if not self.can_split(chip):
            raise DriverError(f"{chip.id} is an {chip.model}, which has no vNPU template")
        if if_known(self.dcmi.is_shared, self._address(chip)):
            for each in self.sharing_with(chip):
                refuse_if_used(each, self.driver.process_memory(each))
            _if_permitted(self.dcmi.stop_sharing, self._address(chip))
        if if_known(self._calls.serves_containers) is False:
            self._calls.serve_containers()

    def make_whole(self, chip: Chip) -> None:
        if ids := self._ids(chip):
            raise InUseError(f"{chip.id} still has the vNPUs {', '.join(map(str, ids))}")

    def division(self, chip: Chip) -> Division:
        address = self._address(chip)
        if not (totals := self._totals(chip)):
            return UNDIVIDED
        total, ids = totals
        partitions = tuple(self._partition(chip, self._calls.describe(address, n)) for n in ids)
        total, free = self._sized(chip, total), self._sized(chip, self._calls.free(address))
        slots = tuple(slot for slot in self._usable_ids(chip, total) if slot not in ids)
        shapes = tuple(self._shape(chip, each, free, slots) for each in self._inventory.templates)
        return Division(total=total, free=free, shapes=shapes, partitions=partitions)

    def create(self, chip: Chip, template: str, slot: int | None = None) -> Partition:
        address = self._address(chip)
        try:
            made = self._calls.create(address, template, slot)
        except DcmiError as error:
            raise self._explain(chip, template, slot, error) from error
        return self._partition(chip, self._calls.describe(address, made))

    def destroy(self, partition: Partition) -> None:
        if not (vnpu := self._find(partition)):
            return
        # The driver is asked even if it marks the vNPU as used, for this call is what makes it let
        # go of a container that has ended. It refuses for a live one, with no code of its own.
        try:
            self._calls.destroy(self._address(self._chip_of(partition)), vnpu.id)
        except DcmiError as error:
            if error.code == OCCUPIED or self.in_use(partition):
                raise InUseError(f"a container is using {partition.id}") from error
            raise DriverError(f"cannot destroy {partition.id}: {error}") from error

    def in_use(self, partition: Partition) -> bool:
        vnpu = self._find(partition)
        return vnpu is not None and vnpu.in_use

    def usage(self, partition: Partition) -> Usage:
        address = self._address(self._chip_of(partition))
        return if_supported(self._calls.usage, address, partition.slot) or Usage()

    def edits(self, partitions: Sequence[Partition]) -> ContainerEdits:
        ids = sorted(partition.slot for partition in partitions)
        # CANN looks for a vNPU under a whole chip's name.
        own = (replace(self.host.device_node(_node(n)), path=f"/dev/davinci{n}") for n in ids)
        common = self.driver.edits(())
        env = {
            "ASCEND_VISIBLE_DEVICES": ",".join(map(str, ids)),
            "ASCEND_RUNTIME_OPTIONS": "VIRTUAL",
        }
        return replace(common, devices=(*own, *common.devices), env=env)

    def device_files(self, partition: Partition) -> list[Path]:
        return [self.host.locate(_node(partition.slot))]

    def visibility(self, partitions: Sequence[Partition]) -> dict[str, str]:
        """CANN's variable can name only whole chips."""
        return {}

    def sharing_with(self, chip: Chip) -> list[Chip]:
        """The chips that its switch for sharing serves: itself, or both dies of its card."""
        card = self._address(chip).card
        mates = [each for each in self._inventory.chips if self._address(each).card == card]
        return mates if self.family.paired_dies else [chip]

    @property
    def _inventory(self) -> Inventory:
        return self.driver.inventory

    @property
    def _calls(self) -> VnpuCalls:
        return VnpuCalls(self.dcmi)

    def _address(self, chip: Chip) -> Address:
        return self.npus[chip.index].address

    def _chip_of(self, partition: Partition) -> Chip:
        for chip in self._inventory.chips:
            if chip.id == partition.chip:
                return chip
        raise DriverError(f"{partition.id} is on {partition.chip}, which the driver does not list")

    def _totals(self, chip: Chip) -> tuple[Capacity, list[int]] | None:
        if not self.can_split(chip):
            return None
        return if_supported(self._calls.totals, self._address(chip))

    def _ids(self, chip: Chip) -> list[int]:
        totals = self._totals(chip)
        return totals[1] if totals else []

    def _usable_ids(self, chip: Chip, total: Capacity) -> range:
        """Not every model has all 16: a 310P has 8. Each has one for every vNPU that fits."""
        most = total.cores // min(each.ai_cores for each in self._inventory.templates)
        first = _FIRST_ID + _IDS_PER_CHIP * chip.index
        return range(first, first + min(most, _IDS_PER_CHIP))

    def _sized(self, chip: Chip, told: Capacity) -> Capacity:
        """Where the driver tells of no memory, it has shared that out as the cores."""
        if told.memory_mib or not told.cores:
            return told
        whole, _ = self._calls.totals(self._address(chip))
        return replace(told, memory_mib=chip.memory_mib * told.cores // whole.cores)

    def _find(self, partition: Partition) -> Vnpu | None:
        """Another template in its slot is somebody else's."""
        chip = self._chip_of(partition)
        if partition.slot not in self._ids(chip):
            return None
        vnpu = self._calls.describe(self._address(chip), partition.slot)
        return vnpu if vnpu.template == partition.template else None

    def _partition(self, chip: Chip, vnpu: Vnpu) -> Partition:
        takes = self.charges[chip.index, vnpu.template] = self._sized(chip, vnpu.takes)
        known = next((t for t in self._inventory.templates if t.name == vnpu.template), None)
        name = f"{self.family.resource}-{known.suffix if known else vnpu.template}"
        return Partition(
            id=f"{name.rpartition('/')[2]}-{vnpu.id}-{chip.index}",
            chip=chip.id,
            template=vnpu.template,
            resource=name if known else None,
            slot=vnpu.id,
            takes=takes,
        )

    def _shape(
        self, chip: Chip, template: Template, free: Capacity, slots: tuple[int, ...]
    ) -> Shape:
        seen = self.charges.get((chip.index, template.name))
        takes = seen or Capacity(
            cores=template.ai_cores, cpus=template.ai_cpus or 0, memory_mib=template.memory_mib or 0
        )
        # The driver shares out the memory as the cores, so it never runs out first.
        fits = takes.cores <= free.cores and takes.cpus <= free.cpus
        return Shape(
            name=template.name,
            resource=f"{self.family.resource}-{template.suffix}",
            takes=takes,
            measured=seen is not None,
            slots=slots if fits else (),
        )

    def _explain(
        self, chip: Chip, template: str, slot: int | None, error: DcmiError
    ) -> DriverError:
        """DCMI's codes do not tell a full chip from a wrong name."""
        failed = f"cannot make a {template} on {chip.id}"
        if error.code == OCCUPIED:
            return InUseError(f"{failed}: a process is using the whole chip")
        division = self.division(chip)
        shapes = {shape.name: shape for shape in division.shapes}
        if template not in shapes:
            return DriverError(f"{failed}: its templates are {', '.join(shapes) or 'none'}")
        if not shapes[template].slots:
            left = division.free
            return NoRoomError(f"{failed}: {left.cores} AI cores and {left.cpus} AI CPUs are free")
        if slot is not None and slot not in shapes[template].slots:
            return NoRoomError(f"{failed}: the id {slot} is not free")
        return DriverError(f"{failed}: {error}")


def _if_permitted(call: Callable[..., T], *arguments: object) -> T | None:
    try:
        return call(*arguments)
    except DcmiError as error:
        if error.code != NOT_PERMITTED:
            raise
        return None


def _node(vnpu_id: int) -> str:
    return f"/dev/vdavinci{vnpu_id}"
