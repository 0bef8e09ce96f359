"""Cuts GPUs into MIG instances."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml
from msgspec.structs import replace

from kubexpu.model.chips import Chip
from kubexpu.model.edits import ContainerEdits
from kubexpu.model.partitions import Capacity, Division, Partition, Shape, Usage
from kubexpu.model.units import MIB
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.labels import valid_labels
from kubexpu.vendors.nvidia.caps import cap_minors, cap_node, cap_path
from kubexpu.vendors.nvidia.features import mig_labels
from kubexpu.vendors.nvidia.gpus import Gpu, compute_processes, handle_of
from kubexpu.vendors.nvidia.instances import (
    GpuInstance,
    MigDevice,
    MigProfile,
    device_of,
    fill_instance,
    read_instances,
    read_profiles,
)
from kubexpu.vendors.nvidia.nodes import gpu_node
from kubexpu.vendors.partitioning import UNDIVIDED, InUseError, NoRoomError, refuse_if_used

_FAILURES = {
    pynvml.NVML_ERROR_IN_USE: InUseError,
    pynvml.NVML_ERROR_INSUFFICIENT_RESOURCES: NoRoomError,
}


@dataclass(frozen=True)
class MigPartitioner:
    driver: Driver
    host: HostFiles
    gpus: dict[str, Gpu]

    def can_split(self, chip: Chip) -> bool:
        return self.gpus[chip.id].mig_capable

    def is_split(self, chip: Chip) -> bool:
        if not self.can_split(chip):
            return False
        with self._asking(chip.id, "read the MIG mode of") as gpu:
            return bool(pynvml.nvmlDeviceGetMigMode(gpu)[0])

    def prepare(self, chip: Chip) -> None:
        if not self.can_split(chip):
            raise DriverError(f"{chip.id} is an {chip.model}, which has no MIG")
        self._set_mode(chip, pynvml.NVML_DEVICE_MIG_ENABLE)

    def make_whole(self, chip: Chip) -> None:
        if left := self.division(chip).partitions:
            raise InUseError(f"{chip.id} still has {', '.join(each.template for each in left)}")
        if self.can_split(chip):
            self._set_mode(chip, pynvml.NVML_DEVICE_MIG_DISABLE)

    def division(self, chip: Chip) -> Division:
        with self._asking(chip.id, "read the MIG instances of") as gpu:
            profiles, instances = self._read(chip.id, gpu)
            if not profiles:
                return UNDIVIDED
            taken = {i.start + offset for i in instances for offset in range(i.profile.span)}
            shapes = tuple(_shape(gpu, profile, taken) for profile in profiles)
        whole = profiles[-1]
        free = Capacity(
            cores=whole.slices - sum(instance.profile.slices for instance in instances),
            memory_mib=whole.memory_mib * (whole.span - len(taken)) // whole.span,
        )
        partitions = tuple(
            _partition(chip.id, instance, device)
            for instance in instances
            for device in instance.devices or (None,)
        )
        total = Capacity(cores=whole.slices, memory_mib=whole.memory_mib)
        return Division(total=total, free=free, shapes=shapes, partitions=partitions)

    def create(self, chip: Chip, template: str, slot: int | None = None) -> Partition:
        with self._asking(chip.id, f"make a {template} on") as gpu:
            profiles = {profile.name: profile for profile in self._read(chip.id, gpu)[0]}
            if not (profile := profiles.get(template)):
                cause = f"its profiles are {', '.join(profiles)}" if profiles else "MIG mode is off"
                raise DriverError(f"cannot make a {template} on {chip.id}: {cause}")
            made = _create_instance(gpu, profile, slot)
            try:
                fill_instance(made, profile.slices)
            except pynvml.NVMLError:
                pynvml.nvmlGpuInstanceDestroy(made)
                raise
            made_id = pynvml.nvmlGpuInstanceGetInfo(made).id
        return next(p for p in self.division(chip).partitions if p.gpu_instance == made_id)

    def destroy(self, partition: Partition) -> None:
        with self._asking(partition.chip, f"destroy {partition.id} on") as gpu:
            if not (found := self._find(gpu, partition)):
                return
            instance, device = found
            if device:
                compute = pynvml.nvmlGpuInstanceGetComputeInstanceById(instance.handle, device.id)
                pynvml.nvmlComputeInstanceDestroy(compute)
            if len(instance.devices) <= 1:
                pynvml.nvmlGpuInstanceDestroy(instance.handle)

    def in_use(self, partition: Partition) -> bool:
        return bool(self.usage(partition).process_memory)

    def usage(self, partition: Partition) -> Usage:
        """NVML tells nothing of a MIG device's load."""
        if partition.compute_instance is None:
            return Usage()
        with self._asking(partition.chip, f"read {partition.id} on") as gpu:
            if (device := device_of(gpu, partition.id)) is None:
                return Usage()
            processes = compute_processes(device)
            return Usage(
                memory_used_mib=pynvml.nvmlDeviceGetMemoryInfo(device).used // MIB,
                process_memory={each.pid: each.usedGpuMemory or 0 for each in processes},
            )

    def edits(self, partitions: Sequence[Partition]) -> ContainerEdits:
        parents = (gpu_node(self.host, self._gpu(each.chip).minor) for each in partitions)
        caps = (minor for each in partitions for minor in self._cap_minors(each))
        own = (*parents, *(cap_node(self.host, n) for n in caps))
        common = self.driver.edits(())
        return replace(common, devices=(*dict.fromkeys(own), *common.devices))

    def device_files(self, partition: Partition) -> list[Path]:
        return [self.host.locate(cap_path(minor)) for minor in self._cap_minors(partition)]

    def visibility(self, partitions: Sequence[Partition]) -> dict[str, str]:
        return {"CUDA_VISIBLE_DEVICES": ",".join(partition.id for partition in partitions)}

    def pci_id(self, chip: Chip) -> int | None:
        return self.gpus[chip.id].pci_id

    def labels(self, strategy: str, chips: Sequence[Chip]) -> dict[str, str]:
        """What GPU Feature Discovery adds to `Driver.labels`, or replaces, under a MIG strategy."""
        found = {}
        for chip in chips:
            # A lost GPU takes only its own instances out of the counts.
            with contextlib.suppress(DriverError), self._asking(chip.id, "read") as gpu:
                profiles, instances = self._read(chip.id, gpu)
                found[chip] = _attributes(instances) if profiles else None
        return valid_labels(mig_labels(strategy, found))

    def _gpu(self, chip_id: str) -> Gpu:
        if chip_id not in self.gpus:
            raise DriverError(f"the driver does not list {chip_id}")
        return self.gpus[chip_id]

    @contextlib.contextmanager
    def _asking(self, chip_id: str, deed: str) -> Iterator[Any]:
        try:
            yield handle_of(self._gpu(chip_id).chip.uuid)
        except pynvml.NVMLError as error:
            failure = _FAILURES.get(error.value, DriverError)
            raise failure(
                f"cannot {deed} {chip_id}: NVML returned {error.value}: {error}"
            ) from error

    def _read(self, chip_id: str, gpu: Any) -> tuple[list[MigProfile], list[GpuInstance]]:
        facts = self._gpu(chip_id)
        if not (facts.mig_capable and pynvml.nvmlDeviceGetMigMode(gpu)[0]):
            return [], []
        profiles = read_profiles(gpu, facts.total_mib)
        return profiles, read_instances(gpu, profiles)

    def _find(self, gpu: Any, partition: Partition) -> tuple[GpuInstance, MigDevice | None] | None:
        for instance in self._read(partition.chip, gpu)[1]:
            for device in instance.devices or (None,):
                if _partition(partition.chip, instance, device).id == partition.id:
                    return instance, device
        return None

    def _set_mode(self, chip: Chip, mode: int) -> None:
        with self._asking(chip.id, "set the MIG mode of") as gpu:
            current, pending = pynvml.nvmlDeviceGetMigMode(gpu)
            if current == pending == mode:
                return
            if current != mode:
                # The driver would agree, and spring the change on the GPU at its next reset.
                refuse_if_used(chip, self.driver.process_memory(chip))
            if activation := pynvml.nvmlDeviceSetMigMode(gpu, mode):
                raise _FAILURES.get(activation, DriverError)(
                    f"the MIG mode of {chip.id} changes at its next reset or reboot: "
                    f"{pynvml.NVMLError(activation)}"
                )
        # The change binds the GPU anew, which may give it another device node.
        with self._asking(chip.id, "find again") as gpu:
            minor = pynvml.nvmlDeviceGetMinorNumber(gpu)
            self.gpus[chip.id] = replace(self.gpus[chip.id], minor=minor)

    def _cap_minors(self, partition: Partition) -> list[int]:
        instance, compute = partition.gpu_instance, partition.compute_instance
        if instance is None or compute is None:
            return []
        return cap_minors(self.host, self._gpu(partition.chip).minor, instance, compute)


