"""Follows one chip: its health, its processes, its address and its sharing.

Calls to the driver are made in a thread of the chip's own, so one that hangs stops no other chip.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol, TypeVar

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.history import History, Remembered, fault_among
from kubexpu.agent.health.processes import Census, read_processes
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Fault
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.faults import NO_ANSWER, NO_CONTACT, Diagnosis, Reading, Symptom
from kubexpu.vendors.patience import Errands
from kubexpu.vendors.recall import BootNote

POLL_SECONDS = 1
ROUNDS_TO_ANSWER = 3
ROUNDS_TO_LIST = 10
ROUNDS_TO_SHARE = 15
SECOND_TRY_SECONDS = 0.25
CENSUS_SECONDS = 3
PORT_SECONDS = 15

RESETTING = Fault(code="resetting", meaning="the agent is resetting it")

T = TypeVar("T")


class Audience(Protocol):
    def diagnosed(self, chip: Chip, diagnosis: Diagnosis) -> None: ...

    def recovered(self, chip: Chip, what: str) -> None: ...

    def warn(self, reason: str, problem: str) -> None: ...


class ChipWatch:
    def __init__(
        self,
        driver: Driver,
        chip: Chip,
        cards: NodeCards,
        audience: Audience,
        directory: Path,
        census: Census | None = None,
        on_outage: Callable[[Chip, Fault], None] = lambda *_: None,
    ) -> None:
        self.silent_since: float | None = None
        """Since when the driver has answered with errors in place of readings."""
        self._driver = driver
        self._chip = chip
        self._cards = cards
        self._audience = audience
        self._census = census or Census()
        self._on_outage = on_outage
        self._note = BootNote(directory / f"{chip.uuid}.json", Remembered)
        self._history = History(self._note.read() or Remembered(), time.monotonic())
        self._told = self._history.diagnoses(driver.fault_table)
        self._loop = asyncio.get_running_loop()
        self._stirred = asyncio.Event()
        self._rounds_left: int | None = None
        """For the call that is under way."""
        self._unreachable = self._unshareable = self._suspended = False
        self._needs_sharing = True
        self._census_due = 0.0
        self._port_due = time.monotonic() + PORT_SECONDS
        cards.set_fault(chip, fault_among(self._told))

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """The present ones, worst first."""
        return self._told

    async def run(self) -> NoReturn:
        self._beat()
        try:
            with closing(Errands()) as self._errands:
                while True:
                    await self._stirred.wait()
                    self._stirred.clear()
                    if not self._suspended:
                        await self._round()
        finally:
            self._next_beat.cancel()

    def suspend(self) -> None:
        """For a reset: no container starts on the chip, and its silence is not held against it."""
        self._suspended, self.silent_since = True, None
        self._census.forget(self._chip)
        self._cards.set_fault(self._chip, RESETTING)

    def resume(self, *, was_reset: bool) -> None:
        self._suspended, self._needs_sharing = False, True
        if was_reset:
            self._history.note_reset(time.monotonic())
        if _is_outage(fault := fault_among(self._told)):
            self._cards.set_fault(self._chip, fault)
        self._stirred.set()

    def pardon(self) -> None:
        """Ends the faults that wait for a reset, on an operator's word."""
        self._history.forget_events()
        self._stirred.set()

    def _beat(self) -> None:
        """Patience is in beats and not in time, so a pause of the agent is not blamed on the chip.

        All chips beat on the full second, so the agent wakes once for them all.
        """
        now = time.monotonic()
        self._beat_due = (round(now / POLL_SECONDS) + 1) * POLL_SECONDS
        self._next_beat = self._loop.call_later(self._beat_due - now, self._beat)
        if self._rounds_left is None:
            self._stirred.set()
            return
        self._rounds_left -= 1
        if self._rounds_left <= 0:
            self._judge(NO_ANSWER)
            self._cards.set_examined(self._chip)

    async def _round(self) -> None:
        reading = await self._read()
        self._judge(reading)
        now = time.monotonic()
        self.silent_since = None if reading.answered else self.silent_since or now
        if reading.answered and now >= self._census_due:
            self._census_due = now - now % CENSUS_SECONDS + CENSUS_SECONDS
            await self._count_processes()
        if reading.answered and not _is_outage(fault_among(self._told)):
            await self._attend()
        if not self._suspended:  # After a reset, the chip returns only with its sharing on.
            self._cards.set_fault(self._chip, fault_among(self._told))
        self._cards.set_examined(self._chip)

    async def _read(self) -> Reading:
        try:
            reading = await self._ask(self._examine)
            if reading == NO_CONTACT:  # A chip that is merely busy can give the same error.
                await asyncio.sleep(SECOND_TRY_SECONDS)
                reading = await self._ask(self._examine)
        except DriverError as error:
            if not (self._unreachable or self._suspended):
                self._audience.warn(
                    "DriverUnreachable",
                    f"The health of {self._chip.id} cannot be read, and is taken to be as it was: "
                    f"{error}. The agent loads the driver anew if that helps.",
                )
            self._unreachable = True
            return Reading(answered=False)
        self._unreachable = False
        return reading

    def _examine(self) -> Reading:
        self._driver.listen(self._chip, self._hear_in_thread)
        return self._driver.examine(self._chip)

    async def _count_processes(self) -> None:
        earlier = self._census.latest.get(self._chip.uuid, ())
        read = partial(read_processes, self._driver, self._chip, earlier)
        try:
            self._census.record(self._chip, await self._ask(read, ROUNDS_TO_LIST))
        except DriverError:
            self._census.forget(self._chip)

    async def _attend(self) -> None:
        is_due = time.monotonic() > self._port_due
        # A reset by hand turns sharing off, and may be too brief for a reading to show.
        if self._chip.id in self._cards.foreign:
            self._needs_sharing = True
        elif self._cards.slices_per_card > 1 and (is_due or self._needs_sharing):
            self._needs_sharing = False
            await self._share()
        if is_due:
            self._port_due = time.monotonic() + PORT_SECONDS
            with suppress(DriverError):  # The last one stands, and the next reading says why.
                port = await self._ask(partial(self._driver.port, self._chip))
                self._cards.set_port(self._chip, port)

    def _enable_sharing(self) -> None:
        """A chip that has partitions, or is to make them, must have it off."""
        if not (self._cards.is_split(self._chip) or self._driver.partitioner.is_split(self._chip)):
            self._driver.enable_sharing(self._chip)

    async def _share(self) -> None:
        try:
            await self._ask(self._enable_sharing, ROUNDS_TO_SHARE)
        except DriverError as error:
            if not self._unshareable:
                problem = f"{self._chip.id} takes one container at a time: {error}"
                self._audience.warn("SharingUnavailable", problem)
            self._unshareable = True
        else:
            self._unshareable = False
        self._cards.set_shareable(self._chip, not self._unshareable)

    async def _ask(self, call: Callable[[], T], patience: int = ROUNDS_TO_ANSWER) -> T:
        is_late = self._beat_due - time.monotonic() < POLL_SECONDS / 2
        self._rounds_left = patience + is_late
        try:
            return await self._errands.run(call)
        finally:
            self._rounds_left = None

    def _hear_in_thread(self, symptom: Symptom | None) -> None:
        with suppress(RuntimeError):  # The agent is stopping.
            self._loop.call_soon_threadsafe(self._hear, symptom)

    def _hear(self, symptom: Symptom | None) -> None:
        if self._suspended:
            return
        if symptom is None or self._history.hear(symptom, time.monotonic()):
            self._stirred.set()

    def _judge(self, reading: Reading) -> None:
        if self._suspended:
            return
        if not reading.answered:
            self._census.forget(self._chip)
        table, remembered = self._driver.fault_table, self._history.remembered
        self._history.observe(reading, table, time.monotonic())
        if self._history.remembered != remembered:
            self._note.write(self._history.remembered)
        if (diagnoses := self._history.diagnoses(table)) != self._told:
            self._act_on(diagnoses)

    def _act_on(self, diagnoses: list[Diagnosis]) -> None:
        before, fault = fault_among(self._told), fault_among(diagnoses)
        if _is_outage(fault):
            self._cards.set_fault(self._chip, fault)
        known = {(each.code, each.effect) for each in self._told}
        self._told = diagnoses
        for each in diagnoses:
            if (each.code, each.effect) not in known:
                self._audience.diagnosed(self._chip, each)
        if fault and _is_outage(fault) and not _is_outage(before):
            self._on_outage(self._chip, fault)
        elif _is_outage(before) and not _is_outage(fault):
            self._needs_sharing = True  # A reset may have undone it.
            hold = self._cards.holds.get(self._chip.id)
            state = f"has healed, but is {hold.code}" if hold else "is back in service"
            self._audience.recovered(self._chip, f"{state}. Its fault was {before}")
        elif before and fault is None:
            self._audience.recovered(
                self._chip, f"reaches other nodes again. Its fault was {before}"
            )


def _is_outage(fault: Fault | None) -> bool:
    return fault is not None and not fault.network_only
