"""Resets an Ascend chip, and knows which others that takes with it."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from kubexpu.model.chips import Chip
from kubexpu.vendors.ascend.chips import Npu, if_known
from kubexpu.vendors.ascend.dcmi import NO_CHIP, RESET_FAILED, Address, Dcmi, DcmiError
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
        dcmi.reset(address, in_band=True)
    except DcmiError as error:
        if error.code != RESET_FAILED and error.code not in NO_CHIP:
            raise
        # A chip that does not listen is reset by the server's management controller.
        dcmi.unplug(address)
        try:
            dcmi.reset(address, in_band=False)
        finally:
            dcmi.rescan(address)
    deadline = time.monotonic() + BOOT_SECONDS
    while not all(_is_up(dcmi, each) for each in {address, *answering}):
        if time.monotonic() > deadline:
            raise DriverError(f"not all chips were up again after {BOOT_SECONDS} s")
        time.sleep(0.5)


def _is_up(dcmi: Dcmi, address: Address) -> bool:
    return if_known(dcmi.boot_status, address) == _FULLY_UP
