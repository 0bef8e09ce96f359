"""Takes an idle chip away from the scheduler and from kubelet, so that it can be cut."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from kubexpu.agent.splits.modes import QUIET_SECONDS
from kubexpu.agent.splits.offers import Offers
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import NodeReport
from kubexpu.model.usage import IDLE, Booking

PUBLISH_SECONDS = 10


@dataclass(frozen=True)
class Vacancies:
    offers: Offers
    booked: Callable[[], Booking]
    published: Callable[[], NodeReport]
    changed: Callable[[], None]

    def is_idle(self, chip: Chip) -> bool:
        booked = self.booked()
        ids = (chip.id, *(each.id for each in self.offers.survey(chip).static))
        return not any(booked.get(each, IDLE).tenants for each in ids)

    @asynccontextmanager
    async def of(self, chip: Chip) -> AsyncIterator[bool]:
        """Yields whether it is offered to nobody until the block ends."""
        if chip.uuid in self.offers.vacating or not self.is_idle(chip):
            yield False
            return
        try:
            yield await self._withdraw(chip)
        finally:
            self.offers.vacating.discard(chip.uuid)
            self.offers.vacated.discard(chip.uuid)
            self.changed()

    async def _withdraw(self, chip: Chip) -> bool:
        """From the scheduler first: kubelet fails for good a pod that comes for a chip too late."""
        offers = self.offers
        offers.vacating.add(chip.uuid)
        self.changed()
        own = {key for key, each in offers.chips.items() if each.uuid == chip.uuid}
        deadline = time.monotonic() + PUBLISH_SECONDS
        while not own.issubset(self.published().withheld):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.1)
        await asyncio.sleep(QUIET_SECONDS / 2)
        if not self.is_idle(chip):
            return False
        offers.vacated.add(chip.uuid)
        self.changed()
        await asyncio.sleep(QUIET_SECONDS / 2)
        return True
