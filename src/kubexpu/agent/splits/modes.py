"""Takes each chip into the mode that the node's label names, once it is idle."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from functools import partial

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.splits.offers import Offers, card_of
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.regimes import Cutter, MigStrategy, SplitMode
from kubexpu.model.usage import IDLE, Booking
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.partitioning import InUseError
from kubexpu.vendors.patience import in_background

QUIET_SECONDS = 2
"""For kubelet and the scheduler to hear that a chip is closed, and for their last pods to show."""
GAUGE_AGAIN_SECONDS = 60

log = logging.getLogger(__name__)


class Modes:
    def __init__(
        self,
        cards: NodeCards,
        offers: Offers,
        booked: Callable[[], Booking],
        vacated: Callable[[str], AbstractAsyncContextManager[bool]],
        changed: Callable[[], None],
        warn: Callable[[str, str], None],
    ) -> None:
        self._cards = cards
        self._offers = offers
        self._booked = booked
        self._vacated = vacated
        self._changed = changed
        self._warn = warn
        self._wanted: SplitMode | None = None
        self._closed_at: dict[str, float] = {}
        self._gauge_after: dict[str, float] = {}
        self._gauging: dict[str, str] = {}
        """The make of each chip that is being measured."""
        self._problems: dict[str, str | None] = {}

    def follow_labels(self, chips: Iterable[Chip]) -> list[Chip]:
        """Closes the chips that are in the wrong mode, and returns those that were open."""
        sharing, offers = self._cards.sharing, self._offers
        offers.note(strategy=sharing.mig_strategy, privileged_slices=sharing.privileged_slices)
        self._check_labels()
        self._wanted = sharing.mode
        wrong = [chip for chip in chips if not self._is_in_wanted_mode(chip)]
        newly = [chip for chip in wrong if chip.uuid not in offers.closed]
        offers.closed = {chip.uuid for chip in wrong}
        self._closed_at |= {chip.uuid: time.monotonic() for chip in newly}
        return newly

    async def change_over(self, chip: Chip) -> None:
        if time.monotonic() < self._closed_at[chip.uuid] + QUIET_SECONDS:
            return
        to_hard = self._wanted is SplitMode.HARD
        if to_hard and not self._is_gauged(chip):
            await self._gauge(chip)
        if not self._may_change(chip) or (to_hard and not self._is_gauged(chip)):
            return
        if not self._offers.survey(chip).divided:
            await (self._offers.workshop(chip).prepare() if to_hard else self.share(chip))
        if to_hard != (self._wanted is SplitMode.HARD) or not self._may_change(chip):
            return  # The label was changed back meanwhile, or a pod has come.
        hard = self._offers.notes.hard
        self._offers.note(hard=hard | {chip.uuid} if to_hard else hard - {chip.uuid})
        if not self._offers.notes.hard:
            self._offers.note(cutters={})
        log.info("%s is in %s mode", chip.id, SplitMode.HARD if to_hard else SplitMode.SOFT)
        self._offers.closed.discard(chip.uuid)
        self._changed()

    def is_due(self, chip: Chip) -> bool:
        """It is about to change over, which no event will announce."""
        closed_at = self._closed_at.get(chip.uuid, 0) if chip.uuid in self._offers.closed else 0
        return bool(closed_at) and time.monotonic() < closed_at + 4 * QUIET_SECONDS

    async def share(self, chip: Chip) -> None:
        if self._cards.slices_per_card == 1 or chip.id in self._cards.foreign:
            return
        shareable = True
        try:
            enable = partial(self._cards.driver_of(chip.id).enable_sharing, chip)
            await asyncio.wrap_future(in_background(enable))
        except DriverError as error:
            shareable = False
            self._warn("SharingUnavailable", f"{chip.id} takes one container at a time: {error}")
        self._cards.set_shareable(chip, shareable)

    async def _gauge(self, chip: Chip) -> None:
        """One chip is measured for all of its make. If it hangs or is in use, another is."""
        make, outages = self._offers.make_of(chip), self._cards.outages
        under_way = {each for chip_id, each in self._gauging.items() if chip_id not in outages}
        if make in under_way or not self._may_gauge(chip):
            return
        self._gauging[chip.id] = make
        try:
            async with self._vacated(chip.id) as idle:
                if idle:
                    self._offers.set_cutter(chip, await self._measure(chip))
                    self._complain("HardModeUnavailable", None)
        except (DriverError, OSError) as error:
            alike = [it for it in self._cards.chips.values() if self._offers.make_of(it) == make]
            is_its_own = isinstance(error, InUseError) or chip.id in self._cards.outages
            for each in [chip] if is_its_own else alike:
                self._gauge_after[each.uuid] = time.monotonic() + GAUGE_AGAIN_SECONDS
            problem = f"{chip.model} chips cannot go into hard mode, and take no slices: {error}"
            if not any(map(self._may_gauge, alike)):
                self._complain("HardModeUnavailable", problem)
        finally:
            del self._gauging[chip.id]

    async def _measure(self, chip: Chip) -> Cutter:
        """A template that is left out stays out, so a passing fault must not be the reason."""
        workshop = self._offers.workshop(chip)
        first = await workshop.gauge()
        if len(first.cuts) == len(self._cards.driver_of(chip.id).inventory.templates):
            return first
        await asyncio.sleep(QUIET_SECONDS)  # For the chip's health to be read.
        second = await workshop.gauge()
        if fault := self._cards.outages.get(chip.id):
            raise DriverError(f"{chip.id} is out of service: {fault}")
        return max(first, second, key=lambda each: len(each.cuts))

    def _may_gauge(self, chip: Chip) -> bool:
        due = time.monotonic() >= self._gauge_after.get(chip.uuid, 0)
        return due and not self._offers.survey(chip).divided and self._may_change(chip)

    def _may_change(self, chip: Chip) -> bool:
        """The driver sets both chips of a card at once, so the other's slices must be gone too."""
        booked, was_hard = self._booked(), self._offers.is_hard(chip)
        card = card_of(chip, self._cards.driver_of(chip.id).inventory)
        mates = (each for each in card if self._offers.is_hard(each) == was_hard)
        return (
            chip.id not in self._cards.barred
            and not booked.get(chip.id, IDLE).tenants
            and not any(booked.get(each.id, IDLE).slices for each in mates)
        )

    def _is_gauged(self, chip: Chip) -> bool:
        return self._offers.cutter_of(chip) is not None

    def _is_in_wanted_mode(self, chip: Chip) -> bool:
        if self._cards.driver_of(chip.id).inventory.vendor is not Vendor.ASCEND:
            return True
        if self._wanted is SplitMode.HARD:
            return self._offers.is_hard(chip) and self._is_gauged(chip)
        return not self._offers.is_hard(chip)

    def _check_labels(self) -> None:
        sharing, profiles = self._cards.sharing, sorted(self._offers.mig_profiles())
        several = (
            f"The MIG strategy single needs one profile, and the node has {', '.join(profiles)}. "
            "They are offered under their own names, as with mixed"
        )
        is_wrong = sharing.mig_strategy is MigStrategy.SINGLE and len(profiles) > 1
        self._complain("MigStrategy", several if is_wrong else None)
        none = "Hard mode needs Ascend chips with vNPU templates. This node's slices stay soft"
        is_wrong = sharing.mode is SplitMode.HARD and not any(
            inventory.templates for inventory in self._cards.inventories
        )
        self._complain("BadLabel", none if is_wrong and self._cards.chips else None)

    def _complain(self, reason: str, problem: str | None) -> None:
        if problem and problem != self._problems.get(reason):
            self._warn(reason, problem)
        self._problems[reason] = problem
