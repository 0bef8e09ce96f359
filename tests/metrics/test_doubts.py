"""What the page leaves out when the agent cannot be sure."""

from placement.limited import npus

from kubexpu.agent.health.processes import Process
from kubexpu.agent.ledger import ContainerGrant, Grant, Ledger
from kubexpu.agent.metrics import page as writer
from kubexpu.agent.metrics.accounts import Sample
from kubexpu.agent.metrics.history import History
from kubexpu.agent.metrics.names import npu, own
from kubexpu.agent.metrics.tenants import Tenants
from kubexpu.agent.metrics.views import ChipView, NodeView
from kubexpu.model.chips import Vendor
from kubexpu.model.usage import IDLE, Usage
from kubexpu.vendors.sensors import Measurement, Nameplate
from metrics.pages import Page

CHIP = npus("n").report.inventories[0].chips[0]


def page_of(processes, card=None):
    measurement = Measurement(figures={}, supported=frozenset())
    chip = ChipView(
        chip=CHIP,
        vendor=Vendor.ASCEND,
        nameplate=Nameplate(card=card),
        booked=IDLE,
        is_healthy=True,
        fault=None,
        hold=None,
        diagnoses=(),
        fault_counts={},
        age_seconds=0,
        problem=None,
        sample=Sample(time=0, measurement=measurement, tenants=(), tallies={}, processes=processes),
        supported=None,
        history=History(),
        tenants=(),
    )
    page, node = writer.Page(), NodeView(name="n", address="", version="1", chips=[chip])
    own.write(page, node, {})
    npu.write(page, node)
    return Page(page.encode().decode())


def test_memory_is_not_called_ownerless_where_no_owner_can_be_seen():
    seen = page_of([Process(pid=7, memory_bytes=9, name="python")])
    assert (seen.chip("attribution_working"), seen.chip("unattributed_memory_bytes")) == (1, 9)
    blind = page_of([Process(pid=7, memory_bytes=9)])
    assert (blind.chip("attribution_working"), blind.chip("unattributed_memory_bytes")) == (0, None)


def test_cards_are_counted_only_once_each_chip_has_named_its_own():
    assert page_of([]).value("machine_card_nums") is None
    assert page_of([], card=0).value("machine_card_nums") == 1


def test_of_two_pods_with_one_name_on_a_chip_the_living_one_has_the_series(tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    for uid, name in (("old", "web-0"), ("new", "web-0"), ("other", "web-1")):
        main = ContainerGrant(reference=uid, vendor=Vendor.ASCEND, chips=(CHIP.id,))
        booking = {CHIP.id: Usage(slices=1)}
        ledger.record(
            Grant(pod_uid=uid, pod=f"team/{name}", containers={"main": main}, booking=booking)
        )
    for living in ("old", "new"):
        tenants = Tenants(ledger, {living: None})
        assert {each.pod_uid for each in tenants.named_on(CHIP)} == {living, "other"}
        assert len(tenants.on(CHIP)) == 3