def _shape(gpu: Any, profile: MigProfile, taken: set[int]) -> Shape:
    # Free memory is not enough: a profile may also need an engine of which there is one.
    remaining = pynvml.nvmlDeviceGetGpuInstanceRemainingCapacity(gpu, profile.id)
    free = (n for n in profile.starts if taken.isdisjoint(range(n, n + profile.span)))
    return Shape(
        name=profile.name,
        resource=profile.resource,
        takes=Capacity(cores=profile.slices, memory_mib=profile.memory_mib),
        measured=True,
        span=profile.span,
        slots=tuple(free) if remaining else (),
        most=profile.most,
        places=profile.starts,
    )


def _partition(chip_id: str, instance: GpuInstance, device: MigDevice | None) -> Partition:
    """Like NVIDIA's plugin, this hands out only a compute instance that fills its GPU instance."""
    profile = instance.profile
    slices = device.slices if device else profile.slices
    is_part = slices < profile.slices
    return Partition(
        id=device.uuid if device else f"MIG-{chip_id}/{instance.id}",
        chip=chip_id,
        template=f"{slices}c.{profile.name}" if is_part else profile.name,
        resource=profile.resource if device and not is_part else None,
        slot=instance.start,
        span=profile.span,
        takes=Capacity(cores=slices, memory_mib=profile.memory_mib),
        gpu_instance=instance.id,
        compute_instance=device.id if device else None,
    )


def _create_instance(gpu: Any, profile: MigProfile, slot: int | None) -> Any:
    if slot is None:
        return pynvml.nvmlDeviceCreateGpuInstance(gpu, profile.id)
    place = pynvml.c_nvmlGpuInstancePlacement_t(start=slot, size=profile.span)
    return pynvml.nvmlDeviceCreateGpuInstanceWithPlacement(gpu, profile.id, ctypes.byref(place))


def _attributes(instances: list[GpuInstance]) -> list[tuple[str, Any]]:
    return [
        (instance.profile.name, pynvml.nvmlDeviceGetAttributes(device.handle))
        for instance in instances
        for device in instance.devices
        if device.slices == instance.profile.slices
    ]
