import pytest
from msgspec.structs import replace
from placement.limited import asking, fill, gpus, npus, placer_of, quota, run

from kubexpu.placement.quotas import Quotas

GPU, HALF = "nv/gpu: 1", "nv/gpumem: 40960"


@pytest.mark.parametrize(
    ("hard", "limits", "pods"),
    [
        ("requests.nv/gpu: 2", HALF, 4),
        ("limits.nv/gpu: 2", HALF, 4),
        ("nv/gpu: 2", HALF, 4),
        ("limits.nv/gpumem: 40k", "nv/gpu: 2, nv/gpumem: 10000", 2),
        ("limits.nv/gpumem: 0", HALF, 0),
        ("limits.nv/gpucores: 150", "vc/vgpu-number: 1, vc/vgpu-cores: 50", 3),
        ("limits.nv/gpumem: 1M, limits.nv/gpucores: 200", GPU, 2),
        ("requests.hw/Ascend910: 1", "hw/Ascend910B3: 1, hw/Ascend910B3-memory: 16384", 4),
        # Kubernetes holds pods to these itself, as they are created.
        ("requests.cpu: 1, pods: 1, count/pods: 1", "nv/gpu: 1, cpu: 2", 8),
    ],
)
def test_a_quota_lets_so_many_pods_through(hard, limits, pods):
    assert fill(placer_of([gpus(), npus()], quota(hard)), limits)[0] == pods


def test_each_quota_of_the_namespace_holds_and_no_other():
    quotas = quota("nv/gpu: 5", "loose"), quota("nv/gpu: 2", "tight"), quota("nv/gpu: 0", "x", "y")
    placer = placer_of([gpus()], *quotas)
    run(placer, asking(GPU, namespace="free"))
    count, refusal = fill(placer, GPU)
    assert count == 2
    assert "quota tight allows 2 nvidia.com/gpu, with 2 in use" in refusal.reason
    placer.cluster.remove_object(quotas[1])
    assert fill(placer, GPU)[0] == 3


def selector(operator, *values):
    rule = {"scopeName": "PriorityClass", "operator": operator, "values": values}
    return {"scopeSelector": {"matchExpressions": [rule]}}


ELSEWHERE = {"podAffinityTerm": {"topologyKey": "zone", "namespaceSelector": {}}, "weight": 1}
NEAR_OTHERS = {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [ELSEWHERE]}}
PODS = {
    "plain": (GPU, {}),
    "timed": (GPU, {"activeDeadlineSeconds": 60}),
    "sized": ("nv/gpu: 1, cpu: 1m", {}),
    "high": (GPU, {"priorityClassName": "high"}),
    "nosy": (GPU, {"affinity": NEAR_OTHERS}),
}


@pytest.mark.parametrize(
    ("spec", "selected"),
    [
        ({"scopes": ["Terminating"]}, "timed"),
        ({"scopes": ["NotTerminating"]}, "plain sized high nosy"),
        ({"scopes": ["NotBestEffort"]}, "sized"),
        ({"scopes": ["BestEffort", "NotTerminating"]}, "plain high nosy"),
        ({"scopes": ["CrossNamespacePodAffinity"]}, "nosy"),
        ({"scopes": ["PriorityClass"]}, "high"),
        ({"scopes": ["VolumeAttributesClass"]}, ""),
        (selector("In", "high", "low"), "high"),
        (selector("NotIn", "high"), "plain timed sized nosy"),
        (selector("DoesNotExist") | {"scopes": ["Terminating"]}, "timed"),
    ],
)
def test_a_quota_holds_and_counts_only_the_pods_in_its_scopes(spec, selected):
    closed = quota("nv/gpu: 0", **spec)
    placer = placer_of([gpus()], closed)
    pods = {name: asking(limits, **fields) for name, (limits, fields) in PODS.items()}
    assert [name for name, pod in pods.items() if not placer.find(pod)] == selected.split()
    for pod in pods.values():
        placer.cluster.book(pod, "gpu")
    used = placer.cluster.index(Quotas).used(closed, closed.limits[0].meter)
    assert used == len(selected.split())


def test_a_pod_that_bypassed_the_scheduler_counts_even_before_its_node_is_known():
    placer = placer_of([gpus()], quota("limits.nv/gpumem: 100000"))
    placer.cluster.book(asking(GPU, queue=""), "late")
    placer.cluster.book(asking("nv/gpumem: 50000", queue=""), "late")
    with placer.cluster.trial():
        assert fill(placer, "nv/gpumem: 10000")[0] == 5
    placer.cluster.set_node(gpus("late", gib=16))
    assert fill(placer, "nv/gpumem: 10000")[0] == 3


def test_an_expected_pod_counts_once_at_the_dearest_until_it_has_a_node():
    limit = quota("limits.nv/gpumem: 1M")
    cluster = placer_of([gpus("large"), gpus("small", gib=16)], limit).cluster
    quotas, pod = cluster.index(Quotas), asking(GPU, queue="")
    steps = [
        (lambda: quotas.expect(pod), 81920),
        (lambda: cluster.book(pod, "small"), 16384),
        (lambda: cluster.release(pod.uid), 81920),
        (lambda: quotas.forget(pod), 0),
    ]
    for step, used in steps:
        step()
        assert quotas.used(limit, limit.limits[0].meter) == used


@pytest.mark.parametrize(
    ("limits", "node", "can_wait", "verdict"),
    [
        (GPU, None, True, None),
        ("nv/gpu: 7", None, True, "never"),
        ("nv/gpu: 2, nv/gpumem: 50001", None, True, "never"),
        (GPU, None, False, "now"),
        (GPU, "large", False, "now"),
        (GPU, "small", False, None),
        ("nv/gpu: 2", "large", False, "never"),
        ("hw/Ascend910: 1", None, False, None),
    ],
)
def test_what_is_refused_at_creation(limits, node, can_wait, verdict):
    placer = placer_of([gpus("large"), gpus("small", gib=16)], quota("limits.nv/gpumem: 100000"))
    run(placer, asking(HALF))
    pod = replace(asking(limits), node=node)
    refusal = placer.cluster.index(Quotas).refuse(pod, can_wait=can_wait)
    assert (refusal and ("never" if refusal.lasting else "now")) == verdict
