"""Chips going into hard mode and back, on simulated servers with no cluster."""

import asyncio
from pathlib import Path

from simcard.rig import MIB, Host, background, isolated
from simcard.runtimes import Cann, allocate

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.ledger import ContainerGrant, Grant, Ledger
from kubexpu.agent.settings import Settings
from kubexpu.agent.sharing import read_sharing
from kubexpu.agent.splits import keeper, modes, vacancies
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.splits.workshop import Workshop
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Fault, NodeReport
from kubexpu.model.usage import Usage
from kubexpu.sandbox import cards
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import DriverError

HARD = {"kubexpu.io/split-mode": "hard"}


class Node(Host):
    def __init__(self, directory, model):
        super().__init__(directory, model)
        vacancies.QUIET_SECONDS = modes.QUIET_SECONDS = keeper.POLL_SECONDS = 0.02
        keeper.UNSETTLED_SECONDS, keeper.HELD_POLL_SECONDS = 0.02, 0.2
        (self.driver,) = find_drivers(self.root)
        self.cards, self.booked, self.warnings = NodeCards([self.driver], 20), {}, []
        settings = Settings(
            node="node",
            kubeconfig=None,
            cce_names=False,
            slices_per_card=20,
            driver_files=(),
            host_root=self.root,
            kubelet_dir=Path(),
            state_dir=directory,
        )
        self.ledger = Ledger(directory / "ledger")
        self.offers = Offers(settings, self.cards, self.ledger)
        self.offers.claims = set()
        self.keeper = keeper.SplitKeeper(
            self.cards,
            self.offers,
            booked=lambda: self.booked,
            published=lambda: NodeReport(withheld=tuple(self.offers.leaving())),
            changed=self.offers.refresh,
            warn=lambda *warning: self.warnings.append(": ".join(warning)),
        )
        self.loop = asyncio.new_event_loop()
        self.task = self.loop.create_task(self.keeper.run())

    def with_labels(self, labels, until):
        async def run():
            await self.keeper.surveyed()
            self.cards.share(read_sharing(labels))
            self.keeper.follow_labels()
            self.offers.refresh()
            while not until():
                assert not self.task.done(), self.task.result()
                await asyncio.sleep(0.01)

        self.loop.run_until_complete(asyncio.wait_for(run(), 30))

    def hard(self):
        return [chip.index for chip in self.offers.inventories[0].chips if chip.cutter]


@isolated
def test_a_die_waits_for_the_slices_on_the_other_die_of_its_card(tmp_path):
    node = Node(tmp_path, "910c")
    for chip in node.driver.inventory.chips:
        node.driver.enable_sharing(chip)
    node.booked = {"Ascend910-1": Usage(slices=1), "Ascend910-5": Usage(whole=1)}
    node.with_labels(HARD, lambda: len(node.hard()) == 13)
    assert set(range(16)) - set(node.hard()) == {0, 1, 5}
    assert [chip.index for chip in cards.accounts(node.state) if chip.share_enabled] == [0, 1]
    assert {chip.max_slices for chip in node.offers.reported()[0].chips} == {0}
    assert node.offers.slots()["huawei.com/npu-core"] == 16 * 24

    node.with_labels({}, lambda: not node.offers.closed)
    assert not node.hard()
    assert all(chip.share_enabled and not chip.partitions for chip in cards.accounts(node.state))
    assert "huawei.com/npu-core" not in node.offers.slots()
    assert not node.warnings


@isolated
def test_a_chip_that_cannot_be_measured_is_named_and_stays_whole(tmp_path):
    node = Node(tmp_path, "910b")
    node.booked = {f"Ascend910-{n}": Usage(whole=1) for n in range(1, 8)}
    with background(lambda: allocate(Cann(node), MIB)):
        node.with_labels(HARD, lambda: node.warnings)
    (warning,) = node.warnings
    assert warning.startswith("HardModeUnavailable: Ascend910B3 chips cannot go into hard mode")
    assert "a process is using the whole chip" in warning
    assert not node.hard()
    assert not node.offers.withheld()


@isolated
def test_a_chip_that_hangs_as_it_is_measured_keeps_no_other_soft(tmp_path):
    node, gauge = Node(tmp_path, "910b"), Workshop.gauge

    async def hang_once(_):
        Workshop.gauge = gauge
        (chip,) = (node.cards.chips[each] for each in node.offers.leaving())
        node.cards.set_fault(chip, Fault(code="hung", meaning="it does not answer"))
        await asyncio.Event().wait()

    Workshop.gauge = hang_once
    node.with_labels(HARD, lambda: len(node.hard()) == 7)
    assert len(node.offers.leaving()) == 1


