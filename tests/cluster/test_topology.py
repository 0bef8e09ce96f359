import pytest

from cluster.harness import GPU, IDLE, STOCK, assignment, container, pod
from cluster.nodes import ASCEND_310, RTX_2080

ASCEND_310_CHIPS = "huawei.com/Ascend310"


@pytest.mark.slow
def test_gpus_of_one_numa_node_go_together_under_either_scheduler(space, sandbox):
    space.create(pod("single", container({GPU: 1}, IDLE), on=RTX_2080))
    space.started("single")
    space.create(pod("pair", container({GPU: 2}, IDLE), on=RTX_2080, labels=STOCK))
    assert space.started("pair")["spec"]["schedulerName"] == "default-scheduler"
    uuids = [chip.uuid for chip in sandbox.accounts(RTX_2080)]
    assert assignment(space.get("single"))["main"] == uuids[:1]
    seen = space.shell("pair", "nvidia-smi -L")
    assert [uuid for uuid in uuids if uuid in seen] == uuids[2:]


@pytest.mark.slow
def test_the_card_strategy_keeps_a_pod_on_one_310_card(space):
    def create(name, chips, strategy):
        main = container({ASCEND_310_CHIPS: chips}, IDLE)
        space.create(pod(name, main, on=ASCEND_310, labels={"npu-310-strategy": strategy}))

    def chips_of(name):
        chip_ids = assignment(space.started(name))["main"]
        return [int(chip_id.removeprefix("Ascend310-")) for chip_id in chip_ids]

    create("first", 3, "card")
    assert chips_of("first") == [0, 1, 2]
    create("second", 3, "card")
    assert chips_of("second") == [4, 5, 6]
    create("waiting", 2, "card")
    space.told("waiting", "needs 2 chips on 1 card; the chips with room (3, 7) do not form that")
    create("loose", 2, "chip")
    assert chips_of("loose") == [3, 7]
