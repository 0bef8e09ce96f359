import itertools
import random

import numpy as np
import pytest
from builders import GIB, node, pod, sliced, whole
from msgspec.structs import replace

from kubexpu.model.chips import Vendor
from kubexpu.model.request import SLICE_RESOURCES, ChipFilter, Packing, Role
from kubexpu.model.selectors import NodeTerm, Requirement, Taint, Toleration
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer
from kubexpu.placement.packing.holes import fill_table
from kubexpu.placement.packing.mix import MOST_SHAPES, Mix
from kubexpu.placement.packing.space import STEPS

LEAST_WASTE, BINPACK, SPREAD = Packing
_uids = itertools.count()


def server(name, chips=2, cpu=64, labels=None, **chip_fields):
    plain = node(name, chips, labels=labels or {})
    [inventory] = plain.report.inventories
    inventory = replace(inventory, chips=tuple(replace(c, **chip_fields) for c in inventory.chips))
    return replace(
        plain,
        allocatable=plain.allocatable | {"cpu": cpu * 1000},
        report=replace(plain.report, inventories=(inventory,)),
    )


def as_nvidia(original):
    [inventory] = original.report.inventories
    inventory = replace(inventory, vendor=Vendor.NVIDIA, resource="nvidia.com/gpu")
    return replace(original, report=replace(original.report, inventories=(inventory,)))


def nvidia_slice(gib):
    resources = frozenset({SLICE_RESOURCES[Vendor.NVIDIA]})
    return replace(sliced(gib), vendor=Vendor.NVIDIA, resources=resources)


class Site:
    """Chips have 60 GiB."""

    def __init__(self, *nodes):
        self.placer = Placer(Cluster())
        for each in nodes:
            self.placer.cluster.set_node(each)

    def holds(self, name, **requests):
        for chip, request in requests.items():
            tenant = pod(request, assignment={"main": (chip,)})
            self.placer.cluster.book(tenant, name)
        return self

    def has_seen(self, *pods, times=500):
        for each in pods * times:
            self.placer.observe(each)
        return self

    def where(self, *requests, **more):
        placement = self.placer.find(pod(*requests, **more))
        return placement.node, *(chip for ids in placement.assignment.values() for chip in ids)

    def admit(self, arrival):
        self.placer.observe(arrival)
        if placement := self.placer.find(arrival):
            self.placer.book(arrival, placement)
        return placement


@pytest.mark.parametrize("sizes", [(18, 30), (3, 3, 3, 48), (30, 6, 6, 12), (1, 59)])
def test_from_a_cold_start_slices_fill_a_used_card(sizes):
    site = Site(server("a", 8), server("b", 1), server("c", 8, memory_mib=120 * GIB))
    seats = {repr(site.admit(pod(sliced(gib)))) for gib in sizes}
    assert len(seats) == 1


def test_among_cards_that_waste_alike_the_fullest_is_taken():
    site = Site(server("a"), server("b")).holds("b", c0=sliced(15), c1=sliced(30))
    assert site.has_seen(pod(sliced(15))).where(sliced(15)) == ("b", "c1")


def holes_of_24_and_36():
    return Site(server("a", 3)).holds("a", c0=sliced(36), c1=sliced(24))


def test_a_slice_leaves_the_hole_that_later_pods_can_fill():
    twenty_fours = holes_of_24_and_36().has_seen(pod(sliced(24)), pod(sliced(24)), pod(sliced(12)))
    assert twenty_fours.where(sliced(12)) == ("a", "c1")
    thirty_sixes = holes_of_24_and_36().has_seen(pod(sliced(36)), pod(sliced(12)), pod(sliced(12)))
    assert thirty_sixes.where(sliced(12)) == ("a", "c0")


def test_the_mix_is_followed_when_it_drifts():
    site = Site(server("a")).holds("a", c0=sliced(35), c1=sliced(24))
    assert site.has_seen(pod(sliced(25)), times=5000).where(sliced(10)) == ("a", "c1")
    assert site.has_seen(pod(sliced(36)), times=3000).where(sliced(10)) == ("a", "c0")


def test_only_pods_with_cards_age_the_mix():
    mix = Mix()
    mix.add(pod(sliced(25)))
    for arrival, remembered in ((pod(), True), (pod(whole()), False)):
        for _ in range(20):
            mix.add(arrival)
            mix.fade(half_life=2)
        assert (
            any(shape.requests[0].in_slots for shape in mix.weights if shape.requests) is remembered
        )


def test_one_vendors_pods_say_nothing_of_the_others_holes():
    site = Site(server("a", 3), as_nvidia(server("b"))).holds("a", c0=sliced(35), c1=sliced(24))
    site.has_seen(pod(sliced(25)), *[pod(nvidia_slice(36))] * 9, times=200)
    assert site.where(sliced(10)) == ("a", "c1")


