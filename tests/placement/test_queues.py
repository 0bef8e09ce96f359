import pytest
from model.pods import container, names
from msgspec.structs import replace
from placement.limited import asking, fill, gpus, npus, placer_of, queue, run, server

from kubexpu.kube.nodes import CORDON
from kubexpu.kube.resources import read_amounts
from kubexpu.placement.queues import Shares, refuse_queue

GPU = "nv/gpu: 1"


@pytest.mark.parametrize(
    ("cap", "limits", "pods"),
    [
        # A per-card figure is charged for each card.
        ("nv/gpumem: 40000", "nv/gpu: 2, nv/gpumem: 10000", 2),
        ("nv/gpucores: 200", "nv/gpu: 4, nv/gpumem: 1000, nv/gpucores: 25", 2),
        (
            "hw/vnpu-memory.1Gi: 64",
            "hw/vnpu-number: 2, hw/vnpu-memory.1Gi: 16, hw/vnpu-cores: 5",
            2,
        ),
        # After defaults.
        ("nv/gpumem: 163840", GPU, 2),
        ("nv/gpumem: 163839", "nv/gpucores: 10", 1),
        ("nv/gpumem: 81920", "nv/gpumem-percentage: 25", 4),
        ("nv/gpucores: 300", GPU, 3),
        ("hw/vnpu-cores: 200", "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 1", 2),
        # A share of a card is the larger fraction, and adds up exactly.
        ("nv/gpu: 1", "nv/gpumem: 8192, nv/gpucores: 50", 2),
        ("nv/gpu: 1", "nv/gpumem: 20480, nv/gpucores: 10", 4),
        ("nv/gpu: 3", "nv/gpumem: 8192", 30),
        ("nv/gpu: 300m", "nv/gpumem-percentage: 10", 3),
        ("nv/gpu: 2", "nv/gpu.shared: 1", 2),
        # No respelling gets round a limit.
        ("nv/gpu: 1", "vc/vgpu-number: 1, vc/vgpu-memory: 40960", 2),
        ("nv/gpu: 2", "vc/gpu-number: 1", 2),
        ("vc/vgpu-memory: 20000", "nv/gpumem: 10000", 2),
        ("nv/gpumem-percentage: 100", "vc/gpu-memory: 20480", 4),
        ("vc/vgpu-number: 3", GPU, 3),
        ("hw/ascend-1980: 3", "hw/Ascend910: 1", 3),
        ("hw/Ascend910: 1", "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 8, hw/vnpu-cores: 25", 4),
        ("hw/Ascend910B3: 2", "hw/Ascend910: 1", 2),
        ("hw/vnpu-memory.1Gi: 16", "hw/Ascend910B3: 1, hw/Ascend910B3-memory: 8192", 2),
        ("hw/Ascend910B3-memory: 131072", "hw/Ascend910: 1", 2),
        # Names that count slices go on counting them.
        ("hw/vnpu-number: 3", "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 1, hw/vnpu-cores: 5", 3),
        ("nv/gpu: 0, nv/gpu.shared: 5", "nv/gpu.shared: 1", 5),
        ("nv/gpu: 2, nv/gpu.shared: 0", GPU, 2),
        # A cap is only an upper bound, and what it leaves out has none.
        ("nv/gpu: 1000000", GPU, 8),
        ("nv/gpu: 1e99, cpu: 1E, memory: 1e999", "nv/gpu: 1, cpu: 1, memory: 1Gi", 8),
        ("nv/gpu: 2", "nv/gpu: 1, cpu: 4, memory: 8Gi", 2),
        ("cpu: 1500m", "nv/gpu: 1, cpu: 500m", 3),
        ("cpu: 1", GPU, 8),
        ("nv/gpu: 0", "hw/Ascend910: 1", 8),
        ("hw/Ascend910B4: 0, hw/Ascend310P: 0", "hw/Ascend910: 1", 8),
        ("nv/gpu: 0", GPU, 0),
        ("nv/gpu: -1", GPU, 0),
    ],
)
def test_a_cap_lets_so_many_pods_through(cap, limits, pods):
    placer = placer_of([gpus(), npus()], queue("a", cap))
    assert fill(placer, limits, queue="a")[0] == pods


@pytest.mark.parametrize(
    ("init", "policy", "pods"), [(1, None, 4), (4, None, 2), (2, "Always", 2), (3, "Always", 1)]
)
def test_init_containers_count_by_their_peak(init, policy, pods):
    placer = placer_of([gpus("a"), gpus("b")], queue("a", "nv/gpu: 8"))
    inits = [container(f"nv/gpu: {init}", "init", restartPolicy=policy)]
    assert fill(placer, "nv/gpu: 2", queue="a", initContainers=inits)[0] == pods


def test_a_charge_that_depends_on_the_chip_is_judged_for_each_node():
    placer = placer_of([gpus("large"), gpus("small", 1, 16)], queue("a", "nv/gpumem: 20000"))
    assert run(placer, asking(GPU, "a")).node == "small"
    placer = placer_of([gpus("large"), gpus("small", 1, 16)], queue("a", "nv/gpu: 250m"))
    assert run(placer, asking("nv/gpumem: 8192", "a")).node == "large"


def test_a_node_with_two_sizes_of_chip_never_takes_a_queue_past_its_cap():
    placer = placer_of([server("mixed", 80, 16)], queue("a", "nv/gpumem: 20000"))
    assert fill(placer, GPU, queue="a")[0] == 0


