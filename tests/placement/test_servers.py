"""Each server's rule and preferences, on one node and across nodes. `#` marks the chips to take."""

import pytest
from builders import pod, sliced, whole
from msgspec.structs import replace
from servers import HYBRID_MESH, drawn, topology_of

from kubexpu.model.cluster import Fault
from kubexpu.model.request import ChipFilter, Packing
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placer, place


def wiring(server):
    return HYBRID_MESH if server == "v100" else topology_of(server)


def asking(cards, mode=None):
    return whole(cards, chips=ChipFilter(modes=frozenset(filter(None, [mode]))))


def marked(picture):
    return [index for index, mark in enumerate(picture.replace(" ", "")) if mark == "#"]


def choose(request, server, picture, **options):
    load = drawn(wiring(server), picture)
    return choose_chips(request, load.node.report.inventories[0], load.usage, **options)


def indexes(chips):
    return [chip.index for chip in chips]


def nodes_in_order(request, server, pictures):
    """Names run against the pictures' order, so that no tie passes for a preference."""
    loads = {
        f"node-{9 - n}": (picture, drawn(wiring(server), picture, f"node-{9 - n}"))
        for n, picture in enumerate(pictures)
    }
    return [
        loads.pop(place(pod(request), [load for _, load in loads.values()]).node)[0]
        for _ in pictures
    ]


@pytest.mark.parametrize(
    ("server", "mode", "picture"),
    [
        # One chip goes to a ring with 1, 3, 2 or 4 free, and two to a ring with 2, 4 or 3.
        ("910", None, "x... xxx#"),
        ("910", None, "xx.. x#.."),
        ("910", None, ".... xx#."),
        ("910", None, ".... x#x#"),
        ("910", None, "x... ##.."),
        ("910", None, "xxx. x##."),
        ("910", None, "x... ####"),
        ("910", None, "#### ####"),
        ("910", "chip4-node8", ".... x###"),
        ("910", "chip4-node8", "xxx# ####"),
        ("910", "chip4-node8", "x### ####"),
        ("910", "chip4-node8", "#### #..."),
        ("910-half", None, "x#x#"),
        ("910-cards", None, "##"),
        ("910b", None, "x#x#x#.."),
        # The group with the fewest that suffice; past 8, equal halves at matching positions.
        ("910b-box16", None, "xx...... xxxx###."),
        ("910b-box16", None, "xxxxxx.. ###....."),
        ("910b-box16", None, "x.#####. .x#####."),
        ("910b-box16", "distributed-job", "xxx##### #####xxx"),
        ("910c", None, ".. .. x# .. .. .. .. .."),
        ("910c", None, "x. ## .x ## .. .. .. .."),
        ("910c-8", None, "## .x ## ##"),
        # On one card: for one chip 1, 3, 2 or 4 free; for two 2, 3 or 4; for three 3 or 4.
        ("310", "card", "x... xxx#"),
        ("310", "card", "xx.. x#.."),
        ("310", "card", ".... xx#."),
        ("310", "card", "x... xx##"),
        ("310", "card", ".... x##."),
        ("310", "card", ".... x###"),
        ("310", None, "xxx# xx##"),
        ("310", None, "xxx. ##.."),
        ("310p", None, "x#x#x#.."),
        ("310p-duo", "card", ".. x# .. .."),
        ("310p-duo", "card", "x. .x ## .."),
        ("310p-duo", None, "x# #x xx xx"),
        ("310p-duo", "distributed", "## .. x# .."),
        ("310p-duo", "distributed", "## ## #. .."),
        ("v100", None, "..## ...."),
        ("v100", None, "#.xx #.xx"),
        ("v100", None, "x... ####"),
        ("v100", None, "#.## ...."),
        ("v100", None, "xxx# ...."),
    ],
)
def test_on_one_node(server, mode, picture):
    wanted = marked(picture)
    assert indexes(choose(asking(len(wanted), mode), server, picture)) == wanted


