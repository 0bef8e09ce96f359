"""Resets an Ascend chip, and knows which others that takes with it."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from kubexpu.model.chips import Chip
from kubexpu.vendors.ascend.chips import Npu, if_known
from kubexpu.vendors.ascend.dcmi import (
    NO_CHIP,
    NOT_PERMITTED,
    NOT_SUPPORTED,
    RESET_FAILED,
    Address,
    Dcmi,
    DcmiError,
)
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.resets import ResetPlan

BOOT_SECONDS = 150
_FULLY_UP = 16


def plan_reset(
    dcmi: Dcmi, npus: Mapping[int, Npu], chips: Sequence[Chip], chip: Chip, *, paired_dies: bool
) -> ResetPlan:
    """In doubt it names too many: the chips with HBM are linked, and may all go down together."""
    npu = npus[chip.index]
    partner = if_known(dcmi.partner_card, npu.address) if paired_dies else None
    if partner is not None or not npu.memory_mib["hbm"]:
        cards = npu.address.card, partner
        chips = [each for each in chips if npus[each.index].address.card in cards]
    addresses = [npus[each.index].address for each in chips]
    return ResetPlan(tuple(chips), partial(_reset, dcmi, npu.address, addresses))


def _reset(dcmi: Dcmi, address: Address, taken_along: Sequence[Address]) -> None:
    answering = [each for each in taken_along if _is_up(dcmi, each)]
    try:
        _reset_through(dcmi, address)
    except DcmiError as error:
        if error.code != NOT_SUPPORTED or address.chip == 0:
            raise
        # A 300I Duo is reset as one, and only through its first chip.
        _reset_through(dcmi, address._replace(chip=0))
    deadline = time.monotonic() + BOOT_SECONDS
    while not all(_is_up(dcmi, each) for each in {address, *answering}):
        if time.monotonic() > deadline:
            raise DriverError(f"not all chips were up again after {BOOT_SECONDS} s")
        time.sleep(0.5)


def _reset_through(dcmi: Dcmi, address: Address) -> None:
    try:
        dcmi.reset(address, in_band=True)
    except DcmiError as error:
        if error.code != RESET_FAILED and error.code not in NO_CHIP:
            raise
        _reset_out_of_band(dcmi, address, error)


def _reset_out_of_band(dcmi: Dcmi, address: Address, in_band: DcmiError) -> None:
    """A chip that does not listen is reset by the server's management controller."""
    try:
        dcmi.unplug(address)
    except DcmiError as error:
        if error.code != NOT_PERMITTED:
            raise
        raise DriverError(
            f"{in_band}, and a reset out of band is not permitted from here; try that as root on "
            "the physical host, or reboot the node"
        ) from error
    try:
        dcmi.reset(address, in_band=False)
    finally:
        dcmi.rescan(address)


def _is_up(dcmi: Dcmi, address: Address) -> bool:
    return if_known(dcmi.boot_status, address) == _FULLY_UP
