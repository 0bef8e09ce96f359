"""The agent's own vNPUs, on a simulated chip, with the agent dying at each step."""

import asyncio
import itertools
import os

import pytest
from simcard.rig import MIB, Host, background, isolated
from simcard.runtimes import Cann, allocate

from kubexpu.agent.splits.intents import Intents
from kubexpu.agent.splits.workshop import Workshop
from kubexpu.sandbox import cards
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.partitioning import InUseError, NoRoomError

DIED = 9


class Bench(Host):
    def __init__(self, directory, model="310p"):
        super().__init__(directory, model)
        (self.driver,) = find_drivers(self.root)
        self.chip, self.notes = self.driver.inventory.chips[0], directory / "made"

    def workshop(self, partitioner=None):
        """As an agent that has just started has it."""
        return Workshop(self.chip, partitioner or self.driver.partitioner, Intents(self.notes))

    def operator_makes(self, template, slot=None):
        self.driver.partitioner.prepare(self.chip)
        return self.driver.partitioner.create(self.chip, template, slot)

    def on_chip(self):
        return {each.serial: each.template for each in cards.accounts(self.state)[0].partitions}

    def dies_at(self, step, work):
        """Whether an agent that does the work got as far as that step."""
        if (pid := os.fork()) == 0:
            try:
                asyncio.run(work(self.workshop(Mortal(self.driver.partitioner, step))))
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, DIED)
        return status == DIED


class Mortal:
    """The steps are the moments before and after each call to the driver."""

    def __init__(self, partitioner, last_step):
        self._partitioner, self._steps_left = partitioner, last_step

    def __getattr__(self, name):
        def call(*arguments):
            self._step()
            result = getattr(self._partitioner, name)(*arguments)
            self._step()
            return result

        return call

    def _step(self):
        if not self._steps_left:
            os._exit(DIED)
        self._steps_left -= 1


async def lifetime(workshop):
    await workshop.make("claim", "vir02")
    await workshop.sweep(lambda _: False)


@pytest.mark.parametrize("pod_lives", [True, False])
@isolated
def test_wherever_the_agent_dies_it_finds_its_own_and_leaves_the_operators(tmp_path, pod_lives):
    bench = Bench(tmp_path)
    static = bench.operator_makes("vir02")
    operators, half_done = bench.on_chip(), 0
    for step in itertools.takewhile(lambda n: bench.dies_at(n, lifetime), itertools.count()):
        left, workshop = bench.on_chip(), bench.workshop()
        half_done += left != operators
        assert asyncio.run(workshop.survey()).static == (static,), step
        if pod_lives:
            asyncio.run(workshop.sweep(lambda _: True))
            asyncio.run(workshop.make("claim", "vir02"))
            assert len(bench.on_chip()) == 2
            assert left.items() <= bench.on_chip().items()
        asyncio.run(workshop.sweep(lambda _: False))
        assert bench.on_chip() == operators
        assert not list(Intents(bench.notes))
    assert half_done >= 3


@isolated
def test_measuring_leaves_nothing_behind_wherever_it_stops(tmp_path):
    bench = Bench(tmp_path, "910b")
    for _ in itertools.takewhile(lambda n: bench.dies_at(n, Workshop.gauge), itertools.count()):
        asyncio.run(bench.workshop().sweep(lambda _: False))
        assert not bench.on_chip()
    cutter = asyncio.run(bench.workshop().gauge())
    quarter, _ = cutter.cuts
    assert quarter.name == "vir05_1c_16g"
    assert quarter.takes.memory_mib == cutter.total.memory_mib // 4 < 16 * 1024


@pytest.mark.parametrize(("model", "most"), [("310p", 7), ("910", 16), ("910b-box16", 6)])
@isolated
def test_a_chip_is_filled_with_ids_and_sizes_that_its_driver_has(tmp_path, model, most):
    bench = Bench(tmp_path, model)
    cutter = asyncio.run(bench.workshop().gauge())
    smallest = cutter.cuts[0]
    for n in range(most):
        asyncio.run(bench.workshop().make(f"claim{n}", smallest.name))
    made = cards.accounts(bench.state)[0].partitions
    assert len(made) == most <= cutter.most
    assert 0.9 < smallest.takes.memory_mib * MIB / made[0].memory_bytes <= 1
    assert most * smallest.takes.memory_mib <= cutter.total.memory_mib <= 64 * 1024
    assert most * smallest.takes.cpus <= cutter.total.cpus <= 7


@isolated
def test_what_an_operator_made_in_its_slot_after_a_reboot_is_not_taken_for_its_own(tmp_path):
    bench = Bench(tmp_path)
    own = asyncio.run(bench.workshop().make("claim", "vir02"))
    bench.driver.partitioner.destroy(own)
    static = bench.operator_makes("vir01", own.slot)
    assert asyncio.run(bench.workshop().make("claim", "vir02")).slot != static.slot
    asyncio.run(bench.workshop().sweep(lambda _: False))
    assert list(bench.on_chip().values()) == ["vir01"]


@isolated
def test_a_refusal_leaves_no_note(tmp_path):
    bench = Bench(tmp_path)
    bench.driver.partitioner.prepare(bench.chip)
    with background(lambda: allocate(Cann(bench), MIB)), pytest.raises(InUseError):
        asyncio.run(bench.workshop().make("claim", "vir04"))
    bench.operator_makes("vir04")
    with pytest.raises(NoRoomError):
        asyncio.run(bench.workshop().make("claim", "vir04"))
    assert not list(Intents(bench.notes))
