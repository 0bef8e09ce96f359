"""Measures Ascend chips through DCMI."""

import ctypes
from collections import Counter
from collections.abc import Iterator, Mapping
from ctypes import byref, c_int, c_uint
from functools import partial

from kubexpu.model.chips import Chip
from kubexpu.model.units import MIB
from kubexpu.vendors.ascend.chips import Npu, if_known
from kubexpu.vendors.ascend.dcmi import NOT_SUPPORTED, ChipInfo, Dcmi, DcmiError, DdrInfo, HbmInfo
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

_RATES = {"utilization_ratio": 2, "vector_ratio": 12, "overall_ratio": 13, "cube_ratio": 14}
_DDR_BANDWIDTH, _HBM_USE = 5, 6
_AI_CORE_CLOCK = 7
_DDR, _HBM = 0, 2
_NOT_IN_CONTAINER = -8013
_INVALID = 0x7FFD
"""From here up, a temperature or a power stands for a sensor that has failed."""
_MEMORY = ("memory_used_bytes", "memory_total_bytes", "memory_clock_hertz")
_ECC = ("ecc_corrected", "ecc_uncorrected", "isolated_pages")
_OF_HBM = (*_MEMORY, *_ECC, "memory_bandwidth_ratio")
"""npu-exporter has names for these that a chip with only DDR must not get."""


class _EccInfo(ctypes.Structure):
    _fields_ = (
        ("enabled", c_int),
        ("corrected", c_uint),
        ("uncorrected", c_uint),
        ("lifetime_errors", c_uint * 2),
        ("pages_isolated_for_corrected", c_uint),
        ("pages_isolated_for_uncorrected", c_uint),
        ("only_in_newer_drivers", c_uint * 2),
    )


class AscendSensors:
    def __init__(self, dcmi: Dcmi, npus: Mapping[int, Npu]) -> None:
        self._dcmi = dcmi
        self._npus = npus
        self._chips_on_card = Counter(npu.address.card for npu in npus.values())

    def nameplate(self, chip: Chip) -> Nameplate:
        address, info = self._npus[chip.index].address, ChipInfo()
        self._dcmi.call("dcmi_get_device_chip_info", *address, byref(info))
        words = (info.chip_name, info.chip_type, info.chip_version)
        return Nameplate(
            pci_address=if_known(self._dcmi.pci_address, address) or "",
            driver_version=if_known(self._dcmi.driver_version) or "",
            model="-".join(word.decode(errors="replace").strip() for word in words),
            card=address.card,
        )

    def measure(self, chip: Chip) -> Measurement:
        npu = self._npus[chip.index]
        self._dcmi.health(npu.address)  # The one question that every chip must answer.
        questions = _Questions(self._dcmi, npu, self._chips_on_card[npu.address.card])
        figures, supported = take(questions.probes())
        if npu.memory_mib["hbm"]:
            figures |= {f"hbm_{name}": figures[name] for name in _OF_HBM if name in figures}
            supported |= {f"hbm_{name}" for name in _OF_HBM if name in supported}
        return Measurement(figures=figures, supported=supported)


class _Questions:
    def __init__(self, dcmi: Dcmi, npu: Npu, chips_on_card: int) -> None:
        self._dcmi = dcmi
        self._npu = npu
        self._chips_on_card = chips_on_card

    def probes(self) -> Iterator[Probe]:
        for name, kind in _RATES.items():
            yield (name,), partial(self._rate, kind)
        if self._npu.memory_mib["hbm"]:
            more = ("memory_temperature_celsius", "memory_bandwidth_ratio")
            yield (*_MEMORY, *more), self._hbm
            yield ("hbm_ratio",), partial(self._rate, _HBM_USE)
            yield _ECC, lambda: self._ecc(_HBM)
        else:
            yield _MEMORY, self._ddr
            yield ("memory_bandwidth_ratio",), partial(self._rate, _DDR_BANDWIDTH)
            yield _ECC, lambda: self._ecc(_DDR)
        if self._npu.memory_mib["ddr"]:
            yield ("ddr_used_bytes", "ddr_total_bytes"), lambda: self._ddr()[:2]
        yield ("temperature_celsius",), lambda: [_valid(self._number("temperature"))]
        yield ("power_watts", "card_power_watts"), self._power
        yield ("voltage_volts",), lambda: [_valid(self._number("voltage")) / 100]
        yield ("core_clock_hertz",), lambda: [self._number("frequency", _AI_CORE_CLOCK) * MEGA]
        yield ("network_up",), lambda: [int(self._number("network_health") == 0)]

    def _rate(self, kind: int) -> list[float | None]:
        return [ratio(self._number("utilization_rate", kind))]

    def _hbm(self) -> tuple[float | None, ...]:
        info = HbmInfo()
        self._ask("dcmi_get_device_hbm_info", *self._npu.address, byref(info))
        sizes = info.used_mib * MIB, info.size_mib * MIB
        celsius = info.celsius if info.celsius < _INVALID else None
        return *sizes, info.frequency_mhz * MEGA, celsius, ratio(info.bandwidth_percent)

    def _ddr(self) -> tuple[int, int, int]:
        info = DdrInfo()
        self._ask("dcmi_get_device_memory_info_v3", *self._npu.address, byref(info))
        used_mib = info.size_mib - info.available_mib
        return used_mib * MIB, info.size_mib * MIB, info.frequency_mhz * MEGA

    def _ecc(self, memory: int) -> tuple[int, int, int]:
        info = _EccInfo()
        self._ask("dcmi_get_device_ecc_info", *self._npu.address, memory, byref(info))
        if not info.enabled:
            raise Unsupported
        return info.corrected, info.uncorrected, info.pages_isolated_for_uncorrected

    def _power(self) -> tuple[float, float]:
        """The chip's part, and the figure as the driver gives it."""
        try:
            watts = _valid(self._number("power_info")) / 10
            # The dies of a 910C share a meter. A 310 has one for each chip.
            shares = 1 if self._npu.hardware.chip_name.endswith("310") else self._chips_on_card
        except Unsupported:
            deciwatts = c_int()
            self._ask("dcmi_mcu_get_power_info", self._npu.address.card, byref(deciwatts))
            watts, shares = _valid(deciwatts.value) / 10, self._chips_on_card
        return round(watts / shares, 2), watts

    def _number(self, what: str, *arguments: int) -> int:
        value = c_int()
        self._ask(f"dcmi_get_device_{what}", *self._npu.address, *arguments, byref(value))
        return value.value

    def _ask(self, function: str, *arguments: object) -> None:
        try:
            self._dcmi.call(function, *arguments)
        except DcmiError as error:
            lacking = error.code in (NOT_SUPPORTED, _NOT_IN_CONTAINER)
            raise (Unsupported if lacking else Unreadable) from error


def _valid(value: int) -> int:
    if value >= _INVALID:
        raise Unreadable
    return value