def test_cores_and_memory_are_paired_off():
    site = Site(server("a")).holds("a", c0=sliced(6, cores=50), c1=sliced(30, cores=10))
    site.has_seen(pod(sliced(6, cores=40)), pod(sliced(24, cores=10)))
    assert site.where(sliced(6, cores=40)) == ("a", "c1")
    assert site.where(sliced(24, cores=10)) == ("a", "c0")


def test_an_oversubscribed_chip_is_judged_by_what_may_be_booked():
    site = Site(server("a", memory_ratio=2)).holds("a", c0=sliced(50), c1=sliced(55))
    site.holds("a", c1=sliced(10)).has_seen(pod(sliced(55)))
    assert site.where(sliced(10)) == ("a", "c0")


def test_a_pod_of_several_slices_goes_where_all_of_them_fill_holes():
    site = Site(server("a", 2), server("b", 3)).holds("a", c0=sliced(40))
    site.holds("b", c0=sliced(40), c2=sliced(40)).has_seen(pod(whole()), pod(sliced(40)))
    assert site.where(sliced(20, cards=2)) == ("b", "c0", "c2")
    assert site.where(sliced(20, name="x"), sliced(20, name="y")) == ("b", "c0", "c2")
    assert site.where(sliced(5, name="x", role=Role.INIT), sliced(20, cards=2))[0] == "b"


@pytest.mark.parametrize("requests", [(), (whole(),)])
def test_a_hungry_pod_leaves_the_cpu_that_idle_cards_need(requests):
    site = Site(server("a", 2, cpu=24), server("b", 4, cpu=96))
    assert site.where(*requests, demand={"cpu": 20_000})[0] == "a"
    site.has_seen(pod(whole(), demand={"cpu": 10_000}))
    assert site.where(*requests, demand={"cpu": 20_000})[0] == "b"


@pytest.mark.parametrize(
    "choosy",
    [
        pod(whole(chips=ChipFilter(models=("rare",)))),
        pod(whole(), node_selector={"pool": "rare"}),
    ],
)
def test_a_pod_that_takes_any_card_leaves_those_that_others_insist_on(choosy):
    site = Site(server("a", 2, labels={"pool": "rare"}, model="rare"), server("b", 8))
    assert site.has_seen(pod(whole())).where(whole())[0] == "a"
    assert site.has_seen(choosy).where(whole())[0] == "b"


def test_a_small_slice_leaves_the_only_chips_that_hold_large_ones():
    site = Site(server("a", 2, memory_mib=120 * GIB), server("b", 8))
    assert site.has_seen(pod(sliced(120)), pod(sliced(30))).where(sliced(30))[0] == "b"


def test_idle_cards_are_kept_together_for_pods_of_several():
    site = Site(server("a", 4), server("b", 5))
    assert site.has_seen(pod(whole())).where(whole())[0] == "a"
    assert site.has_seen(pod(whole(4))).where(whole())[0] == "b"


@pytest.mark.parametrize(
    ("node_packing", "chip_packing", "expected"),
    [
        (BINPACK, BINPACK, ("a", "c2")),
        (BINPACK, SPREAD, ("b", "c0")),
        (SPREAD, BINPACK, ("c", "c1")),
        (SPREAD, SPREAD, ("a", "c0")),
        (BINPACK, LEAST_WASTE, ("b", "c0")),
    ],
)
def test_binpack_and_spread_go_by_fullness_whatever_the_waste(node_packing, chip_packing, expected):
    site = Site(server("a", 3), server("b"), server("c"))
    site.holds("a", c1=sliced(10), c2=sliced(40)).holds("b", c0=sliced(25), c1=sliced(39))
    site.holds("c", c0=sliced(2), c1=sliced(4)).has_seen(pod(sliced(20)))
    request = sliced(10, node_packing=node_packing, chip_packing=chip_packing)
    assert site.where(request) == expected


@pytest.mark.parametrize(("packing", "expected"), [(BINPACK, "b"), (SPREAD, "a")])
def test_whole_cards_follow_the_node_packing(packing, expected):
    site = Site(server("a", 2), server("b", 8)).holds("b", c0=whole())
    assert site.where(whole(node_packing=packing, chip_packing=packing))[0] == expected


@pytest.mark.parametrize(("packing", "chips"), [(LEAST_WASTE, 1), (BINPACK, 1), (SPREAD, 4)])
def test_time_slices_are_packed_too(packing, chips):
    site = Site(server("a"), server("b"))
    request = sliced(None, time_sliced=True, node_packing=packing, chip_packing=packing)
    assert len({repr(site.admit(pod(request))) for _ in range(12)}) == chips


