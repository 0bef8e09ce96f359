"""Reads each Ascend chip and finds its family in the profile."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, structs

from kubexpu.model.chips import Chip
from kubexpu.vendors.ascend.dcmi import NOT_SUPPORTED, Address, Dcmi, DcmiError
from kubexpu.vendors.driver import DriverError, Port
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.patience import unless_hung
from kubexpu.vendors.profiles import Hardware, Row, fill, first_match

log = logging.getLogger(__name__)
T = TypeVar("T")


class Family(Row, frozen=True, kw_only=True):
    """A generation of chips. docs/profiles.md describes the fields."""

    resource: str
    cce_resource: str | None = None
    model: str = "Ascend$chip_name"
    kinds: tuple[str, ...] = ()
    memory: tuple[Literal["hbm", "ddr"], ...] = ("hbm", "ddr")
    reserve_mib: Annotated[int, Meta(ge=0)]
    paired_dies: bool = False
    devices: tuple[str, ...] = ()


class Npu(Struct, frozen=True, kw_only=True):
    """A chip, with what only this vendor's code needs to know of it."""

    chip: Chip
    address: Address
    logic_id: int
    family: Family
    hardware: Hardware
    ai_cores: int
    total_mib: int
    super_pod: int | None


def read_npus(dcmi: Dcmi, host: HostFiles, families: Sequence[Family]) -> list[Npu]:
    """The chips that answer, by physical id."""
    addresses = _list_addresses(dcmi)
    npus = []
    for address in addresses:
        try:
            read = partial(_read_npu, dcmi, host, families, address, chips=len(addresses))
            npus.append(unless_hung(read))
        except DriverError as error:
            log.warning("Ascend card %d, chip %d is left out: %s", *address, error)
    return sorted(npus, key=lambda npu: npu.chip.index)


def if_supported(read: Callable[..., T], *arguments: Address) -> T | None:
    """Other failures are raised: a passing fault must not change what a chip is taken for."""
    try:
        return read(*arguments)
    except DcmiError as error:
        if error.code != NOT_SUPPORTED:
            raise
        return None


def if_known(read: Callable[..., T], *arguments: Address) -> T | None:
    """For details that a chip can be used without."""
    try:
        return read(*arguments)
    except DcmiError as error:
        log.debug("%s", error)
        return None


def read_port(dcmi: Dcmi, address: Address) -> Port:
    """Raises only if the chip does not answer: a port without an address gives errors too."""
    v4, v6 = (partial(dcmi.roce_address, v6=v6) for v6 in (False, True))
    ip = if_known(v4, address) or if_known(v6, address)
    super_pod, device_id = if_known(dcmi.super_pod_ids, address) or (None, None)
    dcmi.name_and_cores(address)
    return Port(address=ip, super_device_id=device_id, super_pod=super_pod)


def _list_addresses(dcmi: Dcmi) -> list[Address]:
    addresses = []
    for card in dcmi.cards():
        try:
            addresses += dcmi.chips_on(card)
        except DcmiError as error:
            log.warning("Ascend card %d is left out: %s", card, error)
    return addresses


def _read_npu(
    dcmi: Dcmi, host: HostFiles, families: Sequence[Family], address: Address, chips: int
) -> Npu:
    logic_id = dcmi.logic_id(address)
    physical_id = dcmi.physical_id(logic_id)
    name, ai_cores = dcmi.name_and_cores(address)
    hardware = Hardware(
        chip_name=name,
        chips=chips,
        board_id=if_supported(dcmi.board_id, address),
        mainboard_id=if_known(dcmi.mainboard_id, address),
    )
    family = first_match(families, hardware)
    total_mib = _total_mib(dcmi, address, family)
    chip_id = f"{family.resource.rpartition('/')[2]}-{physical_id}"
    names = {"chip_name": name}
    port = read_port(dcmi, address)
    chip = Chip(
        id=chip_id,
        index=physical_id,
        uuid=if_supported(dcmi.virtual_die_id, address) or chip_id,
        model=fill(family.model, names) or name,
        memory_mib=total_mib - family.reserve_mib,
        kinds=tuple(kind for template in family.kinds if (kind := fill(template, names))),
        numa=host.numa_node(if_known(dcmi.pci_address, address)),
        address=port.address,
        super_device_id=port.super_device_id,
    )
    return Npu(
        chip=chip,
        address=address,
        logic_id=logic_id,
        family=family,
        hardware=structs.replace(hardware, family=family.name),
        ai_cores=ai_cores,
        total_mib=total_mib,
        super_pod=port.super_pod,
    )


def _total_mib(dcmi: Dcmi, address: Address, family: Family) -> int:
    readers = {"hbm": dcmi.hbm_mib, "ddr": dcmi.ddr_mib}
    sizes = (if_supported(readers[kind], address) for kind in family.memory)
    total_mib = next(filter(None, sizes), 0)
    if total_mib <= family.reserve_mib:
        raise DriverError(
            f"it reports {total_mib} MiB of memory, and the profile row {family.name!r} "
            f"reserves {family.reserve_mib} MiB"
        )
    return total_mib
