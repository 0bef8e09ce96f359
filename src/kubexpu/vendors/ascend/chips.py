"""Reads what each Ascend chip says of itself."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from msgspec import Struct

from kubexpu.vendors.ascend.dcmi import NOT_SUPPORTED, Address, Dcmi, DcmiError
from kubexpu.vendors.driver import DriverError, Port
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.patience import unless_hung
from kubexpu.vendors.profiles import Hardware

Memory = Literal["hbm", "ddr"]

log = logging.getLogger(__name__)
T = TypeVar("T")


class Npu(Struct, frozen=True, kw_only=True):
    """The driver's facts about a chip. What they amount to is for a profile to say."""

    address: Address
    logic_id: int
    physical_id: int
    die_id: str | None
    hardware: Hardware
    memory_mib: dict[Memory, int]
    numa: int | None
    port: Port


def read_npus(dcmi: Dcmi, host: HostFiles, seconds: float) -> list[Npu]:
    """The chips that answer."""
    addresses = _list_addresses(dcmi)
    npus = []
    for address in addresses:
        try:
            read = partial(_read_npu, dcmi, host, address, len(addresses))
            npus.append(unless_hung(read, seconds))
        except DriverError as error:
            log.warning("Ascend card %d, chip %d is left out: %s", *address, error)
    return npus


def read_port(dcmi: Dcmi, address: Address) -> Port:
    v4, v6 = (partial(dcmi.roce_address, v6=v6) for v6 in (False, True))
    ip = if_known(v4, address) or if_known(v6, address)
    super_pod, device_id = if_known(dcmi.super_pod_ids, address) or (None, None)
    # A port without an address gives errors too. They mean absence only if the chip is there.
    dcmi.name_and_cores(address)
    return Port(address=ip, super_device_id=device_id, super_pod=super_pod)


def if_supported(read: Callable[..., T], *arguments: object) -> T | None:
    """Other failures are raised: a passing fault must not change what a chip is taken for."""
    try:
        return read(*arguments)
    except DcmiError as error:
        if error.code != NOT_SUPPORTED:
            raise
        return None


def if_known(read: Callable[..., T], *arguments: object) -> T | None:
    """For details that a chip can be used without."""
    try:
        return read(*arguments)
    except DcmiError as error:
        log.debug("%s", error)
        return None


def _list_addresses(dcmi: Dcmi) -> list[Address]:
    addresses = []
    for card in dcmi.cards():
        try:
            addresses += dcmi.chips_on(card)
        except DcmiError as error:
            log.warning("Ascend card %d is left out: %s", card, error)
    return addresses


def _read_npu(dcmi: Dcmi, host: HostFiles, address: Address, chips: int) -> Npu:
    logic_id = dcmi.logic_id(address)
    name, ai_cores = dcmi.name_and_cores(address)
    hardware = Hardware(
        chip_name=name,
        chips=chips,
        board_id=if_supported(dcmi.board_id, address),
        mainboard_id=if_known(dcmi.mainboard_id, address),
        ai_cores=ai_cores,
    )
    return Npu(
        address=address,
        logic_id=logic_id,
        physical_id=dcmi.physical_id(logic_id),
        die_id=if_supported(dcmi.virtual_die_id, address),
        hardware=hardware,
        memory_mib=_memory_mib(dcmi, address),
        numa=host.numa_node(if_known(dcmi.pci_address, address)),
        port=read_port(dcmi, address),
    )


def _memory_mib(dcmi: Dcmi, address: Address) -> dict[Memory, int]:
    """Chips refuse the kind that they lack in several ways, but each has one of the two."""
    hbm_mib = if_known(dcmi.hbm_mib, address) or 0
    ddr_mib = if_known(dcmi.ddr_mib, address) if hbm_mib else dcmi.ddr_mib(address)
    return {"hbm": hbm_mib, "ddr": ddr_mib or 0}
