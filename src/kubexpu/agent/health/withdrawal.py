"""Takes chips off the market for a while, one errand at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from kubexpu.agent.health.holds import Holds
from kubexpu.agent.publisher import NodePublisher
from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip
from kubexpu.waiting import wait_until

PUBLISH_SECONDS = 5
SETTLE_SECONDS = 2
"""For a pod that the scheduler chose a chip for just before it read the report."""


class Withdrawal:
    def __init__(self, holds: Holds, publisher: NodePublisher) -> None:
        self._holds = holds
        self._publisher = publisher
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def of(self, chips: Sequence[Chip], purpose: str) -> AsyncIterator[bool]:
        """Yields whether the scheduler can know of it."""

        async def obstacle() -> str | None:
            held = self._publisher.published().holds
            return next((chip.id for chip in chips if chip.id not in held), None)

        async with self._turn:
            with self._holds.reserving(chips, purpose):
                with suppress(KubexpuError):
                    await wait_until(obstacle, seconds=PUBLISH_SECONDS)
                    await asyncio.sleep(SETTLE_SECONDS if chips else 0)
                yield await obstacle() is None