@pytest.mark.parametrize(
    ("server", "mode", "cards", "picture", "reason"),
    [
        ("910", None, 3, ".... ....", "chips come 4 to a ring here; ask for 1, 2, 4 or 8"),
        ("910", None, 2, "xxx. .xxx", "2 chips on 1 ring; the chips with room (3, 4)"),
        ("910", "chip4-node8", 3, "xx.. ..xx", "3 chips on 1 ring"),
        ("910-half", None, 3, "....", "ask for 1, 2 or 4"),
        ("910-cards", None, 3, "....", "does not give that many together; ask for 1 or 2"),
        ("910-cards", "distributed-job", 1, "..", "in the mode distributed-job; ask for 2"),
        ("910b-box16", None, 9, "." * 16, "ask for 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14 or 16"),
        ("910b-box16", None, 6, "xxx..... .....xxx", "6 chips on 1 HCCS group"),
        ("910b-box16", None, 10, "xxx..... .....xxx", "as 5 + 5 at matching positions"),
        ("910b-box16", "distributed-job", 10, "xxxx.... ........", "groups, as 5 + 5;"),
        ("910c", None, 3, "." * 16, "2 to a card here; ask for 1, 2, 4,"),
        ("910c-8", None, 4, ".. x. .x xx", "4 chips on 2 cards"),
        ("910c-8", "distributed-job", 1, "." * 8, "ask for 2, 4, 6 or 8"),
        ("310", "card", 5, "." * 8, "in the mode card; ask for 1, 2, 3 or 4"),
        ("310", "card", 3, "xx.. ..xx", "3 chips on 1 card"),
        ("310p-duo", "card", 2, "x. .x", "2 chips on 1 card"),
        ("310p-duo", "distributed", 3, "x. .x x.", "3 chips on 2 cards, as 2 + 1"),
    ],
)
def test_a_refusal_names_the_rule(server, mode, cards, picture, reason):
    assert reason in place(pod(asking(cards, mode)), [drawn(wiring(server), picture)]).reason


@pytest.mark.parametrize(
    ("server", "mode", "cards", "best_first"),
    [
        (
            "910",
            None,
            1,
            ["xxxx xxx.", ".... xxx.", "xxxx x...", "xxxx xx..", "xxxx ....", "." * 8],
        ),
        ("910", None, 2, ["xxxx xx..", ".... xx..", "xxxx ....", "." * 8, "xxxx x..."]),
        ("910", None, 4, ["xxxx ....", "xx.. ....", "." * 8]),
        ("910b-box16", None, 3, ["xxxxxxxx xxxxx...", "........ xxxxx...", "xxxxxxxx xxxx...."]),
        ("910c-8", None, 1, [".. .. .. x.", "xx xx xx .."]),
        ("910c-8", None, 2, ["xx xx xx ..", "xx xx .. ..", ".. .. .. .."]),
        ("310", "card", 1, [".... xxx.", "xxxx x...", "xxxx xx..", "xxxx ...."]),
        ("310", "card", 2, [".... xx..", "xxxx x...", "xxxx ...."]),
        ("310", "card", 3, [".... x...", "xxxx ...."]),
        ("310", None, 2, [".... ....", "xxx. xxx."]),
        ("310p-duo", "card", 1, [".. .. .. x.", "xx xx xx .."]),
        ("310p-duo", "distributed", 3, [".. .. .. x.", "xx xx .. .."]),
        ("v100", None, 2, ["xx.. xxxx", "..xx xxxx", ".xxx x.xx"]),
        ("v100", None, 4, ["xxxx ....", "..xx xx.."]),
    ],
)
def test_across_nodes(server, mode, cards, best_first):
    assert nodes_in_order(asking(cards, mode), server, best_first) == best_first


def test_a_910_with_a_faulty_chip_comes_last():
    sick = drawn(wiring("910"), ".... .xx.", "a")
    report = replace(sick.node.report, faults={"c4": Fault(code="lost", meaning="gone")})
    sick = NodeLoad(replace(sick.node, report=report), sick.pods)
    assert place(pod(whole()), [sick, drawn(wiring("910"), "." * 8, "b")]).node == "b"
    assert place(pod(whole()), [sick]).assignment == {"main": ("c7",)}