def test_editions_get_rarer_and_memory_stays_bounded():
    site = Site(*(server(f"n{n}", 8) for n in range(200)))
    packer, editions = site.placer.packer, []
    for count in range(3000):
        site.placer.observe(pod(whole(), demand={"cpu": count}))
        editions.append(packer.edition)
    assert editions[99] >= 7
    assert editions[-1] - editions[-101] == 1
    assert len(packer.mix.weights) <= MOST_SHAPES + 100


def test_editions_are_rare_in_a_large_cluster_with_few_cards():
    site = Site(server("a"), *(node(f"n{n}", 0) for n in range(1000)))
    assert site.has_seen(pod(whole()), times=2000).placer.packer.edition < 20


def test_a_daemon_sets_pods_are_one_shape():
    site = Site(server("a"))
    for number in range(50):
        term = NodeTerm(match_fields=(Requirement("metadata.name", "In", (f"n{number}",)),))
        site.placer.observe(pod(node_terms=(term,)))
    assert len(site.placer.packer.mix.weights) == 1


@pytest.mark.parametrize(("tolerated", "expected"), [(False, "a"), (True, "b")])
def test_cpu_is_spared_only_for_the_cardless_pods_that_may_come(tolerated, expected):
    taints, tolerations = (
        (Taint(key="cards", effect="NoSchedule"),),
        (Toleration(operator="Exists"),),
    )
    servers = (replace(each, taints=taints) for each in (server("a", 2, 24), server("b", 4, 96)))
    site = Site(*servers, server("plain", 0))
    card = pod(whole(), demand={"cpu": 4000}, tolerations=tolerations)
    site.has_seen(card, *[pod(demand={"cpu": 20_000}, tolerations=tolerations * tolerated)] * 3)
    assert site.where(whole(), demand=card.demand, tolerations=tolerations)[0] == expected


def test_pods_that_fit_nowhere_teach_nothing():
    site = Site(server("a", 4), server("b", 5))
    site.has_seen(pod(whole(4), demand={"cpu": 10**18}), pod(whole(64)), pod(sliced(10**6)))
    assert site.where(whole())[0] == "a"


def test_nodes_may_come_after_the_pods_and_after_the_mix_is_learnt():
    site = Site().has_seen(pod(whole(4)))
    for each in (server("a", 4), server("b", 5), *(server(f"z{n}", 0) for n in range(8))):
        site.placer.cluster.set_node(each)
    assert site.has_seen(pod(whole(4)), times=1).where(whole())[0] == "b"
    site.placer.cluster.set_node(server("new", 16, model="unheard of"))
    assert site.where(whole(9))[0] == "new"


def random_pod(draw):
    def request(name):
        packing = {field: draw.choice(list(Packing)) for field in ("node_packing", "chip_packing")}
        cards, gib = draw.choice([1, 1, 1, 2]), draw.choice([5, 13, 22, 41])
        if draw.random() < 0.2:
            return whole(cards, name, **packing)
        return sliced(gib, draw.choice([0, 20, 45]), name, cards, **packing)

    requests = map(request, "xy"[: draw.choice([0, 1, 1, 1, 2])])
    return pod(*requests, demand={"cpu": draw.choice([0, 1000, 9000])})


@pytest.mark.parametrize("seed", range(3))
def test_a_ranking_that_was_mended_equals_a_fresh_one(seed):
    draw = random.Random(seed)
    sizes = [
        (draw.choice([0, 2, 8]), draw.choice([16, 96]), draw.choice([24, 80])) for _ in "x" * 20
    ]
    site = Site(*(server(f"n{n}", *s[:2], memory_mib=s[2] * GIB) for n, s in enumerate(sizes)))
    shapes = [random_pod(draw) for _ in range(8)]
    for _ in range(80):
        arrival = replace(draw.choice(shapes), uid=f"again-{next(_uids)}")
        site.placer.observe(arrival)
        placement = site.placer.find(arrival)
        site.placer.packer.edition += 1000
        assert site.placer.find(arrival) == placement
        if placement:
            site.placer.book(arrival, placement)


def fills(**pieces_by_percent):
    pieces, discounts = np.zeros(STEPS + 1), np.zeros(STEPS + 1)
    for percent, count in pieces_by_percent.items():
        pieces[int(percent[1:]) * STEPS // 100] = count
    for _ in range(10):
        table, discounts = fill_table(pieces, discounts)
    return table[:: STEPS // 100]


def test_a_hole_is_worth_the_pieces_that_fit_in_it():
    assert fills(p30=1)[[29, 30, 59, 60, 100]] == pytest.approx([0, 0.3, 0.3, 0.6, 0.9], abs=0.01)


def test_a_hole_is_worth_little_if_the_pieces_for_it_are_too_few():
    assert fills(p80=100, p20=100)[20] > 0.15
    assert fills(p80=100, p20=1)[20] < 0.02
