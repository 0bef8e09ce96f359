import pytest
from builders import BOX16, MESH, PAIRS, RINGS, inventory, sliced, whole
from msgspec.structs import replace

from kubexpu.model.request import ChipFilter
from kubexpu.model.usage import Usage, total
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.refusal import Refusal

TIME_SLICE = sliced(None, time_sliced=True)


def choose(request, held=(), chips=8, topology=MESH):
    """`held` pairs a chip's index with a tenant. Returns indexes, or the refusal."""
    server = inventory(chips, topology)
    usage = total({f"c{index}": Usage.of(tenant, server.chips[index])} for index, tenant in held)
    outcome = choose_chips(request, server, usage)
    return outcome if isinstance(outcome, Refusal) else [chip.index for chip in outcome]


def taken(*indexes):
    return [(index, whole()) for index in indexes]


@pytest.mark.parametrize(
    ("request_", "held", "expected"),
    [
        pytest.param(sliced(8), [(2, sliced(8)), (5, sliced(30))], [5], id="fullest card"),
        pytest.param(sliced(31), [(2, sliced(8)), (5, sliced(30))], [2], id="fullest with room"),
        pytest.param(sliced(30), [(5, sliced(30))], [5], id="memory to the last byte"),
        pytest.param(sliced(1, 55), [(0, sliced(1, 50))], [1], id="cores past 100"),
        pytest.param(sliced(1, 0), [(0, sliced(1, 50))] * 2, [0], id="no cap needs no cores"),
        pytest.param(sliced(1, 100), [(0, sliced(1, 0))], [1], id="100 wants it alone"),
        pytest.param(sliced(1, 0), [(0, sliced(1, 100))], [1], id="100 keeps it alone"),
        pytest.param(sliced(1), [(0, sliced(1))] * 19, [0], id="the twentieth"),
        pytest.param(sliced(1), [(0, sliced(1))] * 20, [1], id="the twenty-first"),
        pytest.param(whole(2), [(0, sliced(1)), (2, whole())], [1, 3], id="whole beside slices"),
        pytest.param(sliced(1, cards=2), [(6, sliced(1))], [0, 6], id="distinct cards"),
        pytest.param(TIME_SLICE, [(0, sliced(1)), (3, TIME_SLICE)], [3], id="time slices together"),
        pytest.param(sliced(1), [(0, TIME_SLICE)], [1], id="no limit beside a time slice"),
        pytest.param(whole(chips=ChipFilter(uuids=("u6",))), [], [6], id="by id"),
        pytest.param(whole(chips=ChipFilter(excluded_uuids=("u0",))), [], [1], id="not by id"),
        pytest.param(
            whole(3, chips=ChipFilter(one_numa_node=True)), taken(0, 1), [4, 5, 6], id="one NUMA"
        ),
    ],
)
def test_sharing(request_, held, expected):
    assert choose(request_, held) == expected


def test_an_oversubscribed_chip_promises_more_in_all_but_no_more_to_one():
    (chip,) = inventory(1).chips
    server = replace(inventory(1), chips=(replace(chip, memory_ratio=1.5, core_ratio=2),))
    usage = {"c0": Usage.of(sliced(50, 90), chip)}
    assert choose_chips(sliced(40, 95), server, usage) == server.chips
    assert "has 40 GiB and 110% free" in choose_chips(sliced(41), server, usage).reason
    assert "a chip here has 60 GiB" in choose_chips(sliced(61), server, {}).reason
    assert "to itself" in choose_chips(sliced(1, 100), server, usage).reason


@pytest.mark.parametrize(
    ("topology", "chips", "cards", "held", "expected"),
    [
        (PAIRS, 8, 2, taken(0), [2, 3]),
        (PAIRS, 8, 4, taken(1, 4), [2, 3, 6, 7]),
        (PAIRS, 8, 1, taken(4), [5]),
        (RINGS, 8, 2, taken(0, 1, 2), [4, 5]),
        (RINGS, 8, 2, taken(4, 6), [5, 7]),
        (RINGS, 8, 8, [], list(range(8))),
        (BOX16, 16, 10, taken(0, 9), [2, 3, 4, 5, 6, 10, 11, 12, 13, 14]),
    ],
)
def test_groups(topology, chips, cards, held, expected):
    assert choose(whole(cards), held, chips, topology) == expected


@pytest.mark.parametrize(
    ("request_", "held", "topology", "reason", "lasting"),
    [
        (whole(3), [], PAIRS, "2 to a card here; ask for 1, 2, 4, 6 or 8", True),
        (whole(5), [], MESH, "needs 5 chips, out of 4 here", True),
        (sliced(61), [], MESH, "needs 61 GiB on a chip; a chip here has 60 GiB", True),
        (whole(chips=ChipFilter(models=("A100",))), [], MESH, "0 of the 4 here (910B3)", True),
        (whole(2), taken(0, 1, 2), MESH, "needs 2 chips to itself; 1 of 4 are free", False),
        (whole(2), taken(0, 3), PAIRS, "2 chips on 1 card; the chips with room (1, 2)", False),
        (
            sliced(24, 10),
            [*taken(0, 1), (2, sliced(50)), (3, sliced(42, 5))],
            MESH,
            "needs 24 GiB and 10% of the cores on 1 chip; 0 of 4 have room, "
            "and the emptiest of the rest, chip 3, has 18 GiB and 95% free",
            False,
        ),
    ],
)
def test_a_refusal_gives_numbers(request_, held, topology, reason, lasting):
    refusal = choose(request_, held, 4, topology)
    assert reason in refusal.reason
    assert refusal.lasting is lasting
