"""Placing pods on partitions, and on chips in hard mode."""

from collections import defaultdict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs.world import World
from model.pods import container, names, spec
from msgspec.structs import replace
from placement.limited import asking, fill, gpus, placer_of, queue, quota, run
from placement.split_servers import (
    B3,
    LARGE,
    P3,
    SMALL,
    divided,
    hard,
    mig,
    reporting,
    soft,
    with_chips,
)

from kubexpu.agent.grants import Allocated, LocalPod, decide_grant
from kubexpu.kube.nodes import read_node, report_annotation
from kubexpu.kube.pods import read_pod
from kubexpu.kube.redaction import redact_pod
from kubexpu.model.cluster import Fault
from kubexpu.model.cuts import cut_for
from kubexpu.model.dialects.hard_split import with_split_marks
from kubexpu.model.regimes import PrivilegedSharing
from kubexpu.model.usage import total
from kubexpu.placement.refusal import Refusal

SLICE = "hw/vnpu-number: 1"
QUARTER = "hw/Ascend910-5c.1cpu.16g: 1"
PRIVILEGED = {"securityContext": {"privileged": True}}
STATIC = divided(soft(), [("huawei.com/Ascend910-5c.1cpu.16g", 5, 15360)] * 2, whole=(20, 61440))
DEAD = Fault(code="lost", meaning="it does not answer")


def marked(limits, marks):
    pod = asking(limits)
    requests = (with_split_marks(each, {"labels": names(marks)}) for each in pod.requests)
    return replace(pod, requests=tuple(requests))


@pytest.mark.parametrize(
    ("cutter", "limits", "marks", "template"),
    [
        (B3, f"{SLICE}, hw/vnpu-cores: 5, hw/vnpu-memory.1Gi: 1", "", "vir05_1c_16g"),
        (B3, f"{SLICE}, hw/vnpu-cores: 25", "", "vir05_1c_16g"),
        (B3, f"{SLICE}, hw/vnpu-cores: 30", "", "vir10_3c_32g"),
        (B3, f"{SLICE}, hw/vnpu-cores: 55", "", None),
        (B3, f"{SLICE}, hw/vnpu-cores: 0", "", None),
        (B3, f"{SLICE}, hw/vnpu-memory.1Gi: 1", "", None),
        (B3, "hw/Ascend910B3: 1, hw/Ascend910B3-memory: 15360", "", "vir05_1c_16g"),
        (B3, "hw/Ascend910B3: 1, hw/Ascend910B3-memory: 16384", "", "vir10_3c_32g"),
        (B3, "hw/npu-core: 6", "", "vir10_3c_32g"),
        (B3, "hw/npu-core: 20", "", None),
        (B3, "hw/Ascend910: 1", "", None),
        (P3, "hw/npu-core: 2", "", "vir02_1c"),
        (P3, "hw/npu-core: 2", "vnpu-level: high", "vir02"),
        (P3, "hw/npu-core: 3", "", "vir04_3c"),
        (P3, "hw/npu-core: 4", "vnpu-level: high, vnpu-dvpp: 'null'", "vir04"),
        (P3, "hw/npu-core: 4", "vnpu-dvpp: 'yes'", "vir04_4c_dvpp"),
        (P3, "hw/npu-core: 4", "vnpu-dvpp: 'no'", "vir04_3c_ndvpp"),
        (P3, "hw/npu-core: 1", "vnpu-dvpp: 'yes'", "vir01"),
        (P3, f"{SLICE}, hw/vnpu-cores: 50", "hw/vnpu-hard-aicpu-level: high", "vir04"),
        (P3, "hw/Ascend310P-2c: 1", "vnpu-level: low", "vir02"),
    ],
)
def test_a_request_is_rounded_up_by_what_templates_really_take(cutter, limits, marks, template):
    cut = cut_for(marked(limits, marks).requests[0], cutter)
    assert (cut and cut.name) == template


