"""The request that would have been enough."""

import pytest
from builders import MESH, RINGS
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks._objects import CARD_MIB, GPU, SLOTS, gpu_slice, gpus, pod
from kubexpu.model.dialects import read_requests
from overview.scenes import Scene, npus

ASCEND = "huawei.com/Ascend910"
VOLCANO = {SLOTS: 1, "volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 40960}


def hami(cards, mib, cores):
    return {GPU: cards, "nvidia.com/gpumem": mib, "nvidia.com/gpucores": cores}


def vnpu(cards, gib, cores):
    amounts = {"number": cards, "memory.1Gi": gib, "cores": cores}
    return {f"huawei.com/vnpu-{name}": amount for name, amount in amounts.items()}


def advice(limits, uses, inventory=None, **reading):
    scene = Scene()
    scene.node("n", inventory)
    scene.pod("team/pod", limits, "n", range(len(uses)))
    for index, (mib, percent) in enumerate(uses):
        scene.measure("team/pod", index, mib, percent, **reading)
    (space,) = scene.view().namespaces
    return space.idle[0].enough if space.idle else None


BUSY, UNTOUCHED = (70000, 98), (0, 0)
UNSHARED = replace(gpus("n"), chips=(replace(gpus("n").chips[0], max_slices=0),))
CASES = {
    "a whole GPU, hardly used": ({GPU: 1}, [(5000, 11)], None, hami(1, 6144, 15)),
    "a whole GPU, never touched": ({GPU: 1}, [UNTOUCHED], None, hami(1, 1024, 5)),
    "busy in little memory": ({GPU: 1}, [(5000, 99)], None, None),
    "a slice that fits": (gpu_slice(10240, 30), [(9000, 29)], None, None),
    "no cap stays no cap": (gpu_slice(40960), [(4000, 60)], None, hami(1, 5120, 0)),
    "one card of four": ({GPU: 4}, [BUSY, *[UNTOUCHED] * 3], None, {GPU: 1}),
    "the busiest card decides": ({GPU: 2}, [(9000, 5), (1000, 40)], None, hami(2, 11264, 50)),
    "a chip that takes no slices": ({GPU: 1}, [(5000, 11)], UNSHARED, None),
    "compute unknown": ({GPU: 1}, [(5000, None)], None, None),
    "a time slice books nothing": ({SLOTS: 1}, [(100, 1)], None, None),
    "Ascend in vNPU's words": ({ASCEND: 1}, [(5000, 11)], npus(MESH), vnpu(1, 6, 15)),
    "no three chips of a ring": (
        {ASCEND: 8},
        [*[BUSY] * 3, *[UNTOUCHED] * 5],
        npus(RINGS),
        {ASCEND: 4},
    ),
    "its own dialect": (
        VOLCANO,
        [(4000, 10)],
        None,
        {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 5120, "volcano.sh/vgpu-cores": 0},
    ),
}


@pytest.mark.parametrize(("limits", "uses", "inventory", "enough"), CASES.values(), ids=CASES)
def test_advice(limits, uses, inventory, enough):
    assert advice(limits, uses, inventory) == enough


def test_a_container_is_not_judged_at_once_nor_cut_when_it_was_refused():
    assert advice(gpu_slice(40960), [(4000, 9)], watched=299) is None
    assert advice(gpu_slice(40960), [(4000, 9)], allocations_refused=1) is None


@given(st.booleans(), st.integers(0, CARD_MIB), st.integers(0, 100))
def test_advice_is_a_valid_request_that_covers_the_peak(on_ascend, mib, percent):
    limits, inventory = ({ASCEND: 1}, npus(MESH)) if on_ascend else ({GPU: 1}, None)
    if enough := advice(limits, [(mib, percent)], inventory):
        (request,) = read_requests({}, pod("p", enough)["spec"])
        assert mib <= request.memory_mib <= CARD_MIB
        assert percent <= request.core_percent < 100
    else:
        assert percent > 60
