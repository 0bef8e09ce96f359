"""The calls of libdcmi.so that kubexpu makes. Layouts are the same on x86-64 and aarch64."""

import ctypes
import ipaddress
from collections.abc import Callable
from ctypes import byref, c_char, c_int, c_uint, c_uint8, c_uint16, c_uint64
from typing import Any, NamedTuple

from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import pci_address

NOT_PERMITTED = -8002
OCCUPIED = -8020
NOT_SUPPORTED = -8255
RESET_FAILED = -8015
NO_CHIP = range(-8012, -8005)
"""The errors that blame the chip, and not the caller's access to the driver."""

_MEANINGS = {
    -8001: "invalid parameter",
    NOT_PERMITTED: "not permitted",
    -8005: "the devices cannot be opened; check that the kernel modules are loaded, and that "
    "this user is root or in the driver's group, HwHiAiUser",
    -8006: "timed out",
    -8007: "invalid device id",
    -8008: "the device does not exist",
    -8009: "ioctl failed",
    -8010: "sending a message to the chip failed",
    -8011: "the chip did not answer",
    -8012: "the chip is not ready yet",
    -8013: "not possible from inside a container",
    RESET_FAILED: "the reset failed",
    -8017: "an upgrade is in progress",
    OCCUPIED: "a container holds the chip, and device sharing is off",
    NOT_SUPPORTED: "not supported by this chip or driver",
}
_MAX_CARDS = 64
_MAX_FAULTS = 128
_ALL_CHIPS = (-1, -1)
_RECOVERED, _ONE_OFF = 0, 2
# The call takes no length. It is documented to write 32 entries, and writes up to 64.
_PROCESS_ENTRIES = 1024
_VIRTUAL_DIE = 1
_SINGLE_DIE_POLICY = 1
_ROCE_PORT = (1, 0)
_SUPER_POD_QUERY = (12, 1)
_NOT_SET = 0xFFFFFFFF


class DcmiError(DriverError):
    def __init__(self, function: str, code: int) -> None:
        super().__init__(f"{function} returned {code}: {_MEANINGS.get(code, 'driver error')}")
        self.code = code


class Address(NamedTuple):
    """How DCMI names a chip. Card ids are sparse and can be large."""

    card: int
    chip: int


class FaultEvent(NamedTuple):
    logic_id: int
    code: int
    name: str
    severity: int
    recovered: bool
    one_off: bool
    """It will not be among the chip's codes, and no recovery will follow."""


class ChipInfo(ctypes.Structure):
    # dcmi_chip_info_v2. The older dcmi_chip_info lacks only the last field.
    _fields_ = (
        ("chip_type", c_char * 32),
        ("chip_name", c_char * 32),
        ("chip_version", c_char * 32),
        ("ai_cores", c_uint),
        ("npu_name", c_char * 32),
    )


class _BoardInfo(ctypes.Structure):
    _fields_ = (("board_id", c_uint), ("pcb_id", c_uint), ("bom_id", c_uint), ("slot_id", c_uint))


class HbmInfo(ctypes.Structure):
    _fields_ = (
        ("size_mib", c_uint64),
        ("frequency_mhz", c_uint),
        ("used_mib", c_uint64),
        ("celsius", c_int),
        ("bandwidth_percent", c_uint),
    )


class DdrInfo(ctypes.Structure):
    _fields_ = (
        ("size_mib", c_uint64),
        ("available_mib", c_uint64),
        ("frequency_mhz", c_uint),
        ("huge_page_kib", c_uint64),
        ("huge_pages", c_uint64),
        ("free_huge_pages", c_uint64),
        ("used_percent", c_uint),
        ("reserved", c_uint8 * 60),
    )


class _PcieInfo(ctypes.Structure):
    _fields_ = (
        ("vendor_and_device_ids", c_uint * 4),
        ("domain", c_int),
        ("bus", c_uint),
        ("device", c_uint),
        ("function", c_uint),
        ("reserved", c_uint8 * 32),
    )


