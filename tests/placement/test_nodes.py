import pytest
from builders import SLOTS, WHOLE, node, pod, sliced, whole
from msgspec.structs import replace

from kubexpu.model.cluster import Fault, HostPort, Node
from kubexpu.model.request import Packing
from kubexpu.model.selectors import NodeTerm, Requirement, Taint, Toleration
from kubexpu.model.usage import Usage
from kubexpu.placement.cards import Cards
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placement, Placer, place
from kubexpu.placement.room import still_fits

TAINT = Taint("team", "NoSchedule", "red")
LABELLED = node(labels={"zone": "a", "rack": "7"})


def on(chip, request, **more):
    return pod(request, assignment={"main": (chip,)}, **more)


def affinity(*rules):
    return tuple(NodeTerm(match_expressions=(Requirement(*rule),)) for rule in rules)


def test_a_slice_goes_to_the_fullest_card_of_the_cluster():
    loads = [
        NodeLoad(node("a"), [on("c0", sliced(8)), on("c1", whole())]),
        NodeLoad(node("b"), [on("c6", sliced(30))]),
        NodeLoad(node("c")),
    ]
    assert place(pod(sliced(8)), loads) == Placement("b", {"main": ("c6",)})


def test_a_whole_card_goes_where_the_fewest_are_idle():
    loads = [NodeLoad(node("a")), NodeLoad(node("b"), [on("c0", whole())])]
    assert place(pod(whole()), loads) == Placement("b", {"main": ("c1",)})


def test_a_pod_without_cards_keeps_off_the_card_nodes():
    plain = Node(name="plain", allocatable={"pods": 10})
    assert place(pod(demand={"pods": 1}), [NodeLoad(node("a")), NodeLoad(plain)]).node == "plain"


def test_a_chip_is_not_bound_whole_until_kubelet_offers_it_again():
    load = NodeLoad(node(chips=1, withheld=("c0",)))
    assert "0 of 1 are free" in place(pod(whole()), [load]).reason
    assert place(pod(sliced()), [load]).assignment == {"main": ("c0",)}


def test_a_pod_that_another_scheduler_bound_holds_chips_before_the_agent_says_which():
    load = NodeLoad(node(chips=4), [pod(whole(3))])
    assert "1 of 4 are free" in place(pod(whole(2)), [load]).reason


def test_a_pod_deleted_by_force_holds_its_chip_for_as_long_as_the_agent_says():
    server = node()
    report = replace(server.report, departing={"c0": Usage(memory_mib=60 * 1024, slices=1)})
    load = NodeLoad(replace(server, report=report))
    assert place(pod(sliced()), [load]).assignment == {"main": ("c1",)}


def test_a_slice_waits_until_kubelet_knows_the_slots():
    load = NodeLoad(replace(node(), allocatable={}))
    assert f"0 of 0 {SLOTS}" in place(pod(sliced(), demand={SLOTS: 1}), [load]).reason


def test_a_finished_pod_holds_nothing():
    load = NodeLoad(node(chips=1), [on("c0", whole(), finished=True, demand={"cpu": 8000})])
    assert isinstance(place(pod(whole(), demand={"cpu": 8000}), [load]), Placement)


@pytest.mark.parametrize(
    ("fields", "target", "neighbour", "reason"),
    [
        ({"node_selector": {"zone": "a"}}, LABELLED, {}, None),
        ({"node_selector": {"zone": "b"}}, LABELLED, {}, "lacks the label zone=b"),
        (
            {"node_terms": affinity(("zone", "In", ("b",)), ("rack", "Gt", ("6",)))},
            LABELLED,
            {},
            None,
        ),
        ({"node_terms": affinity(("zone", "NotIn", ("a",)))}, LABELLED, {}, "node affinity"),
        ({"node_terms": affinity(("zone", "Lt", ("9",)))}, LABELLED, {}, "node affinity"),
        ({"node_terms": (NodeTerm(),)}, LABELLED, {}, "node affinity"),
        ({}, node(taints=(TAINT,)), {}, "has the taint team=red:NoSchedule"),
        ({}, node(taints=(Taint("x", "PreferNoSchedule"),)), {}, None),
        ({"tolerations": (Toleration("team", value="red"),)}, node(taints=(TAINT,)), {}, None),
        ({"tolerations": (Toleration(operator="Exists"),)}, node(taints=(TAINT,)), {}, None),
        ({"tolerations": (Toleration("team", value="blue"),)}, node(taints=(TAINT,)), {}, "taint"),
        (
            {"demand": {"cpu": 2500}},
            node(),
            {"demand": {"cpu": 6000}},
            "has 2 of 8 cpu free, and the pod needs 2.5",
        ),
        ({"demand": {"memory": 2**35}}, node(), {}, "16 GiB memory free, and the pod needs 32 GiB"),
        ({"demand": {"pods": 1}}, node(), {"demand": {"pods": 110}}, "0 of 110 pods"),
        ({"demand": {"rdma/hca": 1}}, node(), {}, "0 of 0 rdma/hca"),
        ({"demand": {SLOTS: 1, "huawei.com/vnpu-cores": 50}}, node(), {}, None),
        ({"demand": {WHOLE: 1}}, replace(node(), allocatable={WHOLE: 0}), {}, f"0 of 0 {WHOLE}"),
        (
            {"host_ports": (HostPort(80),)},
            node(),
            {"host_ports": (HostPort(80, "TCP", "::1"),)},
            "port 80",
        ),
        ({"host_ports": (HostPort(80),)}, node(), {"host_ports": (HostPort(80, "UDP"),)}, None),
        ({"unjudged": ("resource claims",)}, node(), {}, "cannot judge resource claims"),
    ],
)
def test_filters(fields, target, neighbour, reason):
    outcome = place(pod(whole(), **fields), [NodeLoad(target, [pod(**neighbour)])])
    if reason is None:
        assert isinstance(outcome, Placement)
    else:
        assert reason in outcome.reason