@isolated
def test_a_tenant_of_one_die_keeps_only_its_own_card_soft(tmp_path):
    node = Node(tmp_path, "910c")
    for chip in node.driver.inventory.chips:
        node.driver.enable_sharing(chip)
    node.booked = {f"Ascend910-{n}": Usage(whole=1) for n in range(16) if n != 1}
    gauge = Workshop.gauge

    async def then_free_the_others(workshop):
        node.booked = {"Ascend910-0": Usage(whole=1)}
        return await gauge(workshop)

    Workshop.gauge = then_free_the_others
    with background(lambda: allocate(Cann(node), MIB)):
        node.with_labels(HARD, lambda: node.hard() == list(range(2, 16)))
    assert not node.warnings


@isolated
def test_a_disk_that_takes_no_note_is_named(tmp_path):
    node = Node(tmp_path, "910b")
    (tmp_path / "made").touch()
    node.with_labels(HARD, lambda: node.warnings)
    assert node.warnings[0].startswith("HardModeUnavailable")
    assert str(tmp_path / "made") in node.warnings[0]
    assert not any(chip.partitions for chip in cards.accounts(node.state))


@isolated
def test_a_vnpu_that_will_not_go_keeps_no_neighbour_from_starting(tmp_path):
    node = Node(tmp_path, "910b")
    node.with_labels(HARD, lambda: len(node.hard()) == 8)
    chip = node.offers.inventories[0].chips[0]

    def refuse(*_):
        raise DriverError("no")

    type(node.driver.partitioner).destroy = refuse
    for claim in ("ended", "next"):
        node.offers.claims = {claim}
        node.loop.run_until_complete(node.keeper.make(chip, claim, chip.cutter.cuts[0]))
    assert node.offers.vnpu_of("next")
    assert node.offers.leftovers()[chip.id].slices == 1


@isolated
def test_partitions_cut_under_a_pod_wait_for_it_to_end(tmp_path):
    node = Node(tmp_path, "910b")
    chip = node.driver.inventory.chips[0]
    whole = {"main": ContainerGrant(reference="r", vendor=Vendor.ASCEND, chips=(chip.id,))}
    node.ledger.record(Grant(pod_uid="u", pod="p", containers=whole, booking={}))
    node.with_labels({}, lambda: True)
    made = node.driver.partitioner.create(chip, "vir05_1c_16g")
    node.with_labels({}, lambda: node.offers.static)
    assert node.offers.barred() == {made.id}
    node.ledger.release("u")
    assert not node.offers.barred()


@isolated
def test_chips_with_no_templates_stay_soft_and_say_so(tmp_path):
    node = Node(tmp_path, "310")
    node.with_labels(HARD, lambda: node.warnings)
    assert node.warnings[0].startswith("BadLabel: Hard mode needs Ascend chips with vNPU templates")
    assert {chip.max_slices for chip in node.offers.reported()[0].chips} == {20}


@isolated
def test_mig_strategies(tmp_path):
    node = Node(tmp_path, "a100")
    gpu, partitioner = node.driver.inventory.chips[0], node.driver.partitioner
    partitioner.prepare(gpu)
    partitioner.create(gpu, "3g.40gb")

    def names(strategy, count):
        node.with_labels({}, lambda: len(node.offers.static) == count)
        node.with_labels({"kubexpu.io/mig-strategy": strategy}, lambda: True)
        return [each.resource.partition("/")[2] for each in node.offers.partitions]

    assert (names("none", 1), len(node.offers.withheld())) == ([], 1)
    assert (names("single", 1), len(node.offers.withheld())) == (["gpu"], 8)
    partitioner.create(gpu, "1g.10gb")
    assert (names("single", 2), len(node.offers.withheld())) == (["mig-1g.10gb", "mig-3g.40gb"], 1)
    assert "single needs one profile, and the node has 1g.10gb, 3g.40gb" in node.warnings[0]


@isolated
def test_a_passing_fault_while_a_chip_is_measured_loses_no_template(tmp_path):
    node, make = Node(tmp_path, "910b"), Workshop.make

    async def fail_once(*_):
        Workshop.make = make
        raise DriverError("the chip is not ready yet")

    Workshop.make = fail_once
    node.with_labels(HARD, lambda: len(node.hard()) == 8)
    assert len(node.offers.inventories[0].chips[0].cutter.cuts) == 2
