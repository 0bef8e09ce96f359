"""Resets faulty chips once they, and all that a reset takes with them, are idle."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.history import QUIET_SECONDS
from kubexpu.agent.health.holds import Holds
from kubexpu.agent.health.idleness import Idleness
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.tenure import start_afresh
from kubexpu.agent.health.watch import RESETTING, ChipWatch
from kubexpu.agent.health.withdrawal import Withdrawal
from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.faults import HUNG
from kubexpu.vendors.patience import PATIENCE_SECONDS, in_background, unless_hung
from kubexpu.vendors.recall import BootNote
from kubexpu.vendors.resets import ResetPlan

MOST_TRIES = 3
HEALING_SECONDS = QUIET_SECONDS + 5
"""What a chip gets to heal by itself, before the first try and after each."""
RESET_SECONDS = 300

T = TypeVar("T")


class Resets:
    def __init__(
        self,
        cards: NodeCards,
        watches: Mapping[str, ChipWatch],
        holds: Holds,
        withdrawal: Withdrawal,
        idleness: Idleness,
        notices: Notices,
        path: Path,
    ) -> None:
        self._cards = cards
        self._watches = watches
        self._holds = holds
        self._withdrawal = withdrawal
        self._idleness = idleness
        self._notices = notices
        self._note = BootNote(path, dict[str, int])
        # All by UUID, for the present outage.
        self._tries = self._note.read() or {}
        self._due: dict[str, float] = {}
        self._waiting: dict[str, ResetPlan] = {}

    async def sweep(self, *, allowed: bool) -> None:
        chips, outages = self._cards.chips, self._cards.outages
        sick = {chips[key].uuid: chips[key] for key, it in outages.items() if it != RESETTING}
        if healed := self._tries.keys() & {
            it.uuid for it in chips.values() if it.id not in outages
        }:
            self._note_tries({key: n for key, n in self._tries.items() if key not in healed})
        now = time.monotonic()
        self._due = {uuid: self._due.get(uuid, now + HEALING_SECONDS) for uuid in sick}
        self._waiting = {uuid: plan for uuid, plan in self._waiting.items() if uuid in sick}
        for uuid, chip in sick.items() if allowed else ():
            if time.monotonic() >= self._due[uuid] and self._is_candidate(chip):
                await self._attend(chip)

    def _is_candidate(self, chip: Chip) -> bool:
        """Whoever looks into a chip that is set aside must find it as it was."""
        return chip.id in self._cards.outages and not self._holds.is_set_aside(chip)

    def _obstacle(self, plan: ResetPlan) -> str | None:
        """A process cannot replace itself while the kernel has one of its threads."""
        for chip in () if plan.perform else self._cards.chips.values():
            if any(each.code == HUNG for each in self._watches[chip.uuid].diagnoses):
                return f"a call to chip {chip.index} hangs"
        return self._idleness.obstacle(plan.chips)

    async def _attend(self, chip: Chip) -> None:
        if (tries := self._tries.get(chip.uuid, 0)) >= MOST_TRIES:
            if tries == MOST_TRIES:
                self._count_try([chip])  # So that it is said once.
                news = (
                    f"is still faulty after {tries} resets. Reboot the node, or replace the card."
                )
                self._notices.tell(chip, "ChipResetFailed", news)
            return
        if (earlier := self._waiting.pop(chip.uuid, None)) and self._obstacle(earlier):
            self._waiting[chip.uuid] = earlier
            return
        try:
            plan = await _call(partial(self._cards.driver_of(chip.id).plan_reset, chip))
        except DriverError as error:
            self._count_try([chip])
            self._fail(chip, error)
            self._due[chip.uuid] = time.monotonic() + HEALING_SECONDS
            return
        if obstacle := self._obstacle(plan):
            self._waiting[chip.uuid] = plan
            news = f"will be reset once idle{_along(chip, plan)}. Now {obstacle}."
            self._notices.tell(chip, "ChipResetWaiting", news, warning=False)
            return
        await self._try(chip, plan)
        self._due |= {each.uuid: time.monotonic() + HEALING_SECONDS for each in plan.chips}

    async def _try(self, chip: Chip, plan: ResetPlan) -> None:
        withheld = plan.chips if plan.perform else list(self._cards.chips.values())
        async with self._withdrawal.of(withheld, f"for a reset of chip {chip.index}") as is_known:
            is_fresh = is_known and await self._idleness.look_again(plan.chips)
            # Nothing is awaited from this check until the chips refuse every container.
            if not (is_fresh and self._is_candidate(chip)) or self._obstacle(plan):
                return
            # It counts before it is made, in case it takes the agent down.
            self._count_try([each for each in plan.chips if each.id in self._cards.outages])
            watches = [self._watches[each.uuid] for each in plan.chips]
            for watch in watches:
                watch.suspend()
            attempt = f"in try {self._tries[chip.uuid]} of {MOST_TRIES}"
            news = f"is being reset{_along(chip, plan)}, {attempt}."
            self._notices.tell(chip, "ChipReset", news, warning=False)
            was_reset = await self._perform(chip, plan)
            for watch in watches:
                watch.resume(was_reset=was_reset)

    async def _perform(self, chip: Chip, plan: ResetPlan) -> bool:
        try:
            if plan.perform is None:
                if self._note.read() != self._tries:
                    raise DriverError("the disk does not take the count of tries")
                await self._notices.flush()
                start_afresh(resetting=[each.uuid for each in plan.chips])
            await _call(plan.perform, RESET_SECONDS)
        except DriverError as error:
            self._fail(chip, error)
            return False
        return True

    def _fail(self, chip: Chip, error: DriverError) -> None:
        self._notices.tell(chip, "ChipResetFailed", f"could not be reset: {error}.")

    def _count_try(self, chips: Sequence[Chip]) -> None:
        tried = {chip.uuid: self._tries.get(chip.uuid, 0) + 1 for chip in chips}
        self._note_tries(self._tries | tried)

    def _note_tries(self, tries: dict[str, int]) -> None:
        self._tries = tries
        self._note.write(tries)


async def _call(call: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    return await asyncio.wrap_future(in_background(partial(unless_hung, call, seconds)))


def _along(chip: Chip, plan: ResetPlan) -> str:
    others = [str(each.index) for each in plan.chips if each.uuid != chip.uuid]
    return f", with chip{'s' * (len(others) > 1)} {', '.join(others)}" if others else ""