def test_a_refusal_groups_nodes_and_puts_the_nearest_miss_first():
    loads = [NodeLoad(node(f"small-{n}", chips=1)) for n in range(5)]
    assert place(pod(whole(2)), loads).lasting
    loads.append(NodeLoad(node("busy", chips=2), [on("c0", sliced())]))
    assert place(pod(whole(2)), loads).reason == (
        "0/6 nodes fit now. It would fit busy with 1 chip. "
        "busy: container main needs 2 chips to itself; 1 of 2 are free. "
        "small-0 and 4 more: container main needs 2 chips, out of 1 here"
    )


@pytest.mark.parametrize(
    ("offered", "cpu", "change"),
    [(8, 0, "3 chips"), (7, 0, "2 chips"), (5, 0, None), (8, 9000, None)],
)
def test_fewer_whole_cards_are_a_change_if_kubelet_would_admit_them(offered, cpu, change):
    target = node()
    target = replace(target, allocatable=target.allocatable | {WHOLE: offered})
    tenants = [on(f"c{n}", whole(), demand={WHOLE: 1}) for n in range(5)]
    placer = Placer(Cluster.of([NodeLoad(target, tenants)]))
    found = placer.explain(pod(whole(4), demand={WHOLE: 4, "cpu": cpu})).change
    assert found == (change and f"It would fit node with {change}")


def faults(chip, **more):
    return {"faults": {chip: Fault(code="lost", meaning="gone", **more)}}


@pytest.mark.parametrize(
    ("asked", "news", "fits"),
    [
        (whole(), faults("c7"), False),
        (sliced(), faults("c7"), False),
        (whole(), faults("c7", network_only=True), True),
        (whole(), faults("c0"), True),
        (whole(), {"withheld": ("c7",)}, False),
        (sliced(), {"withheld": ("c7",)}, True),
        (whole(), {"inventories": node(chips=7).report.inventories}, False),
    ],
)
def test_a_decision_falls_with_its_own_chip_though_others_are_free(asked, news, fits):
    booked, target = on("c7", asked), node()
    target = replace(target, report=replace(target.report, **news))
    assert still_fits(booked.uid, Placer(Cluster.of([NodeLoad(target, [booked])]))) == fits


def test_the_second_best_node_is_tried_when_the_best_cannot_hold_all_containers():
    tight = NodeLoad(node("tight", chips=1), [on("c0", sliced(30))])
    pair = pod(sliced(20, name="a"), sliced(20, name="b"))
    assert place(pair, [tight, NodeLoad(node("roomy", chips=1))]).node == "roomy"


def test_containers_that_would_rather_spread_are_packed_if_only_that_fits():
    sizes = enumerate((30, 30, 20, 20, 20))
    requests = (sliced(gib, name=f"k{n}", chip_packing=Packing.SPREAD) for n, gib in sizes)
    chosen = Cards(tuple(requests)).assign(NodeLoad(node(chips=2)))
    assert chosen["k0"] == chosen["k1"] != chosen["k2"] == chosen["k3"] == chosen["k4"]


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize(
    ("held", "asked"),
    [({"demand": {"cpu": 100}}, {"demand": {"cpu": 8000}}), ({"host_ports": (HostPort(80),)},) * 2],
)
def test_waiting_does_not_free_what_a_daemon_set_holds(held, asked, resident):
    refusal = place(pod(whole(), **asked), [NodeLoad(node(), [pod(resident=resident, **held)])])
    assert refusal.lasting == resident
    assert ("DaemonSet" in refusal.reason) == resident
