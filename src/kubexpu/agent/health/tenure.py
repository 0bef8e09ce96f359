"""How long this process's view of the drivers holds.

A library cannot be unloaded, and lists the chips that it found when it started. So the agent takes
up new chips, a new driver or none by replacing itself with a new process.
"""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import msgspec

from kubexpu.model.chips import Vendor
from kubexpu.model.units import counted
from kubexpu.vendors import handover, survey
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.resets import RESET_SECONDS, reset_gpus
from kubexpu.vendors.patience import unless_hung
from kubexpu.vendors.support import support_for
from kubexpu.waiting import at_most

HANDOVER_SECONDS = 1
LOOK_SECONDS = 5
LONGEST_PAUSE_SECONDS = 120
PROBE = "kubexpu.host.doctor.probe"
PROBE_SECONDS = 120
LONGEST_RESPITE_SECONDS = 1800
RESET_ORDER = "KUBEXPU_RESET_GPUS"
"""Tells the next process which GPUs to reset. Unlike a file, it cannot outlive the decision."""
STREAK = "KUBEXPU_RENEWALS"
"""Tells the next process how many in a row have soon made way for chips that a probe reached."""


class Tenure:
    def __init__(self, host_root: Path, state_dir: Path) -> None:
        """Make it before any driver is loaded, so that no change is missed."""
        self._root = host_root
        self._state_dir = state_dir
        self._survey = survey.Survey(host_root)
        self._editions = self._survey.editions()
        self._claim = handover.claim_driver(state_dir)
        self._began = time.monotonic()
        streak = os.environ.pop(STREAK, "")
        self._streak = int(streak) if streak.isdecimal() else 0
        self._problems: list[str] = []
        self._found: dict[str, Vendor] = {}
        self.was_reset: list[str] = []
        """The UUIDs of the GPUs that were reset just before the driver was loaded."""
        self.reset_failure: str | None = None

    def load(self, find: Callable[..., list[Driver]]) -> list[Driver]:
        """`find` is `find_drivers`. None is loaded while somebody is changing the driver."""
        if (order := os.environ.pop(RESET_ORDER, "")) and self._claim:
            self._reset(order.split(","))
        drivers = find(problems=self._problems) if self._claim else []
        inventories = [driver.inventory for driver in drivers]
        self._found = {chip.uuid: each.vendor for each in inventories for chip in each.chips}
        return drivers

    @property
    def has_cards(self) -> bool:
        """Whether or not a driver finds them."""
        return bool(self._found or self._lacking())

    def shortfalls(self) -> list[str]:
        """In words, for each vendor with more chips on the host than its driver has found."""
        found, told = list(self._found.values()), []
        for vendor, count in self._lacking().items() if self._claim else ():
            name = support_for(vendor).name
            cause = "its driver is not installed"
            if vendor in self._editions:
                cause = f"its driver finds {found.count(vendor)}"
            cause = next((each for each in self._problems if name in each), cause)
            chips = counted(count, f"{name} chip")
            told.append(f"This node has {chips}, but {cause}. The agent keeps looking.")
        return told

    async def ending(self, silent: Callable[[], Collection[str]]) -> str:
        """Returns why a new process is needed. `silent` gives the UUIDs of chips out of reach."""
        if not self._claim:
            while handover.is_wanted(self._state_dir):
                await asyncio.sleep(HANDOVER_SECONDS)
            return "to take up the driver"
        async with asyncio.TaskGroup() as tasks:
            causes = (self._until_wanted(), self._until_replaced(), self._until_more(silent))
            waits = [tasks.create_task(cause) for cause in causes]
            done, others = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for other in others:
                other.cancel()
        return done.pop().result()

    def _reset(self, uuids: list[str]) -> None:
        try:
            # A killed nvidia-smi stays for as long as the kernel has it.
            unless_hung(partial(reset_gpus, HostFiles(self._root), uuids), RESET_SECONDS + 5)
        except DriverError as error:
            self.reset_failure = f"{', '.join(uuids)} could not be reset: {error}."
        else:
            self.was_reset = uuids

    async def _until_wanted(self) -> str:
        while not handover.is_wanted(self._state_dir):
            await asyncio.sleep(HANDOVER_SECONDS)
        return "to let go of the driver"

    async def _until_replaced(self) -> str:
        last = self._editions
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            earlier, last = last, self._survey.editions()
            if self._editions != last == earlier:  # The installer seems to have finished.
                return "because the installed driver has changed"

    async def _until_more(self, silent: Callable[[], Collection[str]]) -> str:
        """A chip may answer each probe and never the agent, and each renewal withholds them all."""
        respite = min(LOOK_SECONDS * (2**self._streak - 1), LONGEST_RESPITE_SECONDS)
        await asyncio.sleep(respite)
        why = await self._until_a_probe_has_more(silent)
        is_soon = time.monotonic() < self._began + respite + 2 * PROBE_SECONDS
        os.environ[STREAK] = str(self._streak + 1 if is_soon else 0)
        return why

    async def _until_a_probe_has_more(self, silent: Callable[[], Collection[str]]) -> str:
        """A probe costs a process, so there is none without a sign, and ever fewer in vain."""
        signs, pause, due = None, 0.0, 0.0
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            lacking = {key: n for key, n in self._lacking().items() if key in self._editions}
            earlier, signs = signs, (lacking, set(silent()))
            if signs != earlier:
                pause, due = LOOK_SECONDS, 0
            if not any(signs) or time.monotonic() < due:
                continue
            answering = {uuid for each in self._editions for uuid in await _probe(self._root, each)}
            if more := len(answering - self._found.keys()):
                return f"to take up {counted(more, 'more chip')}"
            await asyncio.sleep(LOOK_SECONDS / 2)  # The chip may just have healed.
            if answering & signs[1] & set(silent()):
                return "because only a new process reaches the chips"
            due, pause = time.monotonic() + pause, min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _lacking(self) -> dict[Vendor, int]:
        found, counts = list(self._found.values()), self._survey.chip_counts()
        return {vendor: count for vendor, count in counts.items() if count > found.count(vendor)}


def start_afresh(resetting: Sequence[str] = ()) -> NoReturn:
    """The pid stays, so the container does not restart. `resetting` has the UUIDs of GPUs."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # A vendor's library may have left its devices inheritable.
            if int(descriptor.name) > 2:
                os.set_inheritable(int(descriptor.name), False)
    environment = os.environ | {RESET_ORDER: ",".join(resetting)}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


class _Answer(msgspec.Struct):
    """As much of the doctor's as matters here."""

    class Chip(msgspec.Struct):
        uuid: str
        silent: bool

    chips: list[Chip]


async def _probe(root: Path, vendor: Vendor) -> set[str]:
    """The UUIDs of the chips that answer a new process."""
    command = (sys.executable, "-P", "-m", PROBE, str(root), vendor, str(PROBE_SECONDS))
    # With no process to be had, or no answer from it, nothing is learnt.
    with suppress(OSError, ValueError):
        probe = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        try:
            output, _ = await at_most(PROBE_SECONDS, probe.communicate())
        finally:
            if probe.returncode is None:
                probe.kill()
        answer = msgspec.json.decode(output.rpartition(b"\0")[2], type=_Answer)
        return {chip.uuid for chip in answer.chips if not chip.silent}
    return set()
