"""Reads MIG's profiles and instances through NVML. Everything here raises NVMLError."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pynvml

# What follows the size in a profile's name, by the profile's number.
_SUFFIXES = {
    **dict.fromkeys((0x7, 0x8), "+me"),
    **dict.fromkeys((0xA, 0xB, 0xC, 0x11), "+gfx"),
    **dict.fromkeys((0xD, 0xE), "-me"),
    **dict.fromkeys((0xF, 0x10), "+me.all"),
}
_MOST_PLACES = 64
# An older driver takes the number of a newer profile for a wrong argument.
_ABSENT = (pynvml.NVMLError_NotSupported, pynvml.NVMLError_InvalidArgument)


class MigProfile(NamedTuple):
    name: str
    id: int
    slices: int
    memory_mib: int
    most: int
    span: int
    starts: tuple[int, ...]

    @property
    def resource(self) -> str:
        return f"nvidia.com/mig-{self.name.replace('+', '.')}"


class MigDevice(NamedTuple):
    """A compute instance."""

    handle: Any
    uuid: str
    id: int
    slices: int


class GpuInstance(NamedTuple):
    handle: Any
    id: int
    profile: MigProfile
    start: int
    devices: list[MigDevice]


def read_profiles(gpu: Any, total_mib: int) -> list[MigProfile]:
    """Smallest first. The GPU must be in MIG mode."""
    profiles = []
    for number in range(pynvml.NVML_GPU_INSTANCE_PROFILE_COUNT):
        try:
            info = pynvml.nvmlDeviceGetGpuInstanceProfileInfo(gpu, number, version=1)
        except _ABSENT:
            continue
        places, count = (pynvml.c_nvmlGpuInstancePlacement_t * _MOST_PLACES)(), ctypes.c_uint()
        pynvml.nvmlDeviceGetGpuInstancePossiblePlacements(gpu, info.id, places, ctypes.byref(count))
        size = nominal_gb(info.memorySizeMB, total_mib)
        profiles.append(
            MigProfile(
                name=f"{info.sliceCount}g.{size}gb{_SUFFIXES.get(number, '')}",
                id=info.id,
                slices=info.sliceCount,
                memory_mib=info.memorySizeMB,
                most=info.instanceCount,
                span=places[0].size,
                starts=tuple(place.start for place in places[: count.value]),
            )
        )
    return sorted(profiles, key=lambda profile: (profile.slices, profile.span, profile.name))


def nominal_gb(memory_mib: int, total_mib: int) -> int:
    """As NVIDIA's device plugin names a size: whole eighths of the GPU's whole GiB."""
    eighths = math.ceil(8 * memory_mib / total_mib)
    return math.floor(eighths * math.ceil(total_mib / 1024) / 8 + 0.5)


def read_instances(gpu: Any, profiles: list[MigProfile]) -> list[GpuInstance]:
    """By place."""
    devices: dict[int, list[MigDevice]] = {}
    for handle in _device_handles(gpu):
        device = MigDevice(
            handle=handle,
            uuid=pynvml.nvmlDeviceGetUUID(handle),
            id=pynvml.nvmlDeviceGetComputeInstanceId(handle),
            slices=pynvml.nvmlDeviceGetAttributes(handle).computeInstanceSliceCount,
        )
        devices.setdefault(pynvml.nvmlDeviceGetGpuInstanceId(handle), []).append(device)
    instances = []
    for profile in profiles:
        handles, count = (pynvml.c_nvmlGpuInstance_t * _MOST_PLACES)(), ctypes.c_uint()
        pynvml.nvmlDeviceGetGpuInstances(gpu, profile.id, handles, ctypes.byref(count))
        for handle in handles[: count.value]:
            info = pynvml.nvmlGpuInstanceGetInfo(handle)
            own = devices.get(info.id, [])
            instances.append(GpuInstance(handle, info.id, profile, info.placement.start, own))
    return sorted(instances, key=lambda instance: instance.start)


def device_of(gpu: Any, uuid: str) -> Any | None:
    """Through its own GPU, because NVML looks no UUID up while any other is lost."""
    if not pynvml.nvmlDeviceGetMigMode(gpu)[0]:
        return None
    return next((h for h in _device_handles(gpu) if pynvml.nvmlDeviceGetUUID(h) == uuid), None)


def fill_instance(instance: Any, slices: int) -> None:
    """Gives a GPU instance one compute instance, which has all of it."""
    for number in range(pynvml.NVML_COMPUTE_INSTANCE_PROFILE_COUNT):
        try:
            info = pynvml.nvmlGpuInstanceGetComputeInstanceProfileInfo(
                instance, number, pynvml.NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED, version=1
            )
        except _ABSENT:
            continue
        if info.sliceCount == slices:
            pynvml.nvmlGpuInstanceCreateComputeInstance(instance, info.id)
            return
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def _device_handles(gpu: Any) -> Iterator[Any]:
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(gpu)):
        try:
            yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, index)
        except (pynvml.NVMLError_NotFound, pynvml.NVMLError_InvalidArgument):
            continue
