"""The choice of chips against brute force, and on the largest and the worst reports."""

import math
from collections import Counter
from itertools import combinations

import msgspec
import pytest
from builders import inventory, whole
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from servers import HYBRID_MESH, drawn

from kubexpu.model.topology import Split, Topology
from kubexpu.placement.candidates import candidates
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.topology_cost import topology_cost
from kubexpu.placement.view import View
from kubexpu.placement.wiring import wiring_of


def choose(topology, picture, count):
    load = drawn(topology, picture)
    outcome = choose_chips(whole(count), load.node.report.inventories[0], load.usage)
    return None if isinstance(outcome, Refusal) else tuple(chip.index for chip in outcome)


def cost(topology, picture, count):
    chips, request = ChipTable(View(Cluster.of([drawn(topology, picture)]))), whole(count)
    return topology_cost([request], chips, [chips.room(request)])[0]


def idle_in(picture):
    return [index for index, mark in enumerate(picture) if mark == "."]


def triangle(size, link):
    return tuple(tuple(link(lower, index) for lower in range(index)) for index in range(size))


def strength(topology, chips):
    return sum(topology.links[b][a] for a, b in combinations(chips, 2)) if topology.links else 0


def is_lawful(topology, chips):
    size = topology.group_size
    if not size or topology.split is Split.ANY:
        return True
    taken = Counter(chip // size for chip in chips).values()
    return (
        len(taken) == math.ceil(len(chips) / size)
        and (topology.split is Split.UNEVEN or max(taken) - min(taken) <= 1)
        and (not topology.aligned or len({chip % size for chip in chips}) == max(taken))
    )


def merit(topology, idle, chips):
    """Fewest groups, strongest links, fewest chips left in those groups."""
    size = topology.group_size or 1000
    groups = {chip // size for chip in chips}
    left = sum(chip // size in groups for chip in idle) - len(chips)
    return len(groups), -strength(topology, chips), left


@st.composite
def grouped(draw, sizes):
    split = draw(st.sampled_from(Split))
    aligned = split is Split.EVEN and draw(st.booleans())
    return Topology(group_size=draw(sizes), split=split, aligned=aligned)


@st.composite
def linked(draw, groups):
    links = triangle(10, lambda *_: draw(st.sampled_from([10, 20, 110, 250])))
    return replace(draw(groups), links=links)


small_groups = grouped(st.integers(1, 5))
pictures = st.lists(st.sampled_from("..x"), min_size=10, max_size=10).map("".join)


@given(small_groups | linked(small_groups | st.just(Topology())), pictures, st.integers(1, 8))
def test_the_choice_is_the_best_lawful_set(topology, picture, count):
    idle = idle_in(picture)
    lawful = [each for each in combinations(idle, count) if is_lawful(topology, each)]
    chosen = choose(topology, picture, count)
    assert (cost(topology, picture, count) < math.inf) == bool(lawful)
    if not lawful:
        assert chosen is None
        return
    assert chosen in lawful
    assert merit(topology, idle, chosen) == min(merit(topology, idle, each) for each in lawful)


@given(linked(st.just(Topology())), pictures, st.integers(1, 4))
def test_of_the_strongest_sets_it_takes_the_one_that_leaves_the_strongest(topology, picture, count):
    idle = idle_in(picture)

    def kept(chips):
        return strength(topology, chips), strength(topology, sorted(set(idle) - set(chips)))

    if chosen := choose(topology, picture, count):
        assert kept(chosen) == max(map(kept, combinations(idle, count)))


@given(
    grouped(st.sampled_from([2, 4, 8, 16])).filter(lambda topology: not topology.aligned),
    st.lists(st.sampled_from("...x"), min_size=64, max_size=64).map("".join),
    st.integers(1, 40),
)
def test_a_large_server_finds_a_lawful_set_whenever_there_is_one(topology, picture, count):
    size, idle = topology.group_size, idle_in(picture)
    spanned = math.ceil(count / size)
    most = [free for _, free in Counter(chip // size for chip in idle).most_common(spanned)]
    possible = {
        Split.ANY: len(idle) >= count,
        Split.UNEVEN: sum(most) >= count,
        Split.EVEN: len(most) == spanned
        and most[-1] >= count // spanned
        and sum(free > count // spanned for free in most) >= count % spanned,
    }[topology.split]
    chosen = choose(topology, picture, count)
    assert (chosen is not None) == possible
    assert not chosen or (is_lawful(topology, chosen) and set(chosen) <= set(idle))


def test_128_chips_are_judged_by_few_sets_and_still_by_their_links():
    islands = Topology(links=triangle(128, lambda a, b: 200 if a % 16 == b % 16 else 10))
    assert choose(islands, "xx" + "." * 126, 8) == tuple(range(2, 128, 16))
    assert len(candidates(wiring_of(islands, tuple(range(128))), range(128), 64)) <= 129


def test_aligned_groups_on_a_large_server():
    picture = "xxx....." + ".....xxx" + "x.x....." + "x" * 40
    chosen = choose(Topology(group_size=8, aligned=True), picture, 10)
    assert chosen == (*range(3, 8), *range(19, 24))


def test_pairs_taken_one_after_another_all_have_a_double_nvlink():
    picture = ["."] * 8
    for _ in range(4):
        pair = choose(HYBRID_MESH, "".join(picture), 2)
        assert strength(HYBRID_MESH, pair) > 200
        picture[pair[0]] = picture[pair[1]] = "x"


def test_the_cost_is_nothing_without_groups_or_links_and_little_behind_a_switch():
    assert cost(Topology(), "x.x.....", 3) == 0
    switched = Topology(links=triangle(8, lambda a, b: 1250 if a // 2 == b // 2 else 1210))
    assert 0 < cost(switched, "x.x.x.x.", 2) < 0.1


def test_chips_that_the_links_and_groups_do_not_cover_are_still_given():
    server = inventory(4, replace(HYBRID_MESH, group_size=2, split=Split.ANY))
    odd = zip(server.chips, (-5, 3, 3, 10**30), strict=True)
    server = replace(server, chips=tuple(replace(chip, index=index) for chip, index in odd))
    assert len(choose_chips(whole(4), server, {})) == 4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"group_size": -2}, "group_size is -2; write 0 to 128"),
        ({"group_size": 10**9}, "write 0 to 128"),
        ({"fault_cost": -1}, "fault_cost is -1"),
        ({"counts": [0, 1]}, "counts must be from 1 to 128"),
        ({"aligned": True}, "need a group_size"),
        ({"group_size": 2, "aligned": True, "split": "any"}, "aligned needs an even split"),
        ({"group_size": 4, "preference": [[1, 3, 2]]}, "each number from 1 to the group_size, 4"),
        ({"group_size": 1, "preference": [[1], []]}, "list 2 of preference"),
        ({"modes": [{"name": "card", "split": "any"}]}, "in the mode 'card', aligned"),
        ({"modes": [{"name": "a"}, {"name": "a"}]}, "each with its own name"),
        ({"links": [[], [1, 2]]}, "the links of chip 1"),
        ({"links": [[], [-1]]}, "from 0 to 10000"),
        ({"links": [[]] * 129}, "128 is the most"),
    ],
)
def test_a_topology_that_makes_no_sense_is_refused(fields, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(fields, Topology)
