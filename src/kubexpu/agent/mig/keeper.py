"""Keeps a GPU as the node's layout wants it. Each has a task, so one that hangs stops no other."""

import asyncio
import enum
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import NamedTuple, NoReturn, TypeVar

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.mig.cutting import complete, cut_anew, require_no_process
from kubexpu.agent.mig.layouts import LayoutError, Wish
from kubexpu.model.chips import Vendor
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.partitioning import InUseError
from kubexpu.vendors.patience import in_background
from kubexpu.waiting import at_most

Vacate = Callable[[str], AbstractAsyncContextManager[bool]]
"""Says whether a chip is idle, and if so keeps every pod off it until the block ends."""

CHECK_SECONDS = 5
WAITING_SECONDS = 1
RETRY_SECONDS = 60
"""Each attempt takes the GPU off offer for a moment."""

log = logging.getLogger(__name__)
T = TypeVar("T")


class State(enum.StrEnum):
    """The values of `nvidia.com/mig.config.state`. A node has the first that a GPU has."""

    FAILED = "failed"
    PENDING = "pending"
    SUCCESS = "success"


class Outcome(NamedTuple):
    state: State
    reason: str = ""


class GpuKeeper:
    def __init__(
        self, chip_id: str, cards: NodeCards, vacate: Vacate, changed: Callable[[], None]
    ) -> None:
        self._id = chip_id
        self._cards = cards
        self._vacate = vacate
        self._changed = changed
        self._wish: Wish | None = None
        self._stirred = asyncio.Event()
        self.outcome: Outcome | None = None
        """None until the GPU has been compared with the wish."""

    def want(self, wish: Wish | None) -> None:
        if wish != self._wish:
            self._wish, self.outcome = wish, None
            self._stirred.set()

    async def run(self) -> NoReturn:
        while True:
            self._stirred.clear()
            pause = await self._attempt(self._wish) if self._wish else None
            with suppress(TimeoutError):
                await at_most(pause, self._stirred.wait())

    async def _attempt(self, wish: Wish) -> float | None:
        """Says how long to wait for the next, if the wish stays the same."""
        if self._id in self._cards.outages:
            self._report(wish, State.PENDING, "it is out of service")
            return WAITING_SECONDS
        if Vendor.NVIDIA in self._cards.ceded:  # GPU Operator follows the same label.
            self._report(wish, State.PENDING, "another device plugin serves it")
            return WAITING_SECONDS
        try:
            if not (await self._call(complete, wish) or await self._cut(wish)):
                return WAITING_SECONDS
        except LayoutError as error:
            self._report(wish, State.FAILED, str(error))
            return None
        except DriverError as error:
            state = State.PENDING if isinstance(error, InUseError) else State.FAILED
            self._report(wish, state, str(error))
            return WAITING_SECONDS if self._id in self._cards.outages else RETRY_SECONDS
        self._report(wish, State.SUCCESS)
        return CHECK_SECONDS

    async def _cut(self, wish: Wish) -> bool:
        if self.outcome is None or self.outcome.state is State.SUCCESS:
            self._report(wish, State.PENDING)
        try:
            await self._call(require_no_process)
        except InUseError:
            self._report(wish, State.PENDING, "it is in use")
            return False
        async with self._vacate(self._id) as idle:
            if not idle:
                self._report(wish, State.PENDING, "it is in use")
            elif wish == self._wish:
                self._report(wish, State.PENDING)
                await self._call(cut_anew, wish)
                log.info("%s has its MIG layout", self._id)
                return True
        return False

    async def _call(self, step: Callable[..., T], *arguments: object) -> T:
        driver, chip = self._cards.driver_of(self._id), self._cards.chips[self._id]
        return await asyncio.wrap_future(in_background(partial(step, driver, chip, *arguments)))

    def _report(self, wish: Wish, state: State, reason: str = "") -> None:
        if wish == self._wish and self.outcome != (state, reason):
            self.outcome = Outcome(state, reason)
            self._changed()
