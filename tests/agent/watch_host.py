"""Watches the chips under a root as the agent does, and prints each change as a line of JSON."""

import asyncio
import sys
from pathlib import Path

import msgspec

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health import watch
from kubexpu.vendors.discovery import find_drivers


def emit(**fields):
    print(msgspec.json.encode(fields).decode(), flush=True)


class Printer:
    def diagnosed(self, chip, diagnosis):
        emit(notice=[chip.index, diagnosis.code, diagnosis.effect])

    def recovered(self, chip, what):
        emit(notice=[chip.index, "recovered"])

    def warn(self, reason, problem):
        emit(notice=[reason, problem])


async def main(root, state):
    watch.PORT_SECONDS = 1
    (driver,) = find_drivers(root, notes=state / "chips")
    cards = NodeCards([driver], 20)

    def report():
        faults = {cards.chips[key].index: fault for key, fault in cards.faults.items()}
        emit(faults=faults, inventory=cards.inventories[0])

    async with asyncio.TaskGroup() as tasks:
        for chip in driver.inventory.chips:
            tasks.create_task(watch.ChipWatch(driver, chip, cards, Printer(), state).run())
        await cards.examined.wait()
        cards.follow(report)


asyncio.run(main(*map(Path, sys.argv[1:])))