@pytest.mark.parametrize(
    ("request_", "split"),
    [(whole(2), "xxx. .xxx"), (sliced(cards=2), "xxx. .xxx"), (sliced(cards=2), "xxxs .xxx")],
)
def test_a_node_that_cannot_form_the_set_is_no_candidate(request_, split):
    loads = [drawn(wiring("910"), split, "split"), drawn(wiring("910"), "xxxs x..x", "fit")]
    candidates = Placer(Cluster.of(loads)).candidates(pod(request_))
    assert [load.node.name for load in candidates] == ["fit"]


def test_a_slice_on_two_cards_goes_to_the_node_whose_used_cards_are_linked():
    pictures = ["xxss xxxx", "sxxx xsxx"]
    assert nodes_in_order(sliced(cards=2), "v100", pictures) == pictures


def test_the_label_duo_keeps_a_pod_off_single_cards():
    request = whole(chips=ChipFilter(group_size=2))
    single, duo = drawn(wiring("310p"), "x.", "a"), drawn(wiring("310p-duo"), "....", "b")
    assert place(pod(request), [single, duo]).node == "b"
    refusal = place(pod(request), [single])
    assert "needs cards of 2 chips, as the pod's label duo says" in refusal.reason
    assert refusal.lasting


def test_a_slice_opens_a_chip_in_a_group_that_is_already_broken():
    assert indexes(choose(sliced(60), "910c-8", ".. .. s. ..", hint=["c0"])) == [5]
    pictures = [".. .. .. s.", "xx .. .. .."]
    assert nodes_in_order(sliced(60), "910c-8", pictures) == pictures


@pytest.mark.parametrize(
    ("request_", "server", "picture", "options", "expected"),
    [
        (whole(), "910", ".... xxx.", {"hint": ["c0"]}, [7]),
        (whole(2), "v100", "." * 8, {"hint": ["c0"]}, [2, 3]),
        (whole(2), "v100", "." * 8, {"hint": ["c7"]}, [6, 7]),
        (sliced(), "910", ".s.. ..s.", {"hint": ["c6"]}, [6]),
        (sliced(), "910c-8", ".. s. .. ..", {"hint": ["c7"]}, [3]),
        (whole(), "910", ".... xxx.", {"prefer": ["c0"]}, [0]),
        (whole(2), "v100", "." * 8, {"prefer": ["c0", "c7"]}, [0, 7]),
        (whole(2), "v100", "." * 8, {"prefer": ["c0"]}, [0, 3]),
        (whole(2), "910c-8", "." * 8, {"prefer": ["c0", "c2", "c3"]}, [0, 1]),
    ],
)
def test_a_hint_gives_way_and_a_preference_does_not(request_, server, picture, options, expected):
    assert indexes(choose(request_, server, picture, **options)) == expected


@pytest.mark.parametrize(
    ("server", "packing", "cards", "expected"),
    [
        ("910b", Packing.LEAST_WASTE, 2, [0, 7]),
        ("910b", Packing.BINPACK, 3, [0, 1, 7]),
        ("910b", Packing.SPREAD, 2, [1, 2]),
        ("v100", Packing.LEAST_WASTE, 2, [6, 7]),
        ("v100", Packing.BINPACK, 2, [0, 7]),
        ("v100", Packing.SPREAD, 2, [2, 3]),
    ],
)
def test_chip_packing(server, packing, cards, expected):
    request = sliced(cards=cards, chip_packing=packing)
    assert indexes(choose(request, server, "s... ...s")) == expected


def test_one_numa_node_is_chosen_for_its_links():
    request = whole(2, chips=ChipFilter(one_numa_node=True))
    assert indexes(choose(request, "v100", ".x.x x...")) == [6, 7]


def test_a_slice_for_idle_chips_waits_for_one_and_still_starts_beside_a_later_tenant():
    request = sliced(cores=30, chips=ChipFilter(idle_only=True))
    assert place(pod(request), [drawn(wiring("910b"), "s.s")]).assignment == {"main": ("c1",)}
    refusal = place(pod(request), [drawn(wiring("910b"), "ss")])
    assert "needs 1 chip to itself; 0 of 2 are free" in refusal.reason
    assert "would fit" not in refusal.reason
    assert indexes(choose(request, "910b", "s")) == [0]