@pytest.mark.parametrize(
    ("node", "limits", "count", "why"),
    [
        (hard(), QUARTER, 8, "vir05_1c_16g (5 AI cores, 1 AI CPU and 15 GiB)"),
        (hard(), f"{SLICE}, hw/vnpu-cores: 5, hw/vnpu-memory.1Gi: 1", 8, "has 0 AI cores"),
        (hard(), "hw/npu-core: 7", 4, "needs the template vir10_3c_32g"),
        (hard(), "hw/npu-core: 11", 2, "larger than every template"),
        (hard(), "hw/npu-core: 21", 0, "asks for 21 AI cores, and a chip here has 20"),
        (hard(), "hw/vnpu-number: 2, hw/vnpu-cores: 5", 0, "would get 2 vNPUs"),
        (hard(), "hw/Ascend910-5c.1cpu.16g: 2", 0, "would get 2 vNPUs"),
        (STATIC, "hw/Ascend910-5c.1cpu.16g: 2", 0, "the driver gives a container only one"),
        (hard(), "hw/vnpu-number: 2", 1, "2 chips to itself"),
        (hard(), "hw/Ascend910: 1", 2, "0 of 2 are free"),
        (hard(), "hw/Ascend910-6c.1cpu.16g: 1", 0, "make only huawei.com/Ascend910-5c"),
        (hard(regime=replace(B3, most=0)), QUARTER, 0, "is changing over to soft mode"),
        (hard(regime=replace(B3, most=0)), "hw/Ascend910: 1", 2, "0 of 2 are free"),
        (hard(regime=P3), "hw/npu-core: 1", 14, "has 1 AI core, 0 AI CPUs"),
        (hard(regime=P3), "hw/Ascend310P-4c: 1", 2, "has 4 AI cores, 3 AI CPUs"),
        (soft(), "hw/npu-core: 5", 0, "has no chip in hard mode"),
        (soft(max_slices=0), f"{SLICE}, hw/vnpu-cores: 5", 0, "changing over between soft and"),
        (mig(), "nv/mig-3g.40gb: 1", 3, "has 3 such partitions, with 0 free"),
        (mig(), "nv/mig-3g.40gb: 2", 1, "has 3 such partitions, with 1 free"),
        (mig(), "nv/mig-2g.20gb: 1", 0, "nvidia.com/mig-1g.10gb, not nvidia.com/mig-2g.20gb"),
        (mig(), "nv/gpu: 1", 1, "0 of 3 are free"),
        (mig(), "nv/gpu: 2", 0, "2 of the 3 here serve only through their partitions"),
        (mig(), "nv/gpumem-percentage: 50", 2, "0 of 3 have room"),
        (divided(gpus(count=1), [("nvidia.com/gpu", 1, 9728)] * 7), "nv/gpu: 1", 7, "with 0 free"),
        (divided(gpus(count=1), [("nvidia.com/gpu", 1, 9728)] * 7), "nv/gpumem: 1", 0, "only thr"),
    ],
)
def test_so_many_fit_and_the_next_is_told_why_not(node, limits, count, why):
    placed, refusal = fill(placer_of([node]), limits)
    assert placed == count
    assert why in refusal.reason


def test_a_template_with_all_media_engines_pairs_only_with_one_that_has_none():
    placer = placer_of([hard(chips=1, regime=P3)])
    run(placer, asking("hw/Ascend310P-4c.4cpu.dvpp: 1"))
    assert "0% of its media engines" in placer.place(asking("hw/Ascend310P-1c: 1")).reason
    run(placer, asking("hw/Ascend310P-4c.3cpu.ndvpp: 1"))


def test_a_refusal_says_what_is_left_of_the_emptiest_chip():
    placer = placer_of([hard(chips=1)])
    run(placer, asking("hw/npu-core: 10"))
    run(placer, asking("hw/npu-core: 5"))
    reason = placer.place(asking("hw/npu-core: 6")).reason
    assert "has 5 AI cores, 2 AI CPUs" in reason
    assert "It would fit hard with 5 AI cores" in reason


def test_vnpus_fill_one_chip_before_they_open_another():
    placer = placer_of([hard("a"), hard("b")])
    pods = [run(placer, asking(limits)) for limits in (QUARTER, "hw/npu-core: 10", QUARTER)]
    assert len({(pod.node, pod.assignment["main"]) for pod in pods}) == 1


def test_a_slice_is_rounded_only_when_no_soft_chip_has_room_or_it_asks_to_be():
    placer, half = placer_of([hard(), soft(chips=1)]), f"{SLICE}, hw/vnpu-cores: 50"
    half += ", hw/vnpu-memory.1Gi: 8"
    assert run(placer, marked(half, "hw/vnpu-mode: hard")).node == "hard"
    assert [run(placer, asking(half)).node for _ in range(3)] == ["soft", "soft", "hard"]
    assert "asks for a soft slice" in placer.place(marked(half, "hw/vnpu-mode: soft")).reason
    only_soft = placer_of([soft()])
    assert "needs a node in hard mode" in only_soft.place(marked(half, "hw/vnpu-mode: hard")).reason