def test_a_refusal_gives_the_numbers_and_tells_never_from_later():
    placer = placer_of([gpus()], queue("a", "nv/gpu: 2"))
    first = run(placer, asking("nv/gpu: 3, nv/gpumem-percentage: 50", "a"))
    refusal = placer.place(waiting := asking(GPU, "a"))
    assert not refusal.lasting
    assert refusal.reason == (
        "0/1 nodes fit now. It would fit gpu with 2.5 nvidia.com/gpu in queue a. "
        "gpu: queue a allows 2 nvidia.com/gpu, with 1.5 in use, and the pod needs 1"
    )
    assert placer.place(asking("nv/gpu: 3", "a")).lasting
    placer.cluster.release(first.uid)
    assert placer.find(waiting)


def test_a_trial_counts_against_the_cap_until_it_is_undone():
    placer = placer_of([gpus()], queue("a", "nv/gpu: 3"))
    for _ in range(2):
        with placer.cluster.trial():
            assert fill(placer, GPU, queue="a")[0] == 3


def test_other_schedulers_pods_are_charged_to_no_queue():
    placer = placer_of([gpus()], queue("default", "nv/gpu: 2"))
    run(placer, asking("nv/gpu: 4", queue=""))
    assert fill(placer, GPU)[0] == 2


def test_a_guarantee_is_never_lent_and_all_else_is():
    placer = placer_of(
        [gpus()], queue("a"), queue("b", guarantee="nv/gpu: 3", deserved="nv/gpu: 6")
    )
    count, refusal = fill(placer, GPU, queue="a")
    assert (count, refusal.lasting) == (5, False)
    assert "3 nvidia.com/gpu are idle in the cluster, 3 are guaranteed to queue b" in refusal.reason
    assert fill(placer, "nv/gpumem: 1024", queue="a")[0] == 0
    assert placer.place(asking("nv/gpu: 6", "a")).lasting
    assert placer.find(asking("cpu: 1", "a"))
    assert fill(placer, GPU, queue="b")[0] == 3


def test_a_guarantee_is_kept_on_nodes_that_can_take_pods():
    nodes = [gpus("open"), gpus("cordoned", taints=(CORDON,))]
    placer = placer_of(nodes, queue("b", guarantee="nv/gpu: 3"))
    run(placer, asking(GPU, queue=""))
    assert fill(placer, GPU)[0] == 4


def test_guarantees_beyond_the_cluster_do_not_lock_each_other_out():
    placer = placer_of([gpus()], *(queue(name, guarantee="nv/gpu: 6") for name in "ab"))
    assert [fill(placer, GPU, queue=name)[0] for name in "ab"] == [6, 2]


def test_a_closed_queues_guarantee_is_lent():
    placer = placer_of([gpus()], queue("b", guarantee="nv/gpu: 3", state="Closed"))
    assert fill(placer, GPU)[0] == 8


def test_children_share_their_parents_cap_and_guarantee():
    family = queue("lab", "nv/gpu: 5", "nv/gpu: 4"), *(queue(name, parent="lab") for name in "ab")
    placer = placer_of([gpus("x"), gpus("y")], queue("root", "nv/gpu: 1"), *family)
    run(placer, asking("nv/gpu: 3", "a"))
    with placer.cluster.trial():
        assert fill(placer, GPU)[0] == 12
    count, refusal = fill(placer, GPU, queue="b")
    assert count == 2
    assert "queue lab allows 5 nvidia.com/gpu, with 5 in use" in refusal.reason


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("default", None),
        ("open", None),
        ("nowhere", "queue nowhere does not exist"),
        ("closing", "queue closing is Closing"),
        ("child", "queue child is under queue closed, which is Closed"),
        ("closed", "queue closed is a parent, and takes no pods; name a child, such as child"),
        ("orphan", "queue orphan is under queue gone, which does not exist"),
        ("loop", "queue loop's parents form a loop, or are over 16 deep"),
    ],
)
def test_a_queue_that_takes_no_pods_is_named(name, reason):
    cluster = placer_of(
        [gpus()],
        queue("open", state=""),
        queue("closing", state="Closing"),
        queue("closed", state="Closed"),
        queue("child", parent="closed"),
        queue("orphan", parent="gone"),
        queue("loop", parent="loop"),
    ).cluster
    refusal = refuse_queue(name, cluster)
    assert (refusal and refusal.reason) == reason


@pytest.mark.parametrize(
    ("cap", "least", "holds"),
    [
        ("nv/gpu: 4", "nv/gpu: 4, cpu: 100", True),
        ("nv/gpu: 4", "nv/gpu: 5", False),
        ("nv/gpu: 4", "vc/gpu-number: 5", False),
        ("nv/gpu: 4", "vc/vgpu-number: 5", False),
        ("nv/gpu: 4", "nv/gpu: 16, nv/gpumem: 16000", True),
        ("nv/gpu: 4", "nv/gpu: 16, nv/gpucores: 800", False),
        ("nv/gpu: 4", "hw/Ascend910: 16", True),
        ("hw/vnpu-memory.1Gi: 8", "hw/Ascend910B3-memory: 8193", False),
        ("hw/Ascend910B3: 1", "hw/Ascend910: 8", True),
        ("cpu: 2", "cpu: 2001m", False),
    ],
)
def test_a_groups_least_resources_are_held_against_the_cap(cap, least, holds):
    shares = placer_of([], queue("a", cap)).cluster.index(Shares)
    assert shares.could_ever_hold("a", read_amounts(names(least))) is holds


def test_a_pod_that_moves_to_another_queue_takes_its_charge_along():
    placer = placer_of([gpus()], queue("a", "nv/gpu: 2"), queue("b", "nv/gpu: 2"))
    pod = run(placer, asking("nv/gpu: 2", "a"))
    placer.cluster.book(replace(pod, queue="b"), pod.node)
    assert [fill(placer, GPU, queue=name)[0] for name in "ab"] == [2, 0]