class _ProcessMemory(ctypes.Structure):
    _fields_ = (("pid", c_int), ("bytes", c_uint64))


class _IpAddress(ctypes.Structure):
    _fields_ = (("bytes", c_uint8 * 16), ("is_v6", c_int))


class _SuperPodInfo(ctypes.Structure):
    _fields_ = (("device_id", c_uint), ("size", c_uint), ("id", c_uint), ("rest", c_uint * 9))


class _EventFilter(ctypes.Structure):
    _fields_ = (("flags", c_uint64), ("criteria", c_uint8 * 40))


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("padding", c_int),
        ("code", c_uint),
        ("logic_id", c_uint16),
        ("node", c_uint8 * 4),
        ("severity", c_uint8),
        ("assertion", c_uint8),
        ("serial_numbers", c_int * 2),
        ("time", c_uint64),
        ("name", c_char * 256),
        ("rest", c_uint8 * 64),
    )


_EventCallback = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Event))


class Dcmi:
    """Every method raises DcmiError when the driver says no."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._callbacks: list[object] = []
        """The library keeps only their addresses."""
        self.call("dcmi_init")

    def cards(self) -> list[int]:
        count, cards = c_int(), (c_int * _MAX_CARDS)()
        self.call("dcmi_get_card_list", byref(count), cards, _MAX_CARDS)
        return list(cards[: count.value])

    def chips_on(self, card: int) -> list[Address]:
        count = self._integer("dcmi_get_device_num_in_card", card)
        return [Address(card, chip) for chip in range(count)]

    def logic_id(self, address: Address) -> int:
        logic_id = c_int()
        self.call("dcmi_get_device_logic_id", byref(logic_id), *address)
        return logic_id.value

    def physical_id(self, logic_id: int) -> int:
        return self._integer("dcmi_get_device_phyid_from_logicid", logic_id)

    def name_and_cores(self, address: Address) -> tuple[str, int]:
        """The chip's name and its AI cores, which a 310 leaves at 0."""
        info = ChipInfo()
        try:
            self.call("dcmi_get_device_chip_info_v2", *address, byref(info))
        except DcmiError:
            self.call("dcmi_get_device_chip_info", *address, byref(info))
        return _text(info.chip_name), int(info.ai_cores)

    def board_id(self, address: Address) -> int:
        info = _BoardInfo()
        self.call("dcmi_get_device_board_info", *address, byref(info))
        return int(info.board_id)

    def mainboard_id(self, address: Address) -> int:
        return self._integer("dcmi_get_mainboard_id", *address)

    def virtual_die_id(self, address: Address) -> str:
        groups = (c_uint * 5)()
        self.call("dcmi_get_device_die_v2", *address, _VIRTUAL_DIE, groups)
        return "-".join(f"{group:08X}" for group in groups)

    def hbm_mib(self, address: Address) -> int:
        info = HbmInfo()
        self.call("dcmi_get_device_hbm_info", *address, byref(info))
        return int(info.size_mib)

    def ddr_mib(self, address: Address) -> int:
        info = DdrInfo()
        self.call("dcmi_get_device_memory_info_v3", *address, byref(info))
        return int(info.size_mib)

    def pci_address(self, address: Address) -> str:
        info = _PcieInfo()
        self.call("dcmi_get_device_pcie_info_v2", *address, byref(info))
        return pci_address(info.domain, info.bus, info.device, info.function)

    def roce_address(self, address: Address, *, v6: bool) -> str | None:
        ip, mask = _IpAddress(is_v6=v6), _IpAddress(is_v6=v6)
        self.call("dcmi_get_device_ip", *address, *_ROCE_PORT, byref(ip), byref(mask))
        found = ipaddress.ip_address(bytes(ip.bytes[: 16 if ip.is_v6 == 1 else 4]))
        return None if found.is_unspecified else str(found)

    def super_pod_ids(self, address: Address) -> tuple[int | None, int | None]:
        """The super pod's, and the chip's within it."""
        info = _SuperPodInfo()
        size = c_uint(ctypes.sizeof(info))
        self.call("dcmi_get_device_info", *address, *_SUPER_POD_QUERY, byref(info), byref(size))
        pod, device = (None if each == _NOT_SET else each for each in (info.id, info.device_id))
        return pod, device

    def process_memory(self, address: Address) -> dict[int, int]:
        count, entries = c_int(), (_ProcessMemory * _PROCESS_ENTRIES)()
        self.call("dcmi_get_device_resource_info", *address, entries, byref(count))
        return {entry.pid: entry.bytes for entry in entries[: count.value]}

    def health(self, address: Address) -> int:
        health = c_uint()
        self.call("dcmi_get_device_health", *address, byref(health))
        return health.value

    def fault_codes(self, address: Address) -> list[int]:
        count, codes = c_int(), (c_uint * _MAX_FAULTS)()
        self.call("dcmi_get_device_errorcode_v2", *address, byref(count), codes, len(codes))
        return list(codes[: count.value])

    def describe_fault(self, address: Address, code: int) -> str:
        text = ctypes.create_string_buffer(256)
        self.call("dcmi_get_device_errorcode_string", *address, c_uint(code), text, len(text))
        return _text(text.value)

    def subscribe(self, deliver: Callable[[FaultEvent], None]) -> None:
        """`deliver` is called in a thread of the library's."""

        def convert(pointer: Any) -> None:
            event = pointer.contents
            kind = (event.assertion == _RECOVERED, event.assertion == _ONE_OFF)
            deliver(
                FaultEvent(event.logic_id, event.code, _text(event.name), event.severity, *kind)
            )

        self._callbacks.append(callback := _EventCallback(convert))
        self.call("dcmi_subscribe_fault_event", *_ALL_CHIPS, _EventFilter(), callback)

    def partner_card(self, address: Address) -> int:
        """The card that a reset of this one takes with it; -1 for none."""
        return self._integer("dcmi_get_netdev_brother_device", *address)

    def reset(self, address: Address, *, in_band: bool) -> None:
        """Out of band, it goes between `unplug` and `rescan`."""
        self.call("dcmi_set_device_reset", *address, int(in_band))

    def unplug(self, address: Address) -> None:
        self.call("dcmi_pre_reset_soc", *address)

    def rescan(self, address: Address) -> None:
        self.call("dcmi_rescan_soc", *address)

    def boot_status(self, address: Address) -> int:
        return self._integer("dcmi_get_device_boot_status", *address)

    def driver_version(self) -> str:
        version = ctypes.create_string_buffer(64)
        self.call("dcmi_get_driver_version", version, len(version))
        return _text(version.value)

    def is_shared(self, address: Address) -> bool:
        return bool(self._integer("dcmi_get_device_share_enable", *address))

    def share(self, address: Address) -> None:
        self.call("dcmi_set_device_share_enable", *address, 1)

    def stop_sharing(self, address: Address) -> None:
        self.call("dcmi_set_device_share_enable", *address, 0)

    def dies_go_singly(self) -> bool:
        return self._integer("dcmi_get_multi_die_policy") == _SINGLE_DIE_POLICY

    def let_dies_go_singly(self) -> None:
        self.call("dcmi_set_multi_die_policy", _SINGLE_DIE_POLICY)

    def _integer(self, function: str, *arguments: int) -> int:
        value = c_int()
        self.call(function, *arguments, byref(value))
        return value.value

    def call(self, function: str, *arguments: object) -> None:
        # Drivers differ in what they export, and a missing call is an unsupported one.
        call = getattr(self._library, function, None)
        if code := call(*arguments) if call else NOT_SUPPORTED:
            raise DcmiError(function, code)


def _text(field: bytes) -> str:
    return field.decode(errors="replace").strip()
