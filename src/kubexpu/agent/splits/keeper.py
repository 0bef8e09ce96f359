"""Keeps each chip divided as its pods and the node's labels want it.

Every chip has a task and a lock of its own, so a call that hangs stops no other chip.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.crew import Crew
from kubexpu.agent.splits.modes import Modes
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.splits.vacancies import Vacancies
from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import NodeReport
from kubexpu.model.partitions import Partition
from kubexpu.model.regimes import Cut
from kubexpu.model.usage import Booking
from kubexpu.vendors.driver import DriverError
from kubexpu.waiting import at_most

POLL_SECONDS = 5
HELD_POLL_SECONDS = 60
"""What an operator cuts under a pod is offered to nobody, so it need not be found soon."""
UNSETTLED_SECONDS = 0.5
FIRST_SURVEY_SECONDS = 3
MAKE_SECONDS = 15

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
        self._vacancies = Vacancies(offers, booked, published, changed)
        self._changed = changed
        self._modes = Modes(cards, offers, booked, self.vacated, changed, warn)
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._stirred: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._problems: dict[str, str] = {}
        self._makings: dict[str, asyncio.Task[Partition]] = {}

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
        closed = self._modes.follow_labels(self._splittable())
        for chip in (*closed, *(self._cards.chips[key] for key in self._offers.leftovers())):
            self._stirred[chip.uuid].set()

    async def make(self, chip: Chip, claim: str, cut: Cut) -> None:
        """Kubelet may give up and ask again, while the driver works on."""
        if claim not in self._makings:
            self._makings[claim] = asyncio.create_task(self._make(chip, claim, cut))
            self._makings[claim].add_done_callback(lambda _: self._makings.pop(claim))
        try:
            await at_most(MAKE_SECONDS, asyncio.shield(self._makings[claim]))
        except TimeoutError:
            raise KubexpuError(
                f"the driver has not made a vNPU on {chip.id} within {MAKE_SECONDS} s"
            ) from None

    @asynccontextmanager
    async def vacated(self, chip_id: str) -> AsyncIterator[bool]:
        """Whether the chip is idle. If so, it is offered to nobody until the block ends."""
        chip = self._cards.chips[chip_id]
        async with self._vacancies.of(chip) as withdrawn:
            if not withdrawn:
                yield False
                return
            async with self._locks[chip.uuid]:
                try:
                    yield self._vacancies.is_idle(chip)
                finally:
                    with suppress(DriverError):  # The chip's own task tries again.
                        await self._survey(chip)

    async def _tend(self, chip_id: str) -> NoReturn:
        due = 0.0
        while True:
            chip = self._cards.chips[chip_id]
            stirred = self._stirred[chip.uuid]
            stirred.clear()
            try:
                if time.monotonic() >= due or not self._is_held_uncut(chip):
                    async with self._locks[chip.uuid]:
                        await self._offers.workshop(chip).sweep(self._offers.is_wanted)
                        await self._survey(chip)
                    due = time.monotonic() + HELD_POLL_SECONDS
                if chip.uuid in self._offers.closed:
                    await self._modes.change_over(chip)
            except (KubexpuError, OSError) as error:
                if self._problems.get(chip_id) != str(error) and chip_id not in self._cards.outages:
                    log.warning("keeping the partitions of %s: %s", chip_id, error)
                self._problems[chip_id] = str(error)
            if chip_id in self._offers.leftovers() or self._modes.is_due(chip):
                await asyncio.sleep(UNSETTLED_SECONDS)
            else:
                with suppress(TimeoutError):
                    await at_most(POLL_SECONDS, stirred.wait())

    async def _make(self, chip: Chip, claim: str, cut: Cut) -> Partition:
        async with self._locks[chip.uuid]:
            workshop = self._offers.workshop(chip)
            with suppress(DriverError):  # One that will not go keeps no neighbour from starting.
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
        survey, before = await self._offers.workshop(chip).survey(), self._offers.survey(chip)
        self._offers.surveys[chip.uuid] = survey
        if survey.made and not self._offers.is_hard(chip):  # The notes were lost.
            self._offers.note(hard=self._offers.notes.hard | {chip.uuid})
        if before.divided and not survey.divided and not self._offers.is_hard(chip):
            await self._modes.share(chip)
        if survey != before:
            self._changed()

    def _is_held_uncut(self, chip: Chip) -> bool:
        return chip.uuid not in self._cards.split and chip.id in self._offers.held_uncut()

    def _splittable(self) -> list[Chip]:
        cards = self._cards
        return [
            chip
            for inventory in cards.inventories
            for chip in inventory.chips
            if cards.drivers[inventory.vendor].partitioner.can_split(chip)
        ]
