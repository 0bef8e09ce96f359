"""Keeps each chip divided as its pods and the node's labels want it.

Every chip has a task and a lock of its own, so a call that hangs stops no other chip.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.crew import Crew
from kubexpu.agent.splits.offers import Offers, card_of
from kubexpu.agent.splits.workshop import Workshop
from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.cluster import NodeReport
from kubexpu.model.partitions import Partition
from kubexpu.model.regimes import Cut, MigStrategy, SplitMode
from kubexpu.model.usage import IDLE, Booking
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.patience import in_background

POLL_SECONDS = 5
UNSETTLED_SECONDS = 0.5
QUIET_SECONDS = 2
"""For kubelet and the scheduler to hear that a chip is closed, and for their last pods to show."""
PUBLISH_SECONDS = 10
FIRST_SURVEY_SECONDS = 3
MAKE_SECONDS = 15
GAUGE_AGAIN_SECONDS = 60

log = logging.getLogger(__name__)


class SplitKeeper:
    def __init__(
        self,
        cards: NodeCards,
        offers: Offers,
        booked: Callable[[], Booking],
        published: Callable[[], NodeReport],
        changed: Callable[[], None],
        warn: Callable[[str, str], None],
    ) -> None:
        """`booked` gives all that is held or promised at that moment, and `published` the report
        that the API server has."""
        self._cards = cards
        self._offers = offers
        self._booked = booked
        self._published = published
        self._changed = changed
        self._warn = warn
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._stirred: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._closed_at: dict[str, float] = {}
        self._gauge_after: dict[str, float] = {}
        self._problems: dict[str, str | None] = {}
        self._makings: dict[str, asyncio.Task[Partition]] = {}
        self._wanted: SplitMode | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            crew = Crew(tasks, self._tend)
            self._cards.follow(lambda: crew.keep(chip.id for chip in self._splittable()))
            await asyncio.Event().wait()

    async def surveyed(self) -> None:
        """Until then a card that serves only through its partitions would be offered whole."""
        deadline = time.monotonic() + FIRST_SURVEY_SECONDS
        while time.monotonic() < deadline and any(
            chip.uuid not in self._offers.surveys and chip.id not in self._cards.outages
            for chip in self._splittable()
        ):
            await asyncio.sleep(0.02)

    def follow_labels(self) -> None:
        """Call it only once the node's labels and pods are known, and after each change."""
        sharing, offers = self._cards.sharing, self._offers
        offers.note(strategy=sharing.mig_strategy, privileged_slices=sharing.privileged_slices)
        self._wanted = sharing.mode
        for chip in self._splittable():
            if self._is_in_wanted_mode(chip):
                offers.closed.discard(chip.uuid)
            elif chip.uuid not in offers.closed:
                offers.closed.add(chip.uuid)
                self._closed_at[chip.uuid] = time.monotonic()
                self._stirred[chip.uuid].set()
        for chip_id in offers.leftovers():
            self._stirred[self._cards.chips[chip_id].uuid].set()
        self._check_labels()

    async def make(self, chip: Chip, claim: str, cut: Cut) -> None:
        """Kubelet may give up and ask again, while the driver works on."""
        if claim not in self._makings:
            self._makings[claim] = asyncio.create_task(self._make(chip, claim, cut))
            self._makings[claim].add_done_callback(lambda _: self._makings.pop(claim))
        try:
            await asyncio.wait_for(asyncio.shield(self._makings[claim]), MAKE_SECONDS)
        except TimeoutError:
            raise KubexpuError(
                f"the driver has not made a vNPU on {chip.id} within {MAKE_SECONDS} s"
            ) from None

    @asynccontextmanager
    async def vacated(self, chip_id: str) -> AsyncIterator[bool]:
        """Whether the chip is idle. If so, it is offered to nobody until the block ends."""
        chip = self._cards.chips[chip_id]
        if chip.uuid in self._offers.vacating or not self._is_idle(chip):
            yield False
            return
        try:
            if not await self._withdraw(chip):
                yield False
                return
            async with self._locks[chip.uuid]:
                try:
                    yield self._is_idle(chip)
                finally:
                    with suppress(DriverError):  # The chip's own task tries again.
                        await self._survey(chip)
        finally:
            self._offers.vacating.discard(chip.uuid)
            self._offers.vacated.discard(chip.uuid)
            self._changed()

    async def _withdraw(self, chip: Chip) -> bool:
        """From the scheduler first: kubelet fails for good a pod that comes for a chip too late."""
        offers = self._offers
        offers.vacating.add(chip.uuid)
        self._changed()
        own = {key for key, each in offers.chips.items() if each.uuid == chip.uuid}
        deadline = time.monotonic() + PUBLISH_SECONDS
        while not own.issubset(self._published().withheld):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.1)
        await asyncio.sleep(QUIET_SECONDS / 2)
        if not self._is_idle(chip):
            return False
        offers.vacated.add(chip.uuid)
        self._changed()
        await asyncio.sleep(QUIET_SECONDS / 2)
        return True

    async def _tend(self, chip_id: str) -> NoReturn:
        while True:
            chip = self._cards.chips[chip_id]
            stirred = self._stirred[chip.uuid]
            stirred.clear()
            try:
                async with self._locks[chip.uuid]:
                    await self._workshop(chip).sweep(self._offers.is_wanted)
                    await self._survey(chip)
                if chip.uuid in self._offers.closed:
                    await self._change_over(chip)
            except (KubexpuError, OSError) as error:
                if self._problems.get(chip_id) != str(error) and chip_id not in self._cards.outages:
                    log.warning("keeping the partitions of %s: %s", chip_id, error)
                self._problems[chip_id] = str(error)
            if chip_id in self._offers.leftovers() or self._is_due(chip):
                await asyncio.sleep(UNSETTLED_SECONDS)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stirred.wait(), POLL_SECONDS)

    async def _make(self, chip: Chip, claim: str, cut: Cut) -> Partition:
        async with self._locks[chip.uuid]:
            workshop = self._workshop(chip)
            await workshop.sweep(self._offers.is_wanted)
            made = await workshop.make(claim, cut.name)
            await self._survey(chip)
        self._learn(chip, made)
        return made

    def _learn(self, chip: Chip, made: Partition) -> None:
        """Another release of the driver may size its templates differently."""
        if cutter := self._offers.cutter_of(chip):
            cuts = tuple(
                replace(cut, takes=made.takes) if cut.name == made.template else cut
                for cut in cutter.cuts
            )
            self._offers.set_cutter(chip, replace(cutter, cuts=cuts))

    async def _survey(self, chip: Chip) -> None:
        survey, before = await self._workshop(chip).survey(), self._offers.survey(chip)
        self._offers.surveys[chip.uuid] = survey
        if survey.made and not self._offers.is_hard(chip):  # The notes were lost.
            self._offers.note(hard=self._offers.notes.hard | {chip.uuid})
        if before.divided and not survey.divided and not self._offers.is_hard(chip):
            await self._share(chip)
        if survey != before:
            self._changed()

    async def _change_over(self, chip: Chip) -> None:
        if time.monotonic() < self._closed_at[chip.uuid] + QUIET_SECONDS:
            return
        to_hard = self._wanted is SplitMode.HARD
        if to_hard and not self._is_gauged(chip):
            await self._gauge(chip)
        if not self._may_change(chip) or (to_hard and not self._is_gauged(chip)):
            return
        if not self._offers.survey(chip).divided:
            await (self._workshop(chip).prepare() if to_hard else self._share(chip))
        if to_hard != (self._wanted is SplitMode.HARD) or not self._may_change(chip):
            return  # The label was changed back meanwhile, or a pod has come.
        hard = self._offers.notes.hard
        self._offers.note(hard=hard | {chip.uuid} if to_hard else hard - {chip.uuid})
        if not self._offers.notes.hard:
            self._offers.note(cutters={})
        log.info("%s is in %s mode", chip.id, SplitMode.HARD if to_hard else SplitMode.SOFT)
        self.follow_labels()
        self._changed()

    async def _gauge(self, chip: Chip) -> None:
        """One chip is measured for all of its make."""
        make = self._offers.make_of(chip)
        due = time.monotonic() >= self._gauge_after.get(make, 0)
        if not due or self._offers.survey(chip).divided or not self._may_change(chip):
            return
        self._gauge_after[make] = float("inf")
        again = 0.0
        try:
            async with self.vacated(chip.id) as idle:
                if idle:
                    self._offers.set_cutter(chip, await self._workshop(chip).gauge())
                    self._complain("HardModeUnavailable", None)
        except DriverError as error:
            again = time.monotonic() + GAUGE_AGAIN_SECONDS
            problem = f"{chip.model} chips cannot go into hard mode, and take no slices: {error}"
            self._complain("HardModeUnavailable", problem)
        finally:
            self._gauge_after[make] = again

    async def _share(self, chip: Chip) -> None:
        shareable = True
        try:
            enable = partial(self._cards.driver_of(chip.id).enable_sharing, chip)
            await asyncio.wrap_future(in_background(enable))
        except DriverError as error:
            shareable = False
            self._warn("SharingUnavailable", f"{chip.id} takes one container at a time: {error}")
        self._cards.set_shareable(chip, shareable)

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

    def _is_idle(self, chip: Chip) -> bool:
        booked = self._booked()
        ids = (chip.id, *(each.id for each in self._offers.survey(chip).static))
        return not any(booked.get(each, IDLE).tenants for each in ids)

    def _is_due(self, chip: Chip) -> bool:
        """It is about to change over, which no event will announce."""
        closed_at = self._closed_at.get(chip.uuid, 0) if chip.uuid in self._offers.closed else 0
        return bool(closed_at) and time.monotonic() < closed_at + 4 * QUIET_SECONDS

    def _is_gauged(self, chip: Chip) -> bool:
        return self._offers.cutter_of(chip) is not None

    def _is_in_wanted_mode(self, chip: Chip) -> bool:
        if self._cards.driver_of(chip.id).inventory.vendor is not Vendor.ASCEND:
            return True
        if self._wanted is SplitMode.HARD:
            return self._offers.is_hard(chip) and self._is_gauged(chip)
        return not self._offers.is_hard(chip)

    def _splittable(self) -> list[Chip]:
        cards = self._cards
        return [
            chip
            for inventory in cards.inventories
            for chip in inventory.chips
            if cards.drivers[inventory.vendor].partitioner.can_split(chip)
        ]

    def _workshop(self, chip: Chip) -> Workshop:
        driver = self._cards.driver_of(chip.id)
        return Workshop(chip, driver.partitioner, self._offers.intents[driver.inventory.vendor])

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
