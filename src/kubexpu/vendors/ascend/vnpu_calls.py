"""DCMI's calls about vNPUs."""

import ctypes
from ctypes import byref, c_char, c_float, c_int, c_uint, c_uint8, c_uint16, c_uint64
from typing import NamedTuple, TypeVar

from kubexpu.model.partitions import Capacity, Usage
from kubexpu.vendors.ascend.dcmi import Address, Dcmi

_VNPU_QUERIES = 52
_ONE, _TOTAL, _FREE, _ACTIVITY = 0, 1, 2, 5
_ANY = 0xFFFFFFFF
_CONTAINER_MODE = 0
_KIB_PER_MIB = 1024

Answer = TypeVar("Answer", bound=ctypes.Structure)


class Vnpu(NamedTuple):
    id: int
    template: str
    takes: Capacity
    in_use: bool


class _Resources(ctypes.Structure):
    # dcmi_base_resource, dcmi_computing_resource and dcmi_media_resource, which always go together.
    _fields_ = (
        ("base", c_uint64 * 8),
        ("ai_cores", c_float),
        ("other_engines", c_uint8 * 20),
        ("memory_mib", c_uint64),
        ("ids_and_host_cpus", c_uint8 * 22),
        ("ai_cpus", c_uint16),
        ("control_slot", c_uint16),
        ("core_percent", c_uint),
        ("total_kib", c_uint64),
        ("free_kib", c_uint64),
        ("reserved", c_uint64 * 2),
        ("media", c_uint8 * 56),
    )

    def capacity(self) -> Capacity:
        """0 for a figure that the driver has left at all ones, as a first-generation 910 does."""
        return Capacity(
            cores=round(self.ai_cores),
            memory_mib=0 if self.memory_mib == c_uint64(-1).value else self.memory_mib,
            cpus=0 if self.ai_cpus == c_uint16(-1).value else self.ai_cpus,
        )


class _One(ctypes.Structure):
    _fields_ = (
        ("id", c_uint),
        ("padding", c_uint),
        ("template", c_char * 16),
        ("status", c_uint),
        ("in_use", c_uint),
        ("function_and_group", c_uint * 2),
        ("container", c_uint64),
        ("resources", _Resources),
    )


class _Total(ctypes.Structure):
    _fields_ = (
        ("count", c_uint),
        ("ids", c_uint * 32),
        ("groups", c_uint * 2),
        ("resources", _Resources),
    )


class _Free(ctypes.Structure):
    _fields_ = (("groups", c_uint * 2), ("resources", _Resources))


class _Order(ctypes.Structure):
    _fields_ = (
        ("id", c_uint),
        ("group", c_uint),
        ("template", c_char * 32),
        ("reserved", c_uint8 * 64),
    )


class _Receipt(ctypes.Structure):
    _fields_ = (("id", c_uint), ("rest", c_uint * 12))


class VnpuCalls:
    """Every method raises DcmiError when the driver says no."""

    def __init__(self, dcmi: Dcmi) -> None:
        self._call = dcmi.call

    def totals(self, address: Address) -> tuple[Capacity, list[int]]:
        """All that the chip has, and the ids of its vNPUs."""
        total = self._query(address, _TOTAL, _Total())
        return total.resources.capacity(), sorted(total.ids[: total.count])

    def free(self, address: Address) -> Capacity:
        resources: _Resources = self._query(address, _FREE, _Free()).resources
        return resources.capacity()

    def describe(self, address: Address, vnpu_id: int) -> Vnpu:
        one = self._query(address, _ONE, _One(id=vnpu_id))
        template = one.template.decode(errors="replace")
        return Vnpu(vnpu_id, template, one.resources.capacity(), bool(one.in_use))

    def usage(self, address: Address, vnpu_id: int) -> Usage:
        now = self._query(address, _ACTIVITY, _One(id=vnpu_id)).resources
        return Usage(
            memory_used_mib=(now.total_kib - now.free_kib) // _KIB_PER_MIB,
            core_percent=now.core_percent if now.core_percent <= 100 else None,
        )

    def create(self, address: Address, template: str, vnpu_id: int | None) -> int:
        name = template.encode()[: _Order.template.size - 1]
        order = _Order(id=_ANY if vnpu_id is None else vnpu_id, group=_ANY, template=name)
        receipt = _Receipt()
        self._call("dcmi_create_vdevice", *address, byref(order), byref(receipt))
        return int(receipt.id)

    def destroy(self, address: Address, vnpu_id: int) -> None:
        self._call("dcmi_set_destroy_vdevice", *address, vnpu_id)

    def serves_containers(self) -> bool:
        """The other mode makes vNPUs for virtual machines. It holds for the whole host."""
        mode = c_int()
        self._call("dcmi_get_vdevice_mode", byref(mode))
        return mode.value == _CONTAINER_MODE

    def serve_containers(self) -> None:
        self._call("dcmi_set_vdevice_mode", _CONTAINER_MODE)

    def _query(self, address: Address, detail: int, answer: Answer) -> Answer:
        size = c_uint(ctypes.sizeof(answer))
        arguments = (_VNPU_QUERIES, detail, byref(answer), byref(size))
        self._call("dcmi_get_device_info", *address, *arguments)
        return answer
