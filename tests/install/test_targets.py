"""What verify makes of a node whose chips are all held."""

import pytest

from kubexpu.host.verify.cluster.targets import Target
from kubexpu.host.verify.report import Verdict
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Fault, Node, NodeReport
from kubexpu.model.coexistence import FOREIGN, INHERITED


@pytest.mark.parametrize(
    ("code", "verdict"),
    [(FOREIGN, Verdict.NOT_CHECKED), (INHERITED, Verdict.NOT_CHECKED), ("79", Verdict.FAILED)],
)
def test_another_plugins_cards_are_no_failure(code, verdict):
    chip = Chip(id="GPU-0", index=0, uuid="GPU-0", model="A100", memory_mib=81920)
    cards = Inventory(vendor=Vendor.NVIDIA, server="any", resource="nvidia.com/gpu", chips=(chip,))
    report = NodeReport(inventories=(cards,), holds={chip.id: Fault(code=code, meaning="held")})
    target = Target(node=Node(name="n", report=report), inventory=cards, agent=None)
    assert target.judge().verdict is verdict
