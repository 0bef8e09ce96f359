"""Every call that reads or changes how one chip is divided."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from kubexpu.agent.splits.intents import Intent, Intents
from kubexpu.model.chips import Chip
from kubexpu.model.partitions import Capacity, Division, Partition
from kubexpu.model.regimes import Cut, Cutter
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.partitioning import InUseError, NoRoomError, Partitioner
from kubexpu.vendors.patience import in_background

GAUGE = "gauge"
"""Stands for the claim of a vNPU that is made only to be measured."""
NO_VNPUS = "the driver makes no vNPUs here, as on a 910 in SMP mode or in a virtual machine"

T = TypeVar("T")

log = logging.getLogger(__name__)


class Survey(Struct, frozen=True, kw_only=True):
    divided: bool = False
    """An operator has split the chip."""
    static: tuple[Partition, ...] = ()
    made: dict[str, Partition] = {}
    """The agent's own, by claim."""
    total: Capacity = Capacity()


class Workshop:
    """One caller at a time may use it, and must not be cancelled: a call to the driver goes on."""

    def __init__(self, chip: Chip, partitioner: Partitioner, intents: Intents) -> None:
        self._chip = chip
        self._partitioner = partitioner
        self._intents = intents

    async def survey(self) -> Survey:
        if not await _ask(self._partitioner.is_split, self._chip):
            return Survey()
        division = await self.division()
        partitions = division.partitions
        made = {each.claim: found for each in self._own() if (found := each.among(partitions))}
        static = tuple(each for each in partitions if each not in made.values())
        return Survey(
            divided=bool(static or not made), static=static, made=made, total=division.total
        )

    async def division(self) -> Division:
        return await _ask(self._partitioner.division, self._chip)

    async def prepare(self) -> None:
        await _ask(self._partitioner.prepare, self._chip)

    async def make(self, claim: str, template: str) -> Partition:
        """The claim's vNPU, which is made unless it is there."""
        division = await self.division()
        for intent in (each for each in self._own() if each.claim == claim):
            if found := intent.among(division.partitions):
                return found
            self._intents.remove(intent)  # A reboot or a reset has ended it.
        await self.prepare()
        slots = {
            slot for shape in division.shapes if shape.name == template for slot in shape.slots
        }
        if not (slots := slots - {intent.slot for intent in self._own()}):
            raise NoRoomError(f"{self._chip.id} has no room for a vNPU of {template}")
        # The driver gives an operator the lowest, so nobody races for the highest.
        intent = Intent(chip=self._chip.index, slot=max(slots), claim=claim, template=template)
        self._intents.add(intent)
        try:
            made = await _ask(self._partitioner.create, self._chip, template, intent.slot)
        except (NoRoomError, InUseError):  # After any other error it may yet come to exist.
            if not intent.among((await self.division()).partitions):
                self._intents.remove(intent)
            raise
        log.info("made %s", made.id)
        return made

    async def sweep(self, is_wanted: Callable[[str], bool]) -> None:
        """Destroys those of the agent's vNPUs whose claims are over, unless a process holds on."""
        for intent in self._own():
            if is_wanted(intent.claim):
                continue
            if found := intent.among((await self.division()).partitions):
                try:
                    await _ask(self._partitioner.destroy, found)
                except InUseError:
                    continue
                log.info("destroyed %s", found.id)
            self._intents.remove(intent)

    async def gauge(self) -> Cutter:
        """Makes one vNPU of each template on the idle chip, as the driver tells of no others."""
        idle, cuts = await self.division(), []
        for shape in idle.shapes:
            try:
                made = await self.make(GAUGE, shape.name)
            except InUseError:
                raise
            except DriverError as error:
                refusal = error
                log.warning("the template %s is left out: %s", shape.name, error)
            else:
                cuts.append(Cut(name=shape.name, resource=shape.resource, takes=made.takes))
            finally:
                await self.sweep(lambda claim: claim != GAUGE)
            if any(intent.claim == GAUGE for intent in self._own()):
                raise InUseError(f"a process has opened a vNPU on {self._chip.id}")
        if not cuts:
            raise refusal if idle.shapes else DriverError(NO_VNPUS)
        most = max(len(shape.slots) for shape in idle.shapes)
        return Cutter(total=idle.free, cuts=tuple(cuts), most=most)

    def _own(self) -> list[Intent]:
        return self._intents.on(self._chip.index)


async def _ask(call: Callable[..., T], *arguments: object) -> T:
    return await asyncio.wrap_future(in_background(lambda: call(*arguments)))
