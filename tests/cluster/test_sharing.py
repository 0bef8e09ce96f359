from collections import Counter

import pytest

from cluster.harness import ASCEND, GPU, IDLE, assignment, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, RTX_2080

MIB = 1024**2


def hami(gib):
    return {GPU: 1, "nvidia.com/gpumem": gib * 1024}


@pytest.mark.slow
def test_twenty_slices_share_a_chip_and_whole_cards_live_beside_them(space, sandbox):
    names = [f"slice-{n}" for n in range(21)]
    hold = "cardprobe ascend alloc 64 hold"
    space.create(*(pod(name, container(vnpu(3, 5), hold), on=ASCEND_910B) for name in names[:20]))
    space.create(pod(names[20], container(vnpu(1, 0), hold), on=ASCEND_910B))
    space.create(pod("whole", container({ASCEND: 6}), on=ASCEND_910B))

    assert [space.step(name, "alloc")["code"] for name in names] == [0] * 21
    assert space.step("whole")["devices"] == 6
    slices = Counter(assignment(space.get(name))["main"][0] for name in names)
    assert sorted(slices.values()) == [1, 20]
    assert not slices.keys() & assignment(space.get("whole"))["main"]
    by_the_chips = {
        f"Ascend910-{chip.index}": len({process.container for process in chip.processes})
        for chip in sandbox.accounts(ASCEND_910B)
    }
    assert slices.items() <= by_the_chips.items()
    eventually(lambda: sandbox.node(ASCEND_910B)["status"]["allocatable"][ASCEND] == "6")


@pytest.mark.parametrize(
    ("node", "vendor", "limits", "out_of_memory"),
    [
        (ASCEND_910B, "ascend", vnpu(8, 50), 207001),
        (ASCEND_910C, "ascend", vnpu(8, 50), 207001),
        (A100, "nvidia", hami(8), 2),
    ],
)
def test_a_slice_is_refused_at_8_gib_and_its_neighbour_is_unharmed(
    space, sandbox, node, vendor, limits, out_of_memory
):
    def held_mib():
        (chip,) = (chip for chip in sandbox.accounts(node) if chip.processes)
        held = Counter()
        for process in chip.processes:
            held[process.container] += process.peak_memory_bytes / MIB
        return sorted(held.values())

    # Two processes, of which one has no environment left, draw on the one limit.
    script = (
        f"(cardprobe {vendor} alloc 3000 hold >/tmp/first &) && "
        "until grep -qs code /tmp/first; do sleep 0.1; done && "
        f"exec env -i /usr/bin/cardprobe {vendor} fill 16 hold"
    )
    space.create(pod("greedy", container(limits, script), on=node))
    assert space.step("greedy", "fill")["code"] == out_of_memory
    (greedy,) = held_mib()
    assert 8192 - 32 < greedy <= 8192

    space.create(pod("neighbour", container(limits, f"cardprobe {vendor} fill 16 hold"), on=node))
    space.step("neighbour", "fill")
    assert [8192 - 32 < each <= 8192 for each in held_mib()] == [True, True]


@pytest.mark.slow
def test_a_card_is_bound_whole_again_once_its_slices_are_gone(space):
    space.create(pod("slice", container(hami(1), IDLE), on=RTX_2080))
    space.started("slice")
    space.create(pod("all", container({GPU: 4}, "cardprobe nvidia info hold"), on=RTX_2080))
    space.told("all", "needs 4 chips to itself; 3 of 4 are free")
    space.delete("slice")
    assert space.step("all")["devices"] == 4


@pytest.mark.slow
def test_a_pod_deleted_by_force_keeps_its_chips_until_it_has_really_stopped(space, sandbox):
    stubborn = "trap '' TERM && (cardprobe nvidia alloc 1 hold &) && exec sleep 1d"
    space.create(pod("old", container({GPU: 4}, stubborn), on=RTX_2080))
    space.step("old", "alloc")
    space.create(pod("new", container({GPU: 4}, "cardprobe nvidia alloc 1 hold"), on=RTX_2080))
    space.told("new", "0 of 4 are free")
    space.delete("old", gracePeriodSeconds=0)

    def new_has_started_alone():
        if len(processes := sandbox.accounts(RTX_2080)[0].processes) > 1:
            pytest.fail(f"both pods are on the chip: {processes}")
        return space.get("new")["status"]["phase"] == "Running"

    eventually(new_has_started_alone)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("node", "vendor", "limits", "cards", "total_mib"),
    [
        (A100, "nvidia", {"nvidia.com/gpumem": "3k", "nvidia.com/gpucores": 30}, 1, 3000),
        (A100, "nvidia", {"volcano.sh/vgpu-number": 2, "volcano.sh/vgpu-memory": 2048}, 2, 2048),
        (RTX_2080, "nvidia", {"nvidia.com/gpu.shared": 1}, 1, None),
        (None, "ascend", {"huawei.com/ascend-1980": 2}, 2, None),
        (None, "ascend", {"huawei.com/Ascend310": 1}, 1, None),
        (None, "ascend", {"huawei.com/Ascend910C": 4}, 4, None),
        (
            None,
            "ascend",
            {"huawei.com/Ascend910C": 1, "huawei.com/Ascend910C-memory": 2000},
            1,
            2000,
        ),
    ],
)
def test_dialects(space, node, vendor, limits, cards, total_mib):
    space.create(
        pod("p", container(limits, f"cardprobe {vendor} info"), on=node, restartPolicy="Never")
    )
    seen = space.step("p")
    assert seen["devices"] == cards
    assert total_mib in (None, seen["total_mib"])