def test_static_vnpus_serve_their_name_and_other_chips_the_rest():
    static = [("huawei.com/Ascend910-5c.1cpu.16g", 5, 15360)] * 2
    placer = placer_of([divided(hard(), static, whole=(20, 65536))])
    assert [run(placer, asking(QUARTER)).assignment["main"] for _ in range(2)] == [
        ("c0-p0",),
        ("c0-p1",),
    ]
    assert isinstance(placer.place(asking(QUARTER)), Refusal)
    assert run(placer, asking("hw/npu-core: 5")).assignment["main"] == ("c1",)


def test_a_faulty_chip_takes_its_partitions_with_it():
    ids = ("c1", "c1-p0", "c1-p1")
    node = reporting(mig(), faults=dict.fromkeys(ids, DEAD), withheld=("c0", *ids))
    count, refusal = fill(placer_of([node]), "nv/mig-3g.40gb: 1")
    assert count == 1
    assert "would have room, but chip 1 has the fault lost (it does not answer)" in refusal.reason
    assert fill(placer_of([reporting(hard(), faults={"c0": DEAD})]), QUARTER)[0] == 4


def test_a_partition_that_kubelet_does_not_offer_yet_is_not_given():
    node = reporting(mig(), withheld=("c0", "c1", "c0-p1"))
    assert fill(placer_of([node]), "nv/mig-1g.10gb: 1")[0] == 1


def test_an_init_containers_vnpu_is_booked_and_charged_beside_the_rest():
    inits = {"initContainers": [container("hw/npu-core: 10", "init")]}
    assert fill(placer_of([hard()]), "hw/npu-core: 10", **inits)[0] == 2
    limited = placer_of([hard()], quota("requests.hw/Ascend910: 1"))
    assert fill(limited, "hw/npu-core: 10", **inits)[0] == 1


@pytest.mark.parametrize(
    ("node", "cap", "limits", "count"),
    [
        (hard(), "hw/Ascend910: 1", "hw/npu-core: 1", 4),
        (hard(), "hw/Ascend910: 1", f"{SLICE}, hw/vnpu-cores: 30, hw/vnpu-memory.1Gi: 1", 2),
        (hard(), "hw/vnpu-memory.1Gi: 30", QUARTER, 2),
        (hard(), "hw/vnpu-cores: 75", f"{SLICE}, hw/vnpu-cores: 5", 3),
        (hard(), "hw/npu-core: 10", "hw/npu-core: 5", 2),
        (mig(), "nv/gpu: 1", "nv/mig-3g.40gb: 1", 2),
        (divided(gpus(count=1), [("nvidia.com/gpu", 1, 9728)] * 7), "nv/gpu: 1", "nv/gpu: 1", 7),
        (mig(), "nv/gpumem: 19456", "nv/mig-1g.10gb: 1", 2),
        (mig(), "nv/gpumem: 19455", "nv/mig-1g.10gb: 1", 1),
    ],
)
def test_limits_charge_what_the_driver_says_a_partition_takes(node, cap, limits, count):
    assert fill(placer_of([node], queue("q", cap=cap)), limits, queue="q")[0] == count
    assert fill(placer_of([node], quota(f"requests.{cap}")), limits)[0] == count


def test_an_old_driver_shares_a_chip_only_among_privileged_containers():
    placer = placer_of([soft(chips=2, max_slices=1, regime=PrivilegedSharing(20))])
    limits = f"{SLICE}, hw/vnpu-cores: 25, hw/vnpu-memory.1Gi: 1"
    run(placer, asking(limits))
    count, _ = fill(placer, limits, containers=[container(limits, **PRIVILEGED)])
    assert count == 4
    assert "only among privileged containers" in placer.place(asking(limits)).reason


def world_of(*nodes):
    world = World(*nodes)

    def submit(name, limits, **more):
        pod = asking(limits)
        world.submit(name, pod.requests[0], demand=pod.demand, **more)

    return world, submit


