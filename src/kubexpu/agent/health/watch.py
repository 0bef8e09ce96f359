"""Follows one chip: its health, its address and its sharing.

Every call to the driver is made in a thread, so that one that hangs stops no other chip.
"""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol, TypeVar

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.history import History, Remembered, fault_among
from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.faults import NO_ANSWER, NO_CONTACT, Diagnosis, Reading, Symptom
from kubexpu.vendors.patience import in_background
from kubexpu.vendors.recall import BootNote

POLL_SECONDS = 1
ROUNDS_TO_ANSWER = 3
ROUNDS_TO_SHARE = 15
SECOND_TRY_SECONDS = 0.25
PORT_SECONDS = 15

T = TypeVar("T")


class Audience(Protocol):
    def diagnosed(self, chip: Chip, diagnosis: Diagnosis) -> None: ...

    def recovered(self, chip: Chip, what: str) -> None: ...

    def warn(self, reason: str, problem: str) -> None: ...


class ChipWatch:
    def __init__(
        self, driver: Driver, chip: Chip, cards: NodeCards, audience: Audience, directory: Path
    ) -> None:
        self._driver = driver
        self._chip = chip
        self._cards = cards
        self._audience = audience
        self._note = BootNote(directory / f"{chip.uuid}.json", Remembered)
        self._history = History(self._note.read() or Remembered(), time.monotonic())
        self._told = self._history.diagnoses(driver.fault_table)
        self._loop = asyncio.get_running_loop()
        self._stirred = asyncio.Event()
        self._unreachable = False
        self._needs_sharing = cards.slices_per_card > 1
        self._port_due = time.monotonic() + PORT_SECONDS
        cards.set_fault(chip, fault_among(self._told))

    async def run(self) -> NoReturn:
        while True:
            self._stirred.clear()
            reading = await self._read()
            self._judge(reading)
            if reading.answered and self._chip.id not in self._cards.outages:
                await self._attend()
            self._cards.set_examined(self._chip)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._stirred.wait()

    async def _read(self) -> Reading:
        try:
            reading = await self._ask(self._examine)
            if reading == NO_CONTACT:  # A chip that is merely busy can give the same error.
                await asyncio.sleep(SECOND_TRY_SECONDS)
                reading = await self._ask(self._examine)
        except DriverError as error:
            if not self._unreachable:
                self._audience.warn(
                    "DriverUnreachable",
                    f"The health of {self._chip.id} cannot be read, and is taken to be as it was: "
                    f"{error}. If this lasts, restart the agent.",
                )
            self._unreachable = True
            return Reading(answered=False)
        self._unreachable = False
        return reading

    def _examine(self) -> Reading:
        self._driver.listen(self._chip, self._hear_in_thread)
        return self._driver.examine(self._chip)

    async def _attend(self) -> None:
        if self._needs_sharing:
            self._needs_sharing = False
            await self._share()
        if time.monotonic() > self._port_due:
            self._port_due = time.monotonic() + PORT_SECONDS
            with suppress(DriverError):  # The last one stands, and the next reading says why.
                port = await self._ask(partial(self._driver.port, self._chip))
                self._cards.set_port(self._chip, port)

    async def _share(self) -> None:
        try:
            await self._ask(partial(self._driver.enable_sharing, self._chip), ROUNDS_TO_SHARE)
        except DriverError as error:
            problem = f"{self._chip.id} takes one container at a time: {error}"
            self._audience.warn("SharingUnavailable", problem)
            self._cards.set_shareable(self._chip, False)
        else:
            self._cards.set_shareable(self._chip, True)

    async def _ask(self, call: Callable[[], T], patience: int = ROUNDS_TO_ANSWER) -> T:
        """It counts rounds and not time, so that a pause of the agent is not blamed on the chip."""
        answer = asyncio.wrap_future(in_background(call))
        for rounds in itertools.count(1):
            await asyncio.wait([answer], timeout=POLL_SECONDS)
            if answer.done():
                break
            if rounds >= patience:
                self._judge(NO_ANSWER)
                self._cards.set_examined(self._chip)
        return answer.result()

    def _hear_in_thread(self, symptom: Symptom | None) -> None:
        with suppress(RuntimeError):  # The agent is stopping.
            self._loop.call_soon_threadsafe(self._hear, symptom)

    def _hear(self, symptom: Symptom | None) -> None:
        if symptom is None or self._history.hear(symptom, time.monotonic()):
            self._stirred.set()

    def _judge(self, reading: Reading) -> None:
        table, remembered = self._driver.fault_table, self._history.remembered
        self._history.observe(reading, table, time.monotonic())
        if self._history.remembered != remembered:
            self._note.write(self._history.remembered)
        if (diagnoses := self._history.diagnoses(table)) != self._told:
            self._act_on(diagnoses)

    def _act_on(self, diagnoses: list[Diagnosis]) -> None:
        before, fault = fault_among(self._told), fault_among(diagnoses)
        self._cards.set_fault(self._chip, fault)
        known = {(each.code, each.effect) for each in self._told}
        self._told = diagnoses
        for each in diagnoses:
            if (each.code, each.effect) not in known:
                self._audience.diagnosed(self._chip, each)
        if before and not before.network_only and (fault is None or fault.network_only):
            self._needs_sharing = self._cards.slices_per_card > 1  # A reset may have undone it.
            self._audience.recovered(self._chip, f"is back in service. Its fault was {before}")
        elif before and fault is None:
            self._audience.recovered(
                self._chip, f"reaches other nodes again. Its fault was {before}"
            )
