"""Reads each GPU through NVML."""

import ctypes
import logging
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import pynvml
from msgspec import Struct

from kubexpu.model.chips import Chip
from kubexpu.model.units import MIB
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles, pci_address
from kubexpu.vendors.patience import unless_hung

log = logging.getLogger(__name__)
T = TypeVar("T")

_handles: dict[str, Any] = {}
"""By UUID. Like the library that gave them, they belong to the process."""


class Gpu(Struct, frozen=True, kw_only=True):
    """A chip, with what only this vendor's code needs to know of it."""

    chip: Chip
    minor: int
    """The N of /dev/nvidiaN, which need not be the index."""
    pci_address: str | None
    total_mib: int
    capability: tuple[int, int] | None
    mig_capable: bool
    is_vgpu: bool
    clique: str | None
    pci_id: int | None = None
    """The device's id above the vendor's: 0x20B210DE."""


def read_gpus(host: HostFiles, seconds: float) -> list[Gpu]:
    """The GPUs that answer, by index."""
    gpus = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            gpus.append(unless_hung(partial(_read_gpu, host, index), seconds))
        except (pynvml.NVMLError, DriverError) as error:
            log.warning("GPU %d is left out: %s", index, error)
    return gpus


def handle_of(gpu_uuid: str) -> Any:
    """NVML may refuse to look a UUID up while any GPU is lost, so a handle is kept once had."""
    if gpu_uuid not in _handles:
        _handles[gpu_uuid] = pynvml.nvmlDeviceGetHandleByUUID(gpu_uuid)
    return _handles[gpu_uuid]


def compute_processes(handle: Any) -> list[Any]:
    """By their versions: under the plain names, pynvml raises an error that is no NVMLError."""
    try:
        return list(pynvml.nvmlDeviceGetComputeRunningProcesses_v3(handle))
    except pynvml.NVMLError_FunctionNotFound:  # Drivers before 510 lack the newest form.
        return list(pynvml.nvmlDeviceGetComputeRunningProcesses_v2(handle))


def if_known(read: Callable[..., T], *arguments: object) -> T | None:
    """For details that a GPU can be used without."""
    try:
        return read(*arguments)
    except pynvml.NVMLError as error:
        log.debug("%s: %s", read.__name__, error)
        return None


def _read_gpu(host: HostFiles, index: int) -> Gpu:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    gpu_uuid = pynvml.nvmlDeviceGetUUID(handle)
    _handles[gpu_uuid] = handle
    total, reserved = _total_and_reserved(handle)
    pci = if_known(pynvml.nvmlDeviceGetPciInfo, handle)
    address = pci_address(pci.domain, pci.bus, pci.device, 0) if pci else None
    virtualization = if_known(pynvml.nvmlDeviceGetVirtualizationMode, handle)
    return Gpu(
        chip=Chip(
            id=gpu_uuid,
            index=index,
            uuid=gpu_uuid,
            model=pynvml.nvmlDeviceGetName(handle),
            memory_mib=(total - reserved) // MIB,
            numa=host.numa_node(address),
        ),
        minor=pynvml.nvmlDeviceGetMinorNumber(handle),
        pci_address=address,
        total_mib=total // MIB,
        capability=if_known(pynvml.nvmlDeviceGetCudaComputeCapability, handle),
        mig_capable=if_known(pynvml.nvmlDeviceGetMigMode, handle) is not None,
        is_vgpu=virtualization == pynvml.NVML_GPU_VIRTUALIZATION_MODE_VGPU,
        clique=if_known(_clique, handle),
        pci_id=pci.pciDeviceId if pci else None,
    )


def _total_and_reserved(handle: Any) -> tuple[int, int]:
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle, version=pynvml.nvmlMemory_v2)
    except pynvml.NVMLError_FunctionNotFound:
        # Drivers before 510 lack the call, and leave the reserve out of their total.
        return pynvml.nvmlDeviceGetMemoryInfo(handle).total, 0
    return memory.total, memory.reserved


def _clique(handle: Any) -> str | None:
    """The GPUs, on any node, that this one reaches over an NVLink fabric."""
    fabric = pynvml.c_nvmlGpuFabricInfo_t()
    pynvml.nvmlDeviceGetGpuFabricInfo(handle, ctypes.byref(fabric))
    cluster = uuid.UUID(bytes=bytes(fabric.clusterUuid))
    if fabric.state != pynvml.NVML_GPU_FABRIC_STATE_COMPLETED or not cluster.int:
        return None
    return f"{cluster}.{fabric.cliqueId}"