@pytest.mark.parametrize(
    ("node", "tenants", "limits", "victims"),
    [
        (hard(), ["hw/npu-core: 10", *[QUARTER] * 6], "hw/npu-core: 10", ["t0"]),
        (hard(chips=1), [QUARTER] * 4, "hw/npu-core: 10", ["t2", "t3"]),
        (hard(chips=1), ["hw/Ascend910: 1"], QUARTER, ["t0"]),
        (
            mig(),
            ["nv/gpu: 1", "nv/mig-3g.40gb: 3", "nv/mig-1g.10gb: 2"],
            "nv/mig-1g.10gb: 1",
            ["t2"],
        ),
        (mig(), ["nv/mig-3g.40gb: 3", "nv/gpu: 1"], "nv/gpu: 1", ["t1"]),
        (mig(), ["nv/mig-3g.40gb: 3", "nv/gpu: 1"], "nv/gpu: 2", []),
    ],
)
def test_preemption_takes_the_fewest_that_make_room(node, tenants, limits, victims):
    world, submit = world_of(node)
    for number, tenant in enumerate(tenants):
        submit(f"t{number}", tenant)
    submit("urgent", limits, priority=10)
    assert sorted(world.evicted) == victims
    world.end(*victims)
    assert ("urgent" in world.running()) == bool(victims)


