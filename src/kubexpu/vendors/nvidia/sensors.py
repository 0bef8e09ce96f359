"""Measures GPUs through NVML."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import fmean
from typing import Any

import pynvml

from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.nvidia.gpus import Gpu, handle_of
from kubexpu.vendors.sensors import (
    MEGA,
    Measurement,
    Nameplate,
    Probe,
    Unreadable,
    Unsupported,
    ratio,
    take,
)

_UNSUPPORTED = (
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND,
    pynvml.NVML_ERROR_NO_PERMISSION,
    pynvml.NVML_ERROR_INVALID_ARGUMENT,  # For a link past the GPU's last.
)
_CLOCKS = {"core_clock_hertz": pynvml.NVML_CLOCK_SM, "memory_clock_hertz": pynvml.NVML_CLOCK_MEM}
_ECC = {
    "ecc_corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
    "ecc_uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
}
_PCIE = {
    "pcie_sent_bytes": pynvml.NVML_PCIE_UTIL_TX_BYTES,
    "pcie_received_bytes": pynvml.NVML_PCIE_UTIL_RX_BYTES,
}
_ROWS = ("rows_remapped_corrected", "rows_remapped_uncorrected", "remap_pending", "remap_failed")
_CORE_SENSOR = pynvml.NVML_TEMPERATURE_GPU
_LOOK_BACK_SECONDS = 5


class NvidiaSensors:
    def __init__(self, gpus: Mapping[str, Gpu], version: str) -> None:
        self._gpus = gpus
        self._version = version

    def nameplate(self, chip: Chip) -> Nameplate:
        address = self._gpus[chip.id].pci_address or ""
        return Nameplate(pci_address=address, driver_version=self._version, model=chip.model)

    def measure(self, chip: Chip) -> Measurement:
        try:
            handle = handle_of(chip.uuid)
            memory = _memory(handle)  # The one question that every GPU must answer.
        except pynvml.NVMLError as error:
            raise DriverError(f"NVML returned {error.value}: {error}") from error
        figures, supported = take(_probes(handle))
        return Measurement(
            figures=memory | figures,
            supported=supported.union(memory),
            process_compute=_process_compute(handle),
        )


def _memory(handle: Any) -> dict[str, float]:
    try:
        info = pynvml.nvmlDeviceGetMemoryInfo(handle, version=pynvml.nvmlMemory_v2)
        reserved = {"memory_reserved_bytes": info.reserved}
    except pynvml.NVMLError_FunctionNotFound:
        info, reserved = pynvml.nvmlDeviceGetMemoryInfo(handle), {}
    sizes = {"used": info.used, "total": info.total, "free": info.free}
    return {f"memory_{name}_bytes": size for name, size in sizes.items()} | reserved


def _probes(handle: Any) -> Iterator[Probe]:
    def ask(function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(handle, *arguments)
        except pynvml.NVMLError as error:
            raise (Unsupported if error.value in _UNSUPPORTED else Unreadable) from error

    def scaled(name: str, scale: float, function: Callable[..., Any], *arguments: object) -> Probe:
        return (name,), lambda: [round(ask(function, *arguments) * scale, 3)]

    def rates() -> list[float | None]:
        answer = ask(pynvml.nvmlDeviceGetUtilizationRates)
        return [ratio(answer.gpu), ratio(answer.memory)]

    def memory_temperature() -> list[float]:
        (field,) = ask(pynvml.nvmlDeviceGetFieldValues, [pynvml.NVML_FI_DEV_MEMORY_TEMP])
        if field.nvmlReturn:
            raise Unsupported if field.nvmlReturn in _UNSUPPORTED else Unreadable
        return [field.value.uiVal]

    yield ("utilization_ratio", "memory_bandwidth_ratio"), rates
    yield ("encoder_ratio",), lambda: [ratio(ask(pynvml.nvmlDeviceGetEncoderUtilization)[0])]
    yield ("decoder_ratio",), lambda: [ratio(ask(pynvml.nvmlDeviceGetDecoderUtilization)[0])]
    yield scaled("temperature_celsius", 1, pynvml.nvmlDeviceGetTemperature, _CORE_SENSOR)
    yield ("memory_temperature_celsius",), memory_temperature
    yield scaled("power_watts", 0.001, pynvml.nvmlDeviceGetPowerUsage)
    yield scaled("energy_joules", 0.001, pynvml.nvmlDeviceGetTotalEnergyConsumption)
    yield scaled("pcie_replays", 1, pynvml.nvmlDeviceGetPcieReplayCounter)
    for name, clock in _CLOCKS.items():
        yield scaled(name, MEGA, pynvml.nvmlDeviceGetClockInfo, clock)
    for name, kind in _ECC.items():
        yield scaled(name, 1, pynvml.nvmlDeviceGetTotalEccErrors, kind, pynvml.NVML_VOLATILE_ECC)
    for name, direction in _PCIE.items():
        yield scaled(name, 1024, pynvml.nvmlDeviceGetPcieThroughput, direction)
    yield _ROWS, partial(ask, pynvml.nvmlDeviceGetRemappedRows)
    yield ("links_up", "links_down"), partial(_links, partial(ask, pynvml.nvmlDeviceGetNvLinkState))


def _links(state_of: Callable[[int], int]) -> tuple[int, int]:
    states = []
    for link in range(pynvml.NVML_NVLINK_MAX_LINKS):
        try:
            states.append(bool(state_of(link)))
        except Unsupported:
            if not states:
                raise
            break
    return states.count(True), states.count(False)


def _process_compute(handle: Any) -> dict[int, float] | None:
    since_us = int((time.time() - _LOOK_BACK_SECONDS) * MEGA)
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(handle, since_us)
    except pynvml.NVMLError as error:
        is_idle = error.value in (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_SUCCESS)
        return {} if is_idle else None
    by_pid = defaultdict(list)
    for sample in samples:
        if (used := ratio(sample.smUtil)) is not None:
            by_pid[sample.pid].append(used)
    return {pid: fmean(values) for pid, values in by_pid.items()}
