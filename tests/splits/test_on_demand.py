"""vNPUs that the agent makes and destroys, judged by the chips' own accounts."""

import pytest
from cluster.harness import IDLE, STOCK, Refused, assignment, container, eventually, pod, vnpu

from splits.nodes import (
    CORES,
    DUO,
    MODE,
    OLD_910B,
    allocatable,
    busy,
    modes,
    partitions,
    set_mode,
    tenant,
)


def test_each_way_of_asking_gets_a_vnpu_of_its_own_until_it_ends(hard, space, sandbox):
    space.create(
        tenant("cores", {CORES: 3}, labels={"vnpu-level": "high"}),
        tenant("name", {"huawei.com/Ascend310P-2c.1cpu": 1}),
        tenant("slice", vnpu(2, 10)),
        tenant("stock", {CORES: 2}, labels=STOCK | {"vnpu-level": "high"}),
    )
    sizes = {name: space.step(name)["total_mib"] for name in ("cores", "name", "slice", "stock")}
    expected = [("vir01", 1), ("vir02", 1), ("vir02_1c", 1), ("vir04", 1)]
    eventually(lambda: busy(sandbox) == expected)
    made = partitions(sandbox)
    assert sorted(sizes.values()) == sorted(each.memory_bytes >> 20 for each in made.values())

    ((chip, slot),) = (key for key, each in made.items() if each.template == "vir01")
    assert assignment(space.get("slice"))["main"] == [f"Ascend310P-{chip}"]
    assert space.shell("slice", "echo /dev/*davinci[0-9]*") == f"/dev/davinci{slot}\n"
    space.told("slice", "asked for 2 GiB and 10% of the cores")
    space.told("slice", "template vir01, and is charged what the driver says that takes: 1 AI core")
    with pytest.raises(Refused, match="vnpu-level chose this pod's template"):
        space.patch("cores", {"metadata": {"labels": {"vnpu-level": "low"}}})

    space.delete("cores")
    eventually(lambda: busy(sandbox) == expected[:3])
    assert all(made[key].serial == each.serial for key, each in partitions(sandbox).items())


@pytest.mark.slow
def test_a_container_that_restarts_keeps_its_vnpu_and_an_init_container_has_its_own(
    hard, space, sandbox
):
    first = container({CORES: 1}, "cardprobe ascend info", "first")
    space.create(pod("p", container({CORES: 2}, IDLE), initContainers=[first], on=DUO))
    space.started("p")
    before = {key: each.serial for key, each in partitions(sandbox).items()}
    assert busy(sandbox) == [("vir01", 0), ("vir02_1c", 0)]
    space.shell("p", "(sleep 0.5; kill 1) >/dev/null 2>&1 &")
    eventually(lambda: space.get("p")["status"]["containerStatuses"][0]["restartCount"])
    assert {key: each.serial for key, each in partitions(sandbox).items()} == before


@pytest.mark.slow
def test_a_pod_waits_with_numbers_and_follows_the_last_on_a_full_chip(hard, space, sandbox):
    chip = sandbox.accounts(DUO)[0]
    pinned = {"annotations": {"huawei.com/vnpu-use-npu-dieID": chip.uuid}}
    space.create(tenant("a", {"huawei.com/Ascend310P-4c": 1}, **pinned))
    space.step("a")
    space.create(tenant("b", {"huawei.com/Ascend310P-4c": 1}, **pinned))
    space.told("b", "chip 0, has 4 AI cores, 3 AI CPUs")
    space.delete("a")
    space.step("b")
    assert busy(sandbox) == [("vir04", 1)]


@pytest.mark.slow
def test_a_node_changes_mode_around_its_running_pods(space, sandbox):
    set_mode(sandbox, DUO, "soft")
    space.create(tenant("soft", vnpu(2, 10)), tenant("neighbour", vnpu(2, 10)))
    assert space.step("soft")["total_mib"] == space.step("neighbour")["total_mib"] == 2048
    (held,) = (chip for chip in sandbox.accounts(DUO) if chip.processes)

    sandbox.label(DUO, {MODE: "hard"})
    eventually(lambda: modes(sandbox, DUO).count("hard") == 6, 45)
    assert modes(sandbox, DUO)[held.index] == "closed"
    space.create(tenant("hard", vnpu(2, 10)))
    assert space.step("hard")["total_mib"] > 5000
    ((cut, _),) = partitions(sandbox)

    sandbox.label(DUO, {MODE: None})
    eventually(lambda: modes(sandbox, DUO).count("soft") == 6, 45)
    assert modes(sandbox, DUO)[cut] == "closed"
    assert busy(sandbox) == [("vir01", 1)]
    pids = [each.pid for each in sandbox.accounts(DUO)[held.index].processes]
    assert pids == [each.pid for each in held.processes]

    space.delete("hard")
    eventually(lambda: set(modes(sandbox, DUO)) == {"soft"}, 45)
    assert all(chip.share_enabled and not chip.partitions for chip in sandbox.accounts(DUO))
    eventually(lambda: not allocatable(sandbox, DUO, CORES))


@pytest.mark.slow
def test_a_driver_that_cannot_share_splits_hard_and_charges_less_than_the_name(space, sandbox):
    set_mode(sandbox, OLD_910B, "hard")
    try:
        quarter = {"huawei.com/Ascend910-5c.1cpu.16g": 1}
        space.create(tenant("name", quarter, OLD_910B), tenant("size", vnpu(16, 5), OLD_910B))
        assert space.step("name")["total_mib"] < 16 * 1024 < space.step("size")["total_mib"]
        eventually(lambda: busy(sandbox, OLD_910B) == [("vir05_1c_16g", 1), ("vir10_3c_32g", 1)])
    finally:
        space.clear()
        set_mode(sandbox, OLD_910B, "soft")