@pytest.mark.parametrize("members", [8, 64])
def test_a_gang_of_vnpus_starts_whole_or_not_at_all(members):
    world, submit = world_of(*(hard(f"n{n}") for n in range(members // 8)))
    submit("first", QUARTER)
    pod = asking(QUARTER)
    world.gang("job", [pod.requests[0]] * members, demand=pod.demand)
    assert world.running() == {"first": 1}
    world.end("first")
    assert world.running() == {"job": members}


ASKS = st.sampled_from(
    [
        *(f"hw/npu-core: {cores}" for cores in (1, 2, 3, 5, 8, 10, 20)),
        *(f"{SLICE}, hw/vnpu-cores: {each}, hw/vnpu-memory.1Gi: 4" for each in (0, 10, 50, 100)),
        *(f"{cut.resource}: 1" for cut in (*B3.cuts, *P3.cuts)),
        *("hw/Ascend910: 1", "hw/Ascend310P: 1", "nv/gpu: 1", "nv/gpumem: 30000"),
        *("nv/mig-1g.10gb: 1", "nv/mig-3g.40gb: 2"),
    ]
)


@settings(max_examples=40)
@given(st.lists(ASKS | st.integers(0, 20), min_size=10, max_size=40))
def test_no_chip_is_cut_past_its_size_and_no_pod_waits_beside_room(steps):
    nodes = [hard("b3"), hard("p3", regime=P3), soft(chips=1), mig()]
    placer, running = placer_of(nodes), []
    for step in steps:
        if isinstance(step, int):
            if step < len(running):
                placer.cluster.release(running.pop(step).uid)
        elif placement := placer.find(pod := asking(step)):
            running.append(placer.book(pod, placement))
        else:
            rules = placer.rules(pod, cards := placer.shape(pod)[0])
            for load in placer.cluster.loads:
                counted = all(load.free(name) >= amount for name, amount in pod.demand.items())
                assert not counted or isinstance(cards.assign(load), Refusal), rules
    tenants = defaultdict(list)
    for pod in running:
        for chip_id in pod.assignment["main"]:
            tenants[pod.node, chip_id].append(pod.requests[0])
    for (node, chip_id), requests in tenants.items():
        chip = placer.cluster.load(node).chips[chip_id]
        cuts = [chip.cutter and cut_for(request, chip.cutter) for request in requests]
        if chip.regime and len(requests) > 1:
            assert all(cuts)
            for field in ("cores", "cpus", "memory_mib"):
                taken = sum(getattr(cut.takes, field) for cut in cuts)
                assert taken <= getattr(chip.cutter.total, field)
    # The agent meets the pods in another order, and must come to the same.
    for node in nodes[:2]:
        booked = {}
        for pod in reversed([each for each in running if each.node == node.name]):
            ids = ["slot-0"] if pod.requests[0].in_slots else pod.assignment["main"]
            allocated = {"main": Allocated("claim", frozenset(ids))}
            local = LocalPod(pod, {"main": ()})
            grant = decide_grant(local, allocated, pod.assignment, node.report.offers, booked)
            booked = total([booked, grant.booking])
        assert booked == placer.cluster.load(node.name).usage


def stored(node):
    metadata = {"name": node.name, "annotations": report_annotation(node.report)}
    return {"metadata": metadata, "status": {"allocatable": node.allocatable}}


@pytest.mark.parametrize("node", [hard(), mig(), soft(regime=PrivilegedSharing(20))])
def test_a_report_is_read_as_it_was_written(node):
    assert read_node(stored(node)).report == node.report


def test_a_report_of_a_template_larger_than_its_chip_is_refused():
    broken = replace(B3, total=replace(B3.total, cores=1))
    assert "malformed" in read_node(stored(with_chips(hard(), 2, regime=broken))).invalid


def test_a_reader_that_knows_nothing_of_splits_books_no_divided_chip():
    item = stored(divided(gpus(count=1), [LARGE, SMALL]))
    ((key, text),) = item["metadata"]["annotations"].items()
    report = msgspec.json.decode(text)
    del report["partitions"], report["inventories"][0]["chips"][0]["regime"]
    item["metadata"]["annotations"][key] = msgspec.json.encode(report).decode()
    item["status"]["allocatable"] |= {"nvidia.com/gpu": 1, "cpu": 64}
    placer = placer_of([read_node(item)])
    assert not any(placer.find(asking(each)) for each in ("nv/gpu: 1", "nv/gpumem: 1"))


def test_another_plugins_partitions_are_counted_and_charged_under_their_own_name_alone():
    amounts = {"pods": "110", "nvidia.com/mig-1g.5gb": "3"}
    node = read_node({"metadata": {"name": "other"}, "status": {"allocatable": amounts}})
    assert fill(placer_of([node], quota("requests.nv/gpu: 0")), "nv/mig-1g.5gb: 1")[0] == 3


def test_a_snapshot_keeps_what_chooses_a_template():
    metadata = {"uid": "u", "name": "p", "namespace": "n", "creationTimestamp": ""}
    metadata["annotations"] = {"vnpu-level": "high", "vnpu-dvpp": "no"}
    item = {
        "metadata": metadata,
        "spec": {"containers": [container("hw/npu-core: 4", **PRIVILEGED)]},
    }
    (request,) = read_pod(redact_pod(item)).requests
    assert (request.more_cpus, request.media, request.privileged) == (True, False, True)


@pytest.mark.parametrize(
    ("node", "limits"),
    [(hard(), f"{SLICE}, hw/vnpu-cores: 5"), (hard(), "hw/npu-core: 5"), (STATIC, QUARTER)],
)
def test_a_privileged_container_gets_no_vnpu(node, limits):
    placer = placer_of([node])
    refusal = placer.place(asking(limits, containers=[container(limits, **PRIVILEGED)]))
    assert "is privileged, so it would see the node's whole chips" in refusal.reason
    assert placer.find(asking(limits))


def test_a_slice_of_a_hard_chip_and_a_soft_one_keeps_its_limits():
    (inventory,) = soft().report.inventories
    first, second = inventory.chips
    inventory = replace(inventory, chips=(replace(first, regime=B3, max_slices=0), second))
    pod = asking("hw/vnpu-number: 2, hw/vnpu-cores: 60, hw/vnpu-memory.1Gi: 40")
    name = pod.requests[0].container
    slots = {name: Allocated("ref", frozenset(("slot-0", "slot-1")))}
    chosen = {name: (first.id, second.id)}
    grant = decide_grant(LocalPod(pod, {name: ()}), slots, chosen, [inventory], {})
    assert {each.uuid: each.core_percent for each in grant.containers[name].limits}[
        second.uuid
    ] == 60


def test_hamis_default_mode_runs_on_a_soft_node():
    pod = marked(f"{SLICE}, hw/vnpu-cores: 5", "hw/vnpu-mode: template")
    assert run(placer_of([soft()]), pod).node == "soft"


def test_a_pod_that_wants_mig_on_demand_is_told_what_to_write():
    metadata = {"uid": "u", "name": "p", "namespace": "n", "creationTimestamp": ""}
    metadata["annotations"] = {"nvidia.com/vgpu-mode": "mig"}
    pod = read_pod({"metadata": metadata, "spec": spec("nv/gpu: 1")})
    assert "such as nvidia.com/mig-1g.10gb" in placer_of([mig()]).place(pod).reason
